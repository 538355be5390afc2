"""A NodePool joined to its class, in the form in which Karpenter's scheduler sees the two."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedClass, ParsedObject, ParsedPool, ParsedSet
from karpenter_constructs._explain.answers import FunnelStep
from karpenter_constructs._explain.funnel import Funnel
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.allocatable import NodeSettings, Resources, amounts
from karpenter_constructs._model.ami_families import FAMILIES, AmiFamily
from karpenter_constructs._model.catalogue import TypeSet
from karpenter_constructs._model.findings import dotted
from karpenter_constructs._model.releases.crds import CLASS_GROUP
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.selection import Allowed, Constraint, values_among
from karpenter_constructs._model.unknowns import is_unknown

_CLASS_FIELDS = ("kubelet", "blockDeviceMappings", "networkInterfaces", "cpuOptions")


@dataclass(frozen=True, slots=True, kw_only=True)
class Pool:
    name: str
    file: str | None
    spec: Mapping[str, Any]
    weight: int
    replicas: int | None
    class_name: str
    family: AmiFamily | None  # None where the class is not known
    settings: NodeSettings
    funnel: tuple[FunnelStep, ...]
    types: TypeSet
    allowed: Mapping[str, Allowed]  # every label that the pool defines
    min_values: Mapping[str, int]
    taints: Sequence[Mapping[str, Any]]
    limits: Resources
    notes: tuple[str, ...]

    def short_of_values(self, types: TypeSet) -> Iterator[str]:
        """Each `minValues` that these types do not reach."""
        karpenter = self.settings.karpenter
        for key, wanted in self.min_values.items():
            values = values_among(key, types, karpenter) if key in labels.WELL_KNOWN else ()
            if values is not None and len(values) < wanted:
                yield f"minValues wants {wanted} of {key}, and the types left have {len(values)}"


def join_pools(parsed: ParsedSet) -> tuple[list[Pool], list[str]]:
    """The pools by weight and then name, both descending as in Karpenter; and what is left out."""
    # Unrelated files often reuse a name, so a class beside its pool wins over the last one read.
    classes: dict[object, ParsedClass] = {}
    for each in parsed.classes:
        classes[each.name] = classes[each.document.place().file, each.name] = each
    ours = [pool for pool in parsed.pools if pool.class_kind[0] in (CLASS_GROUP, None)]
    left_out = [f"{each.title} is not applied to these answers." for each in parsed.overlays] + [
        f"{pool.title} is left out, since its class is no EC2NodeClass."
        for pool in parsed.pools
        if pool.class_kind[0] not in (CLASS_GROUP, None)
    ]
    names = Counter(pool.name for pool in ours)
    pools = [_join(pool, classes, names[pool.name] > 1) for pool in ours]
    return sorted(pools, key=lambda pool: (pool.weight, pool.name), reverse=True), left_out


def _join(pool: ParsedPool, classes: Mapping[object, ParsedClass], has_namesake: bool) -> Pool:
    target, file = pool.target, pool.document.place().file
    class_name = str(pool.class_ref["name"].raw if pool.class_ref.known_data() else "")
    node_class = classes.get((file, class_name), classes.get(class_name))

    funnel = Funnel(target.karpenter)
    funnel.apply_requirements(pool.all_requirements)
    funnel.require_quietly(Constraint.label(labels.NODE_POOL, pool.name))
    read = [pool.spec[name] for name in ("limits", "weight", "replicas")]
    read += [pool.spec["template"], pool.spec["disruption"]]
    notes = [*_unknown_notes(pool, read), *funnel.notes]
    family = node_class.family if node_class else None
    settings = node_class.estimated_settings if node_class else NodeSettings()
    settings = settings._replace(karpenter=target.karpenter)
    if node_class:
        funnel.apply_class(node_class)
        notes += _unknown_notes(node_class, [node_class.spec[name] for name in _CLASS_FIELDS])
        notes += _alias_notes(node_class.stock_image, target.kubernetes)
    allowed = funnel.allowed
    if family is None:
        is_linux = allowed.get(labels.OS, Allowed()).has("linux")
        settings = settings._replace(family=FAMILIES["AL2023" if is_linux else "Windows2022"])
        allowed[labels.OS] = Constraint.label(labels.OS, settings.family.os).allowed
        gap = "has no AMI family known offline" if node_class else "is not in the input"
        notes.append(
            f'The class "{class_name}" {gap}, so no AMI narrows the types. '
            f"Pods are fitted as on {settings.family.name}."
        )
    if has_namesake:
        notes.append("Another pool has this name. A cluster keeps only the one applied last.")
    return Pool(
        name=pool.name,
        file=file,
        spec={
            "limits": pool.spec["limits"].known_data() or {},
            "disruption": {"budgets": _budgets(pool.spec["disruption"]["budgets"])},
        },
        weight=pool.spec["weight"].integer or 0,
        replicas=pool.spec["replicas"].integer,
        class_name=class_name,
        family=family,
        settings=settings,
        funnel=tuple(funnel.steps),
        types=funnel.types,
        allowed=allowed,
        min_values=funnel.min_values,
        taints=[
            each.raw for each in pool.node_spec["taints"].items() if each.raw and each.is_known
        ],
        limits=amounts(pool.spec["limits"].known_data()),
        notes=tuple(notes),
    )


def _budgets(budgets: Field) -> list[dict[str, Any]] | None:
    """Unknown values stay, so that the chart can say which budget it leaves out."""
    if budgets.known_data() is None:
        return None
    written = (each for each in budgets.items() if each.known_data() is not None)
    return [each.raw | {"reasons": each["reasons"].known_data()} for each in written]


def _unknown_notes(parsed: ParsedObject, read: Iterable[Field]) -> Iterator[str]:
    fields = [parsed.spec] if is_unknown(parsed.spec.raw) else read
    if parts := ", ".join(dotted(path) for field in fields for path in field.unknown_paths()):
        yield f"Not known offline in {parsed.title}, and passed over: {parts}."


def _alias_notes(alias: AmiFamily | None, kubernetes: Minor | None) -> Iterator[str]:
    if alias is None or kubernetes is not None:
        return
    if newest := alias.newest_kubernetes:
        yield f"The {alias.alias} alias finds no image after Kubernetes {newest}."
    if oldest := alias.oldest_kubernetes:
        yield f"The {alias.alias} alias finds no image before Kubernetes {oldest}."
