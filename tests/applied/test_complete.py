"""The life of apps/complete.py: one apply from nothing, which every test shares, then destroy."""

import base64
import gzip
import json
import re
import shutil

import pytest
import yaml

from tests.applied import readings
from tests.applied.synthesis import APPS, run_app
from tests.applied.upstream_example import Comparison, documented_differences, matches
from tests.local_env.aws.inventory import inventory
from tests.local_env.crds import RELEASE_ANNOTATION
from tests.local_env.kube import CRD
from tests.local_env.sandbox import write_launcher
from tests.local_env.terraform import TerraformError
from tests.reference import needs_reference

pytestmark = pytest.mark.local_env

NAME = "ex-karpenter"
ADMIN_POLICY = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
POOLS = "helm_release.pools"
ACCESS_CHECK_FAILED = "with data.helm_template.release_cluster_access"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    return run_app(APPS / "complete.py", tmp_path_factory.mktemp("complete"))


@pytest.fixture(scope="module")
def empty_account(local_env):
    return inventory(local_env.aws)


@pytest.fixture(scope="module")
def terraform(local_env, stack, empty_account):
    applied = local_env.workspace(stack)
    applied.apply()
    return applied


@pytest.fixture
def node_class(local_env, terraform):
    (only,) = local_env.kube.list("EC2NodeClass")
    return only


@pytest.mark.parametrize("program", ["terraform", "tofu"])
def test_it_is_valid_with_no_warning(workspace, stack, tmp_path, program):
    copy = shutil.copytree(stack, tmp_path / "stack", ignore=shutil.ignore_patterns(".terraform*"))
    assert workspace(copy, program=program).validate() == []


def test_the_outputs_name_what_exists(local_env, stack, terraform):
    role = local_env.aws.client("iam").get_role(RoleName=NAME)["Role"]
    (queue_url,) = local_env.aws.client("sqs").list_queues()["QueueUrls"]
    assert stack.name == NAME
    assert terraform.outputs() == {
        "cluster_name": NAME,
        "cluster_endpoint": local_env.kube.url,
        "queue_name": queue_url.rpartition("/")[2],
        "node_iam_role_name": role["RoleName"],
        "node_iam_role_arn": role["Arn"],
    }


def test_the_controller_is_given_its_cluster_queue_and_nodes(local_env, terraform):
    values, eks = local_env.kube.controller_values(), local_env.aws.client("eks")
    assert values["settings"] == {
        "clusterName": NAME,
        "clusterEndpoint": local_env.kube.url,
        "interruptionQueue": terraform.outputs()["queue_name"],
    }
    (group,) = eks.list_nodegroups(clusterName=NAME)["nodegroups"]
    labels = eks.describe_nodegroup(clusterName=NAME, nodegroupName=group)["nodegroup"]["labels"]
    assert values["nodeSelector"] == labels == {"karpenter.sh/controller": "true"}


def test_the_server_holds_every_field_that_helm_sent(local_env, terraform):
    crds = local_env.kube.list(CRD)
    assert {crd["metadata"]["annotations"][RELEASE_ANNOTATION] for crd in crds} == {"1.6"}
    sent = manifests_of(local_env, terraform.resources()[POOLS])
    assert sorted(manifest["kind"] for manifest in sent) == ["EC2NodeClass", "NodePool"]
    for manifest in sent:
        # Helm lets the server drop fields that it does not know. A strict dry run does not.
        verdict = local_env.kube.dry_run({**manifest, "metadata": {"name": "copy"}})
        assert verdict.accepted, verdict.message
        stored = local_env.kube.get(manifest["kind"], manifest["metadata"]["name"])
        assert stored["spec"] == verdict.body["spec"]


def test_the_pool_uses_the_class(local_env, node_class):
    (pool,) = local_env.kube.list("NodePool")
    assert pool["spec"]["template"]["spec"]["nodeClassRef"] == {
        "group": "karpenter.k8s.aws",
        "kind": "EC2NodeClass",
        "name": node_class["metadata"]["name"],
    }
    (ami,) = node_class["spec"]["amiSelectorTerms"]
    assert ami["alias"].startswith("bottlerocket@")


def test_the_controller_may_pass_the_classs_role_and_its_nodes_may_join(local_env, node_class):
    role = local_env.aws.client("iam").get_role(RoleName=node_class["spec"]["role"])["Role"]
    controller = readings.controller_role(local_env, NAME)
    assert ("iam:PassRole", role["Arn"]) in readings.permissions(local_env, controller)
    assert readings.node_access_type(local_env, NAME, node_class) == "EC2_LINUX"


