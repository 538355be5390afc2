"""A NodePool joined to its class, in the form in which Karpenter's scheduler sees the two."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import (
    ParsedClass,
    ParsedObject,
    ParsedPool,
    RequirementSet,
)
from karpenter_constructs._checks.rules.ami import stock_image
from karpenter_constructs._explain.answers import FunnelStep
from karpenter_constructs._explain.cluster import ClusterSetup, Zones
from karpenter_constructs._explain.pods.workload import SOFT_EFFECT, NodeTaint
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.allocatable import (
    PODS,
    STORAGE,
    WINDOWS_ADDRESS,
    NodeSettings,
    Resources,
    amounts,
)
from karpenter_constructs._model.ami_families import FAMILIES, AmiFamily, features_of
from karpenter_constructs._model.catalogue import (
    TypeSet,
    all_types,
    region_named,
    types_by_value,
    types_with_bandwidth,
)
from karpenter_constructs._model.findings import dotted
from karpenter_constructs._model.releases.crds import CLASS_GROUP
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.selection import (
    Constraint,
    LabelRequirement,
    types_allowing,
    values_among,
)
from karpenter_constructs._model.unknowns import is_unknown

_CLASS_FIELDS = (
    *("kubelet", "blockDeviceMappings", "instanceStorePolicy", "networkInterfaces", "cpuOptions"),
    "enclaveOptions",
)
_ANY, _ABSENT = LabelRequirement(), LabelRequirement(only=frozenset())

_UNRESERVED = (
    Constraint(labels.CAPACITY_TYPE, "NotIn", ("reserved",)),
    *(Constraint(key, "DoesNotExist") for key in labels.RESERVATION_LABELS),
)


class NodeOptions(NamedTuple):
    """The labels and instance types that a node may still get when it is launched."""

    labels: Mapping[str, LabelRequirement]
    types: TypeSet

    def allowed(self, key: str) -> LabelRequirement:
        """The values that a label may get. A custom label is absent unless the pool defines it."""
        return self.labels.get(key) or (_ANY if key in labels.WELL_KNOWN else _ABSENT)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class JoinedPool:
    """A NodePool with what its EC2NodeClass and the cluster add to it."""

    parsed: ParsedPool
    name: str
    weight: int
    replicas: int | None
    class_name: str
    family: AmiFamily | None  # None where the class is not known
    settings: NodeSettings
    funnel: tuple[FunnelStep, ...]
    options: NodeOptions  # has every label that the pool defines
    zones: tuple[str, ...]  # those that it is taken to launch in
    has_known_zones: bool
    min_values: Mapping[str, int]
    taints: tuple[NodeTaint, ...]
    startup_taints: tuple[NodeTaint, ...]
    limits: Resources
    unknown: frozenset[str]  # the labels and resources whose values cannot refuse a pod
    may_have_any_label: bool
    notes: tuple[str, ...]
    doubts: tuple[str, ...]  # the notes that make every answer on this pool uncertain

    @property
    def title(self) -> str:
        return f'NodePool "{self.name}"'

    @property
    def types(self) -> TypeSet:
        return self.options.types

    @property
    def has_soft_taint(self) -> bool:
        return any(taint.effect == SOFT_EFFECT for taint in self.taints)

    def is_unknown_label(self, key: str) -> bool:
        is_defined = key in self.options.labels or key in labels.WELL_KNOWN
        return key in self.unknown or (self.may_have_any_label and not is_defined)

    def require(
        self, options: NodeOptions, key: str, wanted: LabelRequirement
    ) -> NodeOptions | None:
        """The options that are left if a label must be as wanted; None if there are none."""
        before = options.allowed(key)
        merged = before & wanted
        if merged == before:
            return options if merged.has_values or merged.absent else None
        types = options.types & types_allowing(key, merged, self.settings.karpenter)
        return NodeOptions({**options.labels, key: merged}, types) if types else None

    def narrow(
        self, options: NodeOptions, constraints: Iterable[Constraint], *, trusting: bool = True
    ) -> NodeOptions | None:
        """Apply `require` for each constraint. With `trusting`, an unknown label meets any."""
        for constraint in constraints:
            if left := self.require(options, constraint.key, constraint.allowed):
                options = left
            elif not (trusting and self.is_unknown_label(constraint.key)):
                return None
        return options

    def values(self, options: NodeOptions, key: str) -> Sequence[str]:
        """The values that a node may get for a label, as far as they can be listed."""
        allowed = options.allowed(key)
        if allowed.only is not None and len(allowed.only) <= 1:
            return tuple(allowed.only)
        offered = values_among(key, options.types, self.settings.karpenter)
        if key == labels.ZONE:
            offered = self.zones
        elif key == labels.CAPACITY_TYPE:
            # Karpenter prefers Spot. Reservations come last here, since we do not know of any.
            offered = tuple(k for k in ("spot", "on-demand", "reserved") if k in (offered or ()))
        elif offered is None:
            offered = tuple(sorted(allowed.only or ()))
        return [value for value in offered if allowed.has(value)]

    def short_of_values(self, types: TypeSet) -> Iterator[str]:
        """A message for each `minValues` that these types do not reach."""
        karpenter = self.settings.karpenter
        for key, wanted in self.min_values.items():
            values = values_among(key, types, karpenter) if key in labels.WELL_KNOWN else ()
            if values is not None and len(values) < wanted:
                yield f"minValues wants {wanted} of {key}, and the types left have {len(values)}"


def join_pools(
    pools: Sequence[ParsedPool], classes: Iterable[ParsedClass], cluster: ClusterSetup, zones: Zones
) -> tuple[list[JoinedPool], list[str]]:
    """The pools in Karpenter's order (weight, then name, descending), and notes on any left out."""
    # Unrelated files often reuse a name, so a class beside its pool wins over the last one read.
    by_name: dict[object, ParsedClass] = {}
    for each in classes:
        by_name[each.name] = by_name[each.document.place().file, each.name] = each
    names = Counter(pool.name for pool in pools)
    joined, left_out = [], []
    for pool in pools:
        # The pools of EKS Auto Mode and of other clouds have other labels and types.
        if pool.class_kind[0] not in (CLASS_GROUP, None):
            left_out.append(f"{pool.title} is left out, since its class is no EC2NodeClass.")
            continue
        name = _class_name(pool)
        node_class = by_name.get((pool.document.place().file, name), by_name.get(name))
        joined.append(_join(pool, node_class, cluster, zones, has_namesake=names[pool.name] > 1))
    return sorted(joined, key=lambda pool: (pool.weight, pool.name), reverse=True), left_out


