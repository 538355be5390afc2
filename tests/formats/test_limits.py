"""Input that once gave a traceback, or took minutes."""

import json

import pytest

import karpenter_constructs
from karpenter_constructs import ConfigurationError, NodePool, explain
from karpenter_constructs.testing import new_stack
from tests.checks.manifests import codes, node_class, pool
from tests.constructs.cluster_support import errors_of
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


def make_pools(**arguments):
    karpenter_constructs.KarpenterNodePools(
        new_stack(), "pools", karpenter_version="1.14.1", **arguments
    )


def test_explain_takes_a_huge_budget():
    assert invoke(["explain", "-"], input=HUGE_BUDGET).exit_code == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: make_pools(manifests=[ENDLESS]),
        lambda: make_pools(node_pools={"a": ENDLESS}),
        lambda: make_pools(provisioners={"a": ENDLESS}),
        lambda: karpenter_constructs.KarpenterRelease(new_stack(), "release", values=ENDLESS),
        lambda: karpenter_constructs.explain(ENDLESS),
        lambda: NodePool(name="a", node_class="b", extra=ENDLESS).to_manifest(),
        lambda: NodePool.from_manifest(ENDLESS),
        lambda: explain(pool(), pod=ENDLESS),
    ],
)
def test_data_that_contains_itself(call):
    with pytest.raises(ConfigurationError, match="contains itself"):
        call()


def test_items_of_the_wrong_type():
    assert codes(pool(), ignore=[1]) == "ignore/invalid-code"
    for argument in ("ignore", "manifests"):
        assert errors_of(make_pools, **{argument: [1]}) == [("argument/invalid", f"{argument}[0]")]
