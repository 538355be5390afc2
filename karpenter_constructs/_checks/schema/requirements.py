"""The requirements of a pool or an overlay."""

import re
from collections.abc import Iterator
from typing import Any

from karpenter_constructs._checks.schema import forms
from karpenter_constructs._checks.schema.faults import (
    CONFLICTING_FIELDS,
    INVALID_VALUE,
    MISSING_FIELD,
    Violation,
    quoted,
)
from karpenter_constructs._checks.schema.labels import OVERLAY_LABELS, POOL_LABELS, LabelPolicy
from karpenter_constructs._checks.schema.shapes import (
    INT64,
    TEXT,
    Choice,
    Integer,
    ListOf,
    ObjectOf,
    Rule,
    Shape,
    Text,
)
from karpenter_constructs._model.releases import crds
from karpenter_constructs._model.releases.versions import Minor

_COUNT = re.compile(r"-0+|\+?0*([0-9]{1,19})")


def _values_for(*operators: str) -> Rule:
    def rule(requirement: dict[str, Any], _: Minor) -> Iterator[Violation]:
        operator = requirement.get("operator")
        if operator in operators and requirement.get("values", []) == []:
            remedy = "List at least one, or use Exists to allow any."
            yield Violation(MISSING_FIELD, f"{operator} has no values", remedy, ("values",))

    return rule


def _bound_is_one_number(requirement: dict[str, Any], _: Minor) -> Iterator[Violation]:
    operator, values = requirement.get("operator"), requirement.get("values", [])
    if operator not in ("Gt", "Lt", "Gte", "Lte") or values is None:
        return
    remedy = 'Give one whole number, 0 or more and with no unit, as in ["4"].'
    if len(values) != 1:
        cause = f"{operator} takes one value, not {len(values)}"
        yield Violation(INVALID_VALUE, cause, remedy, ("values",))
    elif values[0] is not None and not _is_count(values[0]):
        cause = f"{operator} cannot compare with {quoted(values[0])}"
        yield Violation(INVALID_VALUE, cause, remedy, ("values", 0))


def _is_count(text: str) -> bool:
    match = _COUNT.fullmatch(text)
    return match is not None and int(match[1] or 0) <= INT64


def _enough_values(requirement: dict[str, Any], _: Minor) -> Iterator[Violation]:
    values, least = requirement.get("values"), requirement.get("minValues")
    if requirement.get("operator") == "In" and values and least and len(values) < least:
        cause = f"minValues is {least}, but values has only {len(values)}"
        remedy = f"List more values, or lower minValues to {len(values)}."
        yield Violation(CONFLICTING_FIELDS, cause, remedy, ("minValues",))


def _requirements(labels: LabelPolicy, *rules: Rule, **more: Shape) -> ListOf:
    fields: dict[str, Shape] = {
        "key": Text(forms.KEY, max_length=316, rules=(labels.key,)),
        "operator": Choice("an operator", crds.OPERATORS),
        "values": ListOf(TEXT),
    }
    requirement = ObjectOf(fields | more, ("key", "operator"), (_bound_is_one_number, *rules))
    return ListOf(requirement, most=100)


POOL_REQUIREMENTS = _requirements(
    POOL_LABELS, _values_for("In"), _enough_values, minValues=Integer(1, 50)
)
OVERLAY_REQUIREMENTS = _requirements(OVERLAY_LABELS, _values_for("In", "NotIn"))
