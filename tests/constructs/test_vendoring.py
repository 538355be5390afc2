"""What vendored files hold, as a root module and as a child module."""

import difflib
import os
import re
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

from karpenter_constructs import Cluster, ConfigurationError, Providers, vendor
from karpenter_constructs.testing import new_stack, synthesize
from tests.constructs.whole_stacks import (
    CHART,
    FOUR_LINES,
    LEDGER,
    add_karpenter,
    config_in,
    karpenter_stack,
    pool,
    pools_stack,
    tree,
)

# isort: split
from cdktf import App, AssetType, S3Backend, TerraformAsset, TerraformVariable
from cdktf_cdktf_provider_aws.sqs_queue import SqsQueue

PROGRAM = Path(sys.executable).with_name("karpenter-constructs")


@pytest.mark.slow
def test_the_bytes_are_the_same_in_any_folder_and_hold_nothing_of_this_run(tmp_path):
    trees = []
    for folder, seed, zone in (("a", "1", "UTC"), ("b é/c", "2", "Asia/Tokyo")):
        (cwd := tmp_path / folder).mkdir(parents=True)
        (cwd / "cluster.yaml").write_text(FOUR_LINES + "tags: {b: é, a: '1'}\n", encoding="utf-8")
        environment = {**os.environ, "PYTHONHASHSEED": seed, "TZ": zone}
        call = [PROGRAM, "synth", cwd / "cluster.yaml", "--out", "out"]
        subprocess.run(call, cwd=cwd, env=environment, check=True)
        assert {path.name for path in cwd.iterdir()} == {"cluster.yaml", "out"}
        trees.append(tree(cwd / "out"))

    assert trees[0] == trees[1]
    files = {name: content for name, content in trees[0].items() if content is not None}
    chart = {f"{CHART}/Chart.yaml", f"{CHART}/templates/objects.yaml"}
    check = "assets/karpenter-access-check/chart"
    chart |= {f"{check}/Chart.yaml", f"{check}/templates/secret.yaml"}
    assert files.keys() == {"cdk.tf.json", "cdk.versions.tf", LEDGER, *chart}
    text = files["cdk.tf.json"].decode()
    for stray in ('"backend"', '"//"', str(tmp_path), version("cdktf"), "site-packages"):
        assert stray not in text
    # IAM's policy language has a date for its version.
    assert set(re.findall(r"\d{4}-\d\d-\d\d", text)) == {"2012-10-17"}


def statement(action):
    return [{"sid": "Own", "actions": ["s3:ListBucket", action], "resources": ["*"]}]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"node_pool": pool(cpu=100)}, {"node_pool": pool(cpu=200)}),
        ({"node_pool": pool(tags={"a": "1"})}, {"node_pool": pool(tags={"a": "2"})}),
        (
            {"iam_policy_statements": statement("s3:GetObject")},
            {"iam_policy_statements": statement("s3:PutObject")},
        ),
    ],
    ids=["pool", "class", "policy"],
)
def test_a_change_of_one_field_is_a_diff_of_one_short_line(before, after):
    old, new = (synthesize(karpenter_stack(**each)).text.splitlines() for each in (before, after))
    changed = [line for line in difflib.ndiff(old, new) if line[0] in "+-"]
    assert [line[0] for line in changed] == ["-", "+"]
    assert max(map(len, changed)) < 60


def test_an_archive_asset_holds_no_date_and_a_script_stays_executable(tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "run.sh").touch(0o755)
    trees = []
    for time in (10**9, 2 * 10**9):
        os.utime(source / "run.sh", (time, time))
        stack = new_stack()
        archive = TerraformAsset(stack, "zipped", path=str(source), type=AssetType.ARCHIVE)
        script = TerraformAsset(stack, "script", path=str(source / "run.sh"))
        vendor(stack, out := tmp_path / str(time))
        trees.append(tree(out))
    assert trees[0] == trees[1]
    assert os.access(out / script.path, os.X_OK)
    assert not os.access(out / "cdk.tf.json", os.X_OK)
    with zipfile.ZipFile(out / archive.path) as packed:
        assert packed.getinfo("run.sh").external_attr >> 16 == 0o100755


