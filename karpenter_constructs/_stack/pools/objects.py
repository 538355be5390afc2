"""The manifests of one set, by kind and name."""

from collections.abc import Iterable, Mapping
from typing import Any

from karpenter_constructs._model.merging import deep_merge

Manifest = dict[str, Any]
ByKind = dict[str, dict[str, Manifest]]

# In the order that they are created: a pool needs its class.
KINDS = ("EC2NodeClass", "NodeOverlay", "NodePool")


def by_kind(manifests: Iterable[Manifest], annotations: Mapping[str, str]) -> ByKind:
    """Manifests by kind and name, each with these annotations added."""
    objects: ByKind = {kind: {} for kind in KINDS}
    added = {"metadata": {"annotations": annotations}}
    for manifest in manifests:
        name = manifest["metadata"]["name"]
        objects[manifest["kind"]][name] = deep_merge(manifest, added) if annotations else manifest
    return {kind: named for kind, named in objects.items() if named}
