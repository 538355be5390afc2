"""The config file's variables, and the `${var.NAME}` that refer to them."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from karpenter_constructs._formats.keyed import validate
from karpenter_constructs._formats.source import Source
from karpenter_constructs._formats.terraform_types import KnownText, Record
from karpenter_constructs._model.findings import Code, ConfigurationError, FieldPath, Finding
from karpenter_constructs._model.plain_data import map_scalars
from karpenter_constructs._model.suggestions import nearest
from karpenter_constructs._model.unknowns import list_variable, variable

UNDECLARED_VARIABLE = Code("config/undeclared-variable")
INVALID_VARIABLE = Code("config/invalid-variable")

_REFERENCE = re.compile(r"(?P<escape>\$?)\$\{var\.(?P<name>[\w-]+)\}", re.ASCII)
_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_RESERVED_NAMES = frozenset(
    {"count", "depends_on", "for_each", "lifecycle", "locals", "providers", "source", "version"}
)
# Terraform reads these as they stand.
_WITHOUT_REFERENCES = ("variables", "backend")
_DEFAULT_TYPES = {"string": str, "number": int | float, "bool": bool, "list(string)": list[str]}


class Variable(Record):
    """A Terraform variable. Values in this file refer to it as ${var.NAME}."""

    type: Literal["string", "number", "bool", "list(string)"] = "string"
    description: KnownText | None = None
    default: Any = None
    sensitive: bool | None = None

    def block(self, source: Source) -> dict[str, Any]:
        """As Terraform wants it. Raises ConfigurationError if the default is not of the type."""
        if self.default is None:
            return self.given()
        default = validate(_DEFAULT_TYPES[self.type], self.default, source.child("default"))
        return self.given() | {"default": default}


def judge_variable(name: str, declared: Variable, source: Source) -> Iterator[Finding]:
    if not _NAME.fullmatch(name) or name in _RESERVED_NAMES:
        yield INVALID_VARIABLE.at(
            source.place(),
            f"Terraform refuses a variable named {name}",
            "the name is reserved, or is not an identifier",
            "Choose another, of letters, digits and underscores.",
        )
    try:
        declared.block(source)
    except ConfigurationError as error:
        yield from error.findings


class References:
    """Turns `${var.NAME}` into a marker. All other `${...}` is text, and so is `$${var.NAME}`."""

    def __init__(self, source: Source) -> None:
        declared = source.child("variables").data
        self._declared = declared if isinstance(declared, dict) else {}
        self._source = source
        self.findings: list[Finding] = []

    def resolve(self, data: Any) -> Any:
        return map_scalars(data, self._resolve_scalar)

    def _resolve_scalar(self, data: Any, path: FieldPath) -> Any:
        if path and path[0] in _WITHOUT_REFERENCES:
            return data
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
