"""What rules judge: pools, classes and overlays, and the cluster that they are meant for."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._model.allocatable import NodeSettings
from karpenter_constructs._model.ami_families import alias_family, family_of, runnable_types
from karpenter_constructs._model.catalogue import TypeSet
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import FieldPath
from karpenter_constructs._model.releases.crds import CLASS_GROUP
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.selection import Constraint, allowed_by

CLASS_KIND = "EC2NodeClass"
_TYPE_KEYS = ("apiVersion", "kind")


class Target(NamedTuple):
    karpenter: Minor
    kubernetes: Minor | None
    deploying: bool


class Condition(NamedTuple):
    """A requirement, or a label of a pool's template, which Karpenter reads as one."""

    constraint: Constraint
    field: Field
    is_label: bool = False


class Subject:
    """A document, with the paths in it that the schema refused."""

    def __init__(self, document: Document, refused: Collection[FieldPath], target: Target) -> None:
        self.document = document
        self.target = target
        self.title = document.title
        body = document.body
        if any((key,) in refused for key in _TYPE_KEYS):
            # The schema has not looked at the spec, so no rule may trust it.
            body = {key: body.get(key) for key in (*_TYPE_KEYS, "metadata")}
        self.root = Field(document, refused, (), body)
        self.metadata = self.root["metadata"]
        self.spec = self.root["spec"]
        self.silenced: Collection[str] = ()


class NodeClass(Subject):
    def __init__(self, document: Document, refused: Collection[FieldPath], target: Target) -> None:
        super().__init__(document, refused, target)
        terms = self.spec["amiSelectorTerms"]
        is_sound = not (terms.refused or self.spec["amiFamily"].refused)
        # What `ami_families` may read: nothing, if the family is in doubt.
        self.plain_spec: dict[str, Any] = (
            self.spec.raw if is_sound and isinstance(self.spec.raw, dict) else {}
        )
        self.family = family_of(self.plain_spec)
        # The family whose stock images the nodes boot; None for the user's own images.
        self.stock_image = alias_family(self.plain_spec)
        self.alias = terms.items()[0]["alias"] if self.stock_image else terms

    @cached_property
    def runnable(self) -> TypeSet:
        return runnable_types(self.plain_spec)

    @cached_property
    def settings(self) -> NodeSettings | None:
        """What decides a node's resources; None unless all of that is known."""
        parts = ("kubelet", "blockDeviceMappings", "networkInterfaces", "instanceStorePolicy")
        is_known = self.family and all(self.spec[part].is_known for part in parts)
        return NodeSettings.of(self.plain_spec) if is_known else None


class Selecting(Subject):
    """An object that picks instance types by requirements."""

    def _select_by(self, requirements: Field, labels: Field | None = None) -> None:
        conditions: list[Condition] = []
        # Those with a token among their values, without it. Only their syntax can be judged.
        self.partly_known: list[Condition] = []
        for field in requirements.items():
            if field.refused:
                continue
            if known := Constraint.read(field.raw):
                conditions.append(Condition(known, field))
            elif key := field["key"].text:
                values = tuple(filter(None, (value.text for value in field["values"].items())))
                self.partly_known.append(Condition(Constraint(key, "In", values), field))
        for key, field in labels.entries().items() if labels else ():
            if field.text is not None:
                label = Constraint.label(key, field.text)
                conditions.append(Condition(label, field, is_label=True))
            elif not field.refused:
                self.partly_known.append(Condition(Constraint(key, "In"), field, is_label=True))
        self._keep(conditions)
        self._sources = (requirements, labels) if labels else (requirements,)
        self._is_whole = True

    def _keep(self, conditions: list[Condition]) -> None:
        # Only those that are known offline. The others can only leave fewer instance types.
        self.conditions = conditions
        self.constraints = tuple(condition.constraint for condition in conditions)
        self.allowed = allowed_by(self.constraints)

    def set_aside(self, key: str) -> None:
        """Hide a label that has its finding from the rules that are still to come."""
        self._keep([kept for kept in self.conditions if kept.constraint.key != key])
        self._is_whole = False

    def field_of(self, constraint: Constraint) -> Field:
        return self.conditions[self.constraints.index(constraint)].field

    @property
    def fully_known(self) -> bool:
        """Whether `conditions` is all that the object asks for."""
        is_sound = self._is_whole and not self.root.refused
        return is_sound and all(field.is_known for field in self._sources)


class Overlay(Selecting):
    def __init__(self, document: Document, refused: Collection[FieldPath], target: Target) -> None:
        super().__init__(document, refused, target)
        self._select_by(self.spec["requirements"])


class Pool(Selecting):
    def __init__(self, document: Document, refused: Collection[FieldPath], target: Target) -> None:
        super().__init__(document, refused, target)
        template = self.spec["template"]
        self.node_spec = template["spec"]
        self._select_by(self.node_spec["requirements"], template["metadata"]["labels"])
        self.class_ref = self.node_spec["nodeClassRef"]
        self.class_kind = (self.class_ref["group"].text, self.class_ref["kind"].text)
        # Pools of EKS Auto Mode and of other clouds have other labels and instance types.
        self.on_ec2 = self.class_kind == (CLASS_GROUP, CLASS_KIND)
        # None if it is defined elsewhere, or in more than one way.
        self.node_class: NodeClass | None = None
