"""A pool's limits, taints and budgets, and overlays."""

import pytest

from tests.checks.manifests import NUMBER_TOKEN, TOKEN, codes, findings, node_class, overlay, pool

BELOW = "limits/below-one-node"


@pytest.mark.parametrize(
    ("requirement", "limits", "expected"),
    [
        ("family In m5", {"cpu": 2, "memory": "8Gi"}, ""),
        ("family In m5", {"cpu": 1}, BELOW),
        ("family In m5", {"cpu": "1000m"}, BELOW),
        ("family In m5", {"memory": "1000Mi"}, BELOW),
        ("family In m5", {"memory": "1000m"}, BELOW),
        ("family In m5", {"ephemeral-storage": "10Gi"}, BELOW),
        ("type In c5.4xlarge r5.2xlarge", {"cpu": 8, "memory": "32Gi"}, BELOW),
        ("family In p4d", {"nvidia.com/gpu": 4}, BELOW),
        ("family In m5 p4d", {"nvidia.com/gpu": 0}, ""),
        ("family In m5", {"cpu": 0}, "limits/zero"),
        ("family In m5", {"nodes": "0"}, "limits/zero"),
        ("family In m5", {"nodes": 1, "example.com/dongle": 1, "hugepages-2Mi": "1Gi"}, ""),
        ("family In p4d p99z", {"cpu": 8}, "requirements/not-in-catalogue"),
        ("family In m5", {"cpu": NUMBER_TOKEN, "memory": TOKEN}, ""),
        ("family In m5", {"gpu": 4}, "limits/no-effect"),
        ("family In m5", {"CPU": 4}, "limits/no-effect"),
        ("family In m5", {"nvidia.com/gpus": 4}, "limits/no-effect"),
        ("family In m5", {"cpu": "1000Gi"}, "limits/no-effect"),
        ("arch In arm", {"memory": 800}, f"requirements/impossible-value {BELOW}"),
    ],
)
def test_limits(requirement, limits, expected):
    assert codes(pool(requirement, limits=limits), node_class()) == expected


def test_storage_is_not_checked_without_the_class():
    assert codes(pool(limits={"ephemeral-storage": "10Gi"})) == ""


@pytest.mark.parametrize(("nodes", "outcome"), [(2, "never reaches"), (3, "cannot replace")])
def test_a_static_pool_needs_room_above_its_replicas(nodes, outcome):
    (finding,) = findings(pool(replicas=3, limits={"nodes": nodes}))
    assert (finding.code, outcome in finding.summary) == ("limits/replicas", True)
    assert codes(pool(replicas=3, limits={"nodes": 4})) == ""


def taint(key="a.io/b", effect="NoSchedule", **more):
    return {"key": key, "effect": effect, **more}


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ({"taints": [taint(), taint(effect="NoExecute")], "startupTaints": [taint("c")]}, ""),
        ({"taints": [taint(value="x"), taint(value="y")]}, "taints/duplicate"),
        ({"taints": [taint()], "startupTaints": [taint()]}, "taints/duplicate"),
        ({"taints": [taint("k" * 64)]}, "taints/invalid"),
        ({"taints": [taint(value="v" * 64)]}, "taints/invalid"),
        ({"taints": [taint(TOKEN), taint(TOKEN)]}, ""),
        ({"expireAfter": "30s"}, "disruption/short-life"),
        ({"expireAfter": "1h"}, ""),
        ({"expireAfter": "Never"}, ""),
    ],
)
def test_taints_and_expiry(node, expected):
    assert codes(pool(node=node)) == expected


def budget(nodes, schedule=None, duration="8h", reasons=None):
    window = {"schedule": schedule, "duration": duration} if schedule else {}
    return {"nodes": nodes} | window | ({} if reasons is None else {"reasons": reasons})


TEN = budget("10%")


