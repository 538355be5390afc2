"""Real Terraform plans the options of ClusterNetwork, Cluster and Providers together."""

import pytest
from cdktf import TerraformOutput, Token

from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.network import ClusterNetwork
from karpenter_constructs._constructs.providers import Providers
from karpenter_constructs.testing import new_stack, synthesize
from tests.constructs.cluster_support import ROLE, TEXT, variable


def stack_of_options():
    stack = new_stack()
    Providers(stack, "providers", region="eu-west-1", default_tags={"note": TEXT})
    isolated = ClusterNetwork(
        stack,
        "isolated_network",
        cluster_name="isolated",
        cidr="10.8.0.0/21",
        zones=["eu-west-1c", "eu-west-1a"],
        nat_gateways="none",
        endpoints=["logs"],
    )
    private = Cluster(
        stack,
        "isolated",
        name="sg-" + "x" * 97,
        kubernetes_version="1.33",
        network=isolated,
        endpoint_public_access=False,
        endpoint_private_access_cidrs=["10.0.0.0/8"],
        admins=[f"{ROLE}sso/Ops_Team", variable(stack, "admin", f"{ROLE}ci").string_value],
        scaling_tier="tier-xl",
        service_ipv4_cidr="172.21.0.0/16",
        addons={
            "vpc-cni": {"version": "v1.19.2-eksbuild.1", "configuration": {"env": {"A": TEXT}}},
            "metrics-server": {},
        },
        controller_nodes={"instance_types": ["m7g.large"], "taints": [{"key": "system"}]},
        node_ingress={"mesh": {"source": "nodes", "protocol": "all"}},
    )
    providers = Providers(
        stack, "second", region="eu-west-1", alias="second", cluster=private, ecr_public_login=True
    )
    assert providers.kubernetes

    name = variable(stack, "name", "y" * 100).string_value
    tags = Token.as_string_map(variable(stack, "tags", {"team": "a"}).value)
    dual_stack = ClusterNetwork(
        stack,
        "token_network",
        cluster_name=name,
        cidr=variable(stack, "cidr", "10.8.0.0/21").string_value,
        nat_gateways="per_zone",
        ip_family="ipv6",
        private_subnet_tags={"note": TEXT},
        tags=tags,
        provider=providers.aws,
    )
    Cluster(
        stack,
        "token",
        name=name,
        kubernetes_version=variable(stack, "kubernetes", "1.33").string_value,
        network=dual_stack,
        admins=variable(stack, "admins", [f"{ROLE}a", f"{ROLE}b"]).list_value,
        endpoint_private_access_cidrs=variable(
            stack, "cidrs", ["10.0.0.0/8", "fd00::/8"]
        ).list_value,
        controller_nodes={"size": variable(stack, "size", 3).number_value},
        tags=tags,
    )
    TerraformOutput(stack, "selector", value=dual_stack.subnet_selector_terms)
    return stack


@pytest.mark.bed
def test_terraform_plans_the_options_together(bed, tmp_path):
    (tmp_path / "cdk.tf.json").write_text(synthesize(stack_of_options()).text, encoding="utf-8")
    plan = bed.workspace(tmp_path).plan()
    planned = {each["address"]: each["change"]["after"] for each in plan.json["resource_changes"]}

    assert "Warning" not in plan.text
    for subnet in ("private_0", "private_2", "intra_0", "intra_2"):
        plain = planned[f"aws_subnet.isolated_network_{subnet}"]
        by_token = planned[f"aws_subnet.token_network_{subnet}"]
        assert by_token["cidr_block"] == plain["cidr_block"]
    assert planned["aws_subnet.token_network_private_0"]["tags"] == {
        "Name": f"{'y' * 100}-private-eu-west-1a",
        "karpenter.sh/discovery": "y" * 100,
        "kubernetes.io/role/internal-elb": "1",
        "note": TEXT,
        "team": "a",
    }
    assert planned["aws_vpc.isolated_network"]["tags_all"]["note"] == TEXT
    assert planned["aws_vpc_endpoint.isolated_network_eks_auth"]["service_name"] == (
        "com.amazonaws.eu-west-1.eks-auth"
    )
    assert planned["aws_eks_access_entry.isolated_creator"]["principal_arn"] == bed.aws.user.arn
    assert f'aws_eks_access_policy_association.token_admins["{ROLE}b"]' in planned
    rule = planned["aws_security_group_rule.token_api_from_cidrs"]
    assert (rule["cidr_blocks"], rule["ipv6_cidr_blocks"]) == (["10.0.0.0/8"], ["fd00::/8"])
    assert planned["aws_eks_node_group.token_controller_nodes"]["scaling_config"] == [
        {"min_size": 3, "desired_size": 3, "max_size": 4}
    ]
    assert planned["aws_eks_addon.isolated_coredns"]["addon_version"].startswith("v")
