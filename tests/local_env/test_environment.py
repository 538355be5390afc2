"""The test environment refuses what it should, so that the tests that rely on it can fail."""

import json
import subprocess

import pytest
from botocore.exceptions import ClientError

from karpenter_constructs._model.releases.versions import Minor
from tests.local_env.aws.inventory import inventory
from tests.local_env.crds import RELEASE_ANNOTATION
from tests.local_env.kube import CRD
from tests.local_env.overrides import OVERRIDE_FILE
from tests.local_env.sandbox import FULL_SCHEMAS
from tests.local_env.terraform import TerraformError
from tests.local_env.tools import tool
from tests.reference import needs_reference

pytestmark = pytest.mark.local_env

ADMIN = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
NODE_CLASS = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
POOL = {
    "apiVersion": "karpenter.sh/v1",
    "kind": "NodePool",
    "metadata": {"name": "a"},
    "spec": {"template": {"spec": {"nodeClassRef": NODE_CLASS, "requirements": []}}},
}


def policy(size):
    statement = {"Sid": "", "Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}
    document = {"Version": "2012-10-17", "Statement": [statement]}
    statement["Sid"] = "A" * (size - len(json.dumps(document, separators=(",", ":"))))
    return json.dumps(document, indent=2)


def cluster_request(local_env, name):
    subnets = local_env.aws.client("ec2").describe_subnets()["Subnets"]
    role = local_env.aws.client("iam").create_role(RoleName=name, AssumeRolePolicyDocument="{}")
    return {
        "name": name,
        "roleArn": role["Role"]["Arn"],
        "resourcesVpcConfig": {"subnetIds": [subnet["SubnetId"] for subnet in subnets]},
        "accessConfig": {
            "authenticationMode": "API",
            "bootstrapClusterCreatorAdminPermissions": False,
        },
    }


def test_iam_refuses_a_policy_one_character_too_long(local_env):
    iam = local_env.aws.client("iam")
    iam.create_policy(PolicyName="fits", PolicyDocument=policy(6144))
    with pytest.raises(ClientError, match="LimitExceeded"):
        iam.create_policy(PolicyName="too-long", PolicyDocument=policy(6145))
    assert [call.status for call in local_env.aws.calls() if call.action == "CreatePolicy"] == [
        200,
        409,
    ]


def test_a_request_that_the_sdk_repeats_takes_effect_once(local_env):
    iam = local_env.aws.client("iam")
    iam.meta.events.register(
        "needs-retry.iam.CreateRole", lambda attempts, **_: 0 if attempts == 1 else None
    )
    created = iam.create_role(RoleName="once", AssumeRolePolicyDocument="{}")
    assert created["ResponseMetadata"]["RetryAttempts"] == 1
    assert [call.parameters.get("RoleName") for call in local_env.aws.calls()].count("once") == 1


def test_eks_refuses_wrong_references(local_env):
    eks, request = local_env.aws.client("eks"), cluster_request(local_env, "references")
    with pytest.raises(ClientError, match="No such role"):
        eks.create_cluster(**request | {"roleArn": request["roleArn"] + "-typo"})
    with pytest.raises(ClientError, match="subnet-typo"):
        eks.create_cluster(**request | {"resourcesVpcConfig": {"subnetIds": ["subnet-typo"]}})
    eks.create_cluster(**request)
    eks.create_nodegroup(
        clusterName="references",
        nodegroupName="nodes",
        nodeRole=request["roleArn"],
        subnets=request["resourcesVpcConfig"]["subnetIds"],
    )
    with pytest.raises(ClientError, match="already in use"):
        eks.create_access_entry(clusterName="references", principalArn=request["roleArn"])
    with pytest.raises(ClientError, match="has nodegroups"):
        eks.delete_cluster(name="references")


def test_the_api_server_admits_a_caller_only_by_its_access_entry(local_env):
    eks = local_env.aws.client("eks")
    for name in ("mine", "other"):
        eks.create_cluster(**cluster_request(local_env, name))

    def list_secrets(cluster):
        get_token = ["aws", "eks", "get-token", "--cluster-name", cluster]
        token = json.loads(subprocess.check_output(get_token, env=local_env.environment))["status"]
        kubectl = [
            tool("kubectl"),
            "--kubeconfig",
            local_env.kube.kubeconfig,
            "--token",
            token["token"],
        ]
        command = [*kubectl, "get", "--raw", "/api/v1/secrets"]
        return subprocess.run(command, env=local_env.environment, capture_output=True, text=True)

    entry = {"clusterName": "mine", "principalArn": local_env.aws.user.arn}
    assert "logged in" in list_secrets("mine").stderr
    eks.create_access_entry(**entry)
    assert "Forbidden" in list_secrets("mine").stderr
    eks.associate_access_policy(**entry, policyArn=ADMIN, accessScope={"type": "cluster"})
    assert list_secrets("mine").returncode == 0
    assert "logged in" in list_secrets("other").stderr


def test_a_reset_forgets_everything(local_env):
    queue = local_env.aws.client("sqs").create_queue(QueueName="left-over")["QueueUrl"]
    local_env.kube.install_crds(Minor(1, 6))
    held = {"name": "held", "finalizers": ["example.com/hold"]}
    local_env.kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": held})
    local_env.kube.create(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "left-over"}}
    )
    local_env.kube.create(POOL)
    assert queue in inventory(local_env.aws)
    local_env.reset()
    assert local_env.aws.calls() == []
    assert queue not in inventory(local_env.aws)
    assert local_env.kube.names(CRD) == []
    assert local_env.aws.client("sts").get_caller_identity()["Arn"] == local_env.aws.user.arn
    assert (
        local_env.kube.get("ConfigMap", "held")
        is local_env.kube.get("Namespace", "left-over")
        is None
    )
    local_env.kube.install_crds(Minor(1, 6))
    assert local_env.kube.names("NodePool") == []

    local_env.kube.patch("Namespace", "default", {"metadata": {"labels": {"colour": "blue"}}})
    local_env.reset()
    assert "colour" not in local_env.kube.get("Namespace", "default")["metadata"]["labels"]


