"""One try at putting a pod on a new node of a pool, with everything that stands in the way."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from karpenter_constructs._explain.answers import Obstacle, ObstacleKind
from karpenter_constructs._explain.pools import Pool
from karpenter_constructs._explain.survivors import names, types_within
from karpenter_constructs._explain.workloads import Term, Toleration, Workload
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.allocatable import (
    CPU,
    MEMORY,
    NODES,
    PODS,
    STORAGE,
    WINDOWS_ADDRESS,
    NodeSettings,
    Resources,
    allocatable,
)
from karpenter_constructs._model.catalogue import TypeSet, instance_types, types_where
from karpenter_constructs._model.quantities import format_bytes
from karpenter_constructs._model.selection import Allowed, Constraint, types_allowing, values_among
from karpenter_constructs._model.suggestions import nearest

_MOST_VALUES_NAMED = 6
_VALIDATED_LABELS = (labels.CAPACITY_TYPE, labels.TENANCY)
_KARPENTERS_DOMAINS = (".karpenter.sh", ".karpenter.k8s.aws")


def spell_amount(resource: str, number: int) -> str:
    """An amount as a manifest has it: `1500m`, `2`, `1.5Gi`."""
    if resource == CPU:
        return f"{number}m" if number % 1000 else str(number // 1000)
    is_size = resource in (MEMORY, STORAGE) or resource.startswith("hugepages-")
    return format_bytes(number) if is_size else str(number)


def reasons_to_ignore(workload: Workload) -> Iterator[Obstacle]:
    """Why Karpenter passes a pod over before it looks at any pool."""
    if workload.node_name:
        message = f"nodeName binds it to {workload.node_name}, so no node is launched for it"
        yield Obstacle(kind="selector", message=message)
    for term in (workload.selector, *workload.required):
        uses = [each.key for each in term.constraints if _is_restricted(each.key)]
        for what in uses + ["matchFields"] * term.has_match_fields:
            message = f"{term.title} uses {what}, and Karpenter ignores such pods"
            yield Obstacle(kind=_kind(term, workload), message=message)
        for each in filter(_has_no_valid_value, term.constraints):
            known = ", ".join(labels.CLOSED_VALUES[each.key])
            message = f"{term.title} wants {each}, but Karpenter ignores a pod that names none of"
            yield Obstacle(kind=_kind(term, workload), message=f"{message} {known}")


def _is_restricted(key: str) -> bool:
    in_domain = f".{key.rpartition('/')[0]}".endswith(_KARPENTERS_DOMAINS)
    return key == labels.HOSTNAME or (in_domain and key not in labels.WELL_KNOWN)


def _has_no_valid_value(constraint: Constraint) -> bool:
    if constraint.operator != "In" or constraint.key not in _VALIDATED_LABELS:
        return False
    return set(constraint.values).isdisjoint(labels.CLOSED_VALUES[constraint.key])


def _kind(term: Term, workload: Workload) -> ObstacleKind:
    return "selector" if term is workload.selector else "affinity"


def untolerated(pool: Pool, tolerations: Iterable[Toleration]) -> list[Mapping[str, Any]]:
    """Startup taints do not count: Karpenter expects a DaemonSet to remove them."""
    tolerations = tuple(tolerations)
    return [taint for taint in pool.taints if not any(t.tolerates(taint) for t in tolerations)]


def spell_taint(taint: Mapping[str, Any]) -> str:
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint['key']}{value}:{taint['effect']}"


class Trial:
    """Narrows a pool's types by a pod. A rule that would leave none is recorded and skipped."""

    def __init__(self, pool: Pool, workload: Workload, terms: Iterable[Term]) -> None:
        self._pool = pool
        self._allowed = dict(pool.allowed)
        self.types = pool.types
        self.obstacles: list[Obstacle] = []
        for term in (workload.selector, *terms):
            for constraint in term.constraints:
                self._require(constraint, term.title, _kind(term, workload))
        for resource, wanted in (workload.requests | {PODS: 1}).items():
            # EKS adds this request, so it would only repeat that the pool is not Windows.
            if not (resource == WINDOWS_ADDRESS and self.obstacles):
                self._request(resource, wanted)
        for resource, limit in pool.limits.items():
            self._limit(resource, limit)
        if not self.obstacles:
            shortfalls = pool.short_of_values(self.types)
            self.obstacles += [Obstacle(kind="min-values", message=text) for text in shortfalls]

    def _require(self, constraint: Constraint, title: str, kind: ObstacleKind) -> None:
        key, before = constraint.key, self._allowed.get(constraint.key)
        # Nodes get a custom label only from their pool.
        undefined = Allowed() if key in labels.WELL_KNOWN else Allowed(only=frozenset())
        merged = (undefined if before is None else before) & constraint.allowed
        if types := self.types & types_allowing(key, merged, self._pool.settings.karpenter):
            self.types, self._allowed[key] = types, merged
        else:
            message = f"{title} wants {constraint}, but {self._on_offer(key)}"
            self.obstacles.append(Obstacle(kind=kind, message=message))

    def _on_offer(self, key: str) -> str:
        """What the pool has of a label, after what the pod has asked so far."""
        if key not in self._pool.allowed and key not in labels.WELL_KNOWN:
            guess = nearest(key, sorted({*self._pool.allowed, *labels.WELL_KNOWN}), cutoff=0.75)
            return "the pool does not define that label" + (f" (is it {guess}?)" if guess else "")
        allowed = self._allowed.get(key, Allowed())
        narrowed = self.types != self._pool.types or allowed != self._pool.allowed.get(key, allowed)
        subject = "with its other rules the pool" if narrowed else "the pool"
        offered = values_among(key, self.types, self._pool.settings.karpenter)
        if offered is None and allowed.only is None:
            return f"{subject} rules that out"
        values = sorted(filter(allowed.has, allowed.only or () if offered is None else offered))
        if not values:
            return f"{subject} gives no node that label"
        if len(values) > _MOST_VALUES_NAMED:
            return f"{subject} has no such type"
        return f"{subject} has only {', '.join(value or 'the empty value' for value in values)}"

    def _request(self, resource: str, wanted: int) -> None:
        having = _types_having(resource, wanted, self._pool.settings)
        if self.types & having:
            self.types &= having
            return
        usable = _allocatable_by_name(self._pool.settings)
        types, among = self.types, "that meets its other needs"
        if not self._pool.types & having:
            types, among = self._pool.types, "of the pool"
        offers = {name: usable[name].get(resource, 0) for name in names(types) if name in usable}
        if offers:
            most, name = max((amount, name) for name, amount in offers.items())
            is_volume = resource == STORAGE and len(set(offers.values())) == 1
            source = "(the class's blockDeviceMappings set that)" if is_volume else f"({name})"
            has = f"more than {spell_amount(resource, most)} for pods {source}" if most else "any"
            asked = f"{resource} {spell_amount(resource, wanted)}"
            message = f"it requests {asked}, but no type {among} has {has}"
        else:
            message = f"the kubelet's and the system's reserves fill every type {among}"
        if (obstacle := Obstacle(kind="resource", message=message)) not in self.obstacles:
            self.obstacles.append(obstacle)

    def _limit(self, resource: str, limit: int) -> None:
        if types := self.types & types_within(resource, limit, self._pool.settings):
            self.types = types
        else:
            size = "node" if resource == NODES else "node that is large enough"
            message = (
                f"the limit {resource} {spell_amount(resource, limit)} has no room for one {size}"
            )
            self.obstacles.append(Obstacle(kind="limits", message=message))


@lru_cache(maxsize=1024)
def _types_having(resource: str, wanted: int, settings: NodeSettings) -> TypeSet:
    usable = _allocatable_by_name(settings)
    return types_where(lambda instance: usable.get(instance.name, {}).get(resource, 0) >= wanted)


@lru_cache(maxsize=16)
def _allocatable_by_name(settings: NodeSettings) -> dict[str, Resources]:
    """Karpenter drops a type whose reserves exceed any of its resources, asked for or not."""
    left = ((instance.name, allocatable(instance, settings)) for instance in instance_types())
    return {name: resources for name, resources in left if min(resources.values()) >= 0}
