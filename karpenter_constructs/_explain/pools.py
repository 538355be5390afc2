"""A NodePool joined to its class, in the form in which Karpenter's scheduler sees the two."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from karpenter_constructs._checks.versions import Versions
from karpenter_constructs._explain.answers import FunnelStep
from karpenter_constructs._explain.funnel import Funnel
from karpenter_constructs._explain.known import Known
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.allocatable import NodeSettings, Resources, amount, amounts
from karpenter_constructs._model.ami_families import FAMILIES, AmiFamily, alias_family, family_of
from karpenter_constructs._model.catalogue import TypeSet
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.releases.crds import CLASS_GROUP
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.selection import Allowed, Constraint, values_among
from karpenter_constructs._model.unknowns import is_unknown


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


def join_pools(documents: Sequence[Document], versions: Versions) -> tuple[list[Pool], list[str]]:
    """The pools by weight and then name, both descending as in Karpenter; and what is left out."""
    # Unrelated files often reuse a name, so a class beside its pool wins over the last one read.
    classes: dict[object, Known] = {}
    ours, left_out = [], []
    for document in documents:
        if document.kind == "EC2NodeClass":
            known = Known(document)
            classes[known.name] = classes[known.file, known.name] = known
        elif document.kind != "NodePool":
            left_out.append(f"{document.title} is not applied to these answers.")
        elif _has_our_class(known := Known(document)):
            ours.append(known)
        else:
            left_out.append(f"{document.title} is left out, since its class is no EC2NodeClass.")
    names = Counter(known.name for known in ours)
    pools = [_join(known, classes, versions, names[known.name] > 1) for known in ours]
    return sorted(pools, key=lambda pool: (pool.weight, pool.name), reverse=True), left_out


def _has_our_class(pool: Known) -> bool:
    """False for the pools of EKS Auto Mode and of other clouds, whose labels are not ours."""
    group = pool.spec["template"]["spec"]["nodeClassRef"].get("group", CLASS_GROUP)
    return group == CLASS_GROUP or is_unknown(group)


def _join(
    document: Known, classes: Mapping[object, Known], versions: Versions, has_namesake: bool
) -> Pool:
    spec, template = document.spec, document.spec["template"]
    class_name = str(template["spec"]["nodeClassRef"].get("name", ""))
    node_class = classes.get((document.file, class_name), classes.get(class_name))
    class_spec = node_class.spec if node_class else None

    funnel = Funnel(versions.karpenter)
    funnel.apply_template(template)
    funnel.require_quietly(Constraint.label(labels.NODE_POOL, document.name))
    notes = [*document.notes, *(node_class.notes if node_class else ()), *funnel.notes]
    family = None if class_spec is None else family_of(class_spec)
    settings = NodeSettings.of(class_spec or {})._replace(karpenter=versions.karpenter)
    if class_spec is not None:
        funnel.apply_class(class_name, class_spec, versions.kubernetes)
        notes += _alias_notes(alias_family(class_spec), versions.kubernetes)
    allowed = funnel.allowed
    if family is None:
        is_linux = allowed.get(labels.OS, Allowed()).has("linux")
        settings = settings._replace(family=FAMILIES["AL2023" if is_linux else "Windows2022"])
        allowed[labels.OS] = Constraint.label(labels.OS, settings.family.os).allowed
        gap = "is not in the input" if class_spec is None else "has no AMI family known offline"
        notes.append(
            f'The class "{class_name}" {gap}, so no AMI narrows the types. '
            f"Pods are fitted as on {settings.family.name}."
        )
    if has_namesake:
        notes.append("Another pool has this name. A cluster keeps only the one applied last.")
    return Pool(
        name=document.name,
        file=document.file,
        spec=spec,
        weight=amount("weight", spec.get("weight")) or 0,
        replicas=amount("replicas", spec.get("replicas")),
        class_name=class_name,
        family=family,
        settings=settings,
        funnel=tuple(funnel.steps),
        types=funnel.types,
        allowed=allowed,
        min_values=funnel.min_values,
        taints=template["spec"].get("taints") or (),
        limits=amounts(spec.get("limits")),
        notes=tuple(notes),
    )


def _alias_notes(alias: AmiFamily | None, kubernetes: Minor | None) -> Iterator[str]:
    if alias is None or kubernetes is not None:
        return
    if newest := alias.newest_kubernetes:
        yield f"The {alias.alias} alias finds no image after Kubernetes {newest}."
    if oldest := alias.oldest_kubernetes:
        yield f"The {alias.alias} alias finds no image before Kubernetes {oldest}."
