"""Where a pod lands: Karpenter tries every pool, relaxes the pod by one step, and tries again."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from karpenter_constructs._explain.answers import Fit, Obstacle, Placement, WorkloadExplanation
from karpenter_constructs._explain.obstacles import (
    Trial,
    reasons_to_ignore,
    spell_taint,
    untolerated,
)
from karpenter_constructs._explain.pools import Pool
from karpenter_constructs._explain.survivors import by_size, device_plugin_notes, types_under_limits
from karpenter_constructs._explain.workloads import Term, Toleration, Workload
from karpenter_constructs._model.allocatable import (
    CPU,
    GPU_RESOURCES,
    MEMORY,
    NEURON,
    NEURON_CORE,
    PODS,
    allocatable,
)
from karpenter_constructs._model.catalogue import InstanceType, TypeSet
from karpenter_constructs._model.node_labels import OS, WINDOWS_BUILD
from karpenter_constructs._model.selection import Allowed

_SIZES_NAMED = 3
_DEVICES = frozenset({*GPU_RESOURCES.values(), NEURON, NEURON_CORE})
_ANY_SOFT_TAINT = Toleration("", Allowed(), "PreferNoSchedule")


class _Attempt(NamedTuple):
    required: Term | None
    preferred: Term | None

    @property
    def terms(self) -> list[Term]:
        return [term for term in self if term is not None]


class _Outcome(NamedTuple):
    placement: Placement
    attempt: int | None = None  # the first in which the pool would launch a node for the pod


def place(workload: Workload, pools: Sequence[Pool]) -> tuple[WorkloadExplanation, list[Placement]]:
    """The workload's answer, and one placement for each of the pools, which come in order."""
    outcomes = [_outcome(workload, pool) for pool in pools]
    launching = [(o.attempt, index) for index, o in enumerate(outcomes) if o.attempt is not None]
    is_daemon = workload.kind == "DaemonSet"
    answer = WorkloadExplanation(
        name=workload.name,
        kind=workload.kind,
        requests=workload.requests,
        fits=any(outcome.placement.fits for outcome in outcomes),
        pool=pools[min(launching)[1]].name if launching and not is_daemon else None,
        notes=workload.notes
        + ("A DaemonSet's pods run on nodes, but never cause one to be launched.",) * is_daemon,
    )
    return answer, [outcome.placement for outcome in outcomes]


def _attempts(workload: Workload) -> list[_Attempt]:
    """Karpenter drops all required terms but the last, and only then the preferences."""
    required = workload.required or (None,)
    preferred = (*workload.preferred, None)
    return [_Attempt(term, preferred[0]) for term in required] + [
        _Attempt(required[-1], preference) for preference in preferred[1:]
    ]


def _outcome(workload: Workload, pool: Pool) -> _Outcome:
    if ignored := tuple(reasons_to_ignore(workload)):
        return _refusal(workload, *ignored)
    if pool.replicas == 0:
        return _refusal(workload, Obstacle(kind="pool", message="the pool is static, with 0 nodes"))
    if not pool.types:
        return _refusal(
            workload,
            Obstacle(kind="pool", message="the pool launches no type that the catalogue has"),
        )

    tolerations = (*workload.tolerations, *_given_by_eks(workload))
    taints = [
        Obstacle(kind="taint", message=f"it does not tolerate the taint {spell_taint(taint)}")
        for taint in untolerated(pool, (*tolerations, _ANY_SOFT_TAINT))
    ]
    if taints:
        return _refusal(workload, *taints, *_hard_obstacles(workload, pool))
    if pool.replicas is not None:
        return _static_outcome(workload, pool)

    attempts = _attempts(workload)
    # PreferNoSchedule is given up last of all, in an attempt of its own.
    is_last_resort = bool(untolerated(pool, tolerations))
    tries = [(len(attempts), attempts[-1])] if is_last_resort else enumerate(attempts)
    for number, attempt in tries:
        trial = Trial(pool, workload, attempt.terms)
        if not trial.obstacles:
            notes = list(_relaxation_notes(workload, attempt))
            if is_last_resort:
                notes.append("A PreferNoSchedule taint makes this pool its last resort.")
            return _Outcome(_fit(workload, pool, trial.types, notes), number)
    return _refusal(workload, *(_hard_obstacles(workload, pool) or [_dropped_term(workload)]))


