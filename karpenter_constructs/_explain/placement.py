"""Whether one pod fits each pool with only the DaemonSets there, and the obstacles if not."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from karpenter_constructs._explain.answers import Fit, Obstacle, ObstacleKind, Placement
from karpenter_constructs._explain.daemon_sets import (
    DEVICE_RESOURCES,
    blocked_plugin_notes,
    device_plugin_notes,
    stuck_startup_taints,
)
from karpenter_constructs._explain.instance_types import by_size, names, names_by_size
from karpenter_constructs._explain.node_templates import NodeClaimTemplate
from karpenter_constructs._explain.pods.workload import (
    SOFT_EFFECT,
    Attempt,
    Term,
    Workload,
    untolerated,
)
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.allocatable import (
    CPU,
    GPU_RESOURCES,
    MEMORY,
    NEURON,
    NEURON_CORE,
    NODES,
    PODS,
    STORAGE,
    WINDOWS_ADDRESS,
    format_amount,
)
from karpenter_constructs._model.catalogue import TypeSet
from karpenter_constructs._model.selection import (
    Constraint,
    LabelRequirement,
    types_allowing,
    values_among,
)
from karpenter_constructs._model.wording import did_you_mean

_MOST_VALUES_NAMED = 6
_VALIDATED_LABELS = (labels.CAPACITY_TYPE, labels.TENANCY)
_KARPENTERS_DOMAINS = (".karpenter.sh", ".karpenter.k8s.aws")
_SIZES_NAMED = 3
_STATIC = "The pool is static: it launches no node for a pod, which must find room on one."


def reasons_to_ignore(workload: Workload) -> Iterator[Obstacle]:
    """Why Karpenter passes a pod over before it looks at any pool."""
    if workload.node_name:
        message = f"nodeName binds it to {workload.node_name}, so no node is launched for it"
        yield Obstacle(kind="selector", message=message)
    # Karpenter does not place a DaemonSet's pods, so those may select on any label.
    for term in () if workload.is_daemon_set else (workload.selector, *workload.required):
        uses = [each.key for each in term.constraints if _is_restricted(each.key)]
        for what in [*uses, "matchFields"] if term.has_match_fields else uses:
            message = f"{term.title} uses {what}, and Karpenter ignores such pods"
            yield Obstacle(kind=term.kind, message=message)
        for each in filter(_has_no_valid_value, term.constraints):
            known = ", ".join(labels.CLOSED_VALUES[each.key])
            message = f"{term.title} wants {each}, but Karpenter ignores a pod that names none of"
            yield Obstacle(kind=term.kind, message=f"{message} {known}")


def _is_restricted(key: str) -> bool:
    in_domain = f".{key.rpartition('/')[0]}".endswith(_KARPENTERS_DOMAINS)
    return key == labels.HOSTNAME or (in_domain and key not in labels.WELL_KNOWN)


def _has_no_valid_value(constraint: Constraint) -> bool:
    if constraint.operator != "In" or constraint.key not in _VALIDATED_LABELS:
        return False
    return set(constraint.values).isdisjoint(labels.CLOSED_VALUES[constraint.key])


class FitCheck:
    """Narrows a pool's types to those that take one pod, as Karpenter's `NodeClaim.CanAdd` does.

    A rule that would leave no type becomes an obstacle and is skipped, so that all are found.
    """

    def __init__(
        self, template: NodeClaimTemplate, workload: Workload, terms: Iterable[Term]
    ) -> None:
        self._template, self._pool = template, template.pool
        self._options = template.pool.options
        self.obstacles: list[Obstacle] = []
        self.doubts: list[str] = []
        for term in (workload.selector, *terms):
            for constraint in term.constraints:
                self._require(constraint, term)
        self.types = self._options.types
        for resource, wanted in workload.needs.items():
            # EKS adds this request, so it would only repeat that the pool is not Windows.
            if not (resource == WINDOWS_ADDRESS and self.obstacles):
                self._request(resource, wanted)
        if workload.host_ports:
            self._bind_ports(workload)
        if self.types & template.under_limits:
            self.types &= template.under_limits
        else:
            self._name_limits()
        if not self.obstacles:
            for shortfall in self._pool.short_of_values(self.types):
                self._refuse("min-values", shortfall)

    def _refuse(self, kind: ObstacleKind, message: str) -> None:
        if (obstacle := Obstacle(kind=kind, message=message)) not in self.obstacles:
            self.obstacles.append(obstacle)

    def _require(self, constraint: Constraint, term: Term) -> None:
        pool, key = self._pool, constraint.key
        left = pool.require(self._options, key, constraint.allowed)
        if left is None and pool.is_unknown_label(key):
            self.doubts.append(f"{term.title} wants {constraint}, which is not known of this pool.")
        elif left is None:
            self._refuse(term.kind, f"{term.title} wants {constraint}, but {self._on_offer(key)}")
        else:
            self._options = left
            is_unknown_zone = key == labels.ZONE and not pool.has_known_zones
            if (is_unknown_zone or key == labels.ZONE_ID) and constraint.operator == "In":
                zones = " or ".join(constraint.values)
                self.doubts.append(f"It is not known whether the class has a subnet in {zones}.")

    def _on_offer(self, key: str) -> str:
        """What the pool has of a label, after what the pod has asked so far."""
        defined, (_, types) = self._pool.options.labels, self._options
        if key not in defined and key not in labels.WELL_KNOWN:
            hint = _hint_for_label(key, frozenset(defined))
            return "the pool does not define that label" + (f". {hint}" if hint else "")
        allowed = self._options.allowed(key)
        narrowed = types != self._pool.types or allowed != defined.get(key, allowed)
        subject = "with its other rules the pool" if narrowed else "the pool"
        offered = values_among(key, types, self._pool.settings.karpenter)
        if offered is None and allowed.only is None:
            return f"{subject} rules that out"
        values = sorted(filter(allowed.has, allowed.only or () if offered is None else offered))
        if not values:
            return f"{subject} gives no node that label"
        if len(values) > _MOST_VALUES_NAMED:
            return f"{subject} has no such {'value' if offered is None else 'type'}"
        return f"{subject} has only {', '.join(value or 'the empty value' for value in values)}"

    def _request(self, resource: str, wanted: int) -> None:
        template = self._template
        if resource in template.unknown:
            what = "disk size" if resource == STORAGE else f"capacity of {resource}"
            self.doubts.append(f"The {what} of this pool's nodes is not known, and is not checked.")
        elif resource in template.sizes.uncertain:
            self.doubts.append(f"Its {resource} comes from a NodeOverlay that may not apply.")
        having = template.having(resource, wanted) & template.usable
        if self.types & having:
            self.types &= having
        else:
            among = self.types if having else None
            self._refuse("resource", _shortage(template, resource, wanted, among))

    def _bind_ports(self, workload: Workload) -> None:
        if types := self.types & self._template.with_free(workload.host_ports):
            self.types = types
            return
        for holder in self._template.holders_of(workload.host_ports):
            for port in workload.host_ports:
                if any(map(port.conflicts_with, holder.host_ports)):
                    message = f'DaemonSet "{holder.name}" has its host port {port.number}'
                    self._refuse("host-port", message)

    def _name_limits(self) -> None:
        for resource, limit in self._pool.limits.items():
            if types := self.types & self._template.within({resource: limit}):
                self.types = types
            else:
                size = "node" if resource == NODES else "node that is large enough"
                written = f"{resource} {format_amount(resource, limit)}"
                self._refuse("limits", f"the limit {written} has no room for one {size}")


@lru_cache(maxsize=1024)
def _hint_for_label(key: str, defined: frozenset[str]) -> str | None:
    return did_you_mean(key, sorted(defined | labels.WELL_KNOWN), cutoff=0.75)


def _shortage(
    template: NodeClaimTemplate, resource: str, wanted: int, types: TypeSet | None
) -> str:
    """The message for a request that is too large.

    `types` meet the pod's other needs. It is None if no type of the whole pool has enough.
    """
    among = "of the pool" if types is None else "that meets its other needs"
    candidates = template.usable & (template.pool.types if types is None else types)
    if not candidates:
        takers = "the kubelet's and the system's reserves"
        if template.daemon_sets:
            takers += " and the DaemonSets"
        return f"{takers} fill every type {among}"
    most = template.most(resource, candidates)
    largest = names(candidates & template.having(resource, most))[-1]
    taken = template.overhead_on(largest).get(resource, 0)
    if resource == PODS and taken:
        return f"DaemonSets take all {taken} pod slots of the roomiest type {among} ({largest})"
    asked = f"it requests {resource} {format_amount(resource, wanted)}, but no type {among} has"
    if not (most or taken):
        return f"{asked} any{_remedy(template, resource, wanted)}"
    after = f" after the DaemonSets' {format_amount(resource, taken)}" if taken else ""
    is_volume = resource == STORAGE and not candidates & ~template.having(resource, most)
    source = "the class's blockDeviceMappings set that" if is_volume else largest
    has = f"more than {format_amount(resource, most)} for pods{after} ({source})"
    return f"{asked} {has}{_remedy(template, resource, wanted)}"


def _remedy(template: NodeClaimTemplate, resource: str, wanted: int) -> str:
    pool = template.pool
    is_device = resource in GPU_RESOURCES.values() or "neuron" in resource
    if is_device and resource not in (NEURON, NEURON_CORE) and template.having(NEURON, 1):
        return f". Its Inferentia and Trainium devices are requested as {NEURON}"
    if resource == STORAGE and not pool.settings.on_instance_store:
        large_enough = LabelRequirement(low=wanted // 10**9 + 1, absent=False)
        if pool.types & types_allowing(labels.LOCAL_NVME, large_enough):
            return ". With instanceStorePolicy: RAID0 in the class, pods get the local NVMe disks"
    return ""


class Outcome(NamedTuple):
    """The result of trying one pod on one pool."""

    placement: Placement
    is_certain: bool = True
    attempt: int | None = None  # the first in which the pool would launch a node for the pod


class SinglePod:
    """One pod of a workload, tried alone on pools and relaxed step by step as Karpenter does."""

    def __init__(
        self,
        workload: Workload,
        templates: Sequence[NodeClaimTemplate],
        daemon_sets: Sequence[Workload],
    ) -> None:
        self.workload, self._daemon_sets = workload, daemon_sets
        self.ignored = tuple(reasons_to_ignore(workload))
        self._volumes: list[tuple[Term, ...]] = [(term,) for term in workload.volumes] or [()]
        required: list[tuple[Term, ...]] = [(term,) for term in workload.required] or [()]
        self._hard_demands = [term + volume for term in required for volume in self._volumes]
        self._checks: dict[tuple[Term, ...], FitCheck] = {}
        self.outcomes = {
            each: self.on(each.without_daemon_sets if workload.is_daemon_set else each)
            for each in templates
        }
        self.fitting = {each for each, outcome in self.outcomes.items() if outcome.placement.fits}

    def on(self, template: NodeClaimTemplate) -> Outcome:
        workload, pool = self.workload, template.pool
        self._checks.clear()
        if self.ignored:
            return self._refusal(*self.ignored)
        if pool.replicas == 0:
            return self._refusal(Obstacle(kind="pool", message="the pool is static, with 0 nodes"))
        if not pool.types:
            rule = next(step.rule for step in pool.funnel if not step.left)
            message = f"the pool has no type left after this rule: {rule}"
            return self._refusal(Obstacle(kind="pool", message=message), doubts=pool.doubts)
        if blocking := workload.blocking_taints(pool.taints):
            taints = [
                Obstacle(kind="taint", message=f"it does not tolerate the taint {taint}")
                for taint in blocking
            ]
            return self._refusal(*taints, *self._hard_obstacles(template))
        if pool.replicas is not None:
            return self._on_static(template)

        is_last_resort = bool(workload.blocking_taints(pool.taints, soft_too=True))
        for number, attempt in enumerate(workload.attempts):
            if is_last_resort and not attempt.tolerates_soft_taints:
                continue
            for volume in self._volumes:
                check = self._check(template, attempt.terms + volume)
                if not check.obstacles:
                    notes = list(_relaxation_notes(workload, attempt))
                    if is_last_resort:
                        notes.append("A PreferNoSchedule taint makes this pool its last resort.")
                    outcome = self._fit(template, check.types, notes, check.doubts)
                    return outcome._replace(attempt=number)
        obstacles = self._hard_obstacles(template) or [_dropped_term(workload)]
        # What we do not know of a pool may give its nodes more room than the defaults do.
        by_size_alone = all(each.kind == "resource" for each in obstacles)
        return self._refusal(
            *obstacles, doubts=self._size_doubts(template) if by_size_alone else ()
        )

    def _size_doubts(self, template: NodeClaimTemplate) -> tuple[str, ...]:
        of_daemon_sets = (
            f'What DaemonSet "{each.name}" takes of a node is not wholly known.'
            for each in template.daemon_sets
            if each.doubts and each is not self.workload
        )
        return (*template.pool.doubts, *of_daemon_sets)

    def _check(self, template: NodeClaimTemplate, terms: tuple[Term, ...]) -> FitCheck:
        if (check := self._checks.get(terms)) is None:
            check = self._checks[terms] = FitCheck(template, self.workload, terms)
        return check

    def _hard_obstacles(self, template: NodeClaimTemplate) -> list[Obstacle]:
        found = [self._check(template, terms).obstacles for terms in self._hard_demands]
        if len(found) == 1:
            return found[0]
        return list(dict.fromkeys(each for check in found for each in check)) if all(found) else []

    def _on_static(self, template: NodeClaimTemplate) -> Outcome:
        """Try a static pool. It picks types without regard to pods, so every type must fit."""
        if obstacles := self._hard_obstacles(template):
            return self._refusal(*obstacles)
        types, doubts = 0, [_STATIC]
        for check in (self._check(template, terms) for terms in self._hard_demands):
            if not check.obstacles:
                types |= check.types
                doubts += check.doubts
        if types != template.under_limits:
            share = f"{types.bit_count()} of its {template.under_limits.bit_count()}"
            message = f"a static pool picks types without regard to pods, and only {share} would do"
            doubt = "The pod may still run here, if the pool launches one of those types."
            return self._refusal(Obstacle(kind="pool", message=message), doubts=(doubt,))
        return self._fit(template, types, [], doubts)

    def _refusal(self, *obstacles: Obstacle, doubts: tuple[str, ...] = ()) -> Outcome:
        name = self.workload.name
        placement = Placement(workload=name, fits=False, obstacles=obstacles, notes=doubts)
        return Outcome(placement, not doubts)

    def _fit(
        self, template: NodeClaimTemplate, types: TypeSet, notes: list[str], found: list[str]
    ) -> Outcome:
        workload, pool = self.workload, template.pool
        doubts = [*found, *self._size_doubts(template)]
        for taint in untolerated(pool.taints, workload.tolerations):
            if taint.effect != SOFT_EFFECT:
                notes.append(f"EKS has it tolerate {taint}, as it requests that resource.")
        if not DEVICE_RESOURCES.isdisjoint(workload.requests):
            blocked = list(blocked_plugin_notes(workload, template, types, self._daemon_sets))
            notes += () if blocked else device_plugin_notes(template, types)
            doubts += blocked
        doubts += (
            f"No DaemonSet in the input tolerates the startup taint {taint}. Unless something "
            "else removes it, the pod stays pending."
            for taint in stuck_startup_taints(template)
        )
        if pool.settings.family.os == "windows":
            notes += _windows_notes(workload)
        placement = Placement(
            workload=workload.name,
            fits=True,
            instance_types=names_by_size(types),
            smallest=tuple(_smallest(workload, template, types)),
            notes=tuple(dict.fromkeys((*notes, *doubts))),
        )
        return Outcome(placement, not doubts)


def _dropped_term(workload: Workload) -> Obstacle:
    return Obstacle(
        kind="affinity",
        message="an earlier node selector term fits, but Karpenter gives up every term but the "
        f"last, {workload.required[-1].title}, before it gives up a preference or tolerates "
        "PreferNoSchedule. Put the term that fits last",
    )


def _relaxation_notes(workload: Workload, attempt: Attempt) -> Iterator[str]:
    if attempt.required and len(workload.required) > 1:
        yield f"It gets its node through {attempt.required.title}."
    for term in workload.preferred:
        rules = " and ".join(map(str, term.constraints))
        if term is attempt.preferred:
            yield f"It gets its {term.title}: {rules}."
            break
        yield f"It gives up its {term.title}: {rules}."


def _windows_notes(workload: Workload) -> Iterator[str]:
    wanted = (each.key for constraints in workload.node_affinities for each in constraints)
    if {labels.OS, labels.WINDOWS_BUILD}.isdisjoint(wanted):
        yield f"It selects no {labels.OS}, so it gets a Windows node even if its image is Linux."
    if not (WINDOWS_ADDRESS in workload.requests or workload.uses_host_network):
        yield (
            "On a Windows node it gets no IP address, and does not start. EKS gives one only to "
            f"a pod whose nodeSelector has {labels.OS}: windows, and does not look at affinity."
        )


def _smallest(workload: Workload, template: NodeClaimTemplate, types: TypeSet) -> Iterator[Fit]:
    counted = [(name, n) for name, n in workload.needs.items() if name not in template.unknown]
    resources = (CPU, MEMORY, *workload.needs)
    for amounts, type_names in _first_sizes(template, types, resources):
        left = {name: max(whole - taken, 0) for name, whole, taken in amounts}
        holds = min([left[name] // number for name, number in counted], default=1)
        yield Fit(
            instance_types=tuple(type_names),
            allocatable={name: whole for name, whole, _ in amounts},
            left=left,
            holds=1 if workload.is_one_per_node else holds,
        )


_Size = tuple[tuple[str, int, int], ...]  # each resource, its amount, and what DaemonSets take


@lru_cache(maxsize=4096)
def _first_sizes(
    template: NodeClaimTemplate, types: TypeSet, resources: tuple[str, ...]
) -> list[tuple[_Size, list[str]]]:
    """One entry for the types of a size that are alike in these resources."""
    sizes: list[tuple[_Size, list[str]]] = []
    for _, same_size in groupby(by_size(types), lambda each: (each.cpu, each.memory_mib)):
        alike: dict[_Size, list[str]] = {}
        for instance in same_size:
            has = template.sizes.allocatable.of(instance.name)
            taken = template.overhead_on(instance.name)
            amounts = tuple((name, has.get(name, 0), taken.get(name, 0)) for name in resources)
            alike.setdefault(amounts, []).append(instance.name)
        sizes += alike.items()
        if len(sizes) >= _SIZES_NAMED:
            break
    return sizes[:_SIZES_NAMED]
