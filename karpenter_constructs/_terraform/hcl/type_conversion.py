"""Terraform's conversions between types: to a declared one, and to one that several share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from karpenter_constructs._model.unknowns import VARIABLE
from karpenter_constructs._terraform.hcl.parsing import Expression
from karpenter_constructs._terraform.hcl.values import (
    ANY,
    STRING,
    InvalidError,
    Line,
    Type,
    Unknown,
    UnknownError,
    Value,
    as_bool,
    as_number,
    as_text,
    check_count,
    known,
    not_evaluable,
    partly_known,
    plain,
)

COLLECTIONS = ("list", "set", "map")

_PRIMITIVES: dict[str, Callable[[Value], Any]] = {
    "string": as_text,
    "number": as_number,
    "bool": as_bool,
}
_MIXED = "its items are of different types"


def parse_type(expression: Expression, evaluate: Callable[[Expression], Value]) -> Type:
    """A variable's `type`. `evaluate` gives the defaults of optional attributes."""
    word, arguments = _call(expression)
    if not arguments and word in (*_PRIMITIVES, "any", "list", "map"):
        return Type(word, ANY if word in COLLECTIONS else None)
    if len(arguments) == 1 and word in COLLECTIONS:
        return Type(word, parse_type(arguments[0], evaluate))
    if len(arguments) != 1 or word != arguments[0].unwrapped().rule:
        raise UnknownError("this is not one of Terraform's types")
    parts = arguments[0].unwrapped().parts()
    if word == "tuple":
        return Type(word, members={n: parse_type(part, evaluate) for n, part in enumerate(parts)})
    members, optional = {}, {}
    for key, member in (part.parts() for part in parts):
        name, (wrapper, inner) = key.written.strip('"'), _call(member)
        if wrapper == "optional" and inner:
            optional[name] = evaluate(inner[1]) if inner[1:] else Value(None, key.line)
            member = inner[0]
        members[name] = parse_type(member, evaluate)
    return Type("object", members=members, optional=optional)


def _call(expression: Expression) -> tuple[str, list[Expression]]:
    expression = expression.unwrapped()
    if expression.rule != "function_call":
        return expression.written, []
    name, *rest = expression.parts()
    return name.written, rest[-1].parts() if rest else []


def type_of(value: Value) -> Type:
    if value.type:
        return value.type
    if isinstance(value.data, dict | list):
        return Type(value.kind, members={key: type_of(v) for key, v in _members(value).items()})
    return Type(value.kind)


def convert(value: Value, wanted: Type) -> Value:
    """The value as the `wanted` type, with the defaults of optional attributes filled in."""
    if wanted.kind == "any" or value.is_unknown:
        return value
    if value.data is None:
        if value.type and value.type != wanted and unify([value.type, wanted]) != wanted:
            raise UnknownError("it is a null of another type")
        return replace(value, type=_without_defaults(wanted))
    if wanted.kind in _PRIMITIVES:
        if value.kind == wanted.kind or (isinstance(value.data, str) and not value.is_known):
            return value
        return replace(value, data=_PRIMITIVES[wanted.kind](value))
    if not isinstance(value.data, dict if wanted.kind in ("map", "object") else list):
        raise InvalidError(f"it needs a value of type {wanted.kind}, not this {value.kind}")
    if wanted.element:
        return _to_collection(value, wanted.kind, wanted.element)
    given = _members(value)
    if wanted.kind == "tuple" and (value.kind != "tuple" or len(given) != len(wanted.members)):
        raise UnknownError("it is not a tuple of that length")
    converted, size = {}, 0
    for key, member in wanted.members.items():
        item = given.get(key)
        if key in wanted.optional and (item is None or item.data is None):
            item = wanted.optional[key]
        if item is None:
            raise InvalidError(f"its type needs the attribute {key}")
        converted[key] = convert(item, member)
        check_count(size := size + converted[key].size)
    return replace(value, data=_shaped_like(value, converted), type=None)


def _to_collection(value: Value, kind: str, element: Type) -> Value:
    items, added = {}, 0
    for key, item in _members(value).items():
        items[key] = convert(item, element)
        check_count(added := added + items[key].size - item.size)
    if _has_any(element):
        types = [type_of(item) for item in items.values()]
        if not types and value.type and value.type.element and element == ANY:
            types = [value.type.element]
        try:
            element = unify(types) if types else element
        except UnknownError:
            if value.is_known:
                raise
            items = {key: only_text(item) for key, item in items.items()}
        else:
            items = {key: convert(item, element) for key, item in items.items()}
    data = _shaped_like(value, items)
    if kind == "set" and value.is_known:
        data = _as_set(data, element)
    return replace(value, data=data, type=Type(kind, _without_defaults(element)))