def _given_by_eks(workload: Workload) -> Iterator[Toleration]:
    """EKS runs the ExtendedResourceToleration admission plugin."""
    extended = (name for name in workload.requests if "/" in name and "kubernetes.io/" not in name)
    return (Toleration(name, Allowed(), "NoSchedule") for name in extended)


def _strict_trials(workload: Workload, pool: Pool) -> list[Trial]:
    """One trial for each required term, with no preference."""
    alternatives = [[term] for term in workload.required] or [[]]
    return [Trial(pool, workload, terms) for terms in alternatives]


def _hard_obstacles(workload: Workload, pool: Pool) -> list[Obstacle]:
    found = [trial.obstacles for trial in _strict_trials(workload, pool)]
    return list(dict.fromkeys(each for trial in found for each in trial)) if all(found) else []


def _dropped_term(workload: Workload) -> Obstacle:
    return Obstacle(
        kind="affinity",
        message="an earlier node selector term fits, but Karpenter gives up every term but the "
        f"last, {workload.required[-1].title}, before it gives up a preference or tolerates "
        "PreferNoSchedule. Put the term that fits last",
    )


def _static_outcome(workload: Workload, pool: Pool) -> _Outcome:
    """A static pool picks its types without a look at pods, so each of them has to fit."""
    if obstacles := _hard_obstacles(workload, pool):
        return _refusal(workload, *obstacles)
    types, launchable = 0, types_under_limits(pool)
    for trial in _strict_trials(workload, pool):
        types |= 0 if trial.obstacles else trial.types
    if types != launchable:
        share = f"{types.bit_count()} of its {launchable.bit_count()}"
        message = f"a static pool picks types without regard to pods, and only {share} would do"
        return _refusal(workload, Obstacle(kind="pool", message=message))
    note = "The pool is static: it launches no node for a pod, which must find room on one."
    return _Outcome(_fit(workload, pool, types, [note]))


def _relaxation_notes(workload: Workload, attempt: _Attempt) -> Iterator[str]:
    if attempt.required and len(workload.required) > 1:
        yield f"It lands by {attempt.required.title}."
    for term in workload.preferred:
        rules = " and ".join(map(str, term.constraints))
        if term is attempt.preferred:
            yield f"It gets its {term.title}: {rules}."
            break
        yield f"It gives up its {term.title}: {rules}."


def _refusal(workload: Workload, *obstacles: Obstacle) -> _Outcome:
    return _Outcome(Placement(workload=workload.name, fits=False, obstacles=obstacles))


def _fit(workload: Workload, pool: Pool, types: TypeSet, notes: list[str]) -> Placement:
    for taint in untolerated(pool, (*workload.tolerations, _ANY_SOFT_TAINT)):
        notes.append(f"EKS has it tolerate {spell_taint(taint)}, as it requests that resource.")
    if _DEVICES & workload.requests.keys():
        notes += device_plugin_notes(pool, types)
    if pool.settings.family.os == "windows" and not _names_an_os(workload):
        notes.append(f"It selects no {OS}, so it gets a Windows node even if its image is Linux.")
    ordered = by_size(types)
    return Placement(
        workload=workload.name,
        fits=True,
        instance_types=tuple(instance.name for instance in ordered),
        smallest=tuple(islice(_smallest(workload, pool, ordered), _SIZES_NAMED)),
        notes=tuple(notes),
    )


def _names_an_os(workload: Workload) -> bool:
    terms = (workload.selector, *workload.required)
    return any(each.key in (OS, WINDOWS_BUILD) for term in terms for each in term.constraints)


def _smallest(workload: Workload, pool: Pool, ordered: Sequence[InstanceType]) -> Iterator[Fit]:
    """One `Fit` for the types that are alike in everything that the pod needs."""
    wanted = workload.requests | {PODS: 1}
    for _, same_size in groupby(ordered, lambda instance: (instance.cpu, instance.memory_mib)):
        alike: dict[tuple[tuple[str, int], ...], list[str]] = {}
        for instance in same_size:
            left = allocatable(instance, pool.settings)
            needed = tuple((name, left[name]) for name in (CPU, MEMORY, *wanted))
            alike.setdefault(needed, []).append(instance.name)
        for needed, names in alike.items():
            left = dict(needed)
            room = min(left[name] // number for name, number in wanted.items())
            holds = 1 if workload.has_host_port else room
            yield Fit(instance_types=tuple(names), allocatable=left, holds=holds)
