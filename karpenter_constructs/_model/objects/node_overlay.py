"""NodeOverlay: corrections to what Karpenter believes about instance types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from karpenter_constructs._model.objects.base import Arguments, KubernetesObject, Part
from karpenter_constructs._model.objects.scheduling import Requirement


@dataclass(frozen=True, kw_only=True, repr=False)
class NodeOverlay(KubernetesObject):
    """Changes the price or the resources of the instance types that it matches.

    It needs Karpenter 1.7 or later, with the feature gate `nodeOverlay` turned on.

    Args:
        name: The overlay's name.
        requirements: The instance types that it applies to; all of them if left out.
        price: The price of an hour, as text: `"0.25"`.
        price_adjustment: A change to the price, in place of `price`: `"-10%"` or `"+0.05"`.
        capacity: Extended resources that the nodes have: `{"hugepages-2Mi": "1Gi"}`.
        weight: 1 to 10,000. Where overlays disagree, the higher weight wins.
        object_labels: Labels of the NodeOverlay object itself.
        object_annotations: Annotations of the NodeOverlay object itself.
        extra: Fields newer than this library, merged deeply over the manifest and not judged.
    """

    requirements: Sequence[Requirement | Arguments] | None = None
    price: str | None = None
    price_adjustment: str | None = None
    capacity: Mapping[str, int | str] | None = None
    weight: int | None = None

    _SKELETON: ClassVar[Mapping[str, Any]] = {
        "apiVersion": "karpenter.sh/v1alpha1",
        "kind": "NodeOverlay",
        "metadata": {},
        "spec": {"requirements": []},
    }
    _PARTS: ClassVar[Mapping[str, type[Part]]] = {"requirements": Requirement}
