"""The lazy bindings, each case in a process of its own, since a process loads them once."""

import json
import os
import subprocess
import sys

import pytest

from tests.reference import ROOT

pytestmark = pytest.mark.slow

OURS = "from karpenter_constructs import ClusterNetwork\n"
THEIRS = "from cdktf_cdktf_provider_aws.s3_bucket import S3Bucket\n"
USE_BOTH = """
import json, sys
import cdktf_cdktf_provider_aws as aws
from cdktf_cdktf_provider_aws import provider
from karpenter_constructs.testing import new_stack, synthesize

stack = new_stack()
provider.AwsProvider(stack, "aws")
ClusterNetwork(stack, "network", cluster_name="prod")
S3Bucket(stack, "bucket")
aws.sns_topic.SnsTopic(stack, "topic")
assert "xray_group" in dir(aws) and "xray_group" in aws.__all__ and not hasattr(aws, "nothing")
loaded = sum(name.startswith("cdktf_cdktf_provider_aws.") for name in sys.modules)
print(json.dumps({"text": synthesize(stack).text, "loaded": loaded}))
"""


def start(source, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", source],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    printed, said = process.communicate()
    assert process.returncode == 0, said
    return json.loads(printed) | {"said": said}


@pytest.fixture(scope="module")
def lazy():
    return finish(start(OURS + THEIRS + USE_BOTH))


def test_users_imports_work_after_ours_and_load_only_what_they_use(lazy):
    assert {"aws_s3_bucket", "aws_sns_topic", "aws_vpc"} <= json.loads(lazy["text"])[
        "resource"
    ].keys()
    assert lazy["loaded"] < 100


def test_users_imports_work_before_ours(lazy):
    eager = finish(start(THEIRS + OURS + USE_BOTH))
    assert eager["loaded"] > 2000
    assert eager["text"] == lazy["text"]


def test_the_eager_switch_gives_the_same_bytes(tmp_path):
    app = f"import runpy, sys; runpy.run_path({str(ROOT / 'apps' / 'complete.py')!r});"
    count = (
        "import gc, json;"
        "print(json.dumps({'loaded': len(sys.modules), 'frozen': gc.get_freeze_count()}))"
    )
    seen, written = {}, {}
    for eager in "01":
        out = tmp_path / eager
        process = start(app + count, KARPENTER_CONSTRUCTS_EAGER=eager, CDKTF_OUTDIR=str(out))
        seen[eager] = finish(process)
        written[eager] = (out / "stacks" / "ex-karpenter" / "cdk.tf.json").read_bytes()
    assert seen["1"]["loaded"] > seen["0"]["loaded"] + 2000
    assert seen["1"]["frozen"] < 10_000 < seen["0"]["frozen"]
    assert written["1"] == written["0"]


def test_several_processes_share_a_cold_cache_and_say_that_it_is_a_one_time_wait(lazy, tmp_path):
    cold = {"JSII_RUNTIME_PACKAGE_CACHE_ROOT": str(tmp_path)}
    results = list(map(finish, [start(OURS + THEIRS + USE_BOTH, **cold) for _ in range(3)]))
    assert [result["text"] for result in results] == [lazy["text"]] * 3
    assert any("one-time wait" in result["said"] for result in results)
    assert "one-time wait" not in finish(start(OURS + THEIRS + USE_BOTH, **cold))["said"]


def test_a_hook_that_fails_only_costs_time(lazy):
    sabotage = "import tarfile; tarfile.open = None\n"
    assert finish(start(sabotage + OURS + THEIRS + USE_BOTH))["text"] == lazy["text"]


@pytest.mark.parametrize(
    "surprise",
    [
        "import pathlib; pathlib.Path.glob = lambda *_: iter(())",
        "import jsii; jsii.kernel.provider = type('Other', (type(jsii.kernel.provider),), {})()",
    ],
    ids=["another layout", "another jsii"],
)
def test_anything_unexpected_leaves_the_ordinary_import(surprise):
    left = "print('{\"taken\": %d}' % ('cdktf_cdktf_provider_aws' in sys.modules))"
    source = f"import sys\n{surprise}\nimport karpenter_constructs._constructs\n{left}"
    assert not finish(start(source))["taken"]


def test_the_model_and_explain_start_no_node():
    source = (
        "import sys; from karpenter_constructs import NodePool, explain, ConfigurationError;"
        "explain(NodePool(name='a', node_class='a'));"
        "print('{\"jsii\": %d}' % ('jsii' in sys.modules))"
    )
    assert not finish(start(source, PATH=""))["jsii"]
