"""Terraform variables, for the markers that the readers leave in their place."""

from collections.abc import Mapping
from typing import Any

from cdktf import TerraformStack, TerraformVariable

from karpenter_constructs._constructs.stacks import record_of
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


def with_tokens(stack: TerraformStack, data: Any) -> Any:
    """A copy of plain data with a token for each marker. A variable that is new is text."""
    if isinstance(data, dict):
        return {with_tokens(stack, key): with_tokens(stack, item) for key, item in data.items()}
    if isinstance(data, list):
        if is_token(data) and (marker := VARIABLE.fullmatch(str(data[0]))):
            return declare_variable(stack, marker["name"], {"type": "list(string)"}).list_value
        return [with_tokens(stack, item) for item in data]
    if isinstance(data, str) and "{TfVariable[" in data:
        return VARIABLE.sub(
            lambda marker: declare_variable(stack, marker["name"], {"type": "string"}).string_value,
            data,
        )
    return data
