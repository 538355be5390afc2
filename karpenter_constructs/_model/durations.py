"""Durations as Go reads and writes them, such as `720h` and `1h30m`."""

import re
from datetime import timedelta

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = re.compile(rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_SECONDS)})", re.ASCII)
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_TERM.pattern})+)", re.ASCII)

# Go counts nanoseconds in 64 bits, which last for about 292 years.
_MOST_SECONDS = (2**63 - 1) / 1e9


def parse_duration(value: object) -> timedelta | None:
    """The time that Go reads from this text; None where it reads none, as for `Never` or `30d`."""
    if not isinstance(value, str) or not _DURATION.fullmatch(value):
        return None
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _TERM.findall(value))
    if seconds > _MOST_SECONDS:
        return None
    return timedelta(seconds=-seconds if value.startswith("-") else seconds)


def format_duration(duration: timedelta) -> str:
    """The whole seconds of a duration in their shortest form: `720h`, `1h30m`, `0s`."""
    minutes, seconds = divmod(int(abs(duration).total_seconds()), 60)
    hours, minutes = divmod(minutes, 60)
    terms = zip((hours, minutes, seconds), "hms", strict=True)
    text = "".join(f"{count}{unit}" for count, unit in terms if count)
    return f"-{text}" if text and duration < timedelta() else text or "0s"
