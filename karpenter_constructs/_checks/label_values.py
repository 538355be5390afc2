"""The values that a label can have: by its syntax, in the catalogue, and on later types."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from karpenter_constructs._checks.schema.forms import METADATA_KEY
from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.catalogue import TypeSet, all_types, types_by_value
from karpenter_constructs._model.releases.versions import NEWEST, Minor
from karpenter_constructs._model.selection import (
    Constraint,
    LabelRequirement,
    allowed_by,
    types_allowing,
)
from karpenter_constructs._model.wording import listed

NAME_SYNTAX = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
KEY_REMEDY = f"Write {NAME_SYNTAX}, after an optional lower-case 'domain/'."

RESERVED_SINCE = Minor(1, 3)
_WORDS = r"[a-z0-9][-a-z0-9_.]*"

# The form of every value, those that AWS has yet to add included, and an example.
FORMS = {
    known.ZONE: (rf"{known.REGION_PATTERN}([a-z]|-.+)", "eu-west-1a"),
    known.ZONE_ID: (r"[a-z]+\d+(-[a-z0-9]+)+", "euw1-az1"),
    known.REGION: (known.REGION_PATTERN, "eu-west-1"),
    known.INSTANCE_TYPE: (r"[-a-z0-9]+\.[-a-z0-9]+", "m7g.large"),
    known.FAMILY: (r"[-a-z]+\d[-a-z0-9]*", "m7g"),
    known.CATEGORY: (r"[a-z]+", "m"),
    known.SIZE: (r"[-a-z0-9]+", "2xlarge"),
    known.WINDOWS_BUILD: (r"\d+\.\d+\.\d+", "10.0.20348"),
    known.CPU_MANUFACTURER: (_WORDS, "intel"),
    known.GPU_MANUFACTURER: (_WORDS, "nvidia"),
    known.GPU_NAME: (_WORDS, "a10g"),
    known.ACCELERATOR_MANUFACTURER: (_WORDS, "aws"),
    known.ACCELERATOR_NAME: (_WORDS, "inferentia"),
    **dict.fromkeys(known.UNITS, (r"0|[1-9]\d{0,17}", "8")),
}

# How many times the catalogue's largest amount a later instance type might have.
_ROOM_TO_GROW = 4

# In EC2's API model, and offered in no recorded region.
_RETIRED = {
    *("cc1", "cc2", "cg1", "cr1", "f1", "g2", "g3", "g3s", "hi1", "hs1", "p2", "p3"),
    *("u-9tb1", "u-12tb1", "u-18tb1", "u-24tb1", "u-6tb1.metal", "i3.metal"),
}


def is_qualified_name(text: str) -> bool:
    return bool(METADATA_KEY.accepts(text))


def _is_label_value(text: str) -> bool:
    return not text or ("/" not in text and is_qualified_name(text))


@lru_cache(maxsize=4096)
def syntax_error(constraint: Constraint, is_label: bool) -> tuple[str, str] | None:
    """The cause and the remedy, if Karpenter rejects this after the API server has let it in."""
    if not is_qualified_name(constraint.key):
        return f'"{constraint.key}" is not a valid label key', KEY_REMEDY
    if constraint.key == known.NODE_CLASS:
        return f"Karpenter sets {known.NODE_CLASS} itself", "Remove it."
    if not (invalid := [value for value in constraint.values if not _is_label_value(value)]):
        return None
    cause = "no label can have the value " + listed((f'"{value}"' for value in invalid), "or")
    if not is_label and re.search(r"[*, ]", invalid[0]):
        return cause, "List each value in full, as an item of its own."
    return cause, f"Write {NAME_SYNTAX}."


def is_possible(key: str, value: str, release: Minor = NEWEST) -> bool:
    if key in known.CLOSED_VALUES:
        return value in closed_values(key, release)
    return key not in FORMS or bool(re.fullmatch(FORMS[key][0], value))


@lru_cache(maxsize=4096)
def impossible_values(constraint: Constraint, release: Minor) -> tuple[str, ...]:
    values = constraint.values if constraint.operator in ("In", "NotIn") else ()
    return tuple(value for value in values if not is_possible(constraint.key, value, release))


def is_unsatisfiable(constraint: Constraint, release: Minor) -> bool:
    """Whether this allows only values that its label can never have."""
    impossible = impossible_values(constraint, release)
    return constraint.operator == "In" and 0 < len(impossible) == len(constraint.values)


def closed_values(key: str, release: Minor) -> tuple[str, ...]:
    values = known.CLOSED_VALUES[key]
    return values if release >= RESERVED_SINCE else tuple(v for v in values if v != "reserved")


def region_of(zone: str) -> str | None:
    match = re.match(known.REGION_PATTERN, zone)
    return match[0] if match else None


@lru_cache(maxsize=4096)
def types_meeting(constraints: tuple[Constraint, ...]) -> TypeSet:
    """The types that Karpenter would choose from, which can be more than a plain reading gives."""
    types = all_types()
    for key, allowed in allowed_by(constraints).items():
        as_read = allowed._replace(absent=True) if allowed.forgets_presence else allowed
        types &= types_allowing(key, as_read)
    return types


@lru_cache(maxsize=64)
def label_numbers(key: str) -> list[int]:
    """The values of a numeric label in the catalogue, from least to most."""
    return sorted(int(value) for value in types_by_value(key) if value)


def not_in_catalogue(key: str, values: Iterable[str]) -> list[str]:
    """The values that no type in the catalogue has, although a later type may."""
    if key not in known.TYPE_LABELS or key in known.CLOSED_VALUES:
        return []
    lacking = [v for v in values if v not in types_by_value(key) and is_possible(key, v)]
    return [v for v in lacking if _may_exist_later(key, int(v))] if key in known.UNITS else lacking


def is_retired(key: str, value: str) -> bool:
    """Whether this names a family or an instance type that AWS no longer offers."""
    names_types = key in (known.FAMILY, known.INSTANCE_TYPE)
    return names_types and not _RETIRED.isdisjoint((value, value.partition(".")[0]))


def _may_exist_later(key: str, amount: int) -> bool:
    most = label_numbers(key)[-1]
    return most < amount and (key == known.GENERATION or amount <= most * _ROOM_TO_GROW)


def keys_open_to_new_types(constraints: Sequence[Constraint]) -> set[str]:
    """The labels whose constraints may be met by a type that is newer than the catalogue."""
    keys, named_in_full = set(), False
    allowed = allowed_by(constraints)
    for key, values in allowed.items():
        if not_in_catalogue(key, values.only or ()):
            keys.add(key)
        elif values.only and key in (known.FAMILY, known.INSTANCE_TYPE):
            named_in_full = True
    if not named_in_full:
        keys.update(key for key, values in allowed.items() if _allows_newer_types(key, values))
    return keys


def _allows_newer_types(key: str, allowed: LabelRequirement) -> bool:
    if key == known.GENERATION and allowed.has(str(label_numbers(key)[-1])):
        return True
    return key in known.UNITS and allowed.low is not None and _may_exist_later(key, allowed.low)
