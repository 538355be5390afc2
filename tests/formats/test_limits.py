"""Input that once gave a traceback, or took minutes."""

import json

import pytest

from karpenter_constructs import ConfigurationError, NodePool
from karpenter_constructs._formats.conversion import ClusterFacts
from karpenter_constructs._formats.inputs import read_for_deploying
from karpenter_constructs._formats.maps import convert_cloud_posse, convert_sak
from karpenter_constructs._formats.source import Source
from tests.checks.manifests import codes, node_class, pool
from tests.programs import invoke

ENDLESS: dict = {"kind": "NodePool"}
ENDLESS["spec"] = [ENDLESS]
HUGE_BUDGET = json.dumps(
    pool(disruption={"consolidateAfter": "1m", "budgets": [{"nodes": "9" * 5000}]})
)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (HUGE_BUDGET, "fields/unreadable"),
        (
            json.dumps(node_class("bottlerocket@v1.40.0", userData="a." * 30_000 + "a = 1")),
            "user-data/unreadable",
        ),
        (json.dumps(pool(name="a" * 100_000)), "schema/invalid-value"),
        ("a" * 100_000 + ": [", "input/syntax"),
        (json.dumps(pool(name="${A-" * 30_000)), "schema/invalid-value"),
        ("kind: NodePool\na: [" + "${A-" * 30_000, "input/"),
    ],
    ids=["budget", "toml", "long name", "word", "placeholder", "open placeholder"],
)
def test_a_short_refusal(text, code):
    result = invoke(["check", "-"], input=text)
    assert result.exit_code == 1
    assert f"error [{code}" in result.stdout
    assert len(result.stdout) < 5000


def test_explain_takes_a_huge_budget():
    assert invoke(["explain", "-"], input=HUGE_BUDGET).exit_code == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: read_for_deploying([Source(ENDLESS)], ClusterFacts(), {}),
        lambda: convert_cloud_posse(Source({"a": ENDLESS}), Source({}), {}, ClusterFacts()),
        lambda: convert_sak(Source({"a": ENDLESS}), ClusterFacts()),
        lambda: NodePool(name="a", node_class="b", extra=ENDLESS).to_manifest(),
        lambda: NodePool.from_manifest(ENDLESS),
    ],
)
def test_data_that_contains_itself(call):
    with pytest.raises(ConfigurationError, match="contains itself"):
        call()


def test_items_of_the_wrong_type():
    assert codes(pool(), ignore=[1]) == "ignore/invalid-code"
    (finding,) = read_for_deploying([Source(1)], ClusterFacts(), {}).findings
    assert finding.code == "argument/invalid"