def _class_name(pool: ParsedPool) -> str:
    name = pool.class_ref["name"].raw
    return name if isinstance(name, str) else ""


def _join(
    pool: ParsedPool,
    node_class: ParsedClass | None,
    cluster: ClusterSetup,
    zones: Zones,
    *,
    has_namesake: bool,
) -> JoinedPool:
    target, class_name, controller = pool.target, _class_name(pool), cluster.controller
    requirements = pool.all_requirements
    funnel = Funnel(target.karpenter)
    funnel.apply_requirements(requirements)
    funnel.require_quietly(Constraint.label(labels.NODE_POOL, pool.name))
    funnel.require_quietly(Constraint.label(labels.NODE_CLASS, class_name))
    names_zones = funnel.allowed.get(labels.ZONE, _ANY).only is not None
    if node_class:
        funnel.apply_class(node_class)
    funnel.apply_location(cluster.region, zones.possible)

    doubts = [*_unknown_notes(pool, _scheduling_fields(pool)), *funnel.doubts]
    notes = [*_unknown_notes(pool, [pool.spec["disruption"]]), *funnel.notes]
    unknown = {labels.normalise(each.constraint.key) for each in requirements.partly_known}
    unknown |= _unknown_resources(node_class)
    family = node_class.family if node_class else None
    settings = (node_class.estimated_settings if node_class else NodeSettings())._replace(
        karpenter=target.karpenter,
        memory_overhead=controller.memory_overhead,
        reserved_enis=controller.reserved_enis,
    )
    if node_class:
        doubts += _unknown_notes(node_class, [node_class.spec[name] for name in _CLASS_FIELDS])
        if expressions := [dotted(each.path) for each in node_class.expressions]:
            doubts.append(
                f"The CEL expressions of {node_class.title} are not evaluated, so the defaults "
                f"count for {', '.join(expressions)}."
            )
        notes += _alias_notes(node_class.stock_image, target.kubernetes)
    allowed = funnel.allowed
    if family is None:
        systems = allowed.get(labels.OS, _ANY)
        assumed = FAMILIES["AL2023" if systems.has("linux") else "Windows2022"]
        if systems.has("linux") and systems.has("windows"):
            unknown |= {labels.OS, WINDOWS_ADDRESS}
        settings = settings._replace(family=assumed)
        allowed[labels.OS] = Constraint.label(labels.OS, assumed.os).allowed
        gap = "has no AMI family known offline" if node_class else "is not in the input"
        doubts.append(
            f'The class "{class_name}" {gap}, so no AMI narrows the types. '
            f"Pods are fitted as on {assumed.name}."
        )
    if node_class and pool.on_ec2 and not pool.node_class:
        file = node_class.document.place().file
        (notes if file and file == pool.document.place().file else doubts).append(
            f'Several classes are named "{class_name}". This pool is given the last'
            f"{f' in {file}' if file else ''}."
        )
    if has_namesake:
        notes.append("Another pool has this name. A cluster keeps only the one applied last.")
    return JoinedPool(
        parsed=pool,
        name=pool.name,
        weight=pool.spec["weight"].integer or 0,
        replicas=pool.spec["replicas"].integer,
        class_name=class_name,
        family=family,
        settings=settings,
        funnel=tuple(funnel.steps),
        options=NodeOptions(allowed, funnel.types),
        zones=tuple(filter(allowed.get(labels.ZONE, _ANY).has, zones.assumed)),
        has_known_zones=zones.are_known or names_zones,
        min_values={} if controller.relaxes_min_values else funnel.min_values,
        taints=_taints(pool.node_spec["taints"]),
        startup_taints=_taints(pool.node_spec["startupTaints"]),
        limits=amounts(pool.spec["limits"].known_data()),
        unknown=frozenset(unknown),
        may_have_any_label=not requirements.is_complete and _has_unknown_keys(pool),
        notes=(*doubts, *notes),
        doubts=tuple(doubts),
    )


