"""The markers of variables and facts: fit them to their places' types, and put values in.

Terraform does not convert what it encodes as JSON: a number in a label would fail the apply.
"""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar, cast

from karpenter_constructs._arguments.reading import alternatives_at
from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._checks.schema.kinds import variable_types_at
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, FieldPath, Finding, Place
from karpenter_constructs._model.plain_data import map_scalars
from karpenter_constructs._model.unknowns import (
    FACT,
    VARIABLE,
    is_list_marker,
    is_token,
    list_variable,
    split_marker_name,
    variable,
)

INVALID_VARIABLE = Code("config/invalid-variable")

T = TypeVar("T")

Facts = Mapping[str, Callable[[], Any]]
"""Gives the value of each fact on demand, since on an existing cluster a fact may need a
look-up."""
NO_FACTS: Facts = {}

ANY_TYPE = "any"
"""The type of a `{$tf: ...}`, which takes the type of its place."""

_MARKED_AS: dict[str, Literal["text", "number", "bool"]] = {
    "string": "text",
    "number": "number",
    "bool": "bool",
}
_TYPE_NAMES: dict[Any, str] = {
    str: "string",
    int: "number",
    bool: "bool",
    Sequence: "list(string)",
}


def replace_markers(
    data: T, pattern: re.Pattern[str], value_of: Callable[[re.Match[str]], Any]
) -> T:
    """A copy of plain data or of props. A marker that is a whole value may become any value."""

    def replaced(data: Any) -> Any:
        if isinstance(data, str):
            if not is_token(data):
                return data
            whole = pattern.fullmatch(data)
            return value_of(whole) if whole else pattern.sub(value_of, data)
        if isinstance(data, dict):
            return {replaced(key): replaced(item) for key, item in data.items()}
        if isinstance(data, list):
            whole = pattern.fullmatch(str(data[0])) if is_token(data) else None
            return value_of(whole) if whole else [replaced(item) for item in data]
        if dataclasses.is_dataclass(data) and not isinstance(data, type):
            return dataclasses.replace(data, **replaced(vars(data)))
        return data

    return cast(T, replaced(data))


def with_facts(data: T, facts: Facts) -> T:
    """A copy with the values of these facts. Any other keeps its marker."""

    def value_of(marker: re.Match[str]) -> Any:
        if marker["name"] in facts:
            return facts[marker["name"]]()
        return [marker[0]] if is_list_marker(marker) else marker[0]

    return replace_markers(data, FACT, value_of)


def with_types(data: Any, annotation: Any, types: Mapping[str, str], at: Argument) -> Any:
    """Fit the variables in arguments to the annotation. One that does not fit is refused."""

    def fit(value: Any, path: FieldPath) -> Any:
        if not (name := _whole_variable(value, types)):
            return value
        allowed = [each.kind for each in alternatives_at(annotation, path)]
        wanted = [_TYPE_NAMES[kind] for kind in allowed if kind in _TYPE_NAMES]
        if not wanted or Any in allowed:
            return value
        if marker := _marker_for(name, types[name], wanted):
            return marker
        at.add([_wrong_type(at.below(*path).place, name, types[name], wanted)])
        return at.below(*path).refuse()

    return map_scalars(data, fit, is_whole=lambda part, _: is_token(part)) if types else data


def fit_variables(
    document: Document, types: Mapping[str, str], findings: list[Finding]
) -> Document:
    """Fit the variables in a manifest to the schema. One that does not fit is a finding."""

    def fit(value: Any, path: FieldPath) -> Any:
        name = _whole_variable(value, types)
        if not (name and (wanted := variable_types_at(document.kind, path))):
            return value
        if marker := _marker_for(name, types[name], wanted):
            return marker
        findings.append(_wrong_type(document.place(*path), name, types[name], wanted))
        return value

    if not types:
        return document
    body = map_scalars(document.body, fit, is_whole=lambda part, _: is_token(part))
    return replace(document, body=body)


def _whole_variable(value: object, types: Mapping[str, str]) -> str | None:
    """The name of the variable that is this whole value, unless it has been fitted already."""
    text = value[0] if isinstance(value, list) else value
    found = VARIABLE.fullmatch(text) if isinstance(text, str) else None
    return found["name"] if found and found["name"] in types and not found["as_type"] else None


def _marker_for(name: str, own: str, wanted: Sequence[str]) -> Any:
    """A variable's marker for a place that takes these types, or None if it cannot stand there.

    A number or a bool becomes text where text is wanted.
    """
    if own == ANY_TYPE:
        kind = "string" if "string" in wanted else wanted[0]
    elif own in wanted:
        kind = own
    else:
        return variable(name, "text") if own in _MARKED_AS and "string" in wanted else None
    if kind not in _MARKED_AS:
        return list_variable(name)
    return variable(name, None if own == "string" else _MARKED_AS[kind])


def _wrong_type(place: Place, name: str, own: str, wanted: Sequence[str]) -> Finding:
    cause = f"this key takes a {wanted[0]}"
    kind, target = split_marker_name(name)
    if kind == "stack":
        summary, remedy = f"{target} is a {own}", "Name another fact."
    else:
        summary, remedy = f"the variable {name} is a {own}", f"Declare it with `type: {wanted[0]}`."
    return INVALID_VARIABLE.at(place, summary, cause, remedy)
