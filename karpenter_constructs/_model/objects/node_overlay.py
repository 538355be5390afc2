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
    """

    requirements: Sequence[Requirement | Arguments] | None = None
    """The instance types that it applies to; all of them if left out."""
    price: str | None = None
    """The price of an hour, as text: `"0.25"`."""
    price_adjustment: str | None = None
    """A change to the price, in place of `price`: `"-10%"` or `"+0.05"`."""
    capacity: Mapping[str, int | str] | None = None
    """Extended resources that the nodes have: `{"hugepages-2Mi": "1Gi"}`."""
    weight: int | None = None
    """1 to 10,000. Where overlays disagree, the higher weight wins."""

    _SKELETON: ClassVar[Mapping[str, Any]] = {
        "apiVersion": "karpenter.sh/v1alpha1",
        "kind": "NodeOverlay",
        "metadata": {},
        "spec": {"requirements": []},
    }
    _PARTS: ClassVar[Mapping[str, type[Part]]] = {"requirements": Requirement}
