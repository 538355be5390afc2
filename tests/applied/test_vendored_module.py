"""A vendored module, copied into a plain Terraform repository and called from hand-written HCL."""

import json
import shutil
from pathlib import Path

import pytest

from karpenter_constructs import ConfigurationError, KarpenterInfra, vendor
from karpenter_constructs.testing import new_stack
from tests.applied import old_module
from tests.programs import invoke
from tests.reference import needs_reference

pytestmark = pytest.mark.local_env

CONFIG = """
name: ${var.name}
region: eu-west-1
kubernetes_version: 1.33
karpenter_version: 1.14.1
variables:
  name: {description: The cluster's name}
  owner:
  vpc_id:
  subnet_ids: {type: list(string)}
network:
  vpc_id: ${var.vpc_id}
  private_subnet_ids: ${var.subnet_ids}
node_pools:
  general:
    ami_selector_terms: [{alias: al2023@v20250915}]
    total_cpu_limit: "100"
    annotations:
      example.com/owner: ${var.owner}
    requirements:
      - {key: kubernetes.io/arch, operator: In, values: [amd64]}
"""


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    (folder / "cluster.yaml").write_text(CONFIG)
    call = ["synth", str(folder / "cluster.yaml"), "--out", str(folder / "out"), "--module"]
    result = invoke(call)
    assert result.exit_code == 0, result.output
    return folder / "out"


@pytest.mark.parametrize("program", ["terraform", "tofu"])
def test_it_applies_with_no_python_or_node_and_a_second_plan_is_empty(
    clean_local_env, module, tmp_path, program
):
    shutil.copytree(module, tmp_path / "modules" / "karpenter")
    shutil.copy(Path(__file__).with_name("calling_module.tf"), tmp_path / "main.tf")
    terraform = clean_local_env.workspace(tmp_path, program=program)
    for name in ("python", "python3", "node"):
        assert shutil.which(name, path=terraform.environment["PATH"]) is None

    terraform.apply()

    kube, outputs = clean_local_env.kube, terraform.outputs()
    node_class = kube.get("EC2NodeClass", "general")["spec"]
    assert node_class["role"] == outputs["node_role"]
    assert node_class["subnetSelectorTerms"] == [{"id": id} for id in outputs["subnet_ids"]]
    annotations = kube.get("NodePool", "general")["spec"]["template"]["metadata"]["annotations"]
    assert annotations == {"example.com/owner": 'say "hi": ${not} a\\b é'}
    assert kube.controller_values()["settings"]["clusterName"] == "vendored"
    assert terraform.plan_is_empty()


def infra_stack(adopt_from):
    stack = new_stack()
    KarpenterInfra(
        stack,
        "karpenter",
        cluster_name=old_module.CLUSTER,
        adopt_from=adopt_from,
        **old_module.INPUTS,
    )
    return stack


@needs_reference
def test_the_remedy_for_adoption_in_a_module_destroys_nothing(local_env, tmp_path):
    from cdktf_cdktf_provider_aws.provider import AwsProvider

    root, adopting = tmp_path / "root", infra_stack("module.karpenter")
    AwsProvider(adopting, "aws", region="eu-west-1")
    with pytest.raises(ConfigurationError, match="vendor/adoption-in-module"):
        vendor(adopting, root / "new", module=True)
    assert not root.exists()

    vendor(adopting, tmp_path / "scratch")
    moves = json.loads((tmp_path / "scratch" / "cdk.tf.json").read_bytes())["moved"]
    vendor(infra_stack(None), root / "new", module=True)
    caller = {
        "provider": {"aws": {"region": "eu-west-1"}},
        "module": {"new": {"source": "./new"}},
        "moved": [{**move, "to": f"module.new.{move['to']}"} for move in moves],
    }
    (root / "main.tf.json").write_text(json.dumps(caller))
    state = old_module.recorded_state()
    (root / "terraform.tfstate").write_text(json.dumps(state))

    plan = local_env.workspace(root).plan("-refresh=false")

    assert [address for address, actions in plan.changes.items() if "delete" in actions] == []
    moved = [each for each in plan.json["resource_changes"] if "previous_address" in each]
    managed = [each for each in state["resources"] if each["mode"] == "managed"]
    assert len(moved) == sum(len(each["instances"]) for each in managed)
