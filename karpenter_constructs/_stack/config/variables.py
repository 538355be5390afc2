"""The config file's variables, and the `${var.NAME}` that refer to them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast, get_origin

from karpenter_constructs._formats.keys import types_at
from karpenter_constructs._formats.source import Source
from karpenter_constructs._model.findings import Code, FieldPath, Finding
from karpenter_constructs._model.plain_data import map_scalars
from karpenter_constructs._model.suggestions import nearest
from karpenter_constructs._model.unknowns import TOKEN, VARIABLE, is_token, list_variable, variable
from karpenter_constructs._stack.arguments.reading import Known, read_value
from karpenter_constructs._stack.arguments.scope import REPORTED, Argument
from karpenter_constructs._stack.pools.variable_types import INVALID_VARIABLE

CDKTF_REFUSED = Code("setup/cdktf-refused")
UNDECLARED_VARIABLE = Code("config/undeclared-variable")

_REFERENCE = re.compile(r"(?P<escape>\$?)\$\{var\.(?P<name>[\w-]+)\}", re.ASCII)
_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_RESERVED_NAMES = frozenset(
    {"count", "depends_on", "for_each", "lifecycle", "locals", "providers", "source", "version"}
)
# Terraform reads these as they stand.
_WITHOUT_REFERENCES = ("variables", "backend")
_TYPES: dict[str, Any] = {
    "string": str,
    "number": int | float,
    "bool": bool,
    "list(string)": Sequence[str],
}
_TYPE_NAMES: dict[Any, str] = {
    str: "string",
    int: "number",
    bool: "bool",
    list: "list(string)",
    Sequence: "list(string)",
}


@dataclass(frozen=True, kw_only=True)
class Variable:
    """A Terraform variable. Values in this file refer to it as ${var.NAME}."""

    type: Literal["string", "number", "bool", "list(string)"] = "string"
    """Its type in Terraform."""
    description: Known[str] | None = None
    """What Terraform shows when it asks for the value."""
    default: Any = None
    """Its value where none is given."""
    sensitive: bool | None = None
    """Keep its value out of Terraform's output."""


def variable_block(name: str, declared: Variable, at: Argument) -> dict[str, Any]:
    """The variable as Terraform wants it."""
    if not _NAME.fullmatch(name) or name in _RESERVED_NAMES:
        at.report(
            INVALID_VARIABLE,
            f"Terraform refuses a variable named {name}",
            "the name is reserved, or is not an identifier",
            "Choose another, of letters, digits and underscores.",
        )
    block = {key: value for key, value in vars(declared).items() if value is not None}
    if "default" in block:
        block["default"] = read_value(_TYPES[declared.type], declared.default, at["default"])
    return block


def with_types(data: Any, annotation: Any, types: Mapping[str, str], at: Argument) -> Any:
    """The data with each variable that is a whole value marked with the type of its place.

    Terraform converts the arguments of a resource, but not what it encodes as JSON: a number in
    place of a label would fail the apply.
    """

    def typed(name: str, value: Any, path: FieldPath) -> Any:
        allowed = [get_origin(each) or each for each in types_at(annotation, path)]
        wanted, own = [_TYPE_NAMES[kind] for kind in allowed if kind in _TYPE_NAMES], types[name]
        if not wanted or Any in allowed:
            return value
        if own in ("number", "bool") and (own in wanted or "string" in wanted):
            return variable(name, "text" if own not in wanted else cast(Any, own))
        if own not in wanted:
            place = Argument(at.scope, at.path + path)
            summary, cause = f"the variable {name} is a {own}", f"this takes a {wanted[0]}"
            place.report(INVALID_VARIABLE, summary, cause, f"Declare it with `type: {wanted[0]}`.")
            at.scope.refused.add(place.path)
            return REPORTED
        return value

    def walk(data: Any, path: FieldPath) -> Any:
        text = data[0] if isinstance(data, list) and is_token(data) else data
        marker = VARIABLE.fullmatch(text) if isinstance(text, str) else None
        if marker and marker["name"] in types and not marker["as_type"]:
            return typed(marker["name"], data, path)
        if isinstance(data, dict):
            return {key: walk(item, (*path, key)) for key, item in data.items()}
        if isinstance(data, list):
            return [walk(item, (*path, index)) for index, item in enumerate(data)]
        return data

    return walk(data, ()) if types else data


class References:
    """Turns `${var.NAME}` into a marker. All other `${...}` is text, and so is `$${var.NAME}`."""

    def __init__(self, source: Source) -> None:
        declared = source.child("variables").data
        self._declared = declared if isinstance(declared, dict) else {}
        self._source = source
        self.findings: list[Finding] = []

    @property
    def types(self) -> dict[str, str]:
        """The type of each variable that is declared with a valid one."""
        declared = {
            k: v.get("type") if isinstance(v, dict) else None for k, v in self._declared.items()
        }
        return {k: kind or "string" for k, kind in declared.items() if kind in (None, *_TYPES)}

    def resolve(self, data: Any) -> Any:
        return map_scalars(data, self._resolve_scalar)

    def _resolve_scalar(self, data: Any, path: FieldPath) -> Any:
        if path and path[0] in _WITHOUT_REFERENCES:
            return data
        if isinstance(data, str) and (token := TOKEN.search(data)):
            summary, cause = "CDKTF cannot write this", f"it takes {token[0]} for one of its tokens"
            remedy = "Remove it. A file refers to a variable as ${var.NAME}."
            self.findings.append(
                CDKTF_REFUSED.at(self._source.locate(path), summary, cause, remedy)
            )
        if not isinstance(data, str) or "${var." not in data:
            return data
        whole = _REFERENCE.fullmatch(data)
        is_value = not path or not isinstance(path[-1], int)
        if whole and is_value and not whole["escape"] and self._is_list(whole["name"]):
            return list_variable(whole["name"])
        return _REFERENCE.sub(lambda reference: self._marker(reference, path), data)

    def _is_list(self, name: str) -> bool:
        declared = self._declared.get(name)
        return isinstance(declared, dict) and declared.get("type") == "list(string)"

    def _marker(self, reference: re.Match[str], path: FieldPath) -> str:
        name, place = reference["name"], self._source.locate(path)
        if reference["escape"]:
            return reference[0][1:]
        if name not in self._declared:
            guess = nearest(name, self._declared)
            remedy = f"Write {guess}" if guess else "Declare it under variables"
            remedy += f", or write ${reference[0]} for the text itself."
            summary, cause = f"there is no variable {name}", f"{reference[0]} refers to it"
            self.findings.append(UNDECLARED_VARIABLE.at(place, summary, cause, remedy))
        elif self._is_list(name):
            summary, cause = f"the variable {name} is a list", "it stands where text is wanted"
            remedy = f"Make it the whole value of a key, as in `key: {reference[0]}`."
            self.findings.append(INVALID_VARIABLE.at(place, summary, cause, remedy))
        return variable(name)
