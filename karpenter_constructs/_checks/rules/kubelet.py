"""Kubelet settings that stop the kubelet, leave no room for pods, or do nothing."""

from collections.abc import Iterator
from functools import lru_cache
from ipaddress import ip_address

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedClass, ParsedPool
from karpenter_constructs._checks.schema.kubelet import PASSED_ON
from karpenter_constructs._checks.schema.validation import KUBELET_REFUSED
from karpenter_constructs._model.allocatable import CPU, MEMORY, STORAGE, NodeSettings, allocatable
from karpenter_constructs._model.ami_families import AL2023, BOTTLEROCKET, CUSTOM
from karpenter_constructs._model.catalogue import TypeSet, iter_types
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.releases.crds import OPEN_KUBELET_SINCE
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.units import MI, parse_duration
from karpenter_constructs._model.wording import listed

INVALID = Code("kubelet/invalid")
NO_ROOM = Code("kubelet/no-room-for-pods")
MISSING_UNIT = Code("kubelet/missing-unit")
NO_EFFECT = Code("kubelet/no-effect")
NEEDS_GATE = Code("kubelet/expression-needs-gate")


_HIGH, _LOW = "imageGCHighThresholdPercent", "imageGCLowThresholdPercent"
_DEFAULT_THRESHOLDS = {_HIGH: 85, _LOW: 80}
_SOFT_EVICTION_SINCE = Minor(1, 5)
_TOO_MANY_CORES = 50
_RESERVATIONS = ("kubeReserved", "systemReserved")
_EVICTIONS = ("evictionHard", "evictionSoft")
_IN_BYTES = (MEMORY, STORAGE, "memory.available", "nodefs.available", "imagefs.available")


def _entries(node_class: ParsedClass, *maps: str) -> Iterator[tuple[str, Field]]:
    kubelet = node_class.spec["kubelet"]
    for name in () if kubelet.absent else maps:
        yield from kubelet[name].entries().items()


def negative_grace_periods(node_class: ParsedClass) -> Iterator[Finding]:
    for _, field in _entries(node_class, "evictionSoftGracePeriod"):
        if (period := parse_duration(field.text)) and period.total_seconds() < 0:
            summary = f"the kubelet of {node_class.title} does not start"
            yield INVALID.at(field.place, summary, f"{field.text} is negative", "Write 0s or more.")


def no_pods(node_class: ParsedClass) -> Iterator[Finding]:
    field = node_class.spec["kubelet"]["maxPods"]
    if field.integer == 0:
        yield NO_ROOM.at(
            field.place,
            f"no pod fits on a node of {node_class.title}",
            "to Karpenter, 0 means no pods, not the default",
            "Leave maxPods out, or write a number such as 110.",
        )


def image_thresholds(node_class: ParsedClass) -> Iterator[Finding]:
    """An image collection threshold that crosses the default of the other one."""
    kubelet, user_data = node_class.spec["kubelet"], node_class.spec["userData"]
    if kubelet.absent or not node_class.stock_image:
        return
    if not user_data.absent and "threshold" in (user_data.text or "threshold").lower():
        return  # The user data may set the other one.
    for given, other in ((_HIGH, _LOW), (_LOW, _HIGH)):
        if (percent := kubelet[given].integer) is not None and kubelet[other].absent:
            in_force = _DEFAULT_THRESHOLDS | {given: percent}
            if in_force[_LOW] >= in_force[_HIGH]:
                yield INVALID.at(
                    kubelet[given].place,
                    f"the kubelet of {node_class.title} does not start",
                    f"the low threshold must be below the high one, and {other} is "
                    f"{in_force[other]} by default",
                    f"Set {other} too.",
                )


def missing_units(node_class: ParsedClass) -> Iterator[Finding]:
    for name, field in _entries(node_class, *_RESERVATIONS, *_EVICTIONS):
        if name in _IN_BYTES and (size := field.quantity) and 0 < size < MI:
            yield MISSING_UNIT.at(
                field.place,
                f"{node_class.title} reserves only a few bytes",
                f"{field.raw} is {float(size):g} bytes",
                "Write it with a unit such as Mi or Gi.",
            )


