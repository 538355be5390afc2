"""The few requirements that together leave no instance type, and how to say why."""

from bisect import bisect
from typing import NamedTuple

from karpenter_constructs._checks.candidates import is_retired, label_numbers, types_meeting
from karpenter_constructs._checks.wording import in_words, listed
from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.catalogue import TypeSet, all_types, types_by_value
from karpenter_constructs._model.selection import COMPARISONS, Constraint, values_among
from karpenter_constructs._model.suggestions import nearest

# Of the labels in a conflict, one that names types describes the others best, so is blamed last.
_BLAME_ORDER = {
    known.ARCH: 0,
    known.OS: 2,
    known.CATEGORY: 3,
    known.FAMILY: 4,
    known.INSTANCE_TYPE: 5,
}
_MOST_CHOICES = 20
_FAMILIES_OF = {
    "arm64": "Graviton families such as m7g and c7g",
    "amd64": "Intel or AMD families such as m7i and c7a",
}


class Conflict(NamedTuple):
    """Without any one of its constraints, some type would be left."""

    constraints: tuple[Constraint, ...]
    within: TypeSet  # What the class can run, if that is a part of the conflict; else every type.


def smallest_conflict(constraints: tuple[Constraint, ...], within: TypeSet) -> Conflict:
    if not types_meeting(constraints):
        within = all_types()
    needed = tuple(dict.fromkeys(constraints))
    for constraint in reversed(needed):
        others = tuple(other for other in needed if other != constraint)
        if not types_meeting(others) & within:
            needed = others
    return Conflict(needed, within)


def describe(conflict: Conflict, ami_family: str | None = None) -> tuple[Constraint, str, str]:
    """The constraint to point at, the cause and the remedy."""
    constraints = conflict.constraints
    culprit, *others = sorted(constraints, key=lambda each: _BLAME_ORDER.get(each.key, 1))
    if conflict.within != all_types():
        return (
            culprit,
            f"its class's family, {ami_family}, runs on no type where {_all_of(constraints)}",
            "Choose other instance types, or another AMI family.",
        )
    if not others:
        return culprit, *_alone(culprit)
    if all(other.key == culprit.key for other in others):
        return (
            constraints[-1],
            f"no instance type fits where {_all_of(constraints)}",
            "Requirements on one key must all hold: widen them, or merge them into one list.",
        )
    return culprit, *_against(culprit, tuple(others))


def _all_of(constraints: tuple[Constraint, ...]) -> str:
    return listed(map(in_words, constraints), most=10)


def _alone(constraint: Constraint) -> tuple[str, str]:
    key, first = constraint.key, next(iter(constraint.values), "")
    if constraint.operator == "DoesNotExist":
        return f"{in_words(constraint)}, but every node has that label", "Remove the requirement."
    if key in known.UNITS:
        unit = known.UNITS[key]
        cause = f"{in_words(constraint)}, but known types have {_span(label_numbers(key), unit)}"
        if unit == "MiB" and first.isdecimal() and len(first) < 5:
            return cause, f"The label counts MiB: for {first} GiB, write {int(first) * 1024}."
        if unit == "MiB" and first.isdecimal() and int(first) > label_numbers(key)[-1]:
            return cause, "Write it in MiB, not in bytes."
        if near := _amounts_around(constraint):
            cause = f"{in_words(constraint)}, and no known type has exactly that"
            return cause, f"Write {listed(map(str, near), 'or')}, or a range with Gt and Lt."
        return cause, "Write a value that some instance type has."
    if constraint.operator in COMPARISONS:
        return f"{in_words(constraint)}, but its values are not numbers", "List them with In."
    if constraint.operator == "NotIn":
        return f"{in_words(constraint)}, which leaves no value", "Exclude fewer values."
    if is_retired(key, first):
        return f"{in_words(constraint)}, and AWS has retired {first}", "Choose a current family."
    values = sorted(filter(None, types_by_value(key))) if key in known.TYPE_LABELS else []
    remedy = "Check the spelling."
    if guess := nearest(first, values):
        remedy = f"Did you mean {guess}?"
    elif 0 < len(values) <= _MOST_CHOICES:
        remedy = f"The known values are {listed(values, most=None)}."
    return f"{in_words(constraint)}, and no known type has that", remedy


def _amounts_around(constraint: Constraint) -> list[int]:
    """The two amounts between which a listed one falls; none if it is beyond them all."""
    if constraint.operator != "In" or not constraint.values[0].isdecimal():
        return []
    in_order = label_numbers(constraint.key)
    index = bisect(in_order, int(constraint.values[0]))
    return in_order[index - 1 : index + 1] if 0 < index < len(in_order) else []


def _against(culprit: Constraint, others: tuple[Constraint, ...]) -> tuple[str, str]:
    key = culprit.key
    values = values_among(key, types_meeting(others)) or ()
    if key in known.UNITS and values:
        have = _span(sorted(map(int, values)), known.UNITS[key])
        allow = f"Allow {have}"
    else:
        have = listed(values, "or")
        allow = f"Allow {have}" if values else "Remove this requirement"
    instead = f"loosen {listed(dict.fromkeys(other.key for other in others), 'or')}"
    other = others[0]
    names_types = other.operator == "In" and other.key in (known.FAMILY, known.INSTANCE_TYPE)
    if len(others) == 1 and names_types and key == known.ARCH and len(values) == 1:
        real = [name for name in other.values if name in types_by_value(other.key)]
        fact = f"{listed(real)} {'is' if len(real) == 1 else 'are'} {have}"
        instead = f"choose {_FAMILIES_OF['arm64' if have == 'amd64' else 'amd64']}"
    else:
        outcome = f"it is {have}" if values else "it is not set"
        fact = f"on the types where {_all_of(others)}, {outcome}"
    return f"{in_words(culprit)}, but {fact}", f"{allow}, or {instead}."


def _span(numbers: list[int], unit: str) -> str:
    few = len(numbers) <= 12
    text = listed(map(str, numbers), "or", most=12) if few else f"{numbers[0]} to {numbers[-1]}"
    return f"{text} {unit}".rstrip()
