"""Pools, classes and overlays, parsed once for the rules and for `explain`. They are read-only."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.label_values import (
    is_unsatisfiable,
    not_in_catalogue,
    syntax_error,
    types_meeting,
)
from karpenter_constructs._checks.schema.kubelet import expressions_in
from karpenter_constructs._checks.schema.validation import validate
from karpenter_constructs._model.allocatable import NodeSettings
from karpenter_constructs._model.ami_families import alias_family, family_of, runnable_types
from karpenter_constructs._model.catalogue import TypeSet, all_types
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Finding
from karpenter_constructs._model.node_labels import OS, RETIRE, WINDOWS_BUILD
from karpenter_constructs._model.plain_data import mapping_at
from karpenter_constructs._model.releases.crds import CLASS_GROUP, OPEN_KUBELET_SINCE
from karpenter_constructs._model.releases.versions import NEWEST, Minor
from karpenter_constructs._model.selection import Constraint, LabelRequirement, allowed_by
from karpenter_constructs._model.unknowns import is_unknown

CLASS_KIND = "EC2NodeClass"
IGNORE_ANNOTATION = "karpenter-constructs/ignore"
_TYPE_KEYS = ("apiVersion", "kind")
_RESOURCE_FIELDS = ("kubelet", "blockDeviceMappings", "networkInterfaces", "instanceStorePolicy")


class ParsedRequirement(NamedTuple):
    """A requirement, or a label of a pool's template, which Karpenter reads as one."""

    constraint: Constraint
    field: Field
    is_label: bool = False


@dataclass(frozen=True, eq=False)
class RequirementSet:
    """An object's requirements. Iterating gives those known offline; the rest only narrow more."""

    known: tuple[ParsedRequirement, ...]
    partly_known: tuple[ParsedRequirement, ...]  # with their unknown values left out
    is_complete: bool  # whether `known` is all that the object asks for

    @classmethod
    def read(cls, requirements: Field, labels: Field | None = None) -> Self:
        known, partly = [], []
        for field in requirements.items():
            if field.refused:
                continue
            if constraint := Constraint.read(field.raw):
                known.append(ParsedRequirement(constraint, field))
            elif key := field["key"].text:
                values = tuple(filter(None, (value.text for value in field["values"].items())))
                partly.append(ParsedRequirement(Constraint(key, "In", values), field))
        for key, field in labels.entries().items() if labels else ():
            if field.text is not None:
                known.append(ParsedRequirement(Constraint.label(key, field.text), field, True))
            elif not field.refused:
                partly.append(ParsedRequirement(Constraint(key, "In"), field, True))
        is_complete = requirements.is_known and (not labels or labels.is_known)
        return cls(tuple(known), tuple(partly), is_complete)

    def __iter__(self) -> Iterator[ParsedRequirement]:
        return iter(self.known)

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        return tuple(requirement.constraint for requirement in self.known)

    @cached_property
    def allowed(self) -> dict[str, LabelRequirement]:
        return allowed_by(self.constraints)

    def allowed_for(self, key: str) -> LabelRequirement:
        return self.allowed.get(key, LabelRequirement())

    def on(self, key: str) -> list[ParsedRequirement]:
        return [requirement for requirement in self.known if requirement.constraint.key == key]

    def field_of(self, constraint: Constraint) -> Field:
        return self.known[self.constraints.index(constraint)].field

    def without(self, keys: Collection[str]) -> Self:
        if not keys:
            return self
        kept = tuple(each for each in self.known if each.constraint.key not in keys)
        return replace(self, known=kept, is_complete=False)

    def syntax_errors(self) -> Iterator[tuple[ParsedRequirement, str, str]]:
        """Each requirement that Karpenter rejects, with the cause and the remedy."""
        for each in (*self.known, *self.partly_known):
            if error := syntax_error(each.constraint, each.is_label):
                yield each, *error

    def well_formed(self) -> Self:
        return self.without({each.constraint.key for each, _, _ in self.syntax_errors()})


class Target(NamedTuple):
    """The cluster that the objects are for."""

    karpenter: Minor = NEWEST
    kubernetes: Minor | None = None
    deploying: bool = False  # whether they go there as they are, with no envsubst in between


def split_codes(text: str) -> list[str]:
    return [code for part in text.split(",") if (code := part.strip()) and not is_unknown(code)]


def silenced_codes(root: Field) -> list[str]:
    """The codes that an object silences for itself."""
    codes = root["metadata"]["annotations"][IGNORE_ANNOTATION].raw
    return split_codes(codes) if isinstance(codes, str) else []


class ParsedObject:
    def __init__(self, document: Document, target: Target) -> None:
        self.document, self.target = document, target
        self.name, self.title = document.name, document.title
        self.schema_findings, refused = validate(document, target.karpenter)
        body = document.body
        if any((key,) in refused for key in _TYPE_KEYS):
            # The schema has not looked at the spec, so no rule may trust it.
            body = {key: body.get(key) for key in (*_TYPE_KEYS, "metadata")}
        self.root = Field(document, refused, (), body)
        self.metadata, self.spec = self.root["metadata"], self.root["spec"]
        self.silenced = silenced_codes(self.root)