def _without_defaults(declared: Type) -> Type:
    """The type that a value has once it is converted: no attribute is optional any more."""
    if declared.element:
        return Type(declared.kind, _without_defaults(declared.element))
    members = {key: _without_defaults(member) for key, member in declared.members.items()}
    return Type(declared.kind, members=members)


def _as_set(items: list[Value], element: Type) -> list[Value]:
    if len(items) < 2:
        return items
    if element.kind not in _PRIMITIVES or any(item.data is None for item in items):
        raise UnknownError("only Terraform knows the order of this set")
    return sorted({item.data: item for item in items}.values(), key=lambda item: item.data)


def collection(kind: str, data: Any, line: Line, element: Type = ANY) -> Value:
    """A list, set or map of these items."""
    return convert(Value(data, line), Type(kind, element))


def unify(types: Sequence[Type]) -> Type:
    """The type that all of these convert to. `any` is that of a null or of an unknown value."""
    concrete = [each for each in types if each.kind != "any"]
    kinds = {each.kind for each in concrete}
    if not kinds:
        return ANY
    if kinds <= _PRIMITIVES.keys():
        if kinds == {"number", "bool"}:
            raise (InvalidError if len(concrete) == len(types) else UnknownError)(_MIXED)
        return concrete[0] if len(kinds) == 1 else STRING
    if len(concrete) < len(types):
        raise UnknownError(_MIXED)
    first = types[0]
    if all(each == first for each in types):
        return first
    if kinds in ({"object"}, {"tuple"}) and all(
        each.members.keys() == first.members.keys() for each in types
    ):
        members = {key: unify([each.members[key] for each in types]) for key in first.members}
        return Type(first.kind, members=members)
    inner = [part for each in types for part in each.parts]
    for kind, literal in (("map", "object"), ("list", "tuple"), ("set", "tuple")):
        if kinds <= {kind, literal}:
            # Terraform takes shortcuts around `any` here, which we do not follow.
            if any(map(_has_any, inner)) and any(each != inner[0] for each in inner):
                break
            return Type(kind, unify(inner))
    raise UnknownError(_MIXED)


def are_equal(left: Value, right: Value) -> bool:
    """Whether two values are equal. As in Terraform, values of different types never are."""
    if left.data is None or right.data is None:
        return partly_known(left).data is partly_known(right).data
    if _cannot_match(left, right) or _cannot_match(right, left):
        return False
    if plain(known(left)) != plain(known(right)):
        return False
    types = type_of(left), type_of(right)
    if any(map(_has_any, types)):
        raise UnknownError("the result depends on the types of nulls and empty collections")
    return types[0] == types[1]


def _cannot_match(partly_known: Value, text: Value) -> bool:
    """Whether the known parts of one text already tell it from the other, as from ""."""
    if not (isinstance(partly_known.data, str) and isinstance(text.data, str) and text.is_known):
        return False
    return len(VARIABLE.sub("", partly_known.data)) > len(text.data)


def to_shared_type(value: Value, other: Value) -> Value:
    """The value as the type that it shares with `other`."""
    try:
        return convert(value, unify([type_of(value), type_of(other)]))
    except UnknownError:
        is_flat_map = isinstance(value.data, dict) and value.depth == 1
        is_of_text = is_flat_map and all(each.kind == "string" for each in value.children())
        if value.is_known and other.is_known and not (is_of_text and other.data == {}):
            raise
        return only_text(value)


def only_text(value: Value) -> Value:
    """Whatever type an unknown value has, it can only turn numbers and bools into text."""
    if isinstance(value.data, dict | list):
        return replace(value, data=value.map_children(only_text))
    if not isinstance(value.data, int | float):
        return value
    problem = not_evaluable(as_text(value), value.line, "only Terraform knows whether it is text")
    return Value(Unknown(f"value_on_line_{value.line:d}"), value.line, problem=problem)


def _has_any(kind: Type) -> bool:
    return kind.kind == "any" or any(map(_has_any, kind.parts))


def _members(value: Value) -> dict[Any, Value]:
    return value.data if isinstance(value.data, dict) else dict(enumerate(value.data))


def _shaped_like(value: Value, members: dict[Any, Value]) -> Any:
    return members if isinstance(value.data, dict) else list(members.values())