def refused_for_family(node_class: ParsedClass) -> Iterator[Finding]:
    """From 1.15 on, Karpenter refuses a setting that the class's AMI family would drop."""
    kubelet, family = node_class.spec["kubelet"], node_class.family
    if node_class.target.karpenter < OPEN_KUBELET_SINCE or not family or family in (AL2023, CUSTOM):
        return
    summary = f"{node_class.title} fails Karpenter's validation, and launches no node"
    for name, field in kubelet.entries().items():
        if name in PASSED_ON and not field.refused:
            cause = f"Karpenter passes {name} to AL2023, but not to {family.name}"
            yield KUBELET_REFUSED.at(field.place, summary, cause, "Set it in userData instead.")
        elif name == "podsPerCore" and field.integer is not None:
            if not family.honours_pods_per_core:
                cause = f"{family.name} has no podsPerCore"
                yield KUBELET_REFUSED.at(field.place, summary, cause, "Use maxPods.")
        elif name == "clusterDNS" and len(servers := field.items()) > 1:
            cause = f"{family.name} takes one clusterDNS address, and there are {len(servers)}"
            remedy = "Keep the first address, which earlier Karpenter releases used."
            yield KUBELET_REFUSED.at(servers[1].place, summary, cause, remedy)


def expression_needs_gate(node_class: ParsedClass, field: Field) -> Finding:
    """The warning for a CEL expression, where the controller's feature gates are not known."""
    quotes = " For a plain number, remove the quotes." if str(field.raw).isdecimal() else ""
    return NEEDS_GATE.at(
        field.place,
        f"{node_class.title} launches no node unless the feature gate nodeClassCEL is on",
        f'Karpenter takes "{field.raw}" for a CEL expression',
        f"Set settings.awsFeatureGates.nodeClassCEL to true, and silence this code.{quotes}",
    )


def expressions(node_class: ParsedClass) -> Iterator[Finding]:
    """CEL expressions in plain manifests. For a stack, `kubelet_expressions` knows the gate."""
    if not node_class.target.deploying:
        yield from (expression_needs_gate(node_class, field) for field in node_class.expressions)


def without_effect(node_class: ParsedClass) -> Iterator[Finding]:
    kubelet, family = node_class.spec["kubelet"], node_class.family
    if kubelet.absent:
        return
    summary = f"a kubelet setting of {node_class.title} has no effect"
    ignores_it = node_class.target.karpenter < OPEN_KUBELET_SINCE
    per_core = kubelet["podsPerCore"]
    if ignores_it and family and not family.honours_pods_per_core and per_core.integer:
        cause = f"{family.name} has no such setting, and Karpenter {OPEN_KUBELET_SINCE} refuses it"
        yield NO_EFFECT.at(per_core.place, summary, cause, "Use maxPods.")
    is_too_old = family is BOTTLEROCKET and node_class.target.karpenter < _SOFT_EVICTION_SINCE
    if is_too_old and kubelet["evictionSoft"].entries():
        cause = f"Karpenter passes it to Bottlerocket only from {_SOFT_EVICTION_SINCE} on"
        yield NO_EFFECT.at(kubelet["evictionSoft"].place, summary, cause, "Upgrade Karpenter.")
    for server in kubelet["clusterDNS"].items():
        try:
            if server.text is not None:
                ip_address(server.text)
        except ValueError:
            cause = f'"{server.text}" is not an IP address'
            yield NO_EFFECT.at(server.place, summary, cause, "Write the DNS service's address.")


def no_room_for_pods(pool: ParsedPool) -> Iterator[Finding]:
    node_class = pool.node_class
    if not node_class or node_class.spec["kubelet"].absent or not node_class.settings:
        return
    if used_up := _used_up(pool.candidates_or_all, node_class.settings):
        yield NO_ROOM.at(
            node_class.spec["kubelet"].place,
            f"no pod fits on a node of {pool.title}",
            f"{node_class.title} reserves all the {listed(used_up, 'or')} of every instance type "
            "that the pool allows",
            "Reserve less (a CPU amount with no m counts whole cores), or allow larger nodes.",
        )
        return
    for name, field in _entries(node_class, *_RESERVATIONS):
        if name == CPU and (field.quantity or 0) >= _TOO_MANY_CORES:
            yield MISSING_UNIT.at(
                field.place,
                f"pods fit only on the very largest nodes of {pool.title}",
                f"{node_class.title} reserves {field.raw} whole cores on each",
                "Write thousandths of a core with m, as in 100m.",
            )


@lru_cache(maxsize=4096)
def _used_up(types: TypeSet, settings: NodeSettings) -> tuple[str, ...]:
    """The resources of which the types have none left; nothing if one type has room."""
    lacking: tuple[str, ...] = ()
    for instance in iter_types(types):
        left = allocatable(instance, settings)
        if not (lacking := tuple(name for name in (CPU, MEMORY, STORAGE) if left[name] <= 0)):
            break
    return lacking