def test_the_class_selects_the_private_subnets(local_env, node_class):
    subnets = readings.selected_subnets(local_env, node_class)
    assert sorted((subnet["AvailabilityZone"], subnet["CidrBlock"]) for subnet in subnets) == [
        ("eu-west-1a", "10.0.0.0/20"),
        ("eu-west-1b", "10.0.16.0/20"),
        ("eu-west-1c", "10.0.32.0/20"),
    ]
    for subnet in subnets:
        association = {"Name": "association.subnet-id", "Values": [subnet["SubnetId"]]}
        (table,) = local_env.aws.client("ec2").describe_route_tables(Filters=[association])[
            "RouteTables"
        ]
        assert any("NatGatewayId" in route for route in table["Routes"])


def test_the_class_selects_only_the_group_that_the_controllers_nodes_have(
    local_env, terraform, node_class
):
    selected = [
        group["GroupId"] for group in readings.selected_security_groups(local_env, node_class)
    ]
    template = terraform.resources()["aws_launch_template.cluster_controller_nodes"]
    assert len(selected) == 1
    assert selected == template["vpc_security_group_ids"]


@needs_reference
def test_the_docs_list_exactly_the_differences_from_the_upstream_example(stack, terraform):
    config = json.loads((stack / "cdk.tf.json").read_bytes())
    found = Comparison(terraform.resources(), config).differences()
    patterns = documented_differences()
    unexplained = {
        path: found[path] for path in found if not any(matches(each, path) for each in patterns)
    }
    assert unexplained == {}
    assert [each for each in patterns if not any(matches(each, path) for path in found)] == []


def test_a_second_plan_is_empty(terraform):
    assert terraform.plan_is_empty()


def test_another_admins_plan_is_empty(local_env, terraform):
    colleague, eks = local_env.aws.add_user("colleague"), local_env.aws.client("eks")
    entry = {"clusterName": NAME, "principalArn": colleague.arn}
    eks.create_access_entry(**entry)
    eks.associate_access_policy(**entry, policyArn=ADMIN_POLICY, accessScope={"type": "cluster"})
    local_env.aws.clear_calls()
    assert terraform.plan_is_empty(env=colleague.environment)
    assert {call.access_key for call in local_env.aws.calls()} == {colleague.access_key}


@pytest.fixture
def outsiders(local_env, tmp_path):
    """The environments of callers who can use AWS, and cannot read Helm's releases."""
    viewer = local_env.aws.add_user("viewer")
    local_env.aws.client("eks").create_access_entry(clusterName=NAME, principalArn=viewer.arn)
    write_launcher(tmp_path / "aws", "/bin/false")
    return {
        "no access entry": local_env.aws.add_user("stranger").environment,
        "not an admin": viewer.environment,
        "no working AWS CLI": {"PATH": f"{tmp_path}:{local_env.environment['PATH']}"},
    }


def test_a_caller_whom_helm_cannot_use_fails_plan_and_destroy(
    local_env, terraform, stack, outsiders
):
    state_file = stack.parents[2] / f"terraform.{NAME}.tfstate"
    state, account = state_file.read_bytes(), inventory(local_env.aws)
    # Terraform would defer the check if it depended directly on the cluster, which now changes.
    config = {"resource": {"aws_eks_cluster": {"cluster": {"tags": {"Pending": "change"}}}}}
    (pending := stack / "pending_override.tf.json").write_text(json.dumps(config))
    try:
        for environment in outsiders.values():
            for command in (terraform.plan, terraform.destroy):
                with pytest.raises(TerraformError, match=ACCESS_CHECK_FAILED):
                    command(env=environment)
    finally:
        pending.unlink()
    assert state_file.read_bytes() == state
    assert inventory(local_env.aws) == account


@pytest.fixture
def plan_with(terraform, stack, tmp_path):
    """Plan the app with some text changed, and put the applied configuration back afterwards."""
    written = stack / "cdk.tf.json"
    applied = written.read_bytes()

    def plan(edits):
        source = (APPS / "complete.py").read_text()
        for old, new in edits.items():
            assert source.count(old) == 1
            source = source.replace(old, new)
        (tmp_path / "app.py").write_text(source)
        run_app(tmp_path / "app.py", stack.parents[2])
        return terraform.plan("-refresh=false")

    yield plan
    written.write_bytes(applied)


