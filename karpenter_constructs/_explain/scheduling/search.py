"""Finding a node for the next replica, without trying every node for every replica."""

from collections.abc import Collection, Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from karpenter_constructs._explain.pods.workload import Workload
from karpenter_constructs._explain.pools import NodeOptions
from karpenter_constructs._explain.room import Room
from karpenter_constructs._explain.scheduling.nodes import BOUNDED, PlannedNode, smallest_of
from karpenter_constructs._explain.scheduling.topology import (
    TopologyChecks,
    host_allows,
    pick_domains,
)
from karpenter_constructs._model.catalogue import type_named
from karpenter_constructs._model.node_labels import HOSTNAME
from karpenter_constructs._model.selection import Constraint

Domains = tuple[tuple[str, ...], ...]  # what a node may have of each topology key
_Entry = tuple[int, int, PlannedNode]  # a node after its rank and its number


class Opening(NamedTuple):
    """A new node that a pool could launch for the pod, limits and topology aside."""

    room: Room
    options: NodeOptions


class Search:
    """For the replicas of one workload under one set of demands.

    A node that lacks the room or the labels never gains them, and is dropped for good. A domain
    that a spread forbids may open again, so nodes wait in one queue for each domain.
    """

    def __init__(
        self,
        workload: Workload,
        rooms: Sequence[Room],
        alternatives: Collection[tuple[Constraint, ...]],
        checks: TopologyChecks,
    ) -> None:
        self._workload, self._alternatives, self.checks = workload, alternatives, checks
        self._rooms, self._usable = rooms, frozenset(rooms)
        self._keys = [key for key in checks if key != HOSTNAME]
        self._queues: dict[Domains, list[_Entry]] = {}
        self._nodes_seen = 0
        self._openings: list[Opening] = []
        self._more_openings = self._find_openings()

    def among(self, nodes: Sequence[PlannedNode]) -> tuple[PlannedNode, NodeOptions] | None:
        """The first node that takes the pod: a launched one, else the one with the fewest pods."""
        self._enqueue_new(nodes)
        closed: set[Domains] = set()
        while heads := [(q[0], d) for d, q in self._queues.items() if q and d not in closed]:
            (rank, number, node), domains = min(heads)
            choices = self._choices(node)
            if not choices or (self._rank(node), self._domains(node)) != (rank, domains):
                heappop(self._queues[domains])
                if choices:
                    self._enqueue(number, node)
                continue
            for options in choices:
                fixed = pick_domains(self.checks, node.room.pool, options)
                if fixed and (node.launched or has_min_values(node.room, fixed)):
                    return node, fixed
            if all(len(values) == 1 for values in domains) and not self._is_open(domains):
                closed.add(domains)
            else:
                heappop(self._queues[domains])
        return None

    def _is_open(self, domains: Domains) -> bool:
        pairs = zip(self._keys, domains, strict=True)
        return all(check.allows(values[0]) for key, values in pairs for check in self.checks[key])

    def _choices(self, node: PlannedNode) -> list[NodeOptions]:
        types = node.types_for(self._workload)
        if not (types and host_allows(self.checks, node)):
            return []
        options, narrow = NodeOptions(node.options.labels, types), node.room.pool.narrow
        return [left for wanted in self._alternatives if (left := narrow(options, wanted))]

    def _enqueue_new(self, nodes: Sequence[PlannedNode]) -> None:
        cpu, memory, pods = (self._workload.needs.get(resource, 0) for resource in BOUNDED)
        for number, node in enumerate(nodes[self._nodes_seen :], self._nodes_seen):
            if node.room in self._usable:
                spare = node.spare
                if spare[0] >= cpu and spare[1] >= memory and spare[2] >= pods:
                    self._enqueue(number, node)
        self._nodes_seen = len(nodes)

    def _enqueue(self, number: int, node: PlannedNode) -> None:
        heappush(self._queues.setdefault(self._domains(node), []), (self._rank(node), number, node))

    @staticmethod
    def _rank(node: PlannedNode) -> int:
        return 0 if node.launched else node.size

    def _domains(self, node: PlannedNode) -> Domains:
        return tuple(tuple(node.room.pool.values(node.options, key)) for key in self._keys)

    def openings(self) -> Iterator[Opening]:
        """In the order of the pools. Most pods stop at the first, so the rest are found lazily."""
        yield from self._openings[:]
        for opening in self._more_openings:
            self._openings.append(opening)
            yield opening

    def _find_openings(self) -> Iterator[Opening]:
        for room in self._rooms:
            pool, types = room.pool, room.usable & room.under_limits
            if types and pool.replicas is not None:
                types = type_named(smallest_of(types).name)
            empty = PlannedNode(room, NodeOptions(pool.options.labels, types))
            yield from (Opening(room, options) for options in self._choices(empty))


def has_min_values(room: Room, options: NodeOptions) -> bool:
    pool = room.pool
    if not pool.min_values or pool.replicas is not None:
        return True
    return not any(pool.short_of_values(options.types))
