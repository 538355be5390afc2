"""Rules that many objects share: which fields, and which keys, go together."""

from collections.abc import Iterator
from typing import Any

from karpenter_constructs._checks.schema.faults import (
    CONFLICTING_FIELDS,
    MISSING_FIELD,
    Violation,
    not_among,
)
from karpenter_constructs._checks.schema.shapes import Rule
from karpenter_constructs._checks.wording import listed
from karpenter_constructs._model.releases.versions import Minor


def any_of(*names: str) -> Rule:
    def rule(fields: dict[str, Any], _: Minor) -> Iterator[Violation]:
        if fields.keys().isdisjoint(names):
            choice = listed(names, "or")
            yield Violation(MISSING_FIELD, f"it has no {choice}", f"Add {choice}.")

    return rule


def excludes(name: str, *others: str, remedy: str = "Remove one or the other.") -> Rule:
    """`name` excludes each of the others."""

    def rule(fields: dict[str, Any], _: Minor) -> Iterator[Violation]:
        if name in fields and (beside := [other for other in others if other in fields]):
            cause = f"{name} cannot be set together with {listed(beside, 'and')}"
            yield Violation(CONFLICTING_FIELDS, cause, remedy, (name,))

    return rule


def keys_among(what: str, *known: str) -> Rule:
    def rule(mapping: dict[str, Any], _: Minor) -> Iterator[Violation]:
        return (not_among(key, known, what, (key,)) for key in mapping if key not in known)

    return rule
