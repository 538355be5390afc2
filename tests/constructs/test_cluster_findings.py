"""What Cluster refuses, and what it warns of."""

import pytest
from constructs import Construct

from karpenter_constructs import Cluster, ClusterNetwork
from karpenter_constructs.testing import synthesize
from tests.constructs.cluster_support import (
    ROLE,
    aws_stack,
    errors_of,
    given_network,
    make_cluster,
    variable,
    warnings_of,
)

INVALID, CONFLICT, MISSING = "argument/invalid", "argument/conflict", "argument/missing"
KEY = "arn:aws:kms:eu-west-1:123456789012:key/1234"
PUBLIC = "endpoint_public_access_cidrs"


@pytest.fixture(scope="module")
def network():
    return ClusterNetwork(aws_stack(), "network", cluster_name="prod", zones=2)


@pytest.fixture
def scope(network, request):
    return Construct(network.node.scope, request.node.name.replace("/", "-"))


@pytest.mark.parametrize(
    ("arguments", "code", "path"),
    [
        ({"name": "x" * 101}, INVALID, "name"),
        ({"network": "vpc-1"}, INVALID, "network"),
        ({"upgrade_policy": "standard"}, INVALID, "upgrade_policy"),
        ({"provider": "aws.other"}, INVALID, "provider"),
        ({"log_types": "api"}, INVALID, "log_types"),
        ({"kubernetes_version": 1.30}, INVALID, "kubernetes_version"),
        ({"kubernetes_version": "1.33.1"}, INVALID, "kubernetes_version"),
        ({"creator_admin": False}, "cluster/no-admin", "creator_admin"),
        ({"admins": f"{ROLE}a"}, INVALID, "admins"),
        ({"admins": [f"{ROLE}a", f"{ROLE}a"]}, INVALID, "admins[1]"),
        ({"admins": ["arn:aws:sts::123456789012:assumed-role/a/b"]}, INVALID, "admins[0]"),
        ({"admins": [f"{ROLE}aws-service-role/x/y"]}, INVALID, "admins[0]"),
        ({PUBLIC: []}, INVALID, PUBLIC),
        ({PUBLIC: ["10.0.0.0/8"]}, INVALID, f"{PUBLIC}[0]"),
        ({PUBLIC: ["2001:db8::/32"]}, CONFLICT, f"{PUBLIC}[0]"),
        ({PUBLIC: ["203.0.113.0/24"], "endpoint_public_access": False}, CONFLICT, PUBLIC),
        ({"endpoint_public_access": "false"}, INVALID, "endpoint_public_access"),
        ({"endpoint_private_access_cidrs": ["vpn"]}, INVALID, "endpoint_private_access_cidrs[0]"),
        ({"ip_family": "ipv6"}, CONFLICT, "ip_family"),
        ({"service_ipv4_cidr": "10.0.0.0/20"}, CONFLICT, "service_ipv4_cidr"),
        ({"service_ipv4_cidr": "11.0.0.0/16"}, INVALID, "service_ipv4_cidr"),
        ({"service_ipv4_cidr": "172.20.0.0/25"}, INVALID, "service_ipv4_cidr"),
        (
            {"control_plane_subnet_ids": ["subnet-a"]},
            "cluster/too-few-subnets",
            "control_plane_subnet_ids",
        ),
        ({"scaling_tier": "xl"}, INVALID, "scaling_tier"),
        ({"kms_key_arn": "alias/eks"}, INVALID, "kms_key_arn"),
        ({"kms_key_arn": KEY, "encrypt_secrets": False}, CONFLICT, "kms_key_arn"),
        ({"log_types": ["controller_manager"]}, INVALID, "log_types[0]"),
        ({"log_retention_days": 100}, INVALID, "log_retention_days"),
        ({"enable_irsa": "no"}, INVALID, "enable_irsa"),
        ({"permissions_boundary": "boundary"}, INVALID, "permissions_boundary"),
        (
            {"tags": {"karpenter.sh/discovery": "prod"}},
            "network/shared-discovery-tag",
            "tags.karpenter.sh/discovery",
        ),
        ({"addons": ["metrics-server"]}, INVALID, "addons"),
        ({"addons": {"core-dns": {}}}, "cluster/misspelt-addon", "addons.core-dns"),
        (
            {"addons": {"pod-identity-agent": {}}},
            "cluster/misspelt-addon",
            "addons.pod-identity-agent",
        ),
    ],
)
def test_refuses(scope, network, arguments, code, path):
    assert errors_of(make_cluster, scope, **{"network": network, **arguments}) == [(code, path)]


@pytest.mark.parametrize(
    ("addon", "code", "key"),
    [
        ({"addon_version": "v1.0.0"}, INVALID, "addon_version"),
        ({"version": "latest"}, INVALID, "version"),
        ({"configuration": "{}"}, INVALID, "configuration"),
        ({"pod_identity": {"coredns": "dns"}}, INVALID, "pod_identity.coredns"),
        ({"before_compute": True}, CONFLICT, "before_compute"),
    ],
)
def test_refuses_addons(scope, network, addon, code, key):
    found = errors_of(make_cluster, scope, network=network, addons={"coredns": addon})
    assert found == [(code, f"addons.coredns.{key}")]


