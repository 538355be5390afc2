"""Two clusters in one stack, account and region, each with an API server of its own.

Green is IPv6, and is made through an assumed role.
"""

import pytest

from karpenter_constructs import (
    Cluster,
    ClusterNetwork,
    EC2NodeClass,
    KarpenterInfra,
    KarpenterNodePools,
    KarpenterRelease,
    NodePool,
    Providers,
    vendor,
)
from karpenter_constructs.testing import new_stack
from tests.applied import readings

pytestmark = pytest.mark.local_env

VERSIONS = {"blue": "1.6.0", "green": "1.14.1"}


def add_cluster(stack, name, *, alias=None, role=None, ip_family="ipv4"):
    providers = Providers(
        stack,
        f"{name}_providers",
        region="eu-west-1",
        alias=alias,
        assume_role=role,
        default_tags={"Via": name},
    )
    network = ClusterNetwork(
        stack,
        f"{name}_network",
        cluster_name=name,
        zones=2,
        ip_family=ip_family,
        provider=providers.aws,
    )
    cluster = Cluster(stack, name, name=name, kubernetes_version="1.33", network=network)
    providers.connect(cluster)
    infra = KarpenterInfra(
        stack, f"{name}_karpenter", cluster=cluster, karpenter_version=VERSIONS[name]
    )
    release = KarpenterRelease(stack, f"{name}_release", infra=infra)
    node_class = EC2NodeClass(name="default", ami_alias="al2023@v20250101")
    pool = NodePool(name=name, node_class=node_class, limits={"cpu": 100})
    KarpenterNodePools(stack, f"{name}_pools", release=release, node_pools=[pool])


@pytest.fixture(scope="module")
def servers(local_env):
    return {"blue": local_env.kube, "green": local_env.add_kube("green")}


@pytest.fixture(scope="module")
def deployer(local_env):
    iam = local_env.aws.client("iam")
    made = iam.create_role(RoleName="deployer", Path="/ci/", AssumeRolePolicyDocument="{}")
    return made["Role"]["Arn"]


@pytest.fixture(scope="module")
def terraform(local_env, servers, deployer, tmp_path_factory):
    stack, directory = new_stack(), tmp_path_factory.mktemp("two")
    # Anything of green's that forgot its alias would silently land in blue.
    add_cluster(stack, "blue")
    add_cluster(stack, "green", alias="green", role=deployer, ip_family="ipv6")
    vendor(stack, directory)
    applied = local_env.workspace(directory)
    applied.apply()
    return applied


@pytest.mark.parametrize("name", VERSIONS)
def test_each_cluster_gets_its_own_releases_and_pools(servers, terraform, name):
    kube = servers[name]
    assert kube.helm_releases() == sorted(["karpenter", "karpenter-crd", f"karpenter-{name}-pools"])
    assert kube.get("ConfigMap", "karpenter-values")["data"]["version"] == VERSIONS[name]
    assert kube.controller_values()["settings"] == {
        "clusterName": name,
        "clusterEndpoint": kube.url,
        "interruptionQueue": f"Karpenter-{name}",
    }
    assert kube.names("NodePool") == [name]


@pytest.mark.parametrize("name", VERSIONS)
def test_each_class_and_controller_reaches_only_its_own_cluster(
    local_env, servers, terraform, name
):
    node_class, resources = servers[name].get("EC2NodeClass", "default"), terraform.resources()
    subnets = readings.selected_subnets(local_env, node_class)
    groups = readings.selected_security_groups(local_env, node_class)
    vpc_id = resources[f"aws_vpc.{name}_network"]["id"]
    assert [each["VpcId"] for each in subnets + groups] == [vpc_id] * 3
    assert readings.node_access_type(local_env, name, node_class) == "EC2_LINUX"
    permissions = readings.permissions(local_env, readings.controller_role(local_env, name))
    assert {
        permission
        for permission in permissions
        if permission[0] in ("iam:PassRole", "sqs:ReceiveMessage")
    } == {
        ("iam:PassRole", resources[f"aws_iam_role.{name}_karpenter_node"]["arn"]),
        ("sqs:ReceiveMessage", resources[f"aws_sqs_queue.{name}_karpenter"]["arn"]),
    }


def test_each_aws_resource_is_made_by_its_own_clusters_provider(terraform):
    made_via = {
        address: attributes["tags_all"]["Via"]
        for address, attributes in terraform.resources().items()
        if "tags_all" in attributes
    }
    assert set(made_via.values()) == VERSIONS.keys()
    assert [address for address, via in made_via.items() if f".{via}" not in address] == []


def test_the_creator_is_the_user_or_the_role_behind_the_session(local_env, terraform, deployer):
    entries = terraform.resources()
    creators = [entries[f"aws_eks_access_entry.{name}_creator"] for name in VERSIONS]
    assert [each["principal_arn"] for each in creators] == [local_env.aws.user.arn, deployer]


def test_ipv6_nodes_have_a_range_a_way_out_and_their_policy(local_env, servers, terraform):
    node_class, resources = servers["green"].get("EC2NodeClass", "default"), terraform.resources()
    subnets = readings.selected_subnets(local_env, node_class)
    assert len({each["Ipv6CidrBlockAssociationSet"][0]["Ipv6CidrBlock"] for each in subnets}) == 2
    assert resources["aws_route.green_network_private_0_ipv6"]["egress_only_gateway_id"]
    policies = local_env.aws.client("iam").list_role_policies(RoleName=node_class["spec"]["role"])
    assert policies["PolicyNames"] == ["CniIpv6"]


def test_neither_undoes_the_other(terraform):
    assert terraform.plan_is_empty()
