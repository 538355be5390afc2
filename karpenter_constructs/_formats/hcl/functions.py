"""The few of Terraform's functions and operators that maps of pools are commonly built with."""

import operator
from collections.abc import Callable
from typing import Any

from karpenter_constructs._formats.source import Spot
from karpenter_constructs._formats.yaml_scalars import typed

Value = tuple[Any, Spot]


def as_text(data: Any) -> str:
    if isinstance(data, bool):
        return str(data).lower()
    if not isinstance(data, str | int | float):
        raise TypeError(data)
    return str(data)


def as_number(data: Any) -> Any:
    number: Any = typed(data) if isinstance(data, str) else data
    if type(number) not in (int, float) or abs(number) > 2**64:
        raise TypeError(data)
    return int(number) if number == int(number) else number


def _arithmetic(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: as_number(function(as_number(left), as_number(right)))


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": _arithmetic(operator.add),
    "-": _arithmetic(operator.sub),
    "*": _arithmetic(operator.mul),
    "/": _arithmetic(operator.truediv),
    "==": operator.eq,
    "!=": operator.ne,
    "&&": operator.and_,
    "||": operator.or_,
}

# Text may hold a variable's marker, which these would keep whole.
SPLICING: dict[str, Callable[..., Any]] = {
    "tostring": as_text,
    "join": lambda separator, items: as_text(separator).join(map(as_text, _listed(items))),
}
# These need their arguments known.
COMPUTING: dict[str, Callable[..., Any]] = {
    "tonumber": as_number,
    "lower": lambda text: as_text(text).lower(),
    "upper": lambda text: as_text(text).upper(),
    "trimspace": lambda text: as_text(text).strip(),
    "split": lambda separator, text: as_text(text).split(as_text(separator)),
}


def _listed(data: Any) -> list[Any]:
    if not isinstance(data, list):
        raise TypeError(data)
    return data


def _merge(line: int, *maps: Value) -> Value:
    data: dict[str, Any] = {}
    spots: dict[str, Spot] = {}
    for each, (own_line, inner) in maps:
        if each is not None:
            data |= {**each}
            spots |= inner if isinstance(inner, dict) else dict.fromkeys(each, (own_line, None))
    return data, (line, spots)


def _concat(line: int, *lists: Value) -> Value:
    data: list[Any] = []
    spots: list[Spot] = []
    for each, (own_line, inner) in lists:
        data += _listed(each)
        spots += inner if isinstance(inner, list) else [(own_line, None)] * len(each)
    return data, (line, spots)


# These keep each item's line.
REARRANGING: dict[str, Callable[..., Value]] = {
    "merge": _merge,
    "concat": _concat,
    "tomap": _merge,
    "tolist": _concat,
}
