"""Values that are not known offline. Each is text or a number of a shape that is recognised here.

- A token is CDKTF's own, or a `reference` that a reader of Terraform writes in the same shape.
- A variable's marker stands for a Terraform variable, a stack's fact or a `{$tf: ...}`.
- A placeholder is what a user left for another tool to fill in.

`is_token` asks for the first two, which Terraform supplies, and `is_unknown` for all three.
Asking starts no Node process.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Literal, TypeGuard
from urllib.parse import quote, unquote

TOKEN = re.compile(r"[$#&]\{TfToken\[[^\]]+\]\}")
VARIABLE = re.compile(r"[$#]\{TfVariable\[(?P<name>[\w.%-]+)(?::(?P<as_type>\w+))?\]\}")
FACT = re.compile(r"[$#]\{TfVariable\[stack\.(?P<name>[\w.-]+)(?::\w+)?\]\}")
NAMED_MARKER = re.compile(rf"{VARIABLE.pattern}|\$\{{TfToken\[(?P<expression>[^\]]+)\]\}}")
"""A variable's marker or a reference."""
ANY_MARKER = re.compile(r"[$#&]\{Tf(?P<kind>Token|Variable)\[(?P<name>[^\]]+)\]\}")

# What envsubst, Terraform, Helm, sed or the reader of a guide is meant to fill in. No form can
# run past the start of another of its kind, so a search takes linear time.
PLACEHOLDER = re.compile(
    r"""
      \$\{ (?P<name> (?:var\.[\w-]++ | [A-Za-z_]\w*+) ) (?: :?-[^{}]*+ )? \}  # ${X}, ${var.x}
    | \$\{ (?!Tf(?:Token|Variable)\[) (?: [^{}] | \{[^{}]*+\} )++ \}          # ${any(expression)}
    | \$ (?P<bare> [A-Z_][A-Z0-9_]+ )                                         # $NAME
    | \{\{ [^{}]++ \}\}                                                       # {{ .Values.x }}
    | (?<![A-Za-z0-9]) __ [A-Z][A-Z0-9]*+ (?:_[A-Z0-9]++)*+ __ (?![A-Za-z0-9])  # __X__
    | <<? (?!(?i:powershell|persist|script)>) [A-Za-z][\w .-]*+ >>?           # <<X>>, <your role>
    """,
    re.VERBOSE | re.ASCII,
)
# Terraform's and Jinja's directives, ERB, the variables of Kustomize and Azure Pipelines, and
# envsubst's $name. Rules check a value that has one of these, but none may be deployed.
_OTHER_PLACEHOLDER = re.compile(
    r"%\{~?\s*+(?:if|for)\s[^{}]*+\}|\{%[^%]++%\}|<%[^%]++%>|\$\([A-Za-z_][\w.]*+\)"
    r"|\$(?P<bare>[a-z]\w++)"
)
_AROUND_TOKENS = re.compile(f"({TOKEN.pattern})")

# CDKTF hides a number token in a double whose top 16 bits are 0xFDFF, or 0xFBFF for a list.
_NUMBER_TOKENS_BELOW = -1e289


def variable(name: str, as_type: Literal["text", "number", "bool"] | None = None) -> str:
    """Stand for a Terraform variable in a reader's output, until synth makes it a token.

    `as_type` is for a number or bool variable: the type that its place takes.
    """
    return f"${{TfVariable[{name}:{as_type}]}}" if as_type else f"${{TfVariable[{name}]}}"


def list_variable(name: str) -> list[str]:
    """Stand for a Terraform variable that is a whole list of strings."""
    return [f"#{{TfVariable[{name}]}}"]


def is_list_marker(marker: re.Match[str]) -> bool:
    """Whether a marker is the one item of a `list_variable`."""
    return marker[0].startswith("#")


def marker_name(kind: Literal["stack", "tf"], target: str) -> str:
    """The name under which `{$stack: TARGET}` or `{$tf: TARGET}` counts as a variable."""
    return f"tf.{quote(target, safe='')}" if kind == "tf" else f"stack.{target}"


def split_marker_name(name: str) -> tuple[str, str]:
    """Undo `marker_name`. The kind of a real variable, whose name has no dot, is `var`."""
    kind, _, target = name.partition(".")
    return (kind, unquote(target)) if target else ("var", name)


def expression_of_variable(name: str) -> str:
    """The Terraform expression that a marker's name stands for."""
    kind, target = split_marker_name(name)
    return target if kind == "tf" else f"{kind}.{target}"


def expression_of_marker(marker: re.Match[str]) -> str:
    """The Terraform expression that a match of `NAMED_MARKER` stands for."""
    return marker["expression"] or expression_of_variable(marker["name"])


def expressions_in(text: str, *, variables_only: bool = False) -> set[str]:
    """The expression of each marker, or only of a config file's variables and `{$tf: ...}`."""
    markers = (each for each in NAMED_MARKER.finditer(text) if each["name"] or not variables_only)
    return set(map(expression_of_marker, markers))