def _scheduling_fields(pool: ParsedPool) -> list[Field]:
    return [
        *(pool.spec[name] for name in ("limits", "weight", "replicas")),
        pool.spec["template"]["metadata"]["labels"],
        *(pool.node_spec[name] for name in ("requirements", "taints", "startupTaints")),
    ]


def _has_unknown_keys(pool: ParsedPool) -> bool:
    """Whether a placeholder may stand for a label's name, and not only for its value."""
    written = pool.spec["template"]["metadata"]["labels"], pool.node_spec["requirements"]
    if any(not field.absent and field.known_data() is None for field in written):
        return True
    has_unknown_label = len(written[0].entries()) < len(written[0].raw or ())
    return has_unknown_label or any(each["key"].text is None for each in written[1].items())


def _unknown_resources(node_class: ParsedClass | None) -> set[str]:
    if node_class is None:
        return {STORAGE}
    spec, kubelet = node_class.spec, node_class.spec["kubelet"]
    sources = {
        STORAGE: (spec["blockDeviceMappings"], spec["instanceStorePolicy"]),
        PODS: (kubelet["maxPods"],),
    }
    unknown = {name for name, fields in sources.items() if not all(f.is_known for f in fields)}
    if any(each.path == kubelet["maxPods"].path for each in node_class.expressions):
        unknown.add(PODS)
    # A key or a tag that is not known leaves the volumes' sizes known.
    mappings = spec["blockDeviceMappings"].items()
    sizes = [f for each in mappings for f in (each["deviceName"], each["ebs"]["volumeSize"])]
    if mappings and all(f.is_known for f in (*sizes, spec["instanceStorePolicy"])):
        unknown.discard(STORAGE)
    return unknown


def _taints(written: Field) -> tuple[NodeTaint, ...]:
    known = (each.raw for each in written.items() if each.raw and each.is_known)
    return tuple(NodeTaint(t["key"], str(t.get("value") or ""), t["effect"]) for t in known)


def _unknown_notes(parsed: ParsedObject, read: Iterable[Field]) -> Iterator[str]:
    paths = []
    for field in read:
        if not field.is_known:
            paths += field.unknown_paths() or [field.path]
    if is_unknown(parsed.spec.raw):
        paths = [parsed.spec.path]
    if parts := ", ".join(map(dotted, paths)):
        yield f"Not known offline in {parsed.title}, and ignored: {parts}."


def _alias_notes(alias: AmiFamily | None, kubernetes: Minor | None) -> Iterator[str]:
    if alias is None or kubernetes is not None:
        return
    if newest := alias.newest_kubernetes:
        yield f"The {alias.alias} alias finds no image after Kubernetes {newest}."
    if oldest := alias.oldest_kubernetes:
        yield f"The {alias.alias} alias finds no image before Kubernetes {oldest}."