@pytest.mark.parametrize(
    ("budgets", "expected"),
    [
        ([TEN, budget("0", "0 9 * * mon-fri")], ""),
        ([TEN, budget("5"), budget("0", "@daily", "10m", ["Underutilized"])], ""),
        ([TEN, budget("0", reasons=["Drifted"])], ""),
        (
            [budget("100%", reasons=["Empty"]), budget("1", reasons=["Drifted", "Underutilized"])],
            "",
        ),
        ([budget("0", "0 8 * * *", "12h"), budget("2", "0 20 * * *", "12h")], ""),
        ([budget("0", "0 0 1-15 * *", "24h"), budget("2", "0 0 16-31 * *", "24h")], ""),
        ([budget("0", TOKEN)], ""),
        ([budget(TOKEN), budget("0", "@daily")], ""),
        ([TEN, budget("0", "0 0 L * *")], "budgets/unreadable-schedule"),
        ([TEN, budget("0", "0 0 9 * * 1")], "budgets/unreadable-schedule"),
        ([TEN, budget("0", "0 22 * * fri-mon")], "budgets/unreadable-schedule"),
        ([TEN, budget("0", "0 0 30 2 *")], "budgets/impossible-date"),
        ([TEN, budget("50%", "@daily")], "budgets/no-effect"),
        ([TEN, budget("100%", reasons=["Empty"])], "budgets/no-effect"),
        ([budget("0%"), budget("3", "@weekly")], "budgets/no-effect"),
        ([TEN, budget("0", "@daily", "0m")], "budgets/no-effect"),
        ([TEN, budget("0", reasons=[])], "budgets/no-effect"),
        ([budget("0")], "budgets/always-blocked"),
        ([TEN, budget("0", "@daily", "24h", ["Drifted"])], "budgets/always-blocked"),
        ([TEN, budget("0", "* * * * *", "1m")], "budgets/always-blocked"),
        ([TEN, budget("0", "@daily", "23h59m")], ""),
        ([budget("0", "0 9 * * mon-fri")], "budgets/unlimited"),
        ([budget("1", "0 0 * 1-11 *", "24h")], "budgets/unlimited"),
        ([budget("1", reasons=["Drifted"])], "budgets/unlimited"),
        ([{"nodes": "0", "schedule": "@daily"}], "schema/missing-field"),
    ],
)
def test_budgets(budgets, expected):
    assert codes(pool(budgets=budgets)) == expected


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (overlay("family In m5", "karpenter.sh/nodepool In a", priceAdjustment="-10%"), ""),
        (overlay("family In m5", capacity={"hugepages-2Mi": "1Gi", "nvidia.com/gpu": 2}), ""),
        (overlay("family In m5", "arch In arm64", price="1"), "overlays/matches-nothing"),
        (overlay("capacity In SPOT", price="1"), "overlays/matches-nothing"),
        (overlay("type In m5.*", price="1"), "overlays/rejected"),
        (overlay(capacity={"vpc.amazonaws.com/efa": 1}), "overlays/rejected"),
    ],
)
def test_overlays(manifest, expected):
    assert codes(manifest) == expected


def test_an_empty_list_of_budgets_replaces_the_default():
    assert codes(pool(budgets=[])) == "budgets/unlimited"


def test_a_taint_that_an_agent_removes_is_a_startup_taint():
    agent = [taint("node.cilium.io/agent-not-ready")]
    assert codes(pool(node={"taints": agent})) == "taints/meant-for-startup"
    assert codes(pool(node={"startupTaints": agent})) == ""
    assert codes(pool(node={"taints": agent, "startupTaints": agent})) == "taints/duplicate"


@pytest.mark.parametrize(
    ("limits", "words"), [({"cpu": "100m"}, "has 1 vCPU"), ({"memory": "900m"}, "Write Mi or Gi")]
)
def test_a_low_limit_is_explained_in_its_unit(limits, words):
    (finding,) = findings(pool(limits=limits))
    assert words in finding.message
