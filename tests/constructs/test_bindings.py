"""The lazy bindings, each case in a process of its own, since a process loads them once."""

import json
import os
import subprocess
import sys

import pytest

from tests.reference import REFERENCE, ROOT, needs_reference

pytestmark = pytest.mark.slow

OURS = """
import gc, threading
collector = lambda: [gc.isenabled(), gc.get_freeze_count(), gc.get_threshold()]
seen = {"collector_before": collector()}
from karpenter_constructs import ClusterNetwork
seen["loading_in_background"] = any("jsii-load" in each.name for each in threading.enumerate())
"""
THEIRS = "from cdktf_cdktf_provider_aws.s3_bucket import S3Bucket\n"
# The ordinary import is a third quicker without it.
NO_COLLECTOR = "import gc; gc.disable()\n"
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
seen |= {"text": synthesize(stack).text, "loaded": loaded, "collector_after": collector()}
print(json.dumps(seen))
"""
# Preloaded into Node: which files it required, how many of CDKTF's came with a source map, and how
# many tokens recorded a stack trace.
NODE_PROBE = """
const Module = require("module"), compile = Module.prototype._compile;
const seen = { required: [], maps: 0, stacks: 0 }, capture = Error.captureStackTrace;
Error.captureStackTrace = function (...given) {
  capture(...given);
  if (/at new Intrinsic/.test(given[0].stack)) seen.stacks++;
};
Module.prototype._compile = function (source, file, ...rest) {
  seen.required.push(file);
  const hasMap = source.includes("\\n//# sourceMappingURL=");
  if (hasMap && /cdktf[/](provider-aws[/])?lib[/]/.test(file)) seen.maps++;
  return compile.call(this, source, file, ...rest);
};
process.on("exit", () => {
  const isKernel = process.argv[1].endsWith("program.js");
  if (isKernel) require("fs").writeFileSync(`${__dirname}/probe.json`, JSON.stringify(seen));
});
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
def lazy(tmp_path_factory):
    probe = tmp_path_factory.mktemp("probe") / "probe.js"
    probe.write_text(NODE_PROBE)
    seen = finish(start(OURS + THEIRS + USE_BOTH, NODE_OPTIONS=f"--require {probe}"))
    return seen | {"node": json.loads(probe.with_suffix(".json").read_bytes())}


def test_users_imports_work_after_ours_and_load_only_what_they_use(lazy):
    assert {"aws_s3_bucket", "aws_sns_topic", "aws_vpc"} <= json.loads(lazy["text"])[
        "resource"
    ].keys()
    assert lazy["loaded"] < 100


def test_users_imports_work_before_ours(lazy):
    eager = finish(start(NO_COLLECTOR + THEIRS + OURS + USE_BOTH))
    assert eager["loaded"] > 2000
    assert eager["text"] == lazy["text"]


def test_the_eager_switch_gives_the_same_bytes(tmp_path):
    app = f"import runpy, sys; runpy.run_path({str(ROOT / 'apps' / 'complete.py')!r});"
    count = "import json; print(json.dumps({'loaded': len(sys.modules)}))"
    seen, written = {}, {}
    for eager in "01":
        out = tmp_path / eager
        process = start(
            NO_COLLECTOR + app + count, KARPENTER_CONSTRUCTS_EAGER=eager, CDKTF_OUTDIR=str(out)
        )
        seen[eager] = finish(process)
        written[eager] = (out / "stacks" / "ex-karpenter" / "cdk.tf.json").read_bytes()
    assert seen["1"]["loaded"] > seen["0"]["loaded"] + 2000
    assert written["1"] == written["0"]


def test_each_patch_acts(lazy):
    required = {file.partition("node_modules/")[2] for file in lazy["node"]["required"]}
    assert "@cdktf/provider-aws/lib/lazy-index.js" in required
    assert "@cdktf/provider-aws/lib/xray-group/index.js" not in required
    assert "cdktf/lib/private/fs.js" in required
    assert "cdktf/node_modules/archiver/index.js" not in required
    assert lazy["node"]["maps"] == lazy["node"]["stacks"] == 0
    assert lazy["loading_in_background"]


def test_node_reads_the_types_while_a_stack_checks_its_keywords():
    source = """
import json, threading
from karpenter_constructs import KarpenterStack
from cdktf import App, Fn, Token
from jsii._kernel.providers import ProcessProvider

answered, ask = [], ProcessProvider.sget
def record(link, request):
    answered.append([threading.current_thread().name, ask(link, request).value])
    return ask(link, request)
ProcessProvider.sget = record

class AsksNode(dict):  # A keyword whose reading needs an answer from Node, as a token's may.
    def items(self):
        return {"team": Token.as_string(Fn.upper("shop"))}.items()

versions = {"kubernetes_version": "1.35", "karpenter_version": "1.14.1"}
KarpenterStack(App(), "prod", region="eu-west-1", tags=AsksNode(), **versions)
print(json.dumps({"first": answered[0]}))
"""
    thread, answer = finish(start(source))["first"]
    assert thread.startswith("jsii-load")
    assert answer == "aws_vpc"


def test_the_garbage_collector_is_left_alone(lazy):
    assert lazy["collector_after"] == lazy["collector_before"]


@needs_reference
def test_a_child_forked_after_the_import_can_make_a_stack():
    app = REFERENCE.parent / "faults" / "files" / "fork-after-import" / "app.py"
    assert start(app.read_text()).communicate()[0] == "child ok\n"


def test_several_processes_share_a_cold_cache_and_say_that_it_is_a_one_time_wait(lazy, tmp_path):
    cold = {"JSII_RUNTIME_PACKAGE_CACHE_ROOT": str(tmp_path)}
    results = list(map(finish, [start(OURS + THEIRS + USE_BOTH, **cold) for _ in range(2)]))
    assert [result["text"] for result in results] == [lazy["text"]] * 2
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
