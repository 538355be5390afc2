"""apps/existing_cluster.py on a cluster that Terraform did not make, and its upgrade."""

import re
from typing import NamedTuple

import pytest

from tests.applied import readings
from tests.applied.synthesis import APPS, run_app
from tests.local_env.aws.inventory import inventory
from tests.local_env.crds import RELEASE_ANNOTATION
from tests.local_env.kube import CRD

pytestmark = pytest.mark.local_env

NAME = "existing"


class Existing(NamedTuple):
    private_subnets: list[str]
    security_group: str
    inventory: set[str]


@pytest.fixture(scope="module")
def existing(local_env):
    """A cluster with no discovery tag, and its control plane in subnets that nodes must not use."""
    ec2 = local_env.aws.client("ec2")
    vpc_id = ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
    subnets = [
        ec2.create_subnet(
            VpcId=vpc_id, CidrBlock=f"10.9.{number}.0/24", AvailabilityZone=f"eu-west-1{zone}"
        )["Subnet"]["SubnetId"]
        for number, zone in enumerate("abab")
    ]
    internal = {"Key": "kubernetes.io/role/internal-elb", "Value": "1"}
    ec2.create_tags(Resources=subnets[:2], Tags=[internal])
    role = local_env.aws.client("iam").create_role(RoleName="eks", AssumeRolePolicyDocument="{}")
    cluster = local_env.aws.client("eks").create_cluster(
        name=NAME,
        version="1.33",
        roleArn=role["Role"]["Arn"],
        resourcesVpcConfig={"subnetIds": subnets[2:]},
        accessConfig={"authenticationMode": "API"},
    )
    group = cluster["cluster"]["resourcesVpcConfig"]["clusterSecurityGroupId"]
    return Existing(sorted(subnets[:2]), group, inventory(local_env.aws))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def terraform(local_env, existing, project):
    applied = local_env.workspace(synthesize(project, "1.6.0"))
    applied.apply()
    return applied


def synthesize(project, karpenter_version):
    """The app with one line changed."""
    source, lines_changed = re.subn(
        r'karpenter_version="[\d.]+"',
        f'karpenter_version="{karpenter_version}"',
        (APPS / "existing_cluster.py").read_text(),
    )
    assert lines_changed == 1
    (project / "app.py").write_text(source)
    return run_app(project / "app.py", project)


def crd_releases(local_env):
    return {crd["metadata"]["annotations"][RELEASE_ANNOTATION] for crd in local_env.kube.list(CRD)}


def pools_and_classes(local_env):
    objects = local_env.kube.list("NodePool") + local_env.kube.list("EC2NodeClass")
    return [(each["metadata"]["uid"], each["metadata"]["generation"]) for each in objects]


def controllers_actions(local_env):
    return {
        action
        for action, _ in readings.permissions(local_env, readings.controller_role(local_env, NAME))
    }


def test_karpenter_is_wired_to_what_was_looked_up(local_env, existing, terraform):
    assert local_env.kube.controller_values()["settings"] == {
        "clusterName": NAME,
        "clusterEndpoint": local_env.kube.url,
        "interruptionQueue": terraform.outputs()["queue_name"],
    }
    (node_class,) = local_env.kube.list("EC2NodeClass")
    subnets = readings.selected_subnets(local_env, node_class)
    groups = readings.selected_security_groups(local_env, node_class)
    assert sorted(subnet["SubnetId"] for subnet in subnets) == existing.private_subnets
    assert [group["GroupId"] for group in groups] == [existing.security_group]
    assert node_class["spec"]["role"] == terraform.outputs()["node_iam_role_name"]
    assert readings.node_access_type(local_env, NAME, node_class) == "EC2_LINUX"


def test_one_changed_line_upgrades_the_crds_and_permissions_and_keeps_the_pools(
    local_env, terraform, project
):
    objects, actions = pools_and_classes(local_env), controllers_actions(local_env)
    assert len(objects) == 2
    assert crd_releases(local_env) == {"1.6"}
    assert "nodeoverlays.karpenter.sh" not in local_env.kube.names(CRD)

    synthesize(project, "1.14.1")
    changes = terraform.plan().changes
    assert [address for address in changes if "delete" in changes[address]] == []
    log = terraform.apply_plan()

    assert crd_releases(local_env) == {"1.14"}
    assert "nodeoverlays.karpenter.sh" in local_env.kube.names(CRD)
    assert local_env.kube.get("ConfigMap", "karpenter-values")["data"]["version"] == "1.14.1"
    assert controllers_actions(local_env) >= actions
    assert controllers_actions(local_env) - actions >= {
        "ec2:DescribeInstanceStatus",
        "iam:ListInstanceProfiles",
    }
    assert pools_and_classes(local_env) == objects
    # The new controller must find its permissions and its CRDs there when it starts.
    earlier = log[: log.index("helm_release.release_controller: Modifying")]
    finished = set(re.findall(r"^(\S+): \w+ complete", earlier, re.MULTILINE))
    assert finished >= changes.keys() - {"helm_release.release_controller", "helm_release.pools"}
    assert terraform.plan_is_empty()


def test_destroy_leaves_the_cluster_as_it_was_but_for_the_crds(local_env, existing, terraform):
    """It ends the shared apply, so it comes last."""
    terraform.destroy()
    eks = local_env.aws.client("eks")
    assert inventory(local_env.aws) == existing.inventory
    assert eks.list_access_entries(clusterName=NAME)["accessEntries"] == [local_env.aws.user.arn]
    assert eks.list_pod_identity_associations(clusterName=NAME)["associations"] == []
    assert local_env.kube.helm_releases() == pools_and_classes(local_env) == []
    # Deleting a CRD would delete other stacks' pools too.
    assert "nodepools.karpenter.sh" in local_env.kube.names(CRD)