class Funnel:
    """Narrows the catalogue by a pool's rules, and records how many types each rule leaves."""

    def __init__(self, karpenter: Minor) -> None:
        self._karpenter = karpenter
        self.types = all_types()
        self.allowed: dict[str, LabelRequirement] = {}
        self.min_values: dict[str, int] = {}
        self.steps = [FunnelStep(rule="the whole catalogue", left=self.types.bit_count())]
        self.notes: list[str] = []
        self.doubts: list[str] = []

    def apply_requirements(self, requirements: RequirementSet) -> None:
        for constraint, _, is_label in requirements:
            self._note_unknown_bandwidths(constraint)
            self.require_quietly(constraint)
            if is_label:
                self._step(f"label {constraint.key}={constraint.values[0]}")
            else:
                self._step(str(constraint), always=True)
        for constraint, _, _ in requirements.partly_known:
            self._pass_over(constraint.key)
        self.notes += [
            f"Karpenter merges the rules for {key} so that a node without that label passes. "
            "It may launch such nodes, which are not counted here."
            for key, allowed in self.allowed.items()
            if allowed.forgets_presence and _may_be_absent(key)
        ]

    def apply_class(self, node_class: ParsedClass) -> None:
        name, kubernetes = node_class.name, node_class.target.kubernetes
        if family := node_class.family:
            self.require_quietly(*family.constraints)
            self.types &= node_class.runnable
            self._step(f'AMI family {family.name} of class "{name}"', always=True)
        images = map(stock_image, node_class.spec["amiSelectorTerms"].items())
        architectures = [image.architecture if image else None for image in images]
        if architectures and all(architectures):
            self.require_quietly(Constraint(labels.ARCH, "In", tuple(filter(None, architectures))))
            self._step(f'the architecture of the images that class "{name}" names')
        alias = node_class.stock_image
        if alias and kubernetes and not alias.supports(kubernetes):
            self.types = 0
            self._step(f"no {alias.alias} image for Kubernetes {kubernetes}")
        if not node_class.spec["capacityReservationSelectorTerms"].raw:
            self.require_quietly(*_UNRESERVED)
            self._step(f'class "{name}" selects no capacity reservation')
        for feature in features_of(node_class.spec.known_data() or {}):
            self.types &= feature.types
            self._step(f'{feature.path[-1]} of class "{name}"')

    def apply_location(self, region_name: str | None, zones: tuple[str, ...] | None) -> None:
        if region_name:
            self.require_quietly(Constraint.label(labels.REGION, region_name))
            self._step(f"the cluster is in {region_name}")
        if region := region_named(region_name or ""):
            if self.types and not self.types & region.types:
                self.doubts.append(f"AWS may have added these types to {region.name} since.")
            self.types &= region.types
            self._step(f"offered in {region.name}, when last recorded", always=True)
        if zones is not None:
            self.require_quietly(Constraint(labels.ZONE, "In", zones))
            self._step(f"the cluster's zones are among {', '.join(zones)}")

    def require_quietly(self, *constraints: Constraint) -> None:
        for constraint in constraints:
            key = constraint.key
            self.allowed[key] = self.allowed.get(key, LabelRequirement()) & constraint.allowed
            self.types &= types_allowing(key, self.allowed[key], self._karpenter)
            if constraint.min_values:
                self.min_values[key] = max(constraint.min_values, self.min_values.get(key, 0))

    def _note_unknown_bandwidths(self, constraint: Constraint) -> None:
        if constraint.key != labels.NETWORK_BANDWIDTH or constraint.allowed.absent:
            return
        if lacking := (self.types & ~types_with_bandwidth(self._karpenter)).bit_count():
            self.notes.append(
                f"The rule on network bandwidth drops {lacking} of the types only because "
                f"Karpenter {self._karpenter} has no figure for them."
            )

    def _pass_over(self, key: str) -> None:
        self.allowed.setdefault(labels.normalise(key), LabelRequirement())
        self._step(f"{key} is not known offline, and is ignored", always=True)

    def _step(self, rule: str, *, always: bool = False) -> None:
        left = self.types.bit_count()
        if always or left != self.steps[-1].left:
            self.steps.append(FunnelStep(rule=rule, left=left))


def _may_be_absent(key: str) -> bool:
    if key in labels.TYPE_LABELS:
        return None in types_by_value(key)
    return key not in labels.WELL_KNOWN
