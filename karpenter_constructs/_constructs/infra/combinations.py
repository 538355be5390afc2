"""Refuse arguments of KarpenterInfra that cannot work together, and name those that do nothing."""

from collections import Counter
from collections.abc import Iterable

from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.iam import Statement
from karpenter_constructs._constructs.infra import limits
from karpenter_constructs._constructs.infra.options import Options
from karpenter_constructs._constructs.infra.policies import (
    MAIN,
    USERS,
    controller_policies,
    size_of,
)
from karpenter_constructs._constructs.infra.queue import OWN_STATEMENTS
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS, MISSING_ARGUMENT
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.unknowns import is_token

POLICY_TOO_LARGE = Code("karpenter/policy-too-large")
TOO_MANY_POLICIES = Code("karpenter/too-many-policies")
NO_EFFECT = Code("argument/no-effect")

# The argument that can make each policy grow.
_GROWS_WITH = {
    "discovery": "ami_id_ssm_parameter_arns",
    "keys": "ebs_kms_key_arns",
    USERS: "iam_policy_statements",
}


def check_combinations(faults: Faults, options: Options) -> None:
    _check_needs(faults, options)
    _check_ignored(faults, options)
    if options.queue.create:
        _check_queue(faults, options)
    if options.controller.create:
        _check_policies(faults, options)


def _check_needs(faults: Faults, options: Options) -> None:
    node, trust = options.node, options.trust
    if not options.cluster_name:
        summary, cause = "no cluster is named", "policies and names are scoped to one"
        faults.add(
            MISSING_ARGUMENT, "cluster_name", summary, cause, "Pass cluster or cluster_name."
        )
    uses_role = options.controller.create or node.access_entry or node.instance_profile
    if uses_role and not node.role.create and not node.role_arn:
        faults.add(
            MISSING_ARGUMENT,
            "node_iam_role_arn",
            "the nodes have no role",
            "create_node_iam_role is False, and no role is named instead",
            "Pass node_iam_role_arn, or leave create_node_iam_role True.",
        )
    if options.controller.create and trust.irsa and not trust.oidc_provider_arn:
        faults.add(
            MISSING_ARGUMENT,
            "irsa_oidc_provider_arn",
            "IRSA has no identity provider to trust",
            "enable_irsa is True, and no OIDC provider is known",
            "Pass irsa_oidc_provider_arn, or a cluster that has such a provider.",
        )


def _check_ignored(faults: Faults, options: Options) -> None:
    node, queue, policy, trust = options.node, options.queue, options.policy, options.trust
    cases: dict[str, tuple[bool, dict[str, object]]] = {
        "create_node_iam_role is True": (node.role.create, {"node_iam_role_arn": node.role_arn}),
        "create_node_iam_role is False": (
            not node.role.create,
            {"node_iam_role_additional_policies": node.role.policies},
        ),
        "create_iam_role is False": (
            not options.controller.create,
            {
                "iam_role_policies": options.controller.policies,
                "iam_policy_statements": policy.statements,
                "ebs_kms_key_arns": policy.volume_keys,
                "allow_spot_service_linked_role": policy.spot_role,
                "enable_irsa": trust.irsa,
            },
        ),
        "enable_irsa is False": (
            not trust.irsa,
            {"irsa_oidc_provider_arn": trust.oidc_provider_arn},
        ),
        "enable_spot_termination is False": (
            not queue.create,
            {
                "queue_name": queue.name,
                "queue_kms_master_key_id": queue.key,
                "queue_policy_statements": queue.statements,
            },
        ),
    }
    for cause, (holds, arguments) in cases.items():
        for argument in (name for name, value in arguments.items() if holds and value):
            remedy = f"Leave it out, or change {cause.split()[0]}."
            faults.add(NO_EFFECT, argument, f"{argument} has no effect", cause, remedy)


def _check_queue(faults: Faults, options: Options) -> None:
    queue = options.queue
    if queue.key and queue.managed_encryption:
        faults.add(
            CONFLICTING_ARGUMENTS,
            "queue_kms_master_key_id",
            "the queue cannot be encrypted in two ways",
            "it has a key, and queue_managed_sse_enabled is True",
            "Set queue_managed_sse_enabled=False.",
        )
    if str(queue.key).endswith("alias/aws/sqs"):
        faults.add(
            CONFLICTING_ARGUMENTS,
            "queue_kms_master_key_id",
            "no interruption would reach the queue",
            "EventBridge may not use alias/aws/sqs, and that key's policy cannot be changed",
            "Use a key of your own, or queue_managed_sse_enabled with no key.",
        )
    _check_sids(faults, "queue_policy_statements", (*OWN_STATEMENTS, *queue.statements))


def _check_policies(faults: Faults, options: Options) -> None:
    # The shortest that Terraform can fill in, so that only a certain excess is refused.
    where = {
        "partition": "aws",
        "region": options.region or "us-east-1",
        "account": "111122223333",
        "cluster": options.cluster_name,
    }
    has_queue = options.queue.create
    policies = controller_policies(
        options.policy,
        where,
        node_role_arn=options.node.role_arn or "arn:aws:iam::111122223333:role/n",
        queue_arn="arn:aws:sqs:us-east-1:111122223333:q" if has_queue else None,
        queue_key_arn=options.queue.key if has_queue else None,
    )
    inline = options.policy.inline
    limit = limits.INLINE_POLICIES if inline else limits.MANAGED_POLICY
    for key, statements in policies.items():
        if (size := size_of(statements)) > limit:
            faults.add(
                POLICY_TOO_LARGE,
                _GROWS_WITH.get(key, "enable_inline_policy"),
                "a policy of the controller is too large for IAM",
                f"it has at least {size:,} characters, and the limit is {limit:,}",
                "Leave enable_inline_policy False: managed policies each have their own limit."
                if inline
                else "Use wildcards, or put a part in a policy of your own, in iam_role_policies.",
            )
    _check_sids(faults, "iam_policy_statements", policies.get(MAIN if inline else USERS, ()))
    attached = options.controller.policies
    count = (0 if inline else len(policies)) + (0 if is_token(attached) else len(attached))
    if count > limits.POLICIES_PER_ROLE:
        faults.add(
            TOO_MANY_POLICIES,
            "iam_role_policies",
            f"the controller's role would have {count} managed policies",
            f"an account's default quota is {limits.POLICIES_PER_ROLE}",
            "Join some of them, set enable_inline_policy=True, or have the quota raised.",
        )


def _check_sids(faults: Faults, argument: str, statements: Iterable[Statement]) -> None:
    counts = Counter(statement["Sid"] for statement in statements if "Sid" in statement)
    for sid in (sid for sid, count in counts.items() if count > 1):
        summary, cause = f"two statements have the sid {sid}", "they are in one policy"
        faults.add(CONFLICTING_ARGUMENTS, argument, summary, cause, "Give yours another sid.")
