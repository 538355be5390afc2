"""Requirements that no instance type meets, or too few."""

from collections.abc import Iterator
from functools import lru_cache, reduce
from typing import NamedTuple

from karpenter_constructs._checks.candidates import (
    candidates,
    candidates_or_all,
    class_types,
    is_retired,
    keys_open_to_new_types,
    label_numbers,
    not_in_catalogue,
    types_meeting,
)
from karpenter_constructs._checks.conflicts import describe, smallest_conflict
from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedPool
from karpenter_constructs._checks.wording import in_words, listed
from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.catalogue import TypeSet, types_by_value
from karpenter_constructs._model.class_features import features_of
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.selection import Allowed, Constraint, allowed_by, values_among
from karpenter_constructs._model.suggestions import nearest

NO_INSTANCE_TYPE = Code("requirements/no-instance-type")
NOT_IN_CATALOGUE = Code("requirements/not-in-catalogue")
NO_RESERVATION = Code("requirements/no-reservation")
MIN_VALUES = Code("requirements/min-values")

_IF_NEW = "If AWS does offer it, silence this code."


class _Verdict(NamedTuple):
    certain: bool
    culprit: Constraint
    cause: str
    remedy: str


def no_instance_type(pool: ParsedPool) -> Iterator[Finding]:
    if candidates(pool):
        yield from _names_not_in_catalogue(pool)
        return
    node_class = pool.node_class
    family = node_class and (node_class.stock_image or node_class.family)
    verdict = _why_none(pool.requirements.constraints, class_types(pool), family and family.name)
    place = pool.requirements.field_of(verdict.culprit).place
    if verdict.certain:
        summary = f"{pool.title} can launch nothing"
        yield NO_INSTANCE_TYPE.at(place, summary, verdict.cause, verdict.remedy)
    else:
        summary = f"{pool.title} can launch no known instance type"
        yield NOT_IN_CATALOGUE.at(place, summary, verdict.cause, f"{verdict.remedy} {_IF_NEW}")


@lru_cache(maxsize=1024)
def _why_none(constraints: tuple[Constraint, ...], within: TypeSet, family: str | None) -> _Verdict:
    # A conflict among the constraints that no later instance type can resolve is an error.
    open_keys = keys_open_to_new_types(constraints)
    fixed = tuple(constraint for constraint in constraints if constraint.key not in open_keys)
    certain = not types_meeting(fixed) & within
    conflict = smallest_conflict(fixed if certain else constraints, within)
    return _Verdict(certain, *describe(conflict, family))


def _names_not_in_catalogue(pool: ParsedPool) -> Iterator[Finding]:
    for constraint, field, _ in pool.requirements:
        for cause, remedy in _lacking(constraint) if constraint.operator == "In" else ():
            summary = f"{pool.title} lists a value that no known instance type has"
            yield NOT_IN_CATALOGUE.at(field.place, summary, cause, f"{remedy} {_IF_NEW}")


@lru_cache(maxsize=4096)
def _lacking(constraint: Constraint) -> list[tuple[str, str]]:
    """The causes and remedies for the values that no known type has."""
    key, found = constraint.key, []
    lacking = not_in_catalogue(key, constraint.values)
    if retired := [name for name in lacking if is_retired(key, name)]:
        found.append((f"AWS has retired {listed(retired)}", "List current ones only."))
    if names := [name for name in lacking if not is_retired(key, name)]:
        # Among all 1,400 names, the search would take longer than every other rule together.
        alike = (name for name in types_by_value(key) if name and name[:2] == names[0][:2])
        guess = None if key in known.UNITS else nearest(names[0], alike, cutoff=0.8)
        cause = f"{key} is {listed(names, 'or')} on no known instance type"
        found.append((cause, f"Did you mean {guess}?" if guess else "Check the spelling."))
    return found


def no_reservation(pool: ParsedPool) -> Iterator[Finding]:
    if not pool.node_class:
        return
    terms = pool.node_class.spec["capacityReservationSelectorTerms"]
    if not (terms.absent or terms.raw == []):
        return
    for constraint, field, _ in pool.requirements:
        if _needs_reservation(constraint.key, pool.requirements.allowed[constraint.key]):
            yield NO_RESERVATION.at(
                field.place,
                f"{pool.title} can launch nothing",
                f"{in_words(constraint)}, but {pool.node_class.title} selects no reservation",
                "Give the class capacityReservationSelectorTerms, or allow other capacity.",
            )
            return


def _needs_reservation(key: str, allowed: Allowed) -> bool:
    if key == known.CAPACITY_TYPE:
        return allowed.has("reserved") and not (allowed.has("on-demand") or allowed.has("spot"))
    return key in known.RESERVATION_LABELS and not (allowed.absent or allowed.forgets_presence)


def features_of_class(pool: ParsedPool) -> Iterator[Finding]:
    if not pool.node_class:
        return
    spec = pool.node_class.spec
    for path, feature, supporting in features_of(spec.raw) if isinstance(spec.raw, dict) else ():
        field = reduce(Field.__getitem__, map(str, path), spec)
        if not field.refused and not candidates_or_all(pool) & supporting:
            # AWS extends features to types that it has sold for years.
            yield NOT_IN_CATALOGUE.at(
                field.place,
                f"{pool.title} can launch no known instance type",
                f"{pool.node_class.title} asks for {feature}, which none of the pool's types has",
                f"Allow types that have it. {_IF_NEW}",
            )


def min_values(pool: ParsedPool) -> Iterator[Finding]:
    for constraint, field, _ in pool.requirements:
        key, wanted = constraint.key, constraint.min_values
        if not wanted or not (types := candidates(pool)):
            continue
        place = field["minValues"].place
        if key not in known.WELL_KNOWN:
            cause = f"minValues counts values among instance types, and none has {key}"
            yield MIN_VALUES.at(
                place, f"{pool.title} can launch nothing", cause, "Remove minValues."
            )
        elif (values := _values_left(pool, key, types)) is not None and len(values) < wanted:
            left = f"{len(values)} ({listed(values)})" if values else "none"
            cause = f"it asks for {wanted} values of {key}, and the requirements leave {left}"
            is_of_type = key in known.TYPE_LABELS
            remedy = (
                f"Lower minValues, or allow more {'instance types' if is_of_type else 'values'}."
            )
            if is_of_type and _more_may_exist(pool.requirements.constraints):
                summary = f"{pool.title} allows too few known instance types"
                yield NOT_IN_CATALOGUE.at(place, summary, cause, remedy)
            else:
                yield MIN_VALUES.at(place, f"{pool.title} can launch nothing", cause, remedy)


def _values_left(pool: ParsedPool, key: str, types: TypeSet) -> tuple[str, ...] | None:
    """A NodeClaim is refused unless it lists as many values as `minValues`, whatever the label."""
    only = pool.requirements.allowed[key].only
    if only is not None and key not in known.TYPE_LABELS:
        return tuple(sorted(only))
    return values_among(key, types)


def _more_may_exist(constraints: tuple[Constraint, ...]) -> bool:
    """Whether the pool names what the catalogue lacks, or keeps to generations still growing."""
    keys = keys_open_to_new_types(constraints)
    if keys != {known.GENERATION}:
        return bool(keys)
    generations = allowed_by(constraints)[known.GENERATION]
    return not any(generations.has(str(old)) for old in label_numbers(known.GENERATION)[:-2])
