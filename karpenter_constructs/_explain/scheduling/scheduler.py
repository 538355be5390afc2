"""Karpenter's provisioning loop, for a cluster with no nodes and every replica pending at once.

In one round, Karpenter takes the pods from large to small. Each goes to a node that is launched,
else to one that is planned, else to a new one from the first pool that has room under its limits.
Then the planned nodes are launched, and the pods that are left get another round.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import product
from typing import NamedTuple

from karpenter_constructs._explain.answers import NodeGroup, Obstacle, PackedNode
from karpenter_constructs._explain.node_templates import NodeClaimTemplate
from karpenter_constructs._explain.pods.workload import Attempt, Term, Workload
from karpenter_constructs._explain.pools import NodeOptions
from karpenter_constructs._explain.scheduling.node_claims import (
    BOUNDED,
    LaunchedNode,
    NodeClaim,
    PoolLimits,
    launch_smallest,
    smallest_of,
)
from karpenter_constructs._explain.scheduling.topology import (
    Topology,
    TopologyChecks,
    broken_rules,
    host_allows,
    pick_domains,
)
from karpenter_constructs._model.allocatable import CPU, MEMORY, format_amount
from karpenter_constructs._model.catalogue import type_named
from karpenter_constructs._model.node_labels import HOSTNAME
from karpenter_constructs._model.selection import Constraint

Domains = tuple[tuple[str, ...], ...]  # what a node may have of each topology key
_Entry = tuple[int, int, NodeClaim]  # a node after its rank and its number


class NewNode(NamedTuple):
    """A new node that a pool could launch for the pod, limits and topology aside."""

    template: NodeClaimTemplate
    options: NodeOptions


class NodeSearch:
    """Finds a node for each replica of one workload, under one set of requirements.

    A node that lacks the room or the labels never gains them, and is dropped for good. A domain
    that a spread forbids may open again, so nodes wait in one queue for each domain.
    """

    def __init__(
        self,
        workload: Workload,
        templates: Sequence[NodeClaimTemplate],
        alternatives: Collection[tuple[Constraint, ...]],
        checks: TopologyChecks,
    ) -> None:
        self._workload, self._alternatives, self.checks = workload, alternatives, checks
        self._templates, self._usable = templates, frozenset(templates)
        self._keys = [key for key in checks if key != HOSTNAME]
        self._queues: dict[Domains, list[_Entry]] = {}
        self._nodes_seen = 0
        self._new_nodes: list[NewNode] = []
        self._more_new_nodes = self._find_new_nodes()

    def among(self, nodes: Sequence[NodeClaim]) -> tuple[NodeClaim, NodeOptions] | None:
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
                fixed = pick_domains(self.checks, node.template.pool, options)
                if fixed and (node.launched or _has_min_values(node.template, fixed)):
                    return node, fixed
            if all(len(values) == 1 for values in domains) and not self._is_open(domains):
                closed.add(domains)
            else:
                heappop(self._queues[domains])
        return None

    def _is_open(self, domains: Domains) -> bool:
        pairs = zip(self._keys, domains, strict=True)
        return all(check.allows(values[0]) for key, values in pairs for check in self.checks[key])

    def _choices(self, node: NodeClaim) -> list[NodeOptions]:
        types = node.types_for(self._workload)
        if not (types and host_allows(self.checks, node)):
            return []
        options, narrow = NodeOptions(node.options.labels, types), node.template.pool.narrow
        return [left for wanted in self._alternatives if (left := narrow(options, wanted))]

    def _enqueue_new(self, nodes: Sequence[NodeClaim]) -> None:
        cpu, memory, pods = (self._workload.needs.get(resource, 0) for resource in BOUNDED)
        for number, node in enumerate(nodes[self._nodes_seen :], self._nodes_seen):
            if node.template in self._usable:
                spare = node.spare
                if spare[0] >= cpu and spare[1] >= memory and spare[2] >= pods:
                    self._enqueue(number, node)
        self._nodes_seen = len(nodes)

    def _enqueue(self, number: int, node: NodeClaim) -> None:
        heappush(self._queues.setdefault(self._domains(node), []), (self._rank(node), number, node))

    @staticmethod
    def _rank(node: NodeClaim) -> int:
        return 0 if node.launched else node.size

    def _domains(self, node: NodeClaim) -> Domains:
        return tuple(tuple(node.template.pool.values(node.options, key)) for key in self._keys)

    def new_nodes(self) -> Iterator[NewNode]:
        """The nodes that pools could launch, in the pools' order. Most pods take the first."""
        yield from self._new_nodes[:]
        for new_node in self._more_new_nodes:
            self._new_nodes.append(new_node)
            yield new_node

    def _find_new_nodes(self) -> Iterator[NewNode]:
        for template in self._templates:
            pool, types = template.pool, template.usable & template.under_limits
            if types and pool.replicas is not None:
                types = type_named(smallest_of(types).name)
            empty = NodeClaim(template, NodeOptions(pool.options.labels, types))
            yield from (NewNode(template, options) for options in self._choices(empty))


