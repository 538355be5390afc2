"""Terraform's functions on collections, numbers and types.

Each takes the line of its call and then its arguments. Items keep their own lines.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress

from karpenter_constructs._terraform.hcl.type_conversion import (
    are_equal,
    collection,
    convert,
    type_of,
    unify,
)
from karpenter_constructs._terraform.hcl.values import (
    ANY,
    BOOL,
    NUMBER,
    STRING,
    InvalidError,
    Line,
    Type,
    UnknownError,
    Value,
    as_bool,
    as_dict,
    as_integer,
    as_list,
    as_number,
    as_text,
    check_count,
    known,
    partly_known,
    plain,
)

Function = Callable[..., Value]

_LONGEST_RANGE = 1024
_LARGEST_SOUGHT = 8


def _to(wanted: Type) -> Function:
    return lambda _, value: convert(value if wanted == STRING else partly_known(value), wanted)


def _sequence(value: Value) -> list[Value]:
    if value.kind == "set":
        raise UnknownError("a set has no order")
    return as_list(value)


def _merge(line: Line, *maps: Value) -> Value:
    given = [each for each in maps if each.data is not None]
    merged: dict[str, Value] = {}
    for each in given:
        # A key that is unknown stays as it is: tags often have the cluster's name in theirs.
        merged |= each.data if isinstance(each.data, dict) else as_dict(each)
    if maps and not given:
        raise UnknownError("it merges only nulls")
    is_one_map_type = all(each.type and each.type == maps[0].type for each in maps)
    return Value(merged, line, maps[0].type if maps and is_one_map_type else None)


def _concat(line: Line, first: Value, *others: Value) -> Value:
    lists = (first, *others)
    joined = Value([item for each in lists for item in _sequence(each)], line)
    if all(each.kind == "list" for each in lists):
        with suppress(InvalidError):
            return convert(joined, unify([type_of(each) for each in lists]))
    return joined


def _lookup(_: Line, mapping: Value, key: Value, default: Value | None = None) -> Value:
    found = as_dict(mapping).get(as_text(known(key)))
    if default and default.is_unknown and not default.data.is_reference:
        known(default)
    if default and mapping.type and mapping.type.element:
        default = convert(default, mapping.type.element)
    if not (result := found or default):
        raise InvalidError(f"the map has no key {as_text(key)}")
    return result


def _length(line: Line, value: Value) -> Value:
    if isinstance(value.data, str):
        if not known(value).data.isascii() or "\r" in value.data:
            raise UnknownError("Terraform counts what a reader sees as one character")
        return Value(len(value.data), line)
    return Value(len(as_dict(value) if isinstance(value.data, dict) else as_list(value)), line)


def _keys(line: Line, mapping: Value) -> Value:
    keys = [Value(key, item.line) for key, item in sorted(as_dict(mapping).items())]
    return Value(keys, line, Type("list", STRING) if mapping.type else None)


def _values(line: Line, mapping: Value) -> Value:
    items = [item for _, item in sorted(as_dict(mapping).items())]
    return Value(items, line, Type("list", mapping.type.element) if mapping.type else None)


def _flatten(line: Line, nested: Value) -> Value:
    def leaves(value: Value) -> Iterator[Value]:
        for item in as_list(value):
            if item.is_unknown or (item.data is None and item.kind in ("list", "set", "tuple")):
                raise UnknownError("only Terraform knows whether an item is a list")
            yield from leaves(item) if isinstance(item.data, list) else [item]

    return Value(list(leaves(nested)), line)


def _distinct(line: Line, items: Value) -> Value:
    listed = convert(known(items), Type("list", ANY))
    if any(isinstance(item.data, dict | list) for item in as_list(listed)):
        raise UnknownError("its items are not text or numbers")
    first: dict[object, Value] = {}
    for item in listed.data:
        first.setdefault(plain(item), item)
    return Value(list(first.values()), line, listed.type)


def _strings(items: Value) -> list[Value]:
    return as_list(convert(known(items), Type("list", STRING)))


def _compact(line: Line, items: Value) -> Value:
    return collection("list", [item for item in _strings(items) if item.data], line, STRING)


def _sort(line: Line, items: Value) -> Value:
    return collection("list", sorted(_strings(items), key=as_text), line, STRING)


def _contains(line: Line, items: Value, wanted: Value) -> Value:
    if wanted.data is None or wanted.size > _LARGEST_SOUGHT:
        raise UnknownError("the search for this value is left to Terraform")
    return Value(any(are_equal(item, wanted) for item in as_list(items)), line)


def _coalesce(_: Line, *values: Value) -> Value:
    shared = unify([type_of(value) for value in values])
    is_sure = shared == STRING or not any(value.is_unknown for value in values)
    for value in values:
        if value.is_unknown or not is_sure:
            raise UnknownError("only Terraform knows one of its arguments")
        if value.data not in (None, ""):
            return convert(value, shared)
    raise InvalidError("all of its arguments are null or empty")


def _coalescelist(_: Line, *lists: Value) -> Value:
    filled = [each for each in lists if each.data is not None and _sequence(each)]
    if not filled:
        raise InvalidError("all of its arguments are empty")
    return filled[0]


def _element(_: Line, items: Value, index: Value) -> Value:
    if not _sequence(items) or as_integer(index) < 0:
        raise UnknownError("the list is empty or the index is negative")
    return as_list(items)[as_integer(index) % len(items.data)]


def _slice(line: Line, items: Value, start: Value, end: Value) -> Value:
    if not 0 <= as_integer(start) <= as_integer(end) <= len(_sequence(items)):
        raise InvalidError("the range is outside the list")
    return Value(items.data[as_integer(start) : as_integer(end)], line, items.type)


def _one(line: Line, items: Value) -> Value:
    if len(as_list(items)) > 1:
        raise InvalidError("the list has more than one item")
    return items.data[0] if items.data else Value(None, line, items.type and items.type.element)


def _zipmap(line: Line, keys: Value, items: Value) -> Value:
    names = [as_text(key) for key in _strings(keys)]
    if len(names) != len(_sequence(items)):
        raise InvalidError("the lists differ in length")
    kind = Type("map", items.type.element) if items.type else None
    return Value(dict(zip(names, items.data, strict=True)), line, kind)


def _range(line: Line, first: Value, second: Value | None = None) -> Value:
    start, end = (as_number(first), as_number(second)) if second else (0, as_number(first))
    if not isinstance(start, int) or not isinstance(end, int):
        raise UnknownError("its limits are not whole numbers")
    if abs(end - start) > _LONGEST_RANGE:
        raise InvalidError(f"Terraform's ranges have at most {_LONGEST_RANGE} items")
    numbers = range(start, end, 1 if start <= end else -1)
    return Value([Value(number, line) for number in numbers], line, Type("list", NUMBER))


def _setproduct(line: Line, first: Value, second: Value, *others: Value) -> Value:
    lists = [
        convert(each, Type("list", ANY)) for each in (first, second, *others) if _sequence(each)
    ]
    if len(lists) < 2 + len(others):
        raise UnknownError("one of its lists is empty")
    check_count(math.prod(each.size for each in lists) * len(lists))
    rows = itertools.product(*(each.data for each in lists))
    return collection("list", [Value(list(row), line) for row in rows], line)


def _of_numbers(function: Callable[..., float]) -> Function:
    return lambda line, first, *more: Value(function(map(as_number, (first, *more))), line)


def _of_flags(function: Callable[..., bool]) -> Function:
    def combine(line: Line, items: Value) -> Value:
        listed = as_list(convert(items, Type("list", BOOL)))
        flags = [item.data is not None and as_bool(item) for item in listed]
        return Value(function(flags), line)

    return combine


FUNCTIONS: dict[str, Function] = {
    "alltrue": _of_flags(all),
    "anytrue": _of_flags(any),
    "ceil": lambda line, number: Value(math.ceil(as_number(number)), line),
    "coalesce": _coalesce,
    "coalescelist": _coalescelist,
    "compact": _compact,
    "concat": _concat,
    "contains": _contains,
    "distinct": _distinct,
    "element": _element,
    "flatten": _flatten,
    "floor": lambda line, number: Value(math.floor(as_number(number)), line),
    "keys": _keys,
    "length": _length,
    "lookup": _lookup,
    "max": _of_numbers(max),
    "merge": _merge,
    "min": _of_numbers(min),
    "nonsensitive": lambda _, value: value,
    "one": _one,
    "range": _range,
    "setproduct": _setproduct,
    "slice": _slice,
    "sort": _sort,
    "tobool": _to(BOOL),
    "tolist": _to(Type("list", ANY)),
    "tomap": _to(Type("map", ANY)),
    "tonumber": _to(NUMBER),
    "toset": _to(Type("set", ANY)),
    "tostring": _to(STRING),
    "values": _values,
    "zipmap": _zipmap,
}
