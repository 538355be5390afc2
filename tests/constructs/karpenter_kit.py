"""What the tests of KarpenterInfra and KarpenterRelease share."""

import json
from itertools import product

from karpenter_constructs import KarpenterInfra
from karpenter_constructs.testing import SynthesizedStack, new_stack, synthesize
from tests.reference import REFERENCE

ACCOUNT = "123456789012"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/team/nodes"
POLICY = f"arn:aws:iam::{ACCOUNT}:policy/mine"
KEY = f"arn:aws:kms:eu-west-1:{ACCOUNT}:key/1234"
OIDC = f"arn:aws:iam::{ACCOUNT}:oidc-provider/oidc.example.com/id/A1"


def stack_with_providers():
    from cdktf_cdktf_provider_aws.provider import AwsProvider
    from cdktf_cdktf_provider_helm.provider import HelmProvider

    stack = new_stack()
    AwsProvider(stack, "aws", region="eu-west-1")
    HelmProvider(stack, "helm")
    return stack


def make_infra(stack=None, **arguments) -> KarpenterInfra:
    named = {} if "cluster" in arguments else {"cluster_name": "prod"}
    return KarpenterInfra(stack or stack_with_providers(), "karpenter", **named | arguments)


def synthesize_infra(**arguments) -> SynthesizedStack:
    stack = stack_with_providers()
    make_infra(stack, **arguments)
    return synthesize(stack)


def controller_policies(result: SynthesizedStack) -> dict[str, dict]:
    policies = result.resources("aws_iam_policy") | result.resources("aws_iam_role_policy")
    return {
        name: policy["policy"]
        for name, policy in policies.items()
        if name.startswith("karpenter_controller")
    }


def substitute(data, replacements: dict[str, str]):
    text = json.dumps(data)
    for old, new in replacements.items():
        text = text.replace(old, new)
    return json.loads(text)


def as_applied(data, *, partition, region, account, node_role_arn, queue_arn):
    """Put in what Terraform would."""
    return substitute(
        data,
        {
            "${data.aws_partition.karpenter.partition}": partition,
            "${data.aws_region.karpenter.region}": region,
            "${data.aws_caller_identity.karpenter.account_id}": account,
            "${aws_iam_role.karpenter_node.arn}": node_role_arn,
            "${aws_sqs_queue.karpenter.arn}": queue_arn,
        },
    )


def permissions(policies) -> set[tuple[str, str, frozenset]]:
    """Each action, resource and set of conditions that some policy documents allow."""
    allowed = set()
    for statement in (each for policy in policies for each in policy["Statement"]):
        assert statement["Effect"] == "Allow"
        conditions = frozenset(
            (test, key, frozenset(_listed(values)))
            for test, keys in statement.get("Condition", {}).items()
            for key, values in keys.items()
        )
        actions, resources = _listed(statement["Action"]), _listed(statement["Resource"])
        allowed |= set(product(actions, resources, [conditions]))
    return allowed


def upstream_release(release) -> dict:
    return json.loads((REFERENCE / "permissions" / f"{release}.json").read_bytes())


def upstream_permissions(release, **where: str) -> set[tuple[str, str, frozenset]]:
    """What Karpenter's own set-up grants."""
    grants = upstream_release(release)["controller_grants"]
    statements = [
        {
            "Effect": "Allow",
            "Action": permission["actions"],
            "Resource": permission["resources"],
            "Condition": permission["conditions"],
        }
        for permission in substitute(
            grants, {f"{{{name}}}": value for name, value in where.items()}
        )
    ]
    return permissions([{"Statement": statements}])


def _listed(value) -> list[str]:
    return [value] if isinstance(value, str) else value
