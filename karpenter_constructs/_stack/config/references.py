"""`${var.NAME}`, `${stack.NAME}`, `{$stack: NAME}` and `{$tf: REFERENCE}` as markers."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from karpenter_constructs._arguments.reading import Known, read_value
from karpenter_constructs._arguments.scope import REPORTED, Argument
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.syntax import NOT_EVALUABLE, excerpt
from karpenter_constructs._model.findings import Code, FieldPath, Finding, Place, errors_in
from karpenter_constructs._model.objects.base import Part
from karpenter_constructs._model.plain_data import map_scalars
from karpenter_constructs._model.unknowns import (
    TOKEN,
    VARIABLE,
    has_token,
    list_variable,
    marker_name,
    split_marker_name,
    variable,
)
from karpenter_constructs._model.wording import did_you_mean, nearest, suggestion
from karpenter_constructs._stack.config import stack_facts
from karpenter_constructs._stack.config.stack_facts import Parts, StackFact
from karpenter_constructs._stack.markers import ANY_TYPE, INVALID_VARIABLE

CDKTF_REFUSED = Code("setup/cdktf-refused")
UNDECLARED_VARIABLE = Code("config/undeclared-variable")
INVALID_REFERENCE = Code("config/invalid-reference")
REFERENCE_IN_TEXT = Code("config/reference-in-text")

_WITHIN_TEXT = re.compile(
    r"(?P<escape>\$?)\$\{(?:var\.(?P<name>[\w-]+)|stack\.(?P<fact>[\w.-]+))\}", re.ASCII
)
# A name, then attributes and indexes. Nothing in it can end the expression or start another.
_TERRAFORM = re.compile(
    r"(?!(?:count|each|self)\b)[A-Za-z_][\w-]*\.[A-Za-z_][\w-]*"
    r'(?:\.[\w-]+|\[(?:\d+|\*|"[\w .:/@=+-]*")\])*',
    re.ASCII,
)
_UNUSABLE = "this reference cannot be used"
_KINDS = ("$stack", "$tf")
_QUOTED = re.compile(r"\{ ?\$(?:stack|tf) ?:[^{}\n]{1,200}\}")
# Terraform reads these as they stand.
_WITHOUT_REFERENCES = ("variables", "backend")
# Facts depend on these, so Terraform would find a cycle. Those of the account depend on the first.
_BEFORE_ANY_FACT = ("name", "region", "kubernetes_version", "aws")
_BEFORE_RESOURCES = (*_BEFORE_ANY_FACT, "tags", "network")

# A guess compares a name with every declared one, so only the first mistakes get one.
_MOST_GUESSES = 20

_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_RESERVED_NAMES = frozenset(
    {"count", "depends_on", "for_each", "lifecycle", "locals", "providers", "source", "version"}
)
_TYPES: dict[str, Any] = {
    "string": str,
    "number": int | float,
    "bool": bool,
    "list(string)": Sequence[str],
}


class References:
    """Turns a config file's references into markers, and reports the broken ones.

    Any other `${...}` is text, and so is `$${var.NAME}`.
    """

    def __init__(self, source: Source) -> None:
        declared = source.child("variables").data
        self._declared = declared if isinstance(declared, dict) else {}
        self._locate: Callable[[FieldPath], Place] = source.locate
        roles = source.child("roles").data
        self._known = stack_facts.facts_with(roles if isinstance(roles, dict) else ())
        self._facts: list[tuple[Place, str]] = []
        self.findings: list[Finding] = []
        self.types = {
            name: kind or "string"
            for name, block in self._declared.items()
            if (kind := Source(block).child("type").data) in (None, *_TYPES)
        }
        """The type of each variable that is declared with a valid one, and of each reference."""

    def resolve(self, data: Any, path: FieldPath = ()) -> Any:
        """A copy with markers, of the data that the file has at this path."""
        return map_scalars(data, self._resolved, path, is_whole=_is_reference)

    def resolve_file(self, document: Source) -> Any:
        """A copy with markers, of a document of another file: a manifest, or a chart's values."""
        own, self._locate = self._locate, lambda path: document.locate(path[1:])
        try:
            # Under one key, so that its own are not taken for those of a config file.
            return self.resolve(document.data, ("objects",))
        finally:
            self._locate = own

    def _resolved(self, value: Any, path: FieldPath) -> Any:
        if path[0] in _WITHOUT_REFERENCES:
            return value
        if isinstance(value, dict):
            return self._reference(value, path)
        if isinstance(value, Part):  # A typed pool or class from Python, or a part of one.
            given = {key: item for key, item in vars(value).items() if item}
            resolved = self.resolve(given, path).items()
            changed = {key: item for key, item in resolved if item != given[key]}
            return replace(value, **changed) if changed else value
        return self._text(value, path) if isinstance(value, str) and "{" in value else value

    def missing_facts(self, parts: Parts) -> Iterator[Finding]:
        """An error for each fact that the file names and this stack does not have."""
        found = (_why_missing(name, self._known[name], parts, place) for place, name in self._facts)
        return filter(None, found)

    def sift(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """Drop other checks' findings on a broken reference, since its type is not known."""
        broken = {(each.file, each.path) for each in errors_in(self.findings)}
        own = set(self.findings)
        return (f for f in findings if f in own or (f.file, f.path) not in broken)

    def _text(self, text: str, path: FieldPath) -> Any:
        markers = VARIABLE.finditer(text)
        own = next((each for each in markers if split_marker_name(each["name"])[0] != "var"), None)
        # From Python, a token is a value of another stack.
        if token := own or (self._locate(path).file and TOKEN.search(text)):
            cause = f"it takes {token[0]} for one of its tokens"
            remedy = "Remove it. A file refers to a variable as ${var.NAME}."
            self._report(CDKTF_REFUSED, path, "CDKTF cannot write this", cause, remedy)
        if found := _QUOTED.search(text):
            summary, cause = f"{found[0]} stays text", "this form cannot stand within text"
            remedy = "Make it the whole value, with no quotes. Within text, write ${stack.NAME}."
            self._report(REFERENCE_IN_TEXT, path, summary, cause, remedy)
        whole = _WITHIN_TEXT.fullmatch(text)
        if whole and not whole["escape"]:
            if whole["fact"]:
                return self._reference({"$stack": whole["fact"]}, path)
            if self._is_list(whole["name"]) and _is_value(path):
                return list_variable(whole["name"])
        return _WITHIN_TEXT.sub(lambda reference: self._within_text(reference, path), text)

    def _within_text(self, reference: re.Match[str], path: FieldPath) -> str:
        if reference["escape"]:
            return reference[0][1:]
        if not (fact := reference["fact"]):
            return self._variable(reference, path)
        marker = self._reference({"$stack": fact}, path)
        if isinstance(marker, str):
            return marker
        cause, remedy = f"{fact} is a list, within text", "Make it the whole value of a key."
        self._report(INVALID_REFERENCE, path, _UNUSABLE, cause, remedy)
        return REPORTED

    def _is_list(self, name: str) -> bool:
        return self.types.get(name) == "list(string)"

    def _variable(self, reference: re.Match[str], path: FieldPath) -> str:
        name = reference["name"]
        if name not in self._declared:
            may_guess = len(self.findings) < _MOST_GUESSES
            hint = did_you_mean(name, self._declared if may_guess else ())
            as_text = f"For the text itself, write ${reference[0]}."
            remedy = f"{hint or 'Declare it under variables.'} {as_text}"
            summary, cause = f"there is no variable {name}", f"{reference[0]} refers to it"
            self._report(UNDECLARED_VARIABLE, path, summary, cause, remedy)
        elif self._is_list(name):
            summary, cause = f"the variable {name} is a list", "it stands where text is wanted"
            remedy = f"Make it the whole value of a key, as in `key: {reference[0]}`."
            self._report(INVALID_VARIABLE, path, summary, cause, remedy)
        return variable(name)

    def _reference(self, given: Mapping[str, Any], path: FieldPath) -> Any:
        if flaw := _flaw_of(given, path, self._known):
            self._report(INVALID_REFERENCE, path, _UNUSABLE, *flaw)
            return REPORTED
        if "$tf" in given:
            name = marker_name("tf", given["$tf"])
            self.types[name] = ANY_TYPE
            return variable(name)
        self._facts.append((self._locate(path), fact := given["$stack"]))
        name, is_list = marker_name("stack", fact), stack_facts.is_list(fact)
        self.types[name] = "list(string)" if is_list else "string"
        return list_variable(name) if is_list else variable(name)

    def _report(self, code: Code, path: FieldPath, summary: str, cause: str, remedy: str) -> None:
        self.findings.append(code.at(self._locate(path), summary, cause, remedy))


def fact_error(name: str, roles: Iterable[str], parts: Parts, place: Place) -> Finding | None:
    """Why a stack with these roles and parts cannot give a fact. None if it can."""
    known = stack_facts.facts_with(roles)
    if flaw := _flaw_of({"$stack": name}, ("outputs",), known):
        return INVALID_REFERENCE.at(place, _UNUSABLE, *flaw)
    return _why_missing(name, known[name], parts, place)


def _why_missing(name: str, fact: StackFact, parts: Parts, place: Place) -> Finding | None:
    if not fact.needs or fact.needs.is_met(parts):
        return None
    summary, remedy = f"this stack has no {name}", "Write the value, or use {$tf: ...}."
    return INVALID_REFERENCE.at(place, summary, fact.needs.cause, remedy)


def _is_reference(data: Any, path: FieldPath) -> bool:
    keys = data if path and isinstance(data, dict) else ()
    return any(str(key).startswith("$") and _meant_as_kind(key) for key in keys)


def _meant_as_kind(key: str) -> str:
    """The kind of reference that a key is, or is a misspelling of; empty if it is neither."""
    kind = key.lower().partition(":")[0]
    return "$tf" if kind == "$terraform" else nearest(kind, _KINDS, cutoff=0.8) or ""


def _is_value(path: FieldPath) -> bool:
    """Whether it is the value of a key, and not an item of a list."""
    return isinstance(path[-1], str)


def _flaw_of(
    given: Mapping[str, Any], path: FieldPath, facts: Mapping[str, StackFact]
) -> tuple[str, str] | None:
    """The cause and the remedy, if a `{$stack: ...}` or `{$tf: ...}` is malformed."""
    (kind, target), *others = given.items()
    if others:
        return "it has other keys beside it", "Write {$stack: NAME} or {$tf: REFERENCE} alone."
    if ":" in kind:
        return f"YAML reads {excerpt(kind)} as one key", "Put a space after the colon."
    if kind not in _KINDS:
        return f"{kind} is not a kind of reference", suggestion(_meant_as_kind(kind))
    shown = excerpt(repr(target))
    if kind == "$tf":
        if isinstance(target, str) and _TERRAFORM.fullmatch(target):
            return None
        remedy = "Write one such as aws_s3_bucket.logs.id. Put any other expression in a local."
        return f"{shown} is not a Terraform reference", remedy
    if not isinstance(target, str) or target not in facts:
        remedy = did_you_mean(str(target), facts) or (
            f"Write one of {', '.join(facts)}. For the text itself, write $${{stack.NAME}}."
        )
        return f"a stack has no fact {shown}", remedy
    if path[0] in (_BEFORE_ANY_FACT if facts[target].part == "account" else _BEFORE_RESOURCES):
        return f"the stack's facts depend on {path[0]}", "Write the value, or use a variable."
    if stack_facts.is_list(target) and not _is_value(path):
        return f"{target} is a list, within a list", "Make it the whole value of a key."
    return None


@dataclass(frozen=True, kw_only=True)
class Variable:
    """A Terraform variable. Values in this file refer to it as ${var.NAME}."""

    type: Literal["string", "number", "bool", "list(string)"] = "string"
    """The variable's type in Terraform."""
    description: Known[str] | None = None
    """What Terraform shows when it asks for the value."""
    default: Any = None
    """The variable's value where none is given."""
    sensitive: bool | None = None
    """Keep the variable's value out of Terraform's output."""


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
    if has_token(declared.default):
        summary = "a variable's default has to be known before Terraform runs"
        cause = "Terraform takes no reference there"
        at["default"].report(NOT_EVALUABLE, summary, cause, "Write the value itself.")
    elif "default" in block:
        block["default"] = read_value(_TYPES[declared.type], declared.default, at["default"])
        if found := _WITHIN_TEXT.search(str(declared.default)):
            summary, cause = f"{found[0]} stays text", "Terraform takes no reference in a default"
            at["default"].report(REFERENCE_IN_TEXT, summary, cause, "Write the value itself.")
    return block