class ParsedClass(ParsedObject):
    def __init__(self, document: Document, target: Target) -> None:
        super().__init__(document, target)
        terms = self.spec["amiSelectorTerms"]
        is_valid = not (terms.refused or self.spec["amiFamily"].refused)
        self._ami_spec = mapping_at(self.spec.raw) if is_valid else {}
        self.family = family_of(self._ami_spec)
        # The family whose stock images the nodes boot; None for the user's own images.
        self.stock_image = alias_family(self._ami_spec)
        self.alias = terms.items()[0]["alias"] if self.stock_image else terms

    @cached_property
    def runnable(self) -> TypeSet:
        return runnable_types(self._ami_spec)

    @cached_property
    def expressions(self) -> list[Field]:
        """The CEL expressions in `kubelet`. They are not evaluated."""
        kubelet = self.spec["kubelet"]
        paths = expressions_in(kubelet.raw) if self.target.karpenter >= OPEN_KUBELET_SINCE else []
        return [kubelet.below(path) for path in paths]

    @cached_property
    def estimated_settings(self) -> NodeSettings:
        """What decides a node's resources, with the default for whatever is not known."""
        spec = {name: self.spec[name].known_data() for name in _RESOURCE_FIELDS}
        cards = [card for card in spec["networkInterfaces"] or () if "networkCardIndex" in card]
        family = self.family and self.family.name
        return NodeSettings.of(spec | {"networkInterfaces": cards, "amiFamily": family})

    @cached_property
    def settings(self) -> NodeSettings | None:
        """What decides a node's resources; None unless all of that is known."""
        is_known = self.family and all(self.spec[name].is_known for name in _RESOURCE_FIELDS)
        return self.estimated_settings if is_known and not self.expressions else None


class ParsedOverlay(ParsedObject):
    def __init__(self, document: Document, target: Target) -> None:
        super().__init__(document, target)
        self.all_requirements = RequirementSet.read(self.spec["requirements"])
        self.requirements = self.all_requirements.well_formed()


class ParsedPool(ParsedObject):
    """A NodePool, with its requirements and its class.

    `all_requirements` is what the user wrote. Each later set leaves out the labels that have one
    more kind of fault, so that a fault gets one finding. Most rules read the last, `requirements`.
    """

    def __init__(
        self, document: Document, target: Target, classes: dict[str, ParsedClass | None]
    ) -> None:
        super().__init__(document, target)
        self.node_spec = self.spec["template"]["spec"]
        self.class_ref = self.node_spec["nodeClassRef"]
        self.class_kind = (self.class_ref["group"].text, self.class_ref["kind"].text)
        # Pools of EKS Auto Mode and of other clouds have other labels and instance types.
        self.on_ec2 = self.class_kind == (CLASS_GROUP, CLASS_KIND)
        name = self.class_ref["name"].raw
        # None if it is defined elsewhere, or in more than one way.
        self.node_class = classes.get(name) if self.on_ec2 and isinstance(name, str) else None
        self.family = self.node_class.family if self.node_class else None

        self.is_retired = self.spec["template"]["metadata"]["annotations"][RETIRE].raw == "true"

        labels = self.spec["template"]["metadata"]["labels"]
        self.all_requirements = RequirementSet.read(self.node_spec["requirements"], labels)
        self.well_formed_requirements = formed = self.all_requirements.well_formed()
        self.possible_requirements = possible = formed.without(
            {c.key for c in formed.constraints if is_unsatisfiable(c, target.karpenter)}
        )
        labelled = {each.constraint.key for each in possible if each.is_label}
        consistent = possible.without({key for key in labelled if possible.allowed[key].impossible})
        self.os_mismatch = self._os_mismatch(consistent)
        self.requirements = consistent.without({OS} if self.os_mismatch else ())

    @property
    def class_types(self) -> TypeSet:
        """The instance types that the pool's class has an image for."""
        return self.node_class.runnable if self.node_class else all_types()

    @cached_property
    def candidates(self) -> TypeSet:
        """The instance types that the pool may launch."""
        return types_meeting(self.requirements.constraints) & self.class_types

    @cached_property
    def candidates_or_all(self) -> TypeSet:
        """The pool's candidate types, or every type where the catalogue cannot tell."""
        required = (each for each in self.requirements.constraints if each.operator == "In")
        lacking = (not_in_catalogue(each.key, each.values) for each in required)
        return all_types() if any(lacking) else self.candidates or all_types()

    def _os_mismatch(self, requirements: RequirementSet) -> ParsedRequirement | None:
        """The first requirement that rules out the operating system of the pool's class."""
        family = self.family
        facts = {OS: family.os, WINDOWS_BUILD: family.windows_build} if family else {}
        on_os = (each for each in requirements if each.constraint.key in facts)
        against = (r for r in on_os if not r.constraint.allowed.has(facts[r.constraint.key]))
        return next(against, None)


SetFindings = Iterator[tuple[ParsedObject, Finding]]
"""Findings about a set of objects, each with the object whose annotation may silence it."""


class ParsedSet:
    """One cluster's objects in the order given, with each pool linked to its class."""

    def __init__(self, documents: Iterable[Document], target: Target) -> None:
        documents = list(documents)
        self.target = target
        self.classes = [ParsedClass(each, target) for each in documents if each.kind == CLASS_KIND]
        by_name: dict[str, ParsedClass | None] = {}
        for node_class in self.classes:
            first = by_name.setdefault(node_class.name, node_class)
            if first and first.spec.raw != node_class.spec.raw:
                by_name[node_class.name] = None
        classes = iter(self.classes)

        def parse(document: Document) -> ParsedObject:
            if document.kind == CLASS_KIND:
                return next(classes)
            if document.kind == "NodePool":
                return ParsedPool(document, target, by_name)
            is_overlay = document.kind == "NodeOverlay"
            return (ParsedOverlay if is_overlay else ParsedObject)(document, target)

        self.objects = list(map(parse, documents))
        self.pools = [each for each in self.objects if isinstance(each, ParsedPool)]
        self.overlays = [each for each in self.objects if isinstance(each, ParsedOverlay)]