def _has_min_values(template: NodeClaimTemplate, options: NodeOptions) -> bool:
    pool = template.pool
    if not pool.min_values or pool.replicas is not None:
        return True
    return not any(pool.short_of_values(options.types))


@dataclass(eq=False)
class _Batch:
    """Pending replicas that are alike, even in their volumes."""

    workload: Workload
    volumes: tuple[Term, ...]
    templates: Sequence[NodeClaimTemplate]
    pending: int
    searches: dict[int, NodeSearch | None] = field(default_factory=dict)  # by attempt

    def with_volumes(
        self, wanted: Iterable[tuple[Constraint, ...]]
    ) -> list[tuple[Constraint, ...]]:
        volumes = [term.constraints for term in self.volumes] or [()]
        return [own + volume for own, volume in product(wanted, volumes)]


class Scheduler:
    """Places every replica. `nodes` are the nodes that they take, and `unplaced` counts the rest.

    Args:
        templates: Every pool, in Karpenter's order.
        fitting: For each workload, the pools that take one of its pods.
    """

    def __init__(
        self,
        templates: Sequence[NodeClaimTemplate],
        fitting: Mapping[Workload, Collection[NodeClaimTemplate]],
    ) -> None:
        self.nodes: list[NodeClaim] = []
        # The nodes of a static pool are there before any pod is, so they are used first.
        self._templates = sorted(templates, key=lambda template: template.pool.replicas is None)
        self.limits = {template: PoolLimits(template) for template in templates}
        self._choices: dict[object, LaunchedNode] = {}
        self.topology = Topology(list(fitting), [template.pool for template in templates])
        queue = sorted(fitting, key=lambda w: (-w.needs.get(CPU, 0), -w.needs.get(MEMORY, 0)))
        batches = [batch for each in queue for batch in self._batches(each, fitting[each])]
        while (batches := self._run_round(batches)) and self._launch():
            if self.topology.settle():
                for batch in batches:
                    batch.searches.clear()  # They have dropped nodes whose domains were blocked.
        self._launch()
        self.topology.settle()
        self.unplaced: Counter[Workload] = Counter()
        self.obstacles: dict[Workload, list[Obstacle]] = defaultdict(list)
        self.bound_to_spare_room: set[Workload] = set()
        while sum(map(self._bind_to_spare_room, batches)):
            pass
        for batch in batches:
            if batch.pending:
                self.unplaced[batch.workload] += batch.pending
                self.obstacles[batch.workload] += self._obstacles(batch)

    def _batches(
        self, workload: Workload, fitting: Collection[NodeClaimTemplate]
    ) -> Iterator[_Batch]:
        counts = Counter(workload.volumes_by_replica.values())
        counts[workload.volumes] += workload.replicas - len(workload.volumes_by_replica)
        for volumes, count in counts.items():
            templates = [
                template
                for template in self._templates
                # `fitting` is for the usual volumes; these may lead to other pools.
                if template in fitting
                or (volumes != workload.volumes and template.pool.replicas is None)
            ]
            yield _Batch(workload, volumes, templates, count)

    def _run_round(self, batches: list[_Batch]) -> list[_Batch]:
        """Place as many pods as possible, and return the batches that have some left.

        A pod that fails is tried again after the others, since one of those may open a domain.
        """
        while True:
            placed = 0
            for batch in batches:
                while batch.pending and self._place_one(batch):
                    batch.pending -= 1
                    placed += 1
                if not batch.pending:
                    batch.searches.clear()
            batches = [batch for batch in batches if batch.pending]
            if not placed:
                return batches

    def _place_one(self, batch: _Batch) -> bool:
        for search in self._searches(batch):
            if found := search.among(self.nodes) or self._new_node(search):
                self._add(batch.workload, *found)
                return True
        return False

    def _add(self, workload: Workload, node: NodeClaim, options: NodeOptions) -> None:
        node.add(workload, options)
        self.topology.record(workload, node)

    def _searches(self, batch: _Batch) -> Iterator[NodeSearch]:
        for number, attempt in enumerate(batch.workload.attempts):
            if number not in batch.searches:
                batch.searches[number] = self._search(batch, attempt)
            if search := batch.searches[number]:
                yield search

    def _search(self, batch: _Batch, attempt: Attempt) -> NodeSearch | None:
        workload, soft_too = batch.workload, not attempt.tolerates_soft_taints
        if not soft_too and not any(template.pool.has_soft_taint for template in batch.templates):
            return None
        templates = [
            template
            for template in batch.templates
            if not workload.blocking_taints(template.pool.taints, soft_too=soft_too)
        ]
        required, preferred = (term.constraints if term else () for term in attempt[:2])
        required += workload.selector.constraints
        checks = self.topology.checks(workload, attempt.rules, required)
        return NodeSearch(workload, templates, batch.with_volumes([required + preferred]), checks)

    def _new_node(self, search: NodeSearch) -> tuple[NodeClaim, NodeOptions] | None:
        for template, (labels, types) in search.new_nodes():
            limits = self.limits[template]
            if not types & limits.types:
                limits.refused |= types
                continue
            options = pick_domains(
                search.checks, template.pool, NodeOptions(labels, types & limits.types)
            )
            if options and _has_min_values(template, options):
                limits.reserve(options.types)
                self.nodes.append(NodeClaim(template, options))
                return self.nodes[-1], options
        return None

    def _launch(self) -> bool:
        """Fix the type and labels of each planned node. False if there is none."""
        by_template: dict[NodeClaimTemplate, list[LaunchedNode]] = defaultdict(list)
        for node in reversed(self.nodes):
            if node.launched:
                break
            identity = (node.template, node.options.types, *node.options.labels.items())
            if identity not in self._choices:
                self._choices[identity] = launch_smallest(node.template, node.options)
            node.launch(self._choices[identity])
            by_template[node.template].append(self._choices[identity])
        for template, launched in by_template.items():
            self.limits[template].count_launched(launched)
        return bool(by_template)

    def _bind_to_spare_room(self, batch: _Batch) -> int:
        """Bind pods that Karpenter gave up on to launched nodes, as kube-scheduler would.

        kube-scheduler measures a spread only over the nodes that exist. Returns how many it bound.
        """
        workload, before = batch.workload, batch.pending
        if not before:
            return 0
        templates = [
            template
            for template in self._templates
            if (template.pool.replicas is None or template in batch.templates)
            and not workload.blocking_taints(template.pool.taints)
        ]
        checks = self.topology.checks_among(workload, self.nodes)
        search = NodeSearch(
            workload, templates, batch.with_volumes(workload.node_affinities), checks
        )
        while batch.pending and (found := search.among(self.nodes)):
            self._add(workload, *found)
            self.bound_to_spare_room.add(workload)
            batch.pending -= 1
        return before - batch.pending

    def _obstacles(self, batch: _Batch) -> Iterator[Obstacle]:
        """Why each pool that takes such a pod launches no more nodes for it."""
        # The later attempts have given up the preferences, which stop nothing.
        last = {each.template: (s, each) for s in self._searches(batch) for each in s.new_nodes()}
        for search, new_node in last.values():
            yield from self._obstacles_on(search, new_node)
        if not last and batch.volumes != batch.workload.volumes:
            wanted = (
                f"{t.title} wants {' and '.join(map(str, t.constraints))}" for t in batch.volumes
            )
            yield Obstacle(kind="volume", message=f"{' or '.join(wanted)}, and no pool fits that")
        elif not last:
            yield Obstacle(kind="pool", message="it fits no pool")

    def _obstacles_on(self, search: NodeSearch, new_node: NewNode) -> Iterator[Obstacle]:
        template, options = new_node
        pool, limits = template.pool, self.limits[template]
        if not (types := options.types & limits.types):
            usage = " and ".join(
                f"{name} {format_amount(name, limits.used[name])} of "
                f"{format_amount(name, limits.limits[name])}"
                for name in limits.reached(options.types)
            )
            what = "its limit" if pool.replicas is None else "its replicas"
            message = f"{pool.title} has no room under {what} for another node: {usage} in use"
            yield Obstacle(kind="limits", message=message)
        elif fixed := pick_domains(search.checks, pool, options._replace(types=types)):
            for shortfall in pool.short_of_values(fixed.types):
                message = f"{pool.title} is near its limits: {shortfall}"
                yield Obstacle(kind="min-values", message=message)
        else:
            broken = list(broken_rules(search.checks, pool, options._replace(types=types)))
            message = f"no node of {pool.title} meets all of its topology rules at once"
            yield from broken or [Obstacle(kind="spread", message=message)]