def test_a_module_has_no_provider_or_backend_and_asks_for_its_aliases(tmp_path):
    stack = karpenter_stack(alias="prod")
    S3Backend(stack, bucket="state", key="prod")
    vendor(stack, tmp_path, module=True)
    config = config_in(tmp_path)
    assert "provider" not in config
    assert config["terraform"].keys() == {"required_providers"}
    required = config["terraform"]["required_providers"]
    assert {name: each["configuration_aliases"] for name, each in required.items()} == {
        "aws": ["aws.prod"],
        "helm": ["helm.prod"],
    }


def test_a_module_needs_no_provider_in_its_stack_and_requires_only_those_it_uses(tmp_path):
    stack = pools_stack()
    vendor(stack, tmp_path, module=True)
    assert config_in(tmp_path)["terraform"]["required_providers"] == {
        "helm": {"source": "hashicorp/helm", "version": ">= 3.1, < 4"}
    }
    assert stack.all_providers() == []


def test_a_modules_variables_are_typed_and_described_and_none_is_for_its_providers(tmp_path):
    stack = new_stack()
    name = TerraformVariable(stack, "name", type="string", description="The cluster")
    team = TerraformVariable(stack, "team", default="core")
    region = TerraformVariable(stack, "region", type="string")
    TerraformVariable(stack, "spare")
    cluster = Cluster.existing(stack, "cluster", name=name.string_value)
    Providers(stack, "providers", region=region.string_value, cluster=cluster)
    add_karpenter(stack, cluster, node_pool=pool(tags={"Team": team.string_value}))
    vendor(stack, tmp_path, module=True)
    assert config_in(tmp_path)["variable"] == {
        "name": {"type": "string", "description": "The cluster"},
        "team": {
            "type": "string",
            "default": "core",
            "description": "Used by local.pools_objects.",
        },
        "spare": {"type": "any", "description": "Not used."},
    }


def test_the_json_has_no_setting_that_stops_checkov_and_the_version_is_still_required(tmp_path):
    """checkov takes each entry of `terraform` for a block, and skips the file if one is not."""
    vendor(karpenter_stack(), tmp_path)
    assert all(isinstance(each, dict) for each in config_in(tmp_path)["terraform"].values())
    versions = tmp_path / "cdk.versions.tf"
    assert versions.read_text() == 'terraform {\n  required_version = ">= 1.5.7"\n}\n'

    (stack := karpenter_stack()).add_override("terraform.required_version", "~> 1.9")
    vendor(stack, tmp_path)
    assert '"~> 1.9"' in versions.read_text()


def own_import():
    stack = new_stack()
    SqsQueue(stack, "queue").import_from("https://example.com/queue")
    return stack


@pytest.mark.parametrize(
    ("make", "construct"),
    [
        (lambda: karpenter_stack(adopt_from="module.old"), "test/karpenter"),
        (lambda: pools_stack(delivery="kubernetes", take_over=True), "test/pools"),
        pytest.param(own_import, "test", marks=pytest.mark.local_env),
    ],
    ids=["adopt_from", "take_over", "import_from"],
)
def test_a_module_cannot_adopt(tmp_path, make, construct):
    with pytest.raises(ConfigurationError) as raised:
        vendor(make(), tmp_path / "out", module=True)
    (finding,) = raised.value.findings
    assert (finding.code, finding.construct) == ("vendor/adoption-in-module", construct)
    assert tree(tmp_path) == {}


@pytest.mark.parametrize("module", [False, True])
def test_an_app_is_not_taken_for_a_stack(tmp_path, module):
    with pytest.raises(TypeError, match="Pass a TerraformStack, not App"):
        vendor(App.of(new_stack()), tmp_path, module)
