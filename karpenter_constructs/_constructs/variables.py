"""Terraform variables, for the markers that the readers leave in their place."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from karpenter_constructs._constructs.framework.core import TerraformStack, TerraformVariable
from karpenter_constructs._constructs.stacks import record_of
from karpenter_constructs._formats.conversion import Variable
from karpenter_constructs._model.unknowns import VARIABLE, is_token


def declare_variable(
    stack: TerraformStack, name: str, settings: Mapping[str, Any]
) -> TerraformVariable:
    """The stack's variable of this name, made with these settings unless it has one."""
    declared = record_of(stack).variables
    if name not in declared:
        declared[name] = _users_own(stack, name) or _new(stack, name, settings)
    return declared[name]


def _users_own(stack: TerraformStack, name: str) -> TerraformVariable | None:
    child = stack.node.try_find_child(name)
    return child if isinstance(child, TerraformVariable) else None


def _new(stack: TerraformStack, name: str, settings: Mapping[str, Any]) -> TerraformVariable:
    variable = TerraformVariable(stack, f"var.{name}")
    variable.override_logical_id(name)
    # Terraform reads a variable's block as it stands, so nothing in it is escaped.
    for key, value in settings.items():
        variable.add_override(key, value)
    return variable


def with_tokens(stack: TerraformStack, data: Any, described: Iterable[Variable] = ()) -> Any:
    """A copy of plain data with a token for each marker. Variables that it lacks are declared."""
    descriptions = {each.name: {"description": each.description} for each in described}

    def declared(marker: re.Match[str], kind: str) -> TerraformVariable:
        name = marker["name"]
        return declare_variable(stack, name, {"type": kind, **descriptions.get(name, {})})

    def replaced(data: Any) -> Any:
        if isinstance(data, str) and "{TfVariable[" in data:
            return VARIABLE.sub(lambda marker: declared(marker, "string").string_value, data)
        if isinstance(data, dict):
            return {replaced(key): replaced(item) for key, item in data.items()}
        if not isinstance(data, list):
            return data
        if is_token(data) and (marker := VARIABLE.fullmatch(str(data[0]))):
            return declared(marker, "list(string)").list_value
        return [replaced(item) for item in data]

    return replaced(data)
