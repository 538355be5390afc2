"""Kubernetes quantities, such as `500m`, `1.5Gi` and `1e3`."""

import math
import re
from fractions import Fraction

from karpenter_constructs._model.unknowns import is_token

MI, GI = 2**20, 2**30

_BINARY = {f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {
    suffix: Fraction(1000) ** power
    for power, suffix in enumerate(("n", "u", "m", "", "k", "M", "G", "T", "P", "E"), -3)
}
_UNITS = _BINARY | _DECIMAL

# The digits are bounded, so that no input makes the arithmetic slow.
_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:\d{1,64}(?:\.\d{0,64})?|\.\d{1,64}))"
    r"(?:[eE](?P<exponent>[+-]?\d{1,2})|(?P<unit>[A-Za-z]{0,2}))",
    re.ASCII,
)


def parse_quantity(value: object) -> Fraction | None:
    """The exact amount, in cores, bytes or pieces; None for what is no quantity, or not known."""
    if isinstance(value, bool) or is_token(value):
        return None
    if isinstance(value, int):
        return Fraction(value)
    if isinstance(value, float):
        return Fraction(str(value)) if math.isfinite(value) else None
    match = _QUANTITY.fullmatch(value) if isinstance(value, str) else None
    if not match:
        return None
    scale = (
        Fraction(10) ** int(match["exponent"]) if match["exponent"] else _UNITS.get(match["unit"])
    )
    return None if scale is None else Fraction(match["number"]) * scale


def format_bytes(amount: Fraction | float) -> str:
    """A size for people, in the largest binary unit that it fills: `1.5Gi`."""
    for suffix, size in reversed(_BINARY.items()):
        if abs(float(amount)) >= size:
            return f"{round(float(amount / size), 2):g}{suffix}"
    return f"{float(amount):g}"
