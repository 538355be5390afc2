"""Refuse each argument of KarpenterInfra that AWS would refuse, whatever the others are."""

import json
from collections.abc import Iterator, Sequence

from karpenter_constructs._constructs.arguments.forms import (
    CLUSTER_NAME,
    NAMESPACE,
    OIDC_PROVIDER_ARN,
    POLICY_ARN,
    QUEUE_NAME,
    REGION,
    ROLE_ARN,
    SERVICE_ACCOUNT,
    Form,
    check_address,
)
from karpenter_constructs._constructs.arguments.values import check_range
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.infra import limits
from karpenter_constructs._constructs.infra.options import Options, RoleOptions
from karpenter_constructs._constructs.tags import check_tags
from karpenter_constructs._model.argument_codes import INVALID_ARGUMENT
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.releases.events import EVENTS
from karpenter_constructs._model.unknowns import TOKEN, is_token

NAME_TOO_LONG = Code("karpenter/name-too-long")

_IAM_NAME = Form("a name in IAM", r"[\w+=,.@-]+", "Use letters, digits and + = , . @ _ - only.")
_IAM_PATH = Form("a path in IAM", r"/([!-~]{1,510}/)?", "Begin and end it with a slash.")
_RULE_PREFIX = Form("a rule's name", r"[\w.-]*", "Use letters, digits, dots, - and _ only.")
_KEY_ARN = Form(
    "a key's ARN",
    r"arn:[\w*-]+:kms:[^:]+:[^:]+:key/\S+",
    "Write arn:<partition>:kms:<region>:<account>:key/<id>: a policy cannot name an alias.",
)
_PARAMETER_ARN = Form(
    "a parameter's ARN",
    r"\*|arn:\S+",
    "Write arn:<partition>:ssm:<region>:<account>:parameter/<name>.",
)


def check_single_arguments(faults: Faults, options: Options) -> None:
    for argument, value, form in _texts(options):
        form.check_given(faults, argument, value)
    _KEY_ARN.check_each(faults, "ebs_kms_key_arns", options.policy.volume_keys)
    _PARAMETER_ARN.check_each(faults, "ami_id_ssm_parameter_arns", options.policy.image_parameters)
    check_address(faults, "adopt_from", options.adopt_from, "module")
    faults.choice("cluster_ip_family", options.node.ip_family, ("ipv4", "ipv6"))
    if not is_token(options.node.access_entry_type):
        types = ("EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX")
        faults.choice("access_entry_type", options.node.access_entry_type, types)
    _check_lengths(faults, options)
    controller, node = options.controller, options.node
    nodes_in_iam = node.role.create or node.instance_profile
    check_tags(
        faults, "tags", options.tags, discoverable=False, in_iam=controller.create or nodes_in_iam
    )
    for role, in_iam in ((controller, controller.create), (node.role, nodes_in_iam)):
        check_tags(faults, f"{role.argument}_tags", role.tags, discoverable=False, in_iam=in_iam)
        if (seconds := role.max_session_duration) is not None:
            check_range(faults, f"{role.argument}_max_session_duration", seconds, 3_600, 43_200)
    if (seconds := options.queue.key_reuse_seconds) is not None:
        check_range(faults, "queue_kms_data_key_reuse_period_seconds", seconds, 60, 86_400)
    trust = options.trust
    _check_documents(faults, "iam_role_source_assume_policy_documents", trust.source_documents)
    _check_documents(faults, "iam_role_override_assume_policy_documents", trust.override_documents)


def _texts(options: Options) -> Iterator[tuple[str, object, Form]]:
    yield "cluster_name", options.cluster_name or None, CLUSTER_NAME
    yield "region", options.region, REGION
    yield "namespace", options.trust.namespace, NAMESPACE
    yield "service_account", options.trust.service_account, SERVICE_ACCOUNT
    yield "irsa_oidc_provider_arn", options.trust.oidc_provider_arn, OIDC_PROVIDER_ARN
    yield "iam_policy_name", options.policy.name, _IAM_NAME
    yield "iam_policy_path", options.policy.path, _IAM_PATH
    yield "node_iam_role_arn", options.node.role_arn, ROLE_ARN
    yield "queue_name", options.queue.name, QUEUE_NAME
    yield "rule_name_prefix", options.queue.rule_name_prefix, _RULE_PREFIX
    yield from _role_texts(options.controller, "permissions_boundary_arn", "policies")
    yield from _role_texts(options.node.role, "permissions_boundary", "additional_policies")


def _role_texts(
    role: RoleOptions, boundary: str, policies: str
) -> Iterator[tuple[str, object, Form]]:
    yield f"{role.argument}_name", role.name, _IAM_NAME
    yield f"{role.argument}_path", role.path, _IAM_PATH
    yield f"{role.argument}_{boundary}", role.permissions_boundary, POLICY_ARN
    if not is_token(role.policies):
        for key, arn in role.policies.items():
            yield f"{role.argument}_{policies}.{key}", arn or "", POLICY_ARN


def _check_lengths(faults: Faults, options: Options) -> None:
    controller, node, policy = options.controller, options.node.role, options.policy
    for argument, name, limit, as_prefix in (
        ("iam_role", controller.name, limits.ROLE_NAME, controller.use_name_prefix),
        ("node_iam_role", node.name, limits.ROLE_NAME, node.use_name_prefix),
        ("iam_policy", policy.name, limits.POLICY_NAME, policy.use_name_prefix),
        ("queue", options.queue.name, limits.QUEUE_NAME, False),
    ):
        remedy = f"Shorten it, or set {argument}_use_name_prefix=False." if as_prefix else None
        room = limits.room(limit, as_prefix=as_prefix)
        _check_length(faults, f"{argument}_name", name, room, remedy)
    longest_event = max(len(event.name) for event in EVENTS.values())
    room = limits.room(limits.RULE_NAME, as_prefix=True) - longest_event
    _check_length(faults, "rule_name_prefix", options.queue.rule_name_prefix, room)


def _check_length(
    faults: Faults, argument: str, name: str | None, room: int, remedy: str | None = None
) -> None:
    if (length := len(TOKEN.sub("", name or ""))) > room:
        cause = f"it has {length} characters, and there is room for {room}"
        summary = f"{argument} is too long for AWS"
        faults.add(NAME_TOO_LONG, argument, summary, cause, remedy or "Shorten it.")


def _check_documents(faults: Faults, argument: str, documents: Sequence[str]) -> None:
    for index, text in enumerate(documents):
        if not is_token(text) and not _is_json_object(text):
            summary, cause = "a trust document cannot be read", "it is not a JSON object's text"
            remedy = "Pass json.dumps(policy), or an aws_iam_policy_document's json."
            faults.add(INVALID_ARGUMENT, f"{argument}[{index}]", summary, cause, remedy)


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (TypeError, ValueError):
        return False
