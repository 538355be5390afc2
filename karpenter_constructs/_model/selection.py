"""Karpenter's requirements as sets of label values, and the instance types that meet them."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import NamedTuple, Self

from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.catalogue import (
    TypeSet,
    all_types,
    types_by_value,
    types_listing,
    types_with_bandwidth,
)
from karpenter_constructs._model.releases.versions import NEWEST, Minor
from karpenter_constructs._model.unknowns import is_unknown

COMPARISONS = ("Gt", "Gte", "Lt", "Lte")
OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", *COMPARISONS)

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class LabelRequirement(NamedTuple):
    """The values that one label may have: Karpenter's `scheduling.Requirement`.

    `a & b` allows what both allow, and `LabelRequirement()` allows everything.
    """

    only: frozenset[str] | None = None  # None: any value that is within bounds and not excluded
    excluded: frozenset[str] = frozenset()
    low: int | None = None
    high: int | None = None
    absent: bool = True  # whether a node may lack the label

    def has(self, value: str | None) -> bool:
        """Whether a node may have this value; None stands for a node without the label."""
        if value is None:
            return self.absent
        if self.only is not None:
            return value in self.only
        if value in self.excluded:
            return False
        if self.low is None and self.high is None:
            return True
        if not _INTEGER.fullmatch(value):
            return False
        number = int(value)
        return (self.low is None or number >= self.low) and (
            self.high is None or number <= self.high
        )

    @property
    def has_values(self) -> bool:
        """Whether some value is allowed."""
        return self.only is None or bool(self.only)

    @property
    def impossible(self) -> bool:
        """Whether neither a value nor the label's absence will do."""
        return not (self.has_values or self.absent)

    @property
    def forgets_presence(self) -> bool:
        """Whether Karpenter, unlike a plain reading, takes a node without the label.

        It merges `Exists` and `NotIn` into `NotIn`, and a contradiction into `DoesNotExist`.
        """
        unbounded = self.low is None and self.high is None
        return self.impossible or (not self.absent and unbounded and bool(self.excluded))

    def __and__(self, other: "LabelRequirement") -> "LabelRequirement":
        absent = self.absent and other.absent
        for listed, rest in ((self, other), (other, self)):
            if listed.only is not None:
                return LabelRequirement(
                    only=frozenset(filter(rest.has, listed.only)), absent=absent
                )
        low = max((end for end in (self.low, other.low) if end is not None), default=None)
        high = min((end for end in (self.high, other.high) if end is not None), default=None)
        if low is not None and high is not None and low > high:
            return LabelRequirement(only=frozenset(), absent=absent)
        return LabelRequirement(None, self.excluded | other.excluded, low, high, absent)


class Constraint(NamedTuple):
    """A pool's requirement or label, or a pod's selector or expression. `key` is normalised."""

    key: str
    operator: str
    values: tuple[str, ...] = ()
    min_values: int | None = None

    @classmethod
    def read(cls, requirement: object) -> Self | None:
        """A requirement of a manifest; None if it is malformed, or not known offline."""
        if not isinstance(requirement, Mapping):
            return None
        key, operator = requirement.get("key"), requirement.get("operator")
        values, minimum = requirement.get("values") or (), requirement.get("minValues")
        if not isinstance(values, list | tuple) or operator not in OPERATORS:
            return None
        if not all(isinstance(text, str) and not is_unknown(text) for text in (key, *values)):
            return None
        if operator in COMPARISONS and not (len(values) == 1 and _INTEGER.fullmatch(values[0])):
            return None
        known_minimum = minimum if isinstance(minimum, int) and not is_unknown(minimum) else None
        return cls(labels.normalise(str(key)), str(operator), tuple(values), known_minimum)

    @classmethod
    def label(cls, key: str, value: str) -> Self:
        """A template's label or a pod's node selector, which Karpenter reads as `In`."""
        return cls(labels.normalise(key), "In", (value,))

    @property
    def allowed(self) -> LabelRequirement:
        match self.operator:
            case "In":
                return LabelRequirement(only=frozenset(self.values), absent=False)
            case "NotIn":
                return LabelRequirement(excluded=frozenset(self.values))
            case "Gt" | "Gte":
                low = int(self.values[0]) + (1 if self.operator == "Gt" else 0)
                return LabelRequirement(low=low, absent=False)
            case "Lt" | "Lte":
                high = int(self.values[0]) - (1 if self.operator == "Lt" else 0)
                return LabelRequirement(high=high, absent=False)
            case "Exists":
                return LabelRequirement(absent=False)
        return LabelRequirement(only=frozenset())

    def __str__(self) -> str:
        values = ", ".join(value or '""' for value in self.values)
        return f"{self.key} {self.operator} {values}".rstrip()


def allowed_by(constraints: Iterable[Constraint]) -> dict[str, LabelRequirement]:
    """What is left for each label, since several constraints on one key must all hold."""
    merged: dict[str, LabelRequirement] = {}
    for constraint in constraints:
        earlier = merged.get(constraint.key)
        allowed = constraint.allowed
        merged[constraint.key] = allowed if earlier is None else earlier & allowed
    return merged


@cache
def _offered(key: str, karpenter: Minor) -> Mapping[str | None, TypeSet] | None:
    """The types that can have each value of a label; None if the type has no bearing on it."""
    if key == labels.NETWORK_BANDWIDTH and karpenter < NEWEST:
        listed = types_with_bandwidth(karpenter)
        known = {value: types & listed for value, types in types_by_value(key).items()}
        return known | {None: all_types() & ~listed}
    if key in labels.TYPE_LABELS:
        return types_by_value(key)
    if key == labels.CAPACITY_TYPE:
        on_sale = {kind: types_listing("capacity-types", kind) for kind in ("on-demand", "spot")}
        return dict([*on_sale.items(), ("reserved", all_types())])
    if key == labels.OS:
        return {"linux": all_types(), "windows": types_by_value(labels.ARCH)["amd64"]}
    if key == labels.TENANCY:
        return dict.fromkeys(labels.CLOSED_VALUES[key], all_types())
    return None


@lru_cache(maxsize=4096)
def types_allowing(key: str, allowed: LabelRequirement, karpenter: Minor = NEWEST) -> TypeSet:
    """The types whose nodes can have this label as `allowed` wants it."""
    offered = _offered(key, karpenter)
    if offered is None:
        possible = allowed.has_values or (allowed.absent and key not in labels.LOCATION_LABELS)
        return all_types() if possible else 0
    candidates = offered if allowed.only is None else (*allowed.only, None)
    types = 0
    for value in candidates:
        if allowed.has(value):
            types |= offered.get(value, 0)
    return types


def select(constraints: Iterable[Constraint], within: TypeSet | None = None) -> TypeSet:
    """The types that meet every constraint. Zones and custom labels exclude none."""
    types = all_types() if within is None else within
    for key, allowed in allowed_by(constraints).items():
        types &= types_allowing(key, allowed)
    return types


@lru_cache(maxsize=4096)
def values_among(key: str, types: TypeSet, karpenter: Minor = NEWEST) -> tuple[str, ...] | None:
    """A label's distinct values on these types, as `minValues` counts them; None if not known."""
    offered = _offered(key, karpenter)
    if offered is None:
        return None
    return tuple(value for value, having in offered.items() if value is not None and having & types)
