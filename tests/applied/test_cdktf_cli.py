"""The real cdktf CLI, with this repository's cdktf.json and with a user's config file."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.bed.aws.inventory import inventory
from tests.bed.overrides import redirect_charts
from tests.bed.sandbox import write_launcher
from tests.bed.terraform import Run
from tests.bed.tools import CDKTF, NODE_BIN
from tests.reference import ROOT

pytestmark = pytest.mark.bed

PROGRAM = Path(sys.executable).with_name("karpenter-constructs")
JSII_CACHE = "JSII_RUNTIME_PACKAGE_CACHE_ROOT"


class Project:
    """A folder with a cdktf.json, and the CLI with no way to report, check versions or leave."""

    def __init__(self, bed, folder: Path) -> None:
        assert json.loads((folder / "cdktf.json").read_bytes())["sendCrashReports"] == "false"
        self.folder = folder
        write_launcher(folder / "bin" / "karpenter-constructs", PROGRAM)
        # The CLI asks for Python's version, and for pip's.
        write_launcher(folder / "bin" / "python3", sys.executable)
        write_launcher(folder / "bin" / "pip", sys.executable, "-m", "pip")
        self._environment = {
            **bed.environment,
            "PATH": f"{folder / 'bin'}:{NODE_BIN}:{bed.environment['PATH']}",
            "CHECKPOINT_DISABLE": "1",
            "DISABLE_VERSION_CHECK": "1",
            "CI": "true",
            "NO_COLOR": "1",
            # The bed has a home of its own, where jsii would unpack the bindings once more.
            JSII_CACHE: os.environ.get(JSII_CACHE, f"{Path.home()}/.cache/aws/jsii/package-cache"),
        }

    def cdktf(self, command: str, *args: str) -> str:
        # Locking would ask the public registry for checksums, whatever mirror is set.
        options = () if command == "synth" else ("--skip-provider-lock", "--parallelism=30")
        run = Run([CDKTF, command, *options, *args], self.folder, self._environment)
        try:
            return run.finish()
        finally:
            run.stop()


def test_this_repositorys_app_is_synthesized_planned_deployed_and_destroyed(bed, tmp_path):
    shutil.copy(ROOT / "cdktf.json", tmp_path)
    shutil.copytree(ROOT / "apps", tmp_path / "apps")
    write_launcher(tmp_path / ".venv" / "bin" / "python", sys.executable)
    project, empty_account = Project(bed, tmp_path), inventory(bed.aws)

    assert "Generated Terraform code for the stacks: ex-karpenter" in project.cdktf("synth")
    # Each later command synthesizes again, and leaves the override file where it is.
    redirect_charts(tmp_path / "cdktf.out", bed.registry.host)

    assert "helm_release.pools" in project.cdktf("diff", "--skip-synth")
    assert inventory(bed.aws) == empty_account

    log = project.cdktf("deploy", "--auto-approve", "--outputs-file=outputs.json")
    # The CLI upgrades providers unasked if it cannot match our constraints to the lock file.
    assert "Reusing previous version of hashicorp/aws" in log
    outputs = json.loads((tmp_path / "outputs.json").read_bytes())["ex-karpenter"]
    assert bed.kube.names("NodePool") == ["default"]
    assert bed.kube.get("EC2NodeClass", "default")["spec"]["role"] == outputs["node_iam_role_name"]
    assert bed.kube.controller_values()["settings"]["interruptionQueue"] == outputs["queue_name"]

    project.cdktf("destroy", "--auto-approve")
    assert bed.kube.helm_releases() == bed.kube.names("NodePool") == []
    assert inventory(bed.aws) == empty_account


def test_a_project_whose_app_is_the_synth_command(bed, tmp_path):
    settings = {
        "language": "python",
        "app": "karpenter-constructs synth cluster.yaml",
        "output": "elsewhere",
        "projectId": "3f0e8a52-6c1d-4b7e-9a34-5d2c8f1b7e60",
        "sendCrashReports": "false",
    }
    (tmp_path / "cdktf.json").write_text(json.dumps(settings))
    config = {
        "name": "prod",
        "region": "eu-west-1",
        "kubernetes_version": "1.33",
        "karpenter_version": "1.14.1",
        "release": {"repository": bed.registry.url},
    }
    (tmp_path / "cluster.yaml").write_text(json.dumps(config))

    plan = Project(bed, tmp_path).cdktf("diff")

    assert "[ami/latest]" in plan
    assert "aws_eks_cluster.cluster" in plan
    assert "helm_release.pools" in plan
    assert "0 to change, 0 to destroy" in plan
    assert (tmp_path / "elsewhere" / "stacks" / "prod" / "cdk.tf.json").is_file()
    assert not (tmp_path / "cdktf.out").exists()
