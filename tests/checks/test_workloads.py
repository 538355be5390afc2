"""Workloads beside the pools: budgets that allow no eviction, and annotations with no effect."""

import pytest

from tests.checks.manifests import checked, codes, pool, silencing

LABELS = {"app": "wiki", "tier": "web"}
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
NO_EFFECT = "disruption/annotation-no-effect"


def manifest(kind, spec, name="wiki", **metadata):
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": metadata | {"name": name},
        "spec": spec,
    }


def deployment(replicas=None, annotations=None, **metadata):
    template = {"metadata": {"labels": LABELS, "annotations": annotations}}
    return manifest("Deployment", {"replicas": replicas, "template": template}, **metadata)


def budget(name="wiki", **spec):
    return manifest("PodDisruptionBudget", {"selector": {"matchLabels": LABELS}} | spec, name)


def autoscaler(least):
    target = {"kind": "Deployment", "name": "wiki"}
    return manifest("HorizontalPodAutoscaler", {"scaleTargetRef": target, "minReplicas": least})


def selecting(operator):
    return {"matchExpressions": [{"key": "tier", "operator": operator, "values": ["web"]}]}


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([budget(maxUnavailable=0)], "maxUnavailable is 0"),
        ([budget(maxUnavailable="0%")], "maxUnavailable is 0%"),
        ([budget(maxUnavailable="1%"), deployment(1)], None),
        ([budget(minAvailable="100%")], "minAvailable is 100%"),
        ([budget(minAvailable=1), deployment()], 'Deployment "wiki" has 1 replica'),
        ([budget(minAvailable=1), deployment(2)], None),
        ([budget(minAvailable=1), deployment(0)], None),
        ([budget(minAvailable=1), deployment("${N}")], None),
        ([budget(minAvailable=1)], None),
        ([budget(minAvailable="75%"), deployment(3)], "rounds up to 3"),
        ([budget(minAvailable="75%"), deployment(4)], None),
        ([budget(minAvailable=1), deployment(1), deployment(1, name="canary")], None),
        ([budget(minAvailable=1), deployment(1, namespace="other")], None),
        ([budget(minAvailable=2), deployment(), autoscaler(2)], "at the autoscaler's minimum"),
        ([budget(minAvailable=2), deployment(), autoscaler(3)], None),
        ([budget(minAvailable=1, selector=selecting("In")), deployment()], "1 replica"),
        ([budget(minAvailable=1, selector=selecting("NotIn")), deployment()], None),
        ([budget(maxUnavailable=1), budget("b", maxUnavailable=1), deployment(5)], "only one"),
        ([silencing("workloads/no-eviction", budget(maxUnavailable=0))], None),
    ],
)
def test_budgets(objects, words):
    found = [(f["code"], f"{words}" in f["message"]) for f in checked(pool(), *objects)]
    assert found == ([("workloads/no-eviction", True)] if words else [])


@pytest.mark.parametrize(
    ("annotations", "release", "is_ignored"),
    [
        ({"karpenter.sh/do-not-evict": "true"}, "1.14.1", True),
        ({"karpenter.sh/do-not-evict": "true", DO_NOT_DISRUPT: "true"}, "1.14.1", False),
        ({DO_NOT_DISRUPT: "True"}, "1.14.1", True),
        ({DO_NOT_DISRUPT: "30m"}, "1.11.0", True),
        ({DO_NOT_DISRUPT: "30m"}, "1.12.0", False),
    ],
)
def test_annotations_of_pods(annotations, release, is_ignored):
    found = checked(pool(), deployment(1, annotations), options=["--karpenter-version", release])
    assert [each["code"] for each in found] == [NO_EFFECT] * is_ignored


def test_an_annotation_outside_the_template_is_not_inherited():
    outside = deployment()
    outside["metadata"]["annotations"] = {DO_NOT_DISRUPT: "true"}
    pod = manifest("Pod", {}, annotations={DO_NOT_DISRUPT: "true"})
    assert [f["path"] for f in checked(pool(), outside, pod)] == [
        f"metadata.annotations.{DO_NOT_DISRUPT}"
    ]


@pytest.mark.parametrize(
    ("key", "expected"), [("karpenter.sh/do-not-consolidate", NO_EFFECT), (DO_NOT_DISRUPT, "")]
)
def test_annotations_of_nodes(key, expected):
    annotated = pool()
    annotated["spec"]["template"]["metadata"] = {"annotations": {key: "true"}}
    assert codes(annotated) == expected
