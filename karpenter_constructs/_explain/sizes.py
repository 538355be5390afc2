"""The resources of many instance types, indexed so that "which types have this much" is quick."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from itertools import accumulate
from operator import or_
from typing import NamedTuple

from karpenter_constructs._explain.overlays import AddedCapacity
from karpenter_constructs._model.allocatable import (
    MEMORY,
    NodeSettings,
    Resources,
    allocatable,
    share_of_limits,
)
from karpenter_constructs._model.catalogue import (
    InstanceType,
    TypeSet,
    instance_named,
    members,
    type_named,
)


class Amounts:
    """One amount of each resource for each type. A type that lacks a resource has 0 of it.

    `measure` gives nothing for a type that is to be left out. It is called only on demand.
    """

    def __init__(self, types: TypeSet, measure: Callable[[InstanceType], Resources]) -> None:
        self._types = types
        self.of = cache(lambda name: measure(instance_named(name)))
        self._levels: dict[str, tuple[list[int], list[TypeSet]]] = {}

    def at_least(self, resource: str, amount: int) -> TypeSet:
        amounts, types = self._index(resource)
        return types[bisect_left(amounts, amount)]

    def most(self, resource: str, among: TypeSet) -> int:
        """The largest amount that one of these types has."""
        amounts, types = self._index(resource)
        return amounts[bisect_left(types, True, key=lambda having: not having & among) - 1]

    @cached_property
    def _measured(self) -> list[tuple[TypeSet, Resources]]:
        names = (instance.name for instance in members(self._types))
        return [(type_named(name), self.of(name)) for name in names if self.of(name)]

    def _index(self, resource: str) -> tuple[list[int], list[TypeSet]]:
        """The distinct amounts in rising order, and for each the types that have at least that."""
        if resource not in self._levels:
            exactly: dict[int, TypeSet] = defaultdict(int)
            for bit, resources in self._measured:
                exactly[resources.get(resource, 0)] |= bit
            amounts = sorted(exactly)
            downwards = accumulate((exactly[each] for each in reversed(amounts)), or_, initial=0)
            self._levels[resource] = amounts, list(downwards)[::-1]
        return self._levels[resource]


class Sizes(NamedTuple):
    share_of_limits: Amounts
    allocatable: Amounts
    uncertain: frozenset[str]  # the resources that come from an overlay which may not apply


@lru_cache(maxsize=32)
def sizes_of(types: TypeSet, settings: NodeSettings, added: tuple[AddedCapacity, ...]) -> Sizes:
    def from_overlays(instance: InstanceType) -> Resources:
        applying = (each for each in reversed(added) if each.types & type_named(instance.name))
        return {each.resource: each.amount or 0 for each in applying}

    def usable(instance: InstanceType) -> Resources:
        extra = from_overlays(instance)
        left = allocatable(instance, settings) | extra
        # Karpenter drops a type whose reserves exceed any of its resources, asked for or not.
        if min(left.values()) < 0:
            return {}
        huge_pages = sum(n for name, n in extra.items() if name.startswith("hugepages-"))
        return left | {MEMORY: max(left[MEMORY] - huge_pages, 0)}

    shares = Amounts(types, lambda each: share_of_limits(each, settings) | from_overlays(each))
    uncertain = frozenset(each.resource for each in added if not each.is_certain)
    return Sizes(shares, Amounts(types, usable), uncertain)
