"""One real plan over KarpenterInfra's other options, with tokens wherever they may be."""

import json

import pytest

from karpenter_constructs import KarpenterInfra, Providers
from karpenter_constructs._constructs.names import shorten
from karpenter_constructs.testing import new_stack, synthesize
from tests.constructs.karpenter_kit import KEY, OIDC, POLICY, ROLE

pytestmark = pytest.mark.bed

LONG_NAME = "c" * 100
AWKWARD = 'a "b" ${c} %{d}'


def trust(sid: str, service: str) -> str:
    statement = {"Sid": sid, "Action": "sts:AssumeRole", "Principal": {"Service": service}}
    return json.dumps({"Statement": [{**statement, "Effect": "Allow"}]})


def by_sid(policy: str) -> dict[str, dict]:
    return {statement["Sid"]: statement for statement in json.loads(policy)["Statement"]}


@pytest.fixture(scope="module")
def planned(bed, tmp_path_factory):
    from cdktf import TerraformVariable, Token

    stack = new_stack()
    Providers(stack, "providers", region="eu-west-1")

    def variable(name, default):
        return TerraformVariable(stack, name, default=default)

    def mapping(name, default):
        return Token.as_string_map(variable(name, default).value)

    key = bed.aws.client("kms").create_key()["KeyMetadata"]["Arn"]
    bed.aws.client("kms").create_alias(AliasName="alias/queue", TargetKeyId=key)
    KarpenterInfra(
        stack,
        "tokens",
        cluster_name=variable("name", LONG_NAME).string_value,
        tags=mapping("tags", {"team": "a"}),
        iam_role_tags={"note": AWKWARD},
        iam_role_max_session_duration=variable("seconds", 7200).number_value,
        iam_role_policies=mapping("policies", {"mine": POLICY}),
        ebs_kms_key_arns=variable("keys", [KEY, f"{KEY}5"]).list_value,
        queue_managed_sse_enabled=False,
        queue_kms_master_key_id=variable("queue_key", "alias/queue").string_value,
        enable_irsa=True,
        irsa_oidc_provider_arn=variable("oidc", OIDC).string_value,
        create_node_iam_role=False,
        node_iam_role_arn=variable("role", ROLE).string_value,
        create_instance_profile=True,
        iam_policy_statements=[
            {
                "sid": "Mine",
                "actions": variable("actions", ["s3:Get*", "s3:List*"]).list_value,
                "resources": ["arn:aws:s3:::home/${aws:username}", AWKWARD],
            }
        ],
    )
    KarpenterInfra(
        stack,
        "plain",
        cluster_name="plain",
        region="us-west-2",
        enable_inline_policy=True,
        enable_spot_termination=False,
        allow_spot_service_linked_role=True,
        cluster_ip_family="ipv6",
        iam_role_source_assume_policy_documents=[trust("PodIdentity", "a"), trust("Mine", "b")],
        iam_role_override_assume_policy_documents=[trust("Mine", "c")],
    )
    folder = tmp_path_factory.mktemp("options")
    (folder / "cdk.tf.json").write_text(synthesize(stack).text)
    changes = bed.workspace(folder).plan().json["resource_changes"]
    return {each["address"]: each["change"]["after"] for each in changes} | {"key": key}


def test_terraform_shortens_a_name_as_we_would(planned):
    full = f"Karpenter-{LONG_NAME}"
    assert planned["aws_sqs_queue.tokens"]["name"] == shorten(full, 80)
    profile = planned["aws_iam_instance_profile.tokens_node"]
    assert (profile["name_prefix"], profile["role"]) == (f"{shorten(full, 37)}-", "nodes")


def test_maps_numbers_and_lists_may_be_tokens(planned):
    role = planned["aws_iam_role.tokens_controller"]
    assert role["tags"] == {"team": "a", "note": AWKWARD}
    assert role["max_session_duration"] == 7200
    rule = planned["aws_cloudwatch_event_rule.tokens_health_event"]
    assert rule["tags"] == {"team": "a", "ClusterName": LONG_NAME}
    attachment = planned['aws_iam_role_policy_attachment.tokens_controller_additional["mine"]']
    assert attachment["policy_arn"] == POLICY
    keys = by_sid(planned["aws_iam_policy.tokens_controller_keys"]["policy"])
    assert keys["UseVolumeKeys"]["Resource"] == [KEY, f"{KEY}5"]
    assert keys["DecryptInterruptions"]["Resource"] == [planned["key"]]


def test_users_statements_arrive_as_written(planned):
    statement = by_sid(planned["aws_iam_policy.tokens_controller_extra"]["policy"])["Mine"]
    assert statement["Action"] == ["s3:Get*", "s3:List*"]
    assert statement["Resource"] == ["arn:aws:s3:::home/${aws:username}", AWKWARD]


def test_irsa_trusts_one_service_account_of_one_issuer(planned):
    statements = by_sid(planned["aws_iam_role.tokens_controller"]["assume_role_policy"])
    assert statements["IRSA"]["Condition"]["StringEquals"] == {
        "oidc.example.com/id/A1:aud": "sts.amazonaws.com",
        "oidc.example.com/id/A1:sub": "system:serviceaccount:kube-system:karpenter",
    }


def test_our_trust_lies_over_the_sources_and_under_the_overrides(planned):
    statements = by_sid(planned["aws_iam_role.plain_controller"]["assume_role_policy"])
    services = {sid: each["Principal"]["Service"] for sid, each in statements.items()}
    assert services == {"PodIdentity": "pods.eks.amazonaws.com", "Mine": "c"}


def test_ipv6_nodes_get_their_own_policy_in_another_region(planned):
    assert "ec2:AssignIpv6Addresses" in planned["aws_iam_role_policy.plain_node_cni_ipv6"]["policy"]
    assert planned["aws_eks_access_entry.plain_node"]["region"] == "us-west-2"