def test_helm_installs_the_stand_in_charts_from_the_local_registry(local_env, tmp_path):
    chart = {"repository": "oci://127.0.0.1/elsewhere", "version": "1.7.3", "namespace": "default"}
    crd_values = {"additionalAnnotations": {"colour": "blue"}}
    config = {
        "provider": {"helm": [{"kubernetes": {"config_path": str(local_env.kube.kubeconfig)}}]},
        "resource": {
            "helm_release": {
                "crds": {"name": "crds", "chart": "karpenter-crd", **chart}
                | {"values": [json.dumps(crd_values)]},
                "controller": {"name": "karpenter", "chart": "karpenter", **chart}
                | {"values": ["replicas: 3"], "skip_crds": True},
            }
        },
    }
    (tmp_path / "main.tf.json").write_text(json.dumps(config))
    terraform = local_env.workspace(tmp_path, program="tofu")
    terraform.apply()
    assert local_env.registry.host in (tmp_path / OVERRIDE_FILE).read_text()
    assert local_env.kube.controller_values(namespace="default") == {"replicas": 3}
    annotations = local_env.kube.get(CRD, "nodeoverlays.karpenter.sh")["metadata"]["annotations"]
    assert (annotations["colour"], annotations[RELEASE_ANNOTATION]) == ("blue", "1.7")
    assert terraform.plan_is_empty()
    assert not terraform.plan_is_empty("-replace=helm_release.controller")


@needs_reference
def test_a_dry_run_checks_by_the_release_installed_last(local_env):
    pool = {**POOL, "spec": {**POOL["spec"], "replicas": 2}}
    local_env.kube.install_crds(Minor(1, 14))
    assert local_env.kube.dry_run(pool).accepted
    local_env.kube.install_crds(Minor(1, 6))
    assert 'unknown field "spec.replicas"' in local_env.kube.dry_run(pool).message


def test_validate_fails_on_an_unknown_argument(workspace, tmp_path):
    (tmp_path / "main.tf").write_text('resource "local_file" "x" { colour = "blue" }')
    with pytest.raises(TerraformError, match="colour"):
        workspace(tmp_path).validate()


def test_the_schema_server_leaves_validation_to_the_real_provider(workspace, tmp_path):
    terraform = workspace(tmp_path)
    (tmp_path / "main.tf").write_text('resource "aws_vpc" "x" { instance_tenancy = "blue" }')
    with pytest.raises(TerraformError, match="expected instance_tenancy to be one of"):
        terraform.validate()

    (tmp_path / "main.tf").write_text('resource "aws_wafv2_web_acl" "too_large" {}')
    with pytest.raises(TerraformError, match="Invalid resource type"):
        terraform.validate()
    with pytest.raises(TerraformError, match="Missing required argument"):
        terraform.validate(env=FULL_SCHEMAS)
