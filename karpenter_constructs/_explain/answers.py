"""What `explain` returns. `--format json` prints these same fields.

Amounts are millicores for CPU, bytes for memory and storage, and pieces for the rest.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, TypeVar

from karpenter_constructs._model.findings import Finding
from karpenter_constructs._model.suggestions import nearest

ObstacleKind = Literal[
    "taint",
    "selector",
    "affinity",
    "resource",
    "limits",
    "min-values",
    "pool",
    "volume",
    "host-port",
    "spread",
    "anti-affinity",
]
_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True, kw_only=True)
class FunnelStep:
    """How many instance types are left after one more rule."""

    rule: str
    left: int


@dataclass(frozen=True, slots=True, kw_only=True)
class FamilyRange:
    """A pool's types of one family. Each pair is the least and the most."""

    name: str
    instance_types: tuple[str, ...]
    vcpus: tuple[int, int]
    memory_mib: tuple[int, int]
    gpus: tuple[int, int]
    accelerators: tuple[int, int]
    device: str | None  # the GPU's or accelerator's model


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeCount:
    """How many nodes of one type fit under a pool's limits; None where no limit binds."""

    instance_type: str
    vcpus: int
    memory_mib: int
    nodes: int | None
    limited_by: str | None
    left: Mapping[str, int]  # for pods on one such node, after the DaemonSets' share


@dataclass(frozen=True, slots=True, kw_only=True)
class BudgetChart:
    """How many nodes may be disrupted at once, for the reasons that share one chart.

    `hours[0][9]` is Monday from 09:00, at its strictest minute: `"0"`, `"3"`, `"10%"`,
    `"min(3, 10%)"` or `"all"`. It is None for an hour that summer time skips.
    """

    reasons: tuple[str, ...]
    hours: tuple[tuple[str | None, ...], ...] = field(repr=False)
    every_week: bool  # False if another week's chart may differ
    whole_hours: bool  # False if a window opens or closes within an hour


@dataclass(frozen=True, slots=True, kw_only=True)
class Obstacle:
    """One thing that keeps a pod off a pool."""

    kind: ObstacleKind
    message: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Fit:
    """Types of one size that take a pod, what each has for pods, and how many such pods that is."""

    instance_types: tuple[str, ...]
    allocatable: Mapping[str, int]
    left: Mapping[str, int]  # of that, after the DaemonSets' share
    holds: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Placement:
    """Whether one workload's pods can land on one pool. `instance_types` starts at the smallest."""

    workload: str
    fits: bool
    obstacles: tuple[Obstacle, ...] = ()
    instance_types: tuple[str, ...] = field(default=(), repr=False)
    smallest: tuple[Fit, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class PoolExplanation:
    """What a pool can launch, when it may be disrupted, and which workloads it takes."""

    name: str
    instance_types: tuple[str, ...] = field(repr=False)
    file: str | None = field(repr=False)
    weight: int
    replicas: int | None = field(repr=False)
    node_class: str = field(repr=False)
    ami_family: str | None = field(repr=False)
    funnel: tuple[FunnelStep, ...] = field(repr=False)
    families: tuple[FamilyRange, ...] = field(repr=False)
    limits: Mapping[str, str] = field(repr=False)
    daemon_sets: tuple[str, ...] = field(repr=False)  # those that take a share of its nodes
    smallest: NodeCount | None = field(repr=False)
    largest: NodeCount | None = field(repr=False)
    budgets: tuple[BudgetChart, ...] = field(repr=False)
    expire_after: str | None = field(repr=False)  # None where it is not known offline
    placements: tuple[Placement, ...]  # in the order of `Explanation.workloads`
    notes: tuple[str, ...] = field(repr=False)

    @property
    def fits(self) -> bool:
        """Whether every workload that was given can land here."""
        _require_pod(self.placements)
        return all(placement.fits for placement in self.placements)

    def placement(self, workload: str) -> Placement:
        """How the workload of this name fares here."""
        return _only("workload", workload, [(each.workload, each) for each in self.placements])

    def budget(self, reason: Literal["Empty", "Drifted", "Underutilized"]) -> BudgetChart:
        """The chart for one reason of disruption."""
        for chart in self.budgets:
            if reason in chart.reasons:
                return chart
        raise _unknown("reason", reason, [name for each in self.budgets for name in each.reasons])


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkloadExplanation:
    """A pod template: what each pod asks for, and what becomes of its replicas.

    `fits` and `pool` are about one pod alone. `placed`, `unplaced` and `obstacles` are about all
    replicas of all workloads together. A DaemonSet has one replica on each node that runs it.
    """

    name: str
    kind: str
    requests: Mapping[str, int]
    fits: bool  # on at least one pool
    pool: str | None  # the one that launches a node for it
    replicas: int
    placed: Mapping[str, int]  # how many replicas get a node, by pool
    unplaced: int
    obstacles: tuple[Obstacle, ...]  # why those get none
    certain: bool  # False if the answer rests on something unknown, which a note names
    notes: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeGroup:
    """How many nodes of one type a pool launches. The type is the smallest that would do."""

    pool: str
    instance_type: str
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class PackedNode:
    """`count` nodes that are alike, each with these `pods`, by the names of their workloads."""

    pool: str
    instance_type: str
    count: int
    labels: Mapping[str, str] = field(repr=False)
    allocatable: Mapping[str, int] = field(repr=False)
    daemon_sets: tuple[str, ...]
    pods: Mapping[str, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    """Every pool, in the order in which Karpenter tries them, and every workload."""

    pools: tuple[PoolExplanation, ...]
    workloads: tuple[WorkloadExplanation, ...]
    nodes: tuple[NodeGroup, ...]  # what all replicas take; one valid choice, as we know no prices
    packing: tuple[PackedNode, ...] = field(repr=False)  # the same nodes, with what is on them
    time_zone: str = field(repr=False)
    week: date = field(repr=False)  # the Monday on which the budget charts start
    notes: tuple[str, ...] = field(repr=False)
    not_modelled: tuple[str, ...] = field(repr=False)
    warnings: tuple[Finding, ...] = field(repr=False)  # from reading and converting the input

    @property
    def fits(self) -> bool:
        """Whether one pod of every workload can land on some pool. `unplaced` is about them all."""
        _require_pod(self.workloads)
        return all(workload.fits for workload in self.workloads)

    def pool(self, name: str) -> PoolExplanation:
        """The pool of this name."""
        return _only("pool", name, [(pool.name, pool) for pool in self.pools])

    def workload(self, name: str) -> WorkloadExplanation:
        """The workload of this name."""
        return _only("workload", name, [(each.name, each) for each in self.workloads])


def _require_pod(answers: tuple[object, ...]) -> None:
    if not answers:
        raise ValueError("No pod was given, so nothing can fit. Call explain(..., pod=...).")


def _only(what: str, name: str, items: Sequence[tuple[str, _Item]]) -> _Item:
    found = [item for its_name, item in items if its_name == name]
    if len(found) > 1:
        raise LookupError(f'{len(found)} {what}s are named "{name}". Explain them one at a time.')
    if not found:
        raise _unknown(what, name, dict(items))
    return found[0]


def _unknown(what: str, name: str, known: Iterable[str]) -> LookupError:
    guess = nearest(name, known, cutoff=0)
    return LookupError(f'There is no {what} "{name}".' + (f' Try "{guess}".' if guess else ""))
