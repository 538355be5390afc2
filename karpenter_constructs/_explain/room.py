"""The room for pods on a pool's nodes: what is allocatable, less the DaemonSets' share."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from karpenter_constructs._explain.overlays import AddedCapacity
from karpenter_constructs._explain.pods.workload import HostPort, Workload, ports_conflict
from karpenter_constructs._explain.pools import JoinedPool, NodeOptions
from karpenter_constructs._explain.sizes import Sizes, sizes_of
from karpenter_constructs._model.allocatable import PODS, NodeSettings, Resources
from karpenter_constructs._model.catalogue import TypeSet, type_named


class _Group(NamedTuple):
    """Types that run the same DaemonSets, and what those take together."""

    types: TypeSet
    taken: Resources


def total_needs(workloads: Iterable[Workload]) -> Resources:
    return dict(sum((Counter(each.needs) for each in workloads), Counter[str]()))


def types_running(daemon_set: Workload, pool: JoinedPool, options: NodeOptions) -> TypeSet:
    """The types on which a DaemonSet may run. Startup taints do not count, since they go."""
    if daemon_set.node_name or daemon_set.blocking_taints(pool.taints):
        return 0
    types = 0
    for constraints in daemon_set.node_affinities:
        if left := pool.narrow(options, constraints, trusting=False):
            types |= left.types
    return types


class Room:
    """As in Karpenter, a DaemonSet counts on a type if it may run on any node of that type."""

    def __init__(
        self,
        pool: JoinedPool,
        sizes: Sizes,
        daemon_sets: Iterable[Workload],
        unknown: frozenset[str],
    ) -> None:
        self.pool, self.sizes = pool, sizes
        running = ((each, types_running(each, pool, pool.options)) for each in daemon_sets)
        self.daemon_sets = {each: types for each, types in running if types}
        self._groups = self._group()
        self._having: dict[tuple[str, int], TypeSet] = {}
        self.unknown = unknown  # the resources whose amounts cannot refuse a pod
        if pool.family is None and self.daemon_sets and not self.having(PODS, 1):
            # The class that we lack may raise maxPods.
            self.unknown |= {PODS}
        self.under_limits = self.within(pool.limits)

    @cached_property
    def usable(self) -> TypeSet:
        """The types that have room for their own reserves and their DaemonSets."""
        types = self.pool.types & self.sizes.allocatable.at_least(PODS, 0)
        for resource in total_needs(self.daemon_sets):
            types &= self.having(resource, 0)
        return types

    def _group(self) -> list[_Group]:
        parts = [self.pool.types]
        for types in set(self.daemon_sets.values()):
            parts = [part for whole in parts for part in (whole & types, whole & ~types) if part]
        return [
            _Group(part, total_needs(d for d, types in self.daemon_sets.items() if types & part))
            for part in parts
        ]

    def without_daemon_sets(self) -> "Room":
        return Room(self.pool, self.sizes, (), self.unknown) if self.daemon_sets else self

    def having(self, resource: str, wanted: int) -> TypeSet:
        """The types that have this much left for pods."""
        if resource in self.unknown:
            return self.pool.types
        if (types := self._having.get((resource, wanted))) is None:
            types, at_least = 0, self.sizes.allocatable.at_least
            for group in self._groups:
                types |= group.types & at_least(resource, wanted + group.taken.get(resource, 0))
            self._having[resource, wanted] = types
        return types

    def most(self, resource: str, among: TypeSet) -> int:
        """The most that one of these usable types has left for pods."""
        most = self.sizes.allocatable.most
        return max(
            most(resource, group.types & among) - group.taken.get(resource, 0)
            for group in self._groups
            if group.types & among
        )

    def with_free(self, ports: tuple[HostPort, ...]) -> TypeSet:
        """The types on which no DaemonSet has one of these host ports."""
        types = self.pool.types
        for daemon_set in self.holders_of(ports) if ports else ():
            types &= ~self.daemon_sets[daemon_set]
        return types

    def holders_of(self, ports: tuple[HostPort, ...]) -> list[Workload]:
        return [each for each in self.daemon_sets if ports_conflict(each.host_ports, ports)]

    def within(self, limits: Mapping[str, int]) -> TypeSet:
        """The types of which one node does not pass these limits."""
        types = self.pool.types
        for resource, limit in limits.items():
            types &= ~self.sizes.share_of_limits.at_least(resource, limit + 1)
        return types

    def taken_on(self, instance_type: str) -> Resources:
        """What the DaemonSets take of a node of this type."""
        bit = type_named(instance_type)
        return next(group.taken for group in self._groups if group.types & bit)


def rooms_of(
    added: Mapping[JoinedPool, Sequence[AddedCapacity]], daemon_sets: Sequence[Workload]
) -> list[Room]:
    """One for each pool, given with what overlays add to it. Like pools share their sizes."""
    types: dict[tuple[NodeSettings, tuple[AddedCapacity, ...]], TypeSet] = defaultdict(int)
    for pool, extra in added.items():
        types[pool.settings, tuple(extra)] |= pool.types
    sizes = {key: sizes_of(union, *key) for key, union in types.items()}
    return [
        Room(
            pool,
            sizes[pool.settings, tuple(extra)],
            daemon_sets,
            pool.unknown | {each.resource for each in extra if each.amount is None},
        )
        for pool, extra in added.items()
    ]
