"""Terraform expressions for users' text, which stays text, and for the variables in it."""

import copy
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeVar, cast

from karpenter_constructs._constructs.framework.core import (
    Fn,
    TerraformStack,
    TerraformVariable,
    Token,
)
from karpenter_constructs._constructs.stacks import record_of
from karpenter_constructs._migration.conversion import LookupVariable
from karpenter_constructs._model.plain_data import map_texts
from karpenter_constructs._model.unknowns import (
    TOKEN,
    VARIABLE,
    fact_named_by,
    is_list_marker,
    map_around_tokens,
    split_marker_name,
)
from karpenter_constructs._stack.markers import NO_FACTS, Facts, replace_markers

T = TypeVar("T")

_OPENER = re.compile(r"([$%]+)\{")
# Next to a token, a last `$` would escape it, and CDKTF takes `$${` for an open expression.
_OPENER_BESIDE_TOKEN = re.compile(r"[$%]+(?=\{)|\$+\Z")
_ESCAPED = re.compile(r'\$(\$\{)|%(%\{)|\$\{"([$%]+)"\}')
_NULL = "${null}"


def literal(value: T) -> T:
    """Escape all text in a value, keys and binding structs included. Tokens stay live.

    `Builder` does this to whatever it is given; call it only for what goes round the builder.
    """
    return cast(T, _escape(value, None))


def literal_data(value: object) -> object:
    """Like `literal`, and `None` arrives as null, where the bridge to Node would drop it."""
    return _escape(value, _NULL)


def _escape(value: Any, null: str | None) -> Any:
    if isinstance(value, str):
        return _escape_text(value) if "{" in value else value
    if value is None:
        return null
    if isinstance(value, Mapping):
        return {_escape(key, null): _escape(item, null) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escape(item, null) for item in value]
    if hasattr(type(value), "__jsii_name_mapping__"):
        struct = copy.copy(value)
        struct._values = _escape(value._values, null)
        return struct
    return value


def _escape_text(text: str) -> str:
    if not TOKEN.search(text):
        return _OPENER.sub(_double_or_quote, text)
    return map_around_tokens(text, lambda part: _OPENER_BESIDE_TOKEN.sub(_quote, part))


def _double_or_quote(opener: re.Match[str]) -> str:
    signs = opener[1]
    return f"{signs}{signs}{{" if len(signs) == 1 else f'${{"{signs}"}}{{'


def _quote(signs: re.Match[str]) -> str:
    return f'${{"{signs[0]}"}}'


def unescape(value: Any) -> Any:
    """Undo `literal_data` on synthesized JSON. References stay as `${...}`."""
    return map_texts(value, _unescape_text)


def _unescape_text(text: str) -> str | None:
    return None if text == _NULL else _ESCAPED.sub(lambda found: found[found.lastindex or 0], text)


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


def token_of(value: Any, as_type: str | None) -> Any:
    """The token of a variable's or a local's value, for a place that takes this type."""
    match as_type:
        case "list":
            return Token.as_list(value)
        case "number":
            return Token.as_number(value)
        case "bool":
            return value
        case "text":
            return Token.as_string(Fn.tostring(value))
    return Token.as_string(value)


def with_tokens(
    stack: TerraformStack,
    data: T,
    facts: Facts = NO_FACTS,
    described: Iterable[LookupVariable] = (),
) -> T:
    """A copy with a token for each marker. Variables that the stack lacks are declared.

    `facts` are those of the construct's neighbours. Any other fact is its KarpenterStack's.
    """
    value_of = cache(lambda name: facts[name]())
    descriptions = {each.name: {"description": each.description} for each in described}

    @cache
    def variable(name: str, as_type: str | None) -> object:
        kind = "list(string)" if as_type == "list" else "string"
        declared = declare_variable(stack, name, {"type": kind, **descriptions.get(name, {})})
        return token_of(declared.value, as_type)

    def token(marker: re.Match[str]) -> object:
        if (fact := fact_named_by(marker[0])) in facts:
            return value_of(fact)
        name, as_type = marker["name"], marker["as_type"] if marker[0] == marker.string else None
        if is_list_marker(marker):
            as_type = "list"
        if split_marker_name(name)[0] != "var" and (reference := record_of(stack).references):
            return reference(name, as_type)
        return variable(name, as_type)

    return replace_markers(data, VARIABLE, token)
