"""Requirements of a pool or an overlay that no instance type meets, or too few, and why."""

from bisect import bisect
from collections.abc import Iterator
from functools import lru_cache

from karpenter_constructs._checks.label_values import (
    is_retired,
    keys_open_to_new_types,
    label_numbers,
    not_in_catalogue,
    types_meeting,
)
from karpenter_constructs._checks.parsed import ParsedOverlay, ParsedPool
from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.allocatable import EFA, GPU_RESOURCES, NEURON, NEURON_CORE, POD_ENI
from karpenter_constructs._model.ami_families import features_of
from karpenter_constructs._model.catalogue import TypeSet, all_types, types_by_value
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.plain_data import mapping_at
from karpenter_constructs._model.selection import (
    COMPARISONS,
    Constraint,
    LabelRequirement,
    values_among,
)
from karpenter_constructs._model.wording import did_you_mean, in_words, listed

NO_INSTANCE_TYPE = Code("requirements/no-instance-type")
NOT_IN_CATALOGUE = Code("requirements/not-in-catalogue")
NO_RESERVATION = Code("requirements/no-reservation")
MIN_VALUES = Code("requirements/min-values")
REJECTED = Code("overlays/rejected")
MATCHES_NOTHING = Code("overlays/matches-nothing")

_IF_NEW = "If AWS does offer it, silence this code."

_KARPENTERS_OWN = (EFA, NEURON, NEURON_CORE, POD_ENI, GPU_RESOURCES["habana"])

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

_Constraints = tuple[Constraint, ...]


def no_instance_type(pool: ParsedPool) -> Iterator[Finding]:
    if pool.candidates:
        yield from _names_not_in_catalogue(pool)
        return
    family = pool.node_class and (pool.node_class.stock_image or pool.family)
    constraints, within = pool.requirements.constraints, pool.class_types
    # A conflict among the constraints that no later instance type can resolve is an error.
    open_keys = keys_open_to_new_types(constraints)
    fixed = tuple(constraint for constraint in constraints if constraint.key not in open_keys)
    is_certain = not types_meeting(fixed) & within
    at_fault = fixed if is_certain else constraints
    culprit, cause, remedy = _why_none(at_fault, within, family and family.name)
    place = pool.requirements.field_of(culprit).place
    if is_certain:
        yield NO_INSTANCE_TYPE.at(place, f"{pool.title} can launch nothing", cause, remedy)
    else:
        summary = f"{pool.title} can launch no known instance type"
        yield NOT_IN_CATALOGUE.at(place, summary, cause, f"{remedy} {_IF_NEW}")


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
        hint = None if key in known.UNITS else did_you_mean(names[0], alike, cutoff=0.8)
        cause = f"{key} is {listed(names, 'or')} on no known instance type"
        found.append((cause, hint or "Check the spelling."))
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


def _needs_reservation(key: str, allowed: LabelRequirement) -> bool:
    if key == known.CAPACITY_TYPE:
        return allowed.has("reserved") and not (allowed.has("on-demand") or allowed.has("spot"))
    return key in known.RESERVATION_LABELS and not (allowed.absent or allowed.forgets_presence)


def features_of_class(pool: ParsedPool) -> Iterator[Finding]:
    if not pool.node_class:
        return
    spec = pool.node_class.spec
    for path, feature, supporting in features_of(mapping_at(spec.raw)):
        field = spec.below(path)
        if not field.refused and not pool.candidates_or_all & supporting:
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
        if not (wanted and pool.candidates):
            continue
        place, stranded = field["minValues"].place, f"{pool.title} can launch nothing"
        if key not in known.WELL_KNOWN:
            cause = f"minValues counts values among instance types, and none has {key}"
            yield MIN_VALUES.at(place, stranded, cause, "Remove minValues.")
        elif (values := _values_left(pool, key)) is not None and len(values) < wanted:
            left = f"{len(values)} ({listed(values)})" if values else "none"
            cause = f"it asks for {wanted} values of {key}, and the requirements leave {left}"
            is_of_type = key in known.TYPE_LABELS
            more = "instance types" if is_of_type else "values"
            remedy = f"Lower minValues, or allow more {more}."
            if is_of_type and _more_may_exist(pool):
                summary = f"{pool.title} allows too few known instance types"
                yield NOT_IN_CATALOGUE.at(place, summary, cause, remedy)
            else:
                yield MIN_VALUES.at(place, stranded, cause, remedy)


