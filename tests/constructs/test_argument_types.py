"""Every construct refuses an argument of the wrong kind in the same way."""

import json

import pytest
from cdktf import TerraformVariable, Token

from karpenter_constructs import (
    Cluster,
    ClusterNetwork,
    EC2NodeClass,
    KarpenterInfra,
    KarpenterNodePools,
    KarpenterRelease,
    Providers,
)
from karpenter_constructs.testing import synthesize
from tests.constructs.cluster_support import errors_of
from tests.constructs.karpenter_kit import stack_with_providers

POOL = {"a": {"ami_selector_terms": [{"alias": "al2023@v20260714"}]}}
NETWORK = (ClusterNetwork.existing, {"vpc_id": "vpc-1"})
RELEASE = (KarpenterRelease, {"cluster_name": "prod", "karpenter_version": "1.14.1"})


@pytest.mark.parametrize(
    ("make", "arguments", "wrong"),
    [
        (ClusterNetwork, {"cluster_name": "prod"}, "helm"),
        (*NETWORK, "helm"),
        (Cluster.existing, {"name": "prod"}, "helm"),
        (KarpenterInfra, {"cluster_name": "prod"}, "helm"),
        (*RELEASE, "aws"),
    ],
)
def test_a_provider_of_another_kind(make, arguments, wrong):
    stack = stack_with_providers()
    found = errors_of(make, stack, "it", provider=stack.node.find_child(wrong), **arguments)
    assert found == [("argument/invalid", "provider")]


@pytest.mark.parametrize(("make", "arguments"), [NETWORK, RELEASE])
def test_depending_on_a_construct_or_an_address(make, arguments):
    stack = stack_with_providers()
    wrong = {"construct": Cluster.existing(stack, "cluster", name="prod"), "text": "aws_route.a"}
    for id, item in wrong.items():
        found = errors_of(make, stack, id, depends_on=[item], **arguments)
        assert found == [("argument/invalid", "depends_on")]


def pools_with(stack, **arguments):
    known = {"karpenter_version": "1.14.1", "cluster_name": "prod", "node_role": "nodes"}
    return KarpenterNodePools(stack, "pools", **known, **arguments)


def test_empty_text_leaves_an_optional_choice_out():
    stack = stack_with_providers()
    network = ClusterNetwork.existing(stack, "network", vpc_id="vpc-1")
    cluster = Cluster(
        stack,
        "cluster",
        name="prod",
        kubernetes_version="1.35",
        network=network,
        ip_family="",
        controller_nodes={"ami_type": ""},
    )
    (group,) = synthesize(stack).config["resource"]["aws_eks_node_group"].values()
    assert (cluster.ip_family, group["ami_type"]) == ("ipv4", "BOTTLEROCKET_x86_64")


def test_tokens_where_text_is_only_passed_on():
    stack = stack_with_providers()
    variable = TerraformVariable(stack, "v")
    statement = {"actions": ["sqs:*"], "principals": [{"type": "AWS", "identifiers": ["*"]}]}
    statements = {variable.string_value: statement}
    KarpenterInfra(stack, "infra", cluster_name="prod", queue_policy_statements=statements)
    argocd = {"repository": variable.value, "path": "apps"}
    pools_with(stack, node_pools=POOL, delivery="argocd", argocd=argocd)
    written = json.dumps(synthesize(stack).config)
    assert '"Sid": "${var.v}"' in written
    assert '"repoURL": "${var.v}"' in written


def test_substitutes_that_are_not_text():
    manifest = EC2NodeClass(
        name="a", ami_alias="al2023@v20260714", tags={"a": "x${UNSET}-${COUNT}"}
    ).to_manifest()
    values = {"UNSET": None, "COUNT": 3}
    pools = pools_with(stack_with_providers(), manifests=[manifest], substitute=values)
    assert pools.manifests[0]["spec"]["tags"] == {"a": "x-3"}


@pytest.mark.parametrize("key", ["branch", "namespace"])
def test_none_leaves_a_setting_to_argo_cd(key):
    stack = stack_with_providers()
    argocd = {"repository": "https://git.example.com/pools", "path": "pools", key: None}
    pools_with(stack, node_pools=POOL, delivery="argocd", argocd=argocd)
    application = synthesize(stack).config["locals"]["pools_application"]
    written = {**application["metadata"], "branch": application["spec"]["source"]["targetRevision"]}
    assert written[key] == "${null}"


def test_a_tag_of_none_and_a_token_to_ignore_stop_nothing():
    stack = stack_with_providers()
    token = TerraformVariable(stack, "code").string_value
    pools = pools_with(stack, node_pools=POOL, tags={"Owner": None, "Team": "a"}, ignore=[token])
    assert pools.manifests[0]["spec"]["tags"] == {"Owner": None, "Team": "a"}


def test_a_tag_whose_key_is_a_number():
    found = errors_of(pools_with, stack_with_providers(), node_pools=POOL, tags={1: "a", "b": "c"})
    assert found == [("argument/invalid", "tags")]


@pytest.mark.parametrize("form", ["value", "string_value", "number_value"])
def test_a_token_of_another_python_type_is_left_to_terraform(form):
    stack = stack_with_providers()
    token = getattr(TerraformVariable(stack, "v"), form)
    KarpenterRelease(stack, "release", timeout=token, **RELEASE[1])
    ClusterNetwork.existing(
        stack, "net", private_subnet_ids=["subnet-a", token], tag_subnets=True, cluster_name="prod"
    )
    Providers(stack, "more", region="eu-west-1", alias="more", allowed_account_ids=[token])
    Cluster.existing(
        stack, "cluster", name="prod", node_security_group_ids=[token], tag_security_groups=True
    )
    config = synthesize(stack).config
    assert config["resource"]["helm_release"]["release_controller"]["timeout"] == "${var.v}"
    assert "${var.v}" in json.dumps(config["resource"]["aws_ec2_tag"])
    assert config["provider"]["aws"][-1]["allowed_account_ids"] == ["${var.v}"]


def test_a_list_of_numbers_that_terraform_supplies():
    stack = stack_with_providers()
    ids = Token.as_number_list(TerraformVariable(stack, "v").value)
    Providers(stack, "more", region="eu-west-1", alias="more", allowed_account_ids=ids)
    assert synthesize(stack).config["provider"]["aws"][-1]["allowed_account_ids"] == "${var.v}"


def test_tags_that_terraform_supplies_beside_a_context():
    stack = stack_with_providers()
    tags = Token.as_string_map(TerraformVariable(stack, "v").value)
    found = errors_of(pools_with, stack, node_pools=POOL, tags=tags, context={"stage": "dev"})
    assert found == [("argument/invalid", "tags")]
