"""The requirements of a pool or an overlay, each with the field that it was written in."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._model.selection import Allowed, Constraint, allowed_by


class ParsedRequirement(NamedTuple):
    """A requirement, or a label of a pool's template, which Karpenter reads as one."""

    constraint: Constraint
    field: Field
    is_label: bool = False


@dataclass(frozen=True, eq=False)
class RequirementSet:
    """Iterates over those that are known offline. The others can only leave fewer types."""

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
    def allowed(self) -> dict[str, Allowed]:
        return allowed_by(self.constraints)

    def on(self, key: str) -> list[ParsedRequirement]:
        return [requirement for requirement in self.known if requirement.constraint.key == key]

    def field_of(self, constraint: Constraint) -> Field:
        return self.known[self.constraints.index(constraint)].field

    def without(self, keys: Collection[str]) -> Self:
        if not keys:
            return self
        kept = tuple(each for each in self.known if each.constraint.key not in keys)
        return replace(self, known=kept, is_complete=False)