def test_everyday_changes_replace_nothing_and_leave_helm_alone(plan_with):
    more = 'admins=["arn:aws:iam::123456789012:role/ops"], controller_nodes={"size": 3}'
    plan = plan_with(
        {
            '"1.33"': f'"1.34", {more}',
            '{"Example": NAME}': '{"Example": NAME, "Team": "platform"}',
            'cidr="10.0.0.0/16"': 'nat_gateways="per_zone"',
        }
    )
    kinds = {address.partition(".")[0]: actions for address, actions in plan.changes.items()}
    gone = {address for address, actions in plan.changes.items() if "delete" in actions}
    # The upgrade gives the AMI alias another image, which the pools' markers announce.
    markers = {address for address in gone if address.startswith("terraform_data.pools_nodes[")}
    assert markers
    assert all(
        re.fullmatch(r"terraform_data\.cluster_\w+_version", each) for each in gone - markers
    )
    assert "helm_release" not in kinds
    after = {each["address"]: each["change"]["after"] for each in plan.json["resource_changes"]}
    assert after["aws_eks_node_group.cluster_controller_nodes"]["version"] == "1.34"
    assert after["aws_eks_addon.cluster_kube_proxy"]["addon_version"].startswith("v1.34.")


def test_another_key_fails_the_plan_before_the_one_in_use_is_deleted(plan_with):
    key = 'kms_key_arn="arn:aws:kms:eu-west-1:123456789012:key/1234"'
    with pytest.raises(TerraformError, match="EKS cannot change the key"):
        plan_with({'"1.33"': f'"1.33", {key}'})


def test_destroy_waits_for_the_nodes_then_leaves_nothing(
    local_env, terraform, node_class, empty_account
):
    """It ends the shared apply, so it comes last."""
    name = node_class["metadata"]["name"]
    needs = controllers_needs(local_env)
    assert all(needs.values()), needs
    assert len(inventory(local_env.aws) - empty_account) > 30

    # The controller holds this finalizer until the class's last node is gone.
    finalizers = ["karpenter.k8s.aws/termination"]
    local_env.kube.patch("EC2NodeClass", name, {"metadata": {"finalizers": finalizers}})
    destroy = terraform.start_destroy()
    destroy.wait_until(
        lambda: readings.is_waiting_only_for(POOLS, destroy.output), "it met the finalizer"
    )
    assert "deletionTimestamp" in local_env.kube.get("EC2NodeClass", name)["metadata"]
    assert local_env.kube.names("NodePool") == []
    assert controllers_needs(local_env) == needs

    local_env.kube.patch("EC2NodeClass", name, {"metadata": {"finalizers": None}})
    destroy.finish()
    assert terraform.resources() == {}
    assert inventory(local_env.aws) == empty_account
    assert local_env.kube.helm_releases() == local_env.kube.names("EC2NodeClass") == []


def manifests_of(local_env, release):
    """What Helm rendered, from its own record of the release."""
    name = f"sh.helm.release.v1.{release['name']}.v1"
    secret = local_env.kube.get("Secret", name, release["namespace"])
    record = gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"])))
    documents = yaml.safe_load_all(json.loads(record)["manifest"])
    return [document for document in documents if document]


def controllers_needs(local_env):
    """All that it takes to drain and terminate a node, as AWS and Kubernetes report it."""
    ec2, eks, iam = (local_env.aws.client(service) for service in ("ec2", "eks", "iam"))
    vpc_id = eks.describe_cluster(name=NAME)["cluster"]["resourcesVpcConfig"]["vpcId"]
    in_vpc = [{"Name": "vpc-id", "Values": [vpc_id]}]
    entries = eks.list_access_entries(clusterName=NAME)["accessEntries"]
    (queue,) = local_env.aws.client("sqs").list_queues()["QueueUrls"]
    return {
        "controller": local_env.kube.controller_values(),
        "CRDs": local_env.kube.names(CRD),
        "controller's permissions": readings.permissions(
            local_env, readings.controller_role(local_env, NAME)
        ),
        "every role's policies": {
            role["RoleName"]: iam.list_attached_role_policies(RoleName=role["RoleName"])[
                "AttachedPolicies"
            ]
            for role in iam.list_roles()["Roles"]
        },
        "access": {
            entry: eks.list_associated_access_policies(clusterName=NAME, principalArn=entry)[
                "associatedAccessPolicies"
            ]
            for entry in entries
        },
        "node groups": eks.list_nodegroups(clusterName=NAME)["nodegroups"],
        "add-ons": eks.list_addons(clusterName=NAME)["addons"],
        "queue": queue,
        "security groups": [
            group
            for group in ec2.describe_security_groups(Filters=in_vpc)["SecurityGroups"]
            if group["GroupName"] != "default"
        ],
        "ways out": [
            table
            for table in ec2.describe_route_tables(Filters=in_vpc)["RouteTables"]
            if any(route.get("DestinationCidrBlock") == "0.0.0.0/0" for route in table["Routes"])
        ],
        "NAT": [gateway["State"] for gateway in ec2.describe_nat_gateways()["NatGateways"]],
        "internet": ec2.describe_internet_gateways()["InternetGateways"],
    }
