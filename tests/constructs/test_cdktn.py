"""The constructs under cdktn. A process has one framework, so each case starts its own."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.manual import CDKTN, block_of
from tests.reference import ROOT
from tests.under_cdktn import renamed

VARIABLE = "KARPENTER_CONSTRUCTS_FRAMEWORK"
REFUSALS = """
from karpenter_constructs import ConfigurationError

def refusal(call, *arguments, **named):
    try:
        call(*arguments, **named)
    except ConfigurationError as error:
        (finding,) = error.findings
        print(finding.code, finding.remedy)
"""


def python(*arguments, cwd=ROOT, **environment):
    inherited = {name: value for name, value in os.environ.items() if "PYTEST_" not in name}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_quick_tests_of_the_constructs_pass_with_the_same_snapshots():
    options = ("-q", "-m", "not slow and not local_env", "-p", "no:cacheprovider")
    python("-m", "tests.under_cdktn", "pytest", "tests/constructs", *options)


@pytest.mark.slow
@pytest.mark.parametrize("app", sorted((ROOT / "apps").glob("*.py")), ids=lambda app: app.name)
def test_an_app_writes_the_same_stack_but_for_the_frameworks_version(app, tmp_path):
    python(app, CDKTF_OUTDIR=str(tmp_path / "cdktf"))
    python("-m", "tests.under_cdktn", app, CDKTF_OUTDIR=str(tmp_path / "cdktn"))
    old, new = (json.loads(path.read_bytes()) for path in sorted(tmp_path.rglob("cdk.tf.json")))
    assert old["//"]["metadata"].pop("version") != new["//"]["metadata"].pop("version")
    assert old == new


@pytest.mark.slow
def test_the_manuals_app_gets_cdktn_by_importing_it_first_and_loads_it_lazily(tmp_path):
    checks = """
import sys
from cdktn_provider_aws.iam_role import IamRole
from karpenter_constructs import testing, vendor

assert any(isinstance(resource, IamRole) for resource in infra.resources.values())
assert isinstance(testing.new_stack(), TerraformStack)
assert testing.synthesize(stack).resources("aws_s3_bucket")
vendor(stack, "module", module=True)
assert "cdktf" not in sys.modules
"""
    probe = tmp_path / "probe.js"
    probe.write_text("""process.on("exit", () => {
  const files = Object.keys(require.cache).join("\\\\n");
  require("fs").appendFileSync(`${__dirname}/required`, files);
});""")
    app = block_of(CDKTN, "from cdktn")
    python("-c", app + checks, cwd=tmp_path, NODE_OPTIONS=f"--require {probe}")
    assert (tmp_path / "module" / "cdk.tf.json").is_file()
    required = (tmp_path / "required").read_text()
    assert "@cdktn/provider-aws/lib/s3-bucket/" in required
    assert "@cdktn/provider-aws/lib/xray-group/" not in required


@pytest.mark.slow
@pytest.mark.parametrize(("chosen", "other"), [("", "cdktn"), ("cdktn", "cdktf")])
def test_a_stack_of_the_other_framework_is_refused_at_once(tmp_path, chosen, other):
    source = f"""{REFUSALS}
import karpenter_constructs as ours
from karpenter_constructs import testing
from constructs import Construct
from {other} import App, TerraformStack

stack = TerraformStack(App(), "theirs")
nested = Construct(stack, "nested")
refusal(ours.ClusterNetwork, nested, "network", cluster_name="a")
refusal(ours.Cluster, stack, "cluster", name="a", kubernetes_version="1.34", network=None)
refusal(ours.Providers, stack, "providers", region="eu-west-1")
refusal(ours.KarpenterInfra, stack, "infra", cluster_name="a", karpenter_version="1.14.1")
refusal(ours.KarpenterRelease, stack, "release", cluster=None, infra=None)
refusal(ours.KarpenterNodePools, stack, "pools")
refusal(ours.vendor, stack, "out")
refusal(testing.synthesize, stack)
"""
    lines = python("-c", source, cwd=tmp_path, **{VARIABLE: chosen}).splitlines()
    assert [line.split()[0] for line in lines] == ["setup/other-framework"] * 8
    assert f'os.environ["{VARIABLE}"] = "{other}"' in lines[0]
    assert ("`import cdktn`" in lines[0]) == (other == "cdktn")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chosen", "said"),
    [
        ("cdktn", "setup/missing-framework Install 'karpenter-constructs[cdktn]'"),
        ("cdk", "setup/unknown-framework Set it to cdktf or cdktn."),
    ],
)
def test_a_framework_that_is_not_there_says_what_to_do(chosen, said):
    source = f"""{REFUSALS}
import sys, karpenter_constructs
sys.modules["cdktn_provider_aws"] = None
refusal(getattr, karpenter_constructs, "Cluster")
"""
    assert python("-c", source, **{VARIABLE: chosen}).startswith(said)


@pytest.mark.parametrize("module", ["core", "aws", "helm"])
def test_type_checkers_get_the_same_submodules_under_both(module):
    source = (ROOT / f"karpenter_constructs/_constructs/framework/{module}.py").read_text()
    cdktf, cdktn = (re.findall(rf"from ({name}\S*) import", source) for name in ("cdktf", "cdktn"))
    assert list(map(renamed, cdktf)) == cdktn != []
