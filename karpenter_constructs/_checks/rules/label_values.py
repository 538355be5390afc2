"""Values that a well-known label can never have."""

from collections.abc import Iterator

from karpenter_constructs._checks.label_forms import (
    FORMS,
    RESERVED_SINCE,
    closed_values,
    impossible_values,
    is_possible,
    is_unsatisfiable,
    region_of,
)
from karpenter_constructs._checks.parsed import ParsedPool
from karpenter_constructs._checks.wording import listed
from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.catalogue import types_by_value
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.quantities import MI, parse_quantity
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.selection import Allowed
from karpenter_constructs._model.suggestions import nearest

NO_POSSIBLE_VALUE = Code("requirements/impossible-value")
UNUSED_VALUE = Code("requirements/idle-value")
MEANT_AS_GIB = Code("requirements/meant-as-gib")

_LEAST_MIB = 512

# A value in the form of one of these labels was probably meant for it.
_NEIGHBOURS = (
    (known.ZONE, known.ZONE_ID, known.REGION),
    (known.INSTANCE_TYPE, known.FAMILY, known.CATEGORY),
)
_SYNONYMS = {"x86_64": "amd64", "x86-64": "amd64", "x86": "amd64", "aarch64": "arm64"}


def values_that_never_match(pool: ParsedPool) -> Iterator[Finding]:
    release = pool.target.karpenter
    for constraint, field, is_label in pool.well_formed_requirements:
        if wrong := impossible_values(constraint, release):
            is_fatal = is_unsatisfiable(constraint, release)
            yield (NO_POSSIBLE_VALUE if is_fatal else UNUSED_VALUE).at(
                (field if is_label else field["values"]).place,
                f"{pool.title} {'can launch nothing' if is_fatal else 'lists an unused value'}",
                f"{constraint.key} is never {listed(wrong, 'or')}",
                _remedy(constraint.key, wrong[0], release),
            )


def _remedy(key: str, value: str, release: Minor) -> str:
    if value in known.CLOSED_VALUES.get(key, ()):
        return f"Use Karpenter {RESERVED_SINCE} or later, which has {value} capacity."
    if key in known.CLOSED_VALUES:
        values = closed_values(key, release)
        guess = _SYNONYMS.get(value.lower()) or nearest(value, values)
        return f"Write {guess if guess in values else listed(values, 'or')}."
    if key in known.UNITS:
        return _number_remedy(key, value)
    if is_possible(key, value.lower(), release):
        return f"Write {value.lower()}."
    neighbours = next((group for group in _NEIGHBOURS if key in group), ())
    if meant := next((label for label in neighbours if is_possible(label, value, release)), None):
        return f"Put {value} under {meant}, or write a value such as {FORMS[key][1]}."
    if key in known.TYPE_LABELS and (guess := nearest(value, filter(None, types_by_value(key)))):
        return f"Write {guess}."
    return f"Write a value such as {FORMS[key][1]}."


def _number_remedy(key: str, value: str) -> str:
    unit, amount = known.UNITS[key], parse_quantity(value)
    if unit == "MiB" and amount and amount >= MI:
        return f"Write {amount // MI}: the label counts MiB, with no unit."
    return f"Write a whole number of {unit}." if unit else "Write a whole number."


def bounds_meant_as_gib(pool: ParsedPool) -> Iterator[Finding]:
    """An upper bound this low allows nothing, and is an error. A lower one has no effect."""
    for constraint, field, _ in pool.possible_requirements:
        key, operator, values = constraint.key, constraint.operator, constraint.values
        if operator in ("Gt", "Gte") and known.UNITS.get(key) == "MiB":
            bound = int(values[0]) if len(values) == 1 and values[0].isdecimal() else 0
            if 1 < bound < _LEAST_MIB:
                yield MEANT_AS_GIB.at(
                    field["values"].place,
                    f"{pool.title} allows less memory than it seems to",
                    f"{key} counts MiB, and no instance type has as few as {bound}",
                    f"For {bound} GiB, write {bound * 1024}.",
                )


def zones_of_other_regions(pool: ParsedPool) -> Iterator[Finding]:
    """A cluster is in one region, and the name of a zone starts with that of its region."""
    requirements = pool.possible_requirements
    if not (zones := requirements.allowed.get(known.ZONE, Allowed()).only):
        return
    regions = sorted({region for zone in zones if (region := region_of(zone))})
    place = requirements.on(known.ZONE)[0].field.place
    required = requirements.allowed.get(known.REGION, Allowed())
    if regions and required.only and required.only.isdisjoint(regions):
        wanted = listed(sorted(required.only), "or")
        cause = f"its zones are in {listed(regions)}, but {known.REGION} is {wanted}"
        remedy = "Remove the requirement on the region, or list zones of that region."
        yield NO_POSSIBLE_VALUE.at(place, f"{pool.title} can launch nothing", cause, remedy)
    elif len(regions) > 1:
        cause = f"its zones are in {listed(regions)}, and a cluster is in one region"
        remedy = "List only zones of the cluster's region."
        yield UNUSED_VALUE.at(place, f"{pool.title} lists an unused value", cause, remedy)