def node_groups(packing: Sequence[PackedNode]) -> tuple[NodeGroup, ...]:
    counts: Counter[tuple[str, str]] = Counter()
    for each in packing:
        counts[each.pool, each.instance_type] += each.count
    return tuple(
        NodeGroup(pool=pool, instance_type=instance_type, count=count)
        for (pool, instance_type), count in counts.items()
    )


def packing_of(nodes: Sequence[NodeClaim]) -> tuple[PackedNode, ...]:
    """The launched nodes, with one entry for those that are alike in their labels and pods."""
    alike: dict[object, tuple[LaunchedNode, list[NodeClaim]]] = {}
    for node in nodes:
        if launched := node.launched:
            identity = (node.template, *launched.labels.values(), frozenset(node.pods.items()))
            alike.setdefault(identity, (launched, []))[1].append(node)
    return tuple(_packed(launched, same[0], len(same)) for launched, same in alike.values())


def _packed(launched: LaunchedNode, node: NodeClaim, count: int) -> PackedNode:
    pods: Counter[str] = Counter()
    for workload, replicas in node.pods.items():
        pods[workload.name] += replicas
    return PackedNode(
        pool=node.template.pool.name,
        instance_type=launched.instance_type,
        count=count,
        labels=launched.labels,
        allocatable=dict(node.template.sizes.allocatable.of(launched.instance_type)),
        daemon_sets=tuple(each.name for each in launched.daemon_sets),
        pods=dict(pods),
    )
