"""A variable that is the whole of a value has to be of that value's type.

Terraform converts the arguments of a resource, but not what it encodes as JSON: a number in place
of a label would fail the apply.
"""

from collections.abc import Callable
from typing import Any, get_origin

from karpenter_constructs._constructs.framework.core import Fn, TerraformStack, Token
from karpenter_constructs._constructs.stacks import record_of
from karpenter_constructs._formats.config import Config
from karpenter_constructs._formats.keys import types_at
from karpenter_constructs._formats.variables import INVALID_VARIABLE
from karpenter_constructs._model.findings import ConfigurationError, FieldPath, Finding
from karpenter_constructs._model.unknowns import VARIABLE, is_token

_TYPES = {str: "string", int: "number", bool: "bool", list: "list(string)"}
# What a variable of each type passes for while a section is checked, and its token after.
_STAND_INS = {"number": (0, "number_value"), "bool": (False, "boolean_value")}


class Variables:
    """Those of a config file, once they are declared in its stack."""

    def __init__(self, stack: TerraformStack, config: Config) -> None:
        self._source = config.source
        self._types = {name: declared.type for name, declared in config.variables.items()}
        self._declared = record_of(stack).variables

    def fitted(self, key: str, data: Any, annotation: Any) -> Any:
        """The value of a top-level key, with text for each number or flag where text is wanted.

        Raises:
            ConfigurationError: A variable is of another type than its place.
        """
        findings: list[Finding] = []

        def fit(name: str, value: Any, path: FieldPath) -> Any:
            allowed = [get_origin(each) or each for each in types_at(annotation, path)]
            wanted = [written for kind, written in _TYPES.items() if kind in allowed]
            if not wanted or Any in allowed or self._types[name] in wanted:
                return value
            if "string" in wanted and self._types[name] in _STAND_INS:
                return Token.as_string(Fn.tostring(self._declared[name].value))
            findings.append(
                INVALID_VARIABLE.at(
                    self._source.place(key, *path),
                    f"the variable {name} is a {self._types[name]}",
                    f"this takes a {wanted[0]}",
                    f"Declare it with `type: {wanted[0]}`.",
                )
            )
            return value

        data = self._replaced(data, fit) if self._types else data
        if findings:
            raise ConfigurationError(findings)
        return data

    def checked(self, data: Any, check: Callable[[Any], Any]) -> Any:
        """What `check` makes of the data, with tokens for its number and bool variables."""
        tokens: dict[FieldPath, Any] = {}

        def stand_in(name: str, value: Any, path: FieldPath) -> Any:
            if self._types[name] not in _STAND_INS:
                return value
            plain, attribute = _STAND_INS[self._types[name]]
            tokens[path] = getattr(self._declared[name], attribute)
            return plain

        valid = check(self._replaced(data, stand_in))
        for (*steps, last), token in tokens.items():
            parent = valid
            for step in steps:
                parent = parent[step]
            parent[last] = token
        return valid

    def _replaced(
        self, data: Any, change: Callable[[str, Any, FieldPath], Any], path: FieldPath = ()
    ) -> Any:
        text = data[0] if isinstance(data, list) and is_token(data) else data
        marker = VARIABLE.fullmatch(text) if isinstance(text, str) else None
        if marker and marker["name"] in self._types:
            return change(marker["name"], data, path)
        if isinstance(data, dict):
            return {key: self._replaced(item, change, (*path, key)) for key, item in data.items()}
        if isinstance(data, list):
            return [self._replaced(item, change, (*path, at)) for at, item in enumerate(data)]
        return data
