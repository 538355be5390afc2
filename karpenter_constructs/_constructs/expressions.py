"""Keep users' text as text in Terraform JSON, where `${` and `%{` are live in every string."""

import copy
import re
from collections.abc import Mapping
from typing import Any, TypeVar, cast

from karpenter_constructs._model.plain_data import map_texts
from karpenter_constructs._model.unknowns import TOKEN

T = TypeVar("T")

_OPENER = re.compile(r"([$%]+)\{")
# Next to a token, a last `$` would escape it, and CDKTF takes `$${` for an open expression.
_OPENER_BESIDE_TOKEN = re.compile(r"[$%]+(?=\{)|\$+\Z")
_AROUND_TOKENS = re.compile(f"({TOKEN.pattern})")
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
    parts = _AROUND_TOKENS.split(text)
    if len(parts) == 1:
        return _OPENER.sub(_double_or_quote, text)
    parts[::2] = [_OPENER_BESIDE_TOKEN.sub(_quote, part) for part in parts[::2]]
    return "".join(parts)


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
