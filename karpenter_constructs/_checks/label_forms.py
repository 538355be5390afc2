"""The values that a well-known label can have, on any instance type that AWS may ever add."""

import re

from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.releases.versions import NEWEST, Minor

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


def is_possible(key: str, value: str, release: Minor = NEWEST) -> bool:
    if key in known.CLOSED_VALUES:
        return value in closed_values(key, release)
    return key not in FORMS or bool(re.fullmatch(FORMS[key][0], value))


def closed_values(key: str, release: Minor) -> tuple[str, ...]:
    values = known.CLOSED_VALUES[key]
    return values if release >= RESERVED_SINCE else tuple(v for v in values if v != "reserved")


def region_of(zone: str) -> str | None:
    match = re.match(known.REGION_PATTERN, zone)
    return match[0] if match else None
