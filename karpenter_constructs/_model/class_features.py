"""The options of a class that only some instance types support."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.catalogue import (
    InstanceType,
    TypeSet,
    types_by_value,
    types_listing,
    types_where,
)
from karpenter_constructs._model.findings import FieldPath
from karpenter_constructs._model.unknowns import is_known_mapping, is_unknown


class Feature(NamedTuple):
    path: FieldPath  # within the class's spec
    name: str
    types: TypeSet  # those that support it


def features_of(class_spec: Mapping[str, Any]) -> Iterator[Feature]:
    """What the class asks of a type. A part that is malformed, or not known, asks nothing."""
    if is_known_mapping(class_spec.get("connectionTracking")):
        nitro = types_by_value(labels.HYPERVISOR)["nitro"]
        yield Feature(("connectionTracking",), "connection tracking", nitro)
    options: Any = class_spec.get("cpuOptions")
    if is_known_mapping(options) and options.get("nestedVirtualization") == "enabled":
        nesting = types_listing("features", "nested-virtualization")
        yield Feature(("cpuOptions", "nestedVirtualization"), "nested virtualization", nesting)
    listed = class_spec.get("networkInterfaces")
    if interfaces := list(filter(is_known_mapping, listed if isinstance(listed, list) else ())):
        slots = ((each.get("networkCardIndex"), each.get("deviceIndex")) for each in interfaces)
        known = tuple(slot for slot in slots if all(type(index) is int for index in slot))
        efa = sum(each.get("interfaceType") == "efa-only" for each in interfaces)
        name = f"EFA on {efa} of its interfaces" if efa else "a layout of network interfaces"
        yield Feature(("networkInterfaces",), name, _types_with_slots(known, efa))


@lru_cache(maxsize=256)
def _types_with_slots(slots: tuple[tuple[int, int], ...], efa: int) -> TypeSet:
    known = [slot for slot in slots if not any(map(is_unknown, slot))]

    def has_slots(instance: InstanceType) -> bool:
        cards = dict(enumerate(instance.card_interfaces))
        fit = all(device < cards.get(card, 0) for card, device in known)
        return fit and efa <= instance.efa_interfaces

    return types_where(has_slots, types_listing("features", "ena"))