@pytest.mark.parametrize(
    ("nodes", "code", "key"),
    [
        ({"size": 0}, INVALID, "size"),
        ({"instance_types": []}, INVALID, "instance_types"),
        ({"instance_types": "m5.large"}, INVALID, "instance_types"),
        (
            {"instance_types": ["m5.large", "m7g.large"]},
            "cluster/wrong-architecture",
            "instance_types",
        ),
        ({"ami_type": "BOTTLEROCKET_ARM_64"}, "cluster/wrong-architecture", "instance_types"),
        ({"instance_types": ["t3.micro"]}, "cluster/unsuitable-instance-type", "instance_types[0]"),
        ({"ami_type": "AL2_x86_64"}, "cluster/retired-ami", "ami_type"),
        ({"ami_type": "WINDOWS_CORE_2022_x86_64"}, INVALID, "ami_type"),
        ({"release_version": "latest"}, INVALID, "release_version"),
        (
            {"ami_type": "AL2023_x86_64_STANDARD", "release_version": "1.32.3-20250704"},
            CONFLICT,
            "release_version",
        ),
        ({"labels": {"a": True}}, INVALID, "labels.a"),
        ({"labels": {"karpenter.sh/controller": "no"}}, CONFLICT, "labels.karpenter.sh/controller"),
        ({"taints": [{"key": "a b"}]}, INVALID, "taints[0].key"),
        ({"taints": [{"key": "a", "effect": "NO_SCHEDULE"}]}, INVALID, "taints[0].effect"),
        ({"taints": [{"key": "a"}, {"key": "a", "value": "b"}]}, CONFLICT, "taints[1]"),
        ({"additional_policies": {"ssm": "ssm"}}, INVALID, "additional_policies.ssm"),
    ],
)
def test_refuses_controller_nodes(scope, network, nodes, code, key):
    found = errors_of(make_cluster, scope, network=network, controller_nodes=nodes)
    assert found == [(code, f"controller_nodes.{key}")]


@pytest.mark.parametrize(
    ("rule", "code", "key"),
    [
        ({"port": 80}, MISSING, ""),
        ({"port": 80, "source": "nodes", "cidrs": ["10.0.0.0/8"]}, CONFLICT, ""),
        ({"port": 9443, "source": "control_plane"}, CONFLICT, ""),
        ({"port": 80, "source": "node"}, INVALID, ".source"),
        ({"source": "nodes"}, MISSING, ".port"),
        ({"port": 80, "source": "nodes", "protocol": "all"}, CONFLICT, ".port"),
        ({"port": 80, "to_port": 79, "source": "nodes"}, INVALID, ".to_port"),
    ],
)
def test_refuses_node_ingress(scope, network, rule, code, key):
    found = errors_of(make_cluster, scope, network=network, node_ingress={"web": rule})
    assert found == [(code, f"node_ingress.web{key}")]


def test_refuses_what_ipv6_rules_out(scope):
    assert errors_of(
        make_cluster,
        scope,
        network=given_network(scope, ip_family="ipv6"),
        service_ipv4_cidr="172.20.0.0/16",
        controller_nodes={"instance_types": ["m4.large"]},
    ) == [
        (CONFLICT, "service_ipv4_cidr"),
        ("cluster/unsuitable-instance-type", "controller_nodes.instance_types[0]"),
    ]


def test_refuses_tokens_that_it_would_have_to_read(scope, network):
    unknown = variable(scope, "unknown")
    assert errors_of(
        make_cluster,
        scope,
        network=network,
        controller_nodes={"instance_types": unknown.list_value, "taints": [{"key": "a"}]},
        addons={"coredns": {"configuration": {"tolerations": unknown.value}}},
    ) == [
        (MISSING, "controller_nodes.ami_type"),
        (CONFLICT, "addons.coredns.configuration"),
    ]
    found = errors_of(
        make_cluster, scope, "flag", network=network, creator_admin=unknown.boolean_value
    )
    assert found == [(INVALID, "creator_admin")]


@pytest.mark.slow
def test_warns():
    stack = aws_stack()
    nodes = {"instance_types": ["m99g.large"]}
    addons = {"aws-ebs-csi-driver": {}}
    make_cluster(
        stack,
        kubernetes_version="1.34",
        endpoint_public_access=False,
        controller_nodes=nodes,
        addons=addons,
    )
    synthesized = synthesize(stack)
    assert warnings_of(synthesized) == [
        ("cluster/endpoint-unreachable", "endpoint_public_access"),
        ("cluster/extended-support", "kubernetes_version"),
        ("cluster/not-in-catalogue", "controller_nodes.instance_types[0]"),
        ("cluster/addon-without-role", "addons.aws-ebs-csi-driver"),
    ]
    assert "BOTTLEROCKET_ARM_64" in synthesized.text
    support = synthesized.warnings[1]
    assert support.summary == "standard support for Kubernetes 1.34 ended on 2026-12-02"
    assert support.remedy.startswith("Use 1.35 or later.")


@pytest.mark.parametrize(
    ("arguments", "code", "path"),
    [
        ({"kubernetes_version": "1.3"}, INVALID, "kubernetes_version"),
        ({"node_security_group_ids": ["nodes"]}, INVALID, "node_security_group_ids[0]"),
        ({"tag_security_groups": True}, MISSING, "node_security_group_ids"),
        ({"ip_family": "v6"}, INVALID, "ip_family"),
        ({"oidc_provider_arn": "https://example.com"}, INVALID, "oidc_provider_arn"),
        ({"controller_node_selector": {"a": True}}, INVALID, "controller_node_selector.a"),
        ({"controller_node_count": 0}, INVALID, "controller_node_count"),
    ],
)
def test_existing_refuses(scope, arguments, code, path):
    assert errors_of(Cluster.existing, scope, "cluster", name="prod", **arguments) == [(code, path)]