def is_reference_to(value: object, start: str) -> bool:
    """Whether text opens with a `reference` whose expression has this start."""
    return str(value).startswith(reference(start).removesuffix("]}"))


def with_expressions(text: str) -> str:
    """Text with each variable's marker as Terraform writes it."""
    return VARIABLE.sub(lambda marker: f"${{{expression_of_variable(marker['name'])}}}", text)


def fact(name: str) -> str:
    """Stand for a fact of the stack, as `{$stack: NAME}` does, until its resource is made."""
    return variable(marker_name("stack", name))


def list_fact(name: str) -> list[Any]:
    """Stand for a fact that is a whole list."""
    return list_variable(marker_name("stack", name))


def fact_named_by(value: object) -> str:
    """The name of the stack's fact that is this whole value; empty if it is none."""
    marker = FACT.fullmatch(value) if isinstance(value, str) else None
    return marker["name"] if marker else ""


def reference(expression: str) -> str:
    """A token that is the same wherever this Terraform expression stands."""
    return f"${{TfToken[{expression.replace('[', '(').replace(']', ')') or 'nothing'}]}}"


# These stand in a document for what Terraform does not show.
KNOWN_AFTER_APPLY = reference("known after apply")
SENSITIVE = reference("sensitive")

UNKNOWN = variable("unknown")
"""Stands for a value of which nothing can be said."""
TEMPLATE_OUTPUT = "{{ ... }}"
"""The placeholder for the lines that a template writes."""


def sensitive_name(value: object) -> str:
    """A token that tells one sensitive value from another, within this process only."""
    return reference(f"sensitive {hash(str(value))}")


def generated_name(prefix: str) -> str:
    """The name that Terraform makes of a `name_prefix`."""
    return prefix + reference("generated suffix")


def without_tokens(text: str) -> str:
    """The part of a text that is known offline."""
    return VARIABLE.sub("", TOKEN.sub("", text))


def map_around_tokens(text: str, change: Callable[[str], str]) -> str:
    """Text in which each part before, between and after tokens has been through `change`."""
    parts = _AROUND_TOKENS.split(text)
    parts[::2] = map(change, parts[::2])
    return "".join(parts)


def is_literal_text(value: object) -> bool:
    """Whether a value of Terraform's JSON is text in which Terraform has nothing to fill in."""
    return isinstance(value, str) and "${" not in value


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
    # A construct is a jsii object too, and Terraform has no value for it.
    return hasattr(value, "__jsii_ref__") and not hasattr(type(value), "node")


def has_token(data: object) -> bool:
    """Whether Terraform supplies any part of plain data, keys included."""
    if is_token(data):
        return True
    if isinstance(data, Mapping):
        return any(map(has_token, (*data, *data.values())))
    return isinstance(data, list | tuple) and any(map(has_token, data))


def is_known_mapping(value: object) -> TypeGuard[Mapping[str, Any]]:
    """Whether this is a mapping whose keys are known offline. Its values may be tokens."""
    return isinstance(value, Mapping) and not is_token(value)


def _is_whole_collection(only_item: object) -> bool:
    if isinstance(only_item, str):
        return only_item.startswith(("#{Tf", "&{Tf"))
    return isinstance(only_item, int | float) and is_token(only_item)


def has_placeholder(value: object) -> bool:
    """Whether this is text with a placeholder in it, of any of the forms of `PLACEHOLDER`."""
    if not isinstance(value, str):
        return False
    may_have_one = "$" in value or "{{" in value or "__" in value or "<" in value
    return may_have_one and bool(PLACEHOLDER.search(value))


def first_placeholder(text: str) -> re.Match[str] | None:
    """The first placeholder of any syntax. Its group `name` or `bare`, if any, is its name."""
    return PLACEHOLDER.search(text) if has_placeholder(text) else _OTHER_PLACEHOLDER.search(text)


def is_free_text(path: tuple[str | int, ...]) -> bool:
    """Whether a manifest's field is user data or an annotation, where `${X}` may be meant."""
    return path == ("spec", "userData") or path[-3:-1] == ("metadata", "annotations")


def is_unknown(value: object) -> bool:
    """Whether no rule may check this value. Rules ask of every field, so most take a short cut."""
    if isinstance(value, str):
        return _is_unknown_text(value)
    if type(value) is dict or type(value) is list:
        return len(value) == 1 and _is_whole_collection(next(iter(value)))
    return is_token(value)


@lru_cache(maxsize=4096)
def _is_unknown_text(text: str) -> bool:
    return is_token(text) or has_placeholder(text)


def has_unknown(data: object) -> bool:
    """Whether any part of plain data is unknown, keys included."""
    if isinstance(data, str):
        return _is_unknown_text(data)
    if is_unknown(data):
        return True
    if isinstance(data, Mapping):
        return any(map(has_unknown, (*data, *data.values())))
    return isinstance(data, list) and any(map(has_unknown, data))
