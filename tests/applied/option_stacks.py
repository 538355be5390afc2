"""Stacks that use the constructs' other options, with tokens wherever they may be."""

import json

from cdktf import Token

from karpenter_constructs import Cluster, ClusterNetwork, KarpenterInfra, Providers
from tests.constructs.cluster_support import ROLE as ROLES
from tests.constructs.cluster_support import TEXT, variable
from tests.constructs.karpenter_kit import KEY, OIDC, POLICY, ROLE

LONG_NAME = "c" * 100


def mapping(stack, name, default):
    return Token.as_string_map(variable(stack, name, default).value)


def trust(sid: str, service: str) -> str:
    statement = {"Sid": sid, "Action": "sts:AssumeRole", "Principal": {"Service": service}}
    return json.dumps({"Statement": [{**statement, "Effect": "Allow"}]})


def add_clusters(stack):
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
        admins=[f"{ROLES}sso/Ops_Team", variable(stack, "admin", f"{ROLES}ci").string_value],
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
    tags = mapping(stack, "tags", {"team": "a"})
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
        admins=variable(stack, "admins", [f"{ROLES}a", f"{ROLES}b"]).list_value,
        endpoint_private_access_cidrs=variable(
            stack, "cidrs", ["10.0.0.0/8", "fd00::/8"]
        ).list_value,
        endpoint_public_access=variable(stack, "public", False).boolean_value,
        deletion_protection=variable(stack, "protected", True).boolean_value,
        controller_nodes={"size": variable(stack, "size", 3).number_value},
        tags=tags,
    )


def add_infras(stack):
    KarpenterInfra(
        stack,
        "tokens",
        cluster_name=variable(stack, "infra_name", LONG_NAME).string_value,
        tags=mapping(stack, "infra_tags", {"team": "a"}),
        iam_role_tags={"note": "é a/b"},
        iam_role_max_session_duration=variable(stack, "seconds", 7200).number_value,
        iam_role_policies=mapping(stack, "policies", {"mine": POLICY}),
        ebs_kms_key_arns=variable(stack, "keys", [KEY, f"{KEY}5"]).list_value,
        queue_managed_sse_enabled=False,
        queue_kms_master_key_id=variable(stack, "queue_key", "alias/queue").string_value,
        enable_irsa=True,
        irsa_oidc_provider_arn=variable(stack, "oidc", OIDC).string_value,
        create_node_iam_role=False,
        node_iam_role_arn=variable(stack, "role", ROLE).string_value,
        create_instance_profile=True,
        iam_policy_statements=[
            {
                "sid": "Mine",
                "actions": variable(stack, "actions", ["s3:Get*", "s3:List*"]).list_value,
                "resources": ["arn:aws:s3:::home/${aws:username}", TEXT],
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


def add_look_ups(stack, cluster_name, subnet_id):
    """By way of resources that have a change pending, as a module's cluster has in an upgrade."""
    from cdktf_cdktf_provider_aws.cloudwatch_log_group import CloudwatchLogGroup

    def pending(text):
        return CloudwatchLogGroup(stack, f"pending_{text}", name=text).name

    network = ClusterNetwork.existing(stack, "found_vpc", private_subnet_ids=[pending(subnet_id)])
    cluster = Cluster.existing(stack, "found", name=pending(cluster_name), network=network)
    KarpenterInfra(stack, "found_infra", cluster=cluster, tags={"vpc": network.vpc_id})


def add_reused_role(stack, cluster_name, role_arn, **known):
    cluster = Cluster.existing(stack, "reusing", name=cluster_name, **known)
    reused = {"create_node_iam_role": False, "node_iam_role_arn": role_arn}
    KarpenterInfra(stack, "reused", cluster=cluster, enable_spot_termination=False, **reused)
    return cluster