def _values_left(pool: ParsedPool, key: str) -> tuple[str, ...] | None:
    """The values that a pool leaves for a label, for `minValues` to count.

    A NodeClaim is refused unless it lists as many values as `minValues`, whatever the label.
    """
    only = pool.requirements.allowed[key].only
    if only is not None and key not in known.TYPE_LABELS:
        return tuple(sorted(only))
    return values_among(key, pool.candidates)


def _more_may_exist(pool: ParsedPool) -> bool:
    """Whether the pool names what the catalogue lacks, or keeps to generations still growing."""
    keys = keys_open_to_new_types(pool.requirements.constraints)
    if keys != {known.GENERATION}:
        return bool(keys)
    generations = pool.requirements.allowed[known.GENERATION]
    return not any(generations.has(str(old)) for old in label_numbers(known.GENERATION)[:-2])


def rejected(overlay: ParsedOverlay) -> Iterator[Finding]:
    summary = f"Karpenter never applies {overlay.title}"
    for each, cause, remedy in overlay.all_requirements.syntax_errors():
        yield REJECTED.at(each.field.place, summary, cause, remedy)
    for name, field in overlay.spec["capacity"].entries().items():
        if name in _KARPENTERS_OWN:
            yield REJECTED.at(field.place, summary, f"only Karpenter may set {name}", "Remove it.")


def matches_nothing(overlay: ParsedOverlay) -> Iterator[Finding]:
    constraints = overlay.requirements.constraints
    if not types_meeting(constraints) and not any(rejected(overlay)):
        culprit, cause, remedy = _why_none(constraints, all_types())
        summary = f"{overlay.title} matches no instance type in the catalogue"
        place = overlay.requirements.field_of(culprit).place
        yield MATCHES_NOTHING.at(place, summary, cause, remedy)


def _smallest_conflict(constraints: _Constraints, within: TypeSet) -> _Constraints:
    """A minimal set of constraints that no type meets: without any one, some type would."""
    needed = tuple(dict.fromkeys(constraints))
    for constraint in reversed(needed):
        others = tuple(other for other in needed if other != constraint)
        if not types_meeting(others) & within:
            needed = others
    return needed


@lru_cache(maxsize=1024)
def _why_none(
    written: _Constraints, within: TypeSet, ami_family: str | None = None
) -> tuple[Constraint, str, str]:
    """The constraint to point at, the cause and the remedy. `within` is what the class can run."""
    if not types_meeting(written):
        within = all_types()  # The class is no part of the conflict.
    constraints = _smallest_conflict(written, within)
    culprit, *others = sorted(constraints, key=lambda each: _BLAME_ORDER.get(each.key, 1))
    if within != all_types():
        cause = f"its class's family, {ami_family}, runs on no type where {_all_of(constraints)}"
        return culprit, cause, "Choose other instance types, or another AMI family."
    if not others:
        return culprit, *_alone(culprit)
    if all(other.key == culprit.key for other in others):
        remedy = "Requirements on one key must all hold: widen them, or merge them into one list."
        return constraints[-1], f"no instance type fits where {_all_of(constraints)}", remedy
    return culprit, *_against(culprit, tuple(others))


def _all_of(constraints: _Constraints) -> str:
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
    if 0 < len(values) <= _MOST_CHOICES:
        remedy = f"The known values are {listed(values, most=None)}."
    cause = f"{in_words(constraint)}, and no known type has that"
    return cause, did_you_mean(first, values) or remedy


def _amounts_around(constraint: Constraint) -> list[int]:
    """The two amounts between which a listed one falls; none if it is beyond them all."""
    if constraint.operator != "In" or not constraint.values[0].isdecimal():
        return []
    in_order = label_numbers(constraint.key)
    index = bisect(in_order, int(constraint.values[0]))
    return in_order[index - 1 : index + 1] if 0 < index < len(in_order) else []


def _against(culprit: Constraint, others: _Constraints) -> tuple[str, str]:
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
