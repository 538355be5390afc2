"""Karpenter's CRDs from the reference data, or permissive ones of our own where that is absent."""

import yaml

from karpenter_constructs._model.releases.versions import NEWEST, OLDEST, Minor
from tests.reference import REFERENCE

# Tells a test which release's CRDs are on the server.
RELEASE_ANNOTATION = "local.test/release"

# Kind, group, version, plural, and the first release that has it.
_KINDS = (
    ("EC2NodeClass", "karpenter.k8s.aws", "v1", "ec2nodeclasses", OLDEST),
    ("NodeClaim", "karpenter.sh", "v1", "nodeclaims", OLDEST),
    ("NodePool", "karpenter.sh", "v1", "nodepools", OLDEST),
    ("NodeOverlay", "karpenter.sh", "v1alpha1", "nodeoverlays", Minor(1, 7)),
)


def karpenter_crds(release: Minor) -> list[dict]:
    release = max(OLDEST, min(release, NEWEST))
    if REFERENCE.is_dir():
        files = sorted((REFERENCE / "crds" / str(release)).glob("*.yaml"))
        crds = [yaml.load(file.read_bytes(), yaml.CSafeLoader) for file in files]
    else:
        crds = [permissive_crd(*names) for *names, first in _KINDS if release >= first]
    for crd in crds:
        crd["metadata"].setdefault("annotations", {})[RELEASE_ANNOTATION] = str(release)
    return crds


def permissive_crd(kind: str, group: str, version: str, plural: str) -> dict:
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Cluster",
            "versions": [{"name": version, "served": True, "storage": True, "schema": anything}],
        },
    }
