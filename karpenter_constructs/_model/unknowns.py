"""Values that are not known offline: tokens, Terraform variables and shell placeholders.

CDKTF's encodings are recognised by their shape, so that asking starts no Node process.
"""

import re
from collections.abc import Mapping

TOKEN = re.compile(r"[$#&]\{TfToken\[[^\]]+\]\}")
VARIABLE = re.compile(r"[$#]\{TfVariable\[(?P<name>[\w-]+)\]\}")
PLACEHOLDER = re.compile(r"\$\{(?P<name>[A-Za-z_]\w*)(?::?-[^}]*)?\}|\$(?P<bare>[A-Z_][A-Z0-9_]+)")

# CDKTF hides a number token in a double whose top 16 bits are 0xFDFF, or 0xFBFF for a list.
_NUMBER_TOKENS_BELOW = -1e289


def variable(name: str) -> str:
    """Stand for a Terraform variable in a reader's output, until synth makes it a token."""
    return f"${{TfVariable[{name}]}}"


def list_variable(name: str) -> list[str]:
    """Stand for a Terraform variable that is a whole list of strings."""
    return [f"#{{TfVariable[{name}]}}"]


def is_token(value: object) -> bool:
    """Whether Terraform supplies this string, number, list or map, or a part of this string."""
    if isinstance(value, str):
        return "{Tf" in value and bool(TOKEN.search(value) or VARIABLE.search(value))
    if isinstance(value, int | float):
        return value < _NUMBER_TOKENS_BELOW
    if isinstance(value, list | tuple):
        return len(value) == 1 and _is_whole_collection(value[0])
    if isinstance(value, Mapping):
        return len(value) == 1 and _is_whole_collection(next(iter(value)))
    return hasattr(value, "__jsii_ref__")


def _is_whole_collection(only_item: object) -> bool:
    if isinstance(only_item, str):
        return only_item.startswith(("#{Tf", "&{Tf"))
    return isinstance(only_item, int | float) and is_token(only_item)


def has_placeholder(value: object) -> bool:
    """Whether this is text with `${NAME}` or `$NAME` in it, left for envsubst."""
    return isinstance(value, str) and "$" in value and bool(PLACEHOLDER.search(value))


def is_unknown(value: object) -> bool:
    """Whether no rule may judge this value."""
    return is_token(value) or has_placeholder(value)
