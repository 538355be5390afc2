"""YAML and JSON inside Terraform: the functions that write and read them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import yaml

from karpenter_constructs._documents import syntax
from karpenter_constructs._documents.source import Position
from karpenter_constructs._documents.yaml_text import ALIAS, AliasCount, parse_yaml, typed
from karpenter_constructs._model.findings import ConfigurationError, Finding
from karpenter_constructs._model.unknowns import VARIABLE, variable
from karpenter_constructs._terraform.hcl.functions import Function
from karpenter_constructs._terraform.hcl.values import (
    MAX_VALUES,
    InvalidError,
    Line,
    Unknown,
    UnknownError,
    Value,
    as_text,
    check_count,
    not_evaluable,
    parse_number,
    partly_known,
)

# A marker's brackets mean something to YAML, so the parser sees these in their place.
_MASK = "\ue010{}\ue011"
_MASKED = re.compile("\ue010([\\w-]+)\ue011")
_HTML = re.compile("[<>&\u2028\u2029]")
# Scalars with no quotes that yamldecode and kubectl read differently.
_DISPUTED = re.compile(
    r"\d{4}-\d\d?-\d\d?([Tt ].*)?|[-+]?(0\w[\w.]*|\d[\d.]*_[\d_.]*|\.(?i:inf|nan))"
)
# Keys that are the same text again after yamldecode has read them as a bool or a number.
_CANONICAL = re.compile("true|false|0|[1-9][0-9]{0,14}")


class BadYamlError(InvalidError):
    """Text that is not YAML. The findings are on the lines that the text was written on."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings[0].summary)
        self.findings = findings


def documents(text: Value, *, as_terraform: bool = False) -> list[Value]:
    """Each YAML document of the text, as kubectl reads it or as `yamldecode` does."""
    if text.encoded:
        return [text.encoded]
    masked = VARIABLE.sub(lambda marker: _MASK.format(marker["name"]), as_text(text))
    check_count(sum(map(masked.count, ",:-")))
    aliases = AliasCount(syntax.MAX_EXPANDED_VALUES - MAX_VALUES)
    try:
        sources = parse_yaml(masked, text.line.file, aliases=aliases)
    except ConfigurationError as error:
        if error.findings[0].code == ALIAS.name and aliases.values > syntax.MAX_EXPANDED_VALUES:
            check_count(aliases.values)
        lines = [text.line_of((finding.line or 1) - 1) for finding in error.findings]
        if not text.is_known and error.findings[0].code != syntax.DUPLICATE_KEY.name:
            why = f"near line {lines[0]:d}, it is not YAML without what only Terraform knows"
            raise UnknownError(why) from None
        raise BadYamlError(
            [
                replace(finding, file=line.file, line=int(line), cause=_renumbered(finding, text))
                for finding, line in zip(error.findings, lines, strict=True)
            ]
        ) from None
    decoder = _Decoder(text, as_terraform)
    return [decoder.value(source.data, source.position or (1, None)) for source in sources]


def _renumbered(finding: Finding, text: Value) -> str:
    return re.sub(
        r"on line (\d+)", lambda old: f"on line {text.line_of(int(old[1]) - 1):d}", finding.cause
    )


class _Decoder:
    """Turns parsed YAML into values, on the lines that its text was written on."""

    def __init__(self, text: Value, as_terraform: bool) -> None:
        self._text = text
        self._as_terraform = as_terraform
        self._count = 0

    def value(self, data: Any, position: Position) -> Value:
        self._count += 1
        check_count(self._count)
        line, inner = self._text.line_of(position[0] - 1), position[1]
        if isinstance(data, dict):
            return Value({self._key(k): self.value(v, inner[k]) for k, v in data.items()}, line)
        if isinstance(data, list):
            return Value([self.value(*pair) for pair in zip(data, inner, strict=True)], line)
        if self._as_terraform and inner is not None:
            if _DISPUTED.fullmatch(inner):
                return self._disputed(inner, line)
            if isinstance(data, str):
                data = inner  # Unlike kubectl, it adds no line feed to a block that ends the text.
            elif type(data) in (int, float):
                data = parse_number(inner)
        if not isinstance(data, str) or not _MASKED.search(data):
            return Value(data, line)
        whole = _MASKED.fullmatch(data)
        unmasked = Unknown(whole[1]) if whole and inner else _unmasked(data)
        return Value(unmasked, line, problem=self._text.problem)

    def _key(self, key: str) -> str:
        if self._as_terraform and not (isinstance(typed(key), str) or _CANONICAL.fullmatch(key)):
            raise UnknownError(f"yamldecode may not read the key {key} as text")
        return _unmasked(key)

    def _disputed(self, written: str, line: Line) -> Value:
        problem = syntax.NOT_EVALUABLE.at(
            line.place,
            f"{syntax.excerpt(written)} cannot be evaluated",
            "yamldecode may take it for a number or a date",
            "Put it in quotes.",
        )
        return Value(Unknown(f"value_on_line_{line:d}"), line, problem=problem)


def _unmasked(text: str) -> str:
    return _MASKED.sub(lambda masked: variable(masked[1]), text)


def _yamldecode(_: Line, text: Value) -> Value:
    try:
        found = documents(partly_known(text), as_terraform=True)
    except BadYamlError as error:
        if error.findings[0].code not in (syntax.SYNTAX.name, syntax.TAB.name):
            raise UnknownError(error.findings[0].summary) from None
        raise
    if len(found) != 1:
        raise UnknownError("yamldecode needs exactly one document")
    return found[0]


def _jsondecode(line: Line, text: Value) -> Value:
    if text.is_known:
        try:
            json.loads(as_text(text))
        except (ValueError, RecursionError):
            raise UnknownError("the text is not JSON") from None
    return _yamldecode(line, text)


def _untyped(value: Value) -> Value:
    """The value as decoding gives it back: as tuples and objects, whatever was encoded."""
    return replace(value, data=value.map_children(_untyped), type=None)


def _encoded(text: str, line: Line, value: Value) -> Value:
    problem = None
    if not partly_known(value).is_known:
        problem = next(value.problems(), None) or not_evaluable(
            text, line, "only Terraform knows a part of it"
        )
    return Value(text, line, problem=problem, encoded=_untyped(value))


def _json(value: Value) -> str:
    if isinstance(value.data, dict):
        pairs = (f"{_json_text(key)}:{_json(item)}" for key, item in sorted(value.data.items()))
        return f"{{{','.join(pairs)}}}"
    if isinstance(value.data, list):
        return f"[{','.join(map(_json, value.data))}]"
    if isinstance(value.data, str | Unknown):
        return _json_text(as_text(value))
    return "null" if value.data is None else as_text(value)


def _json_text(text: str) -> str:
    return _HTML.sub(lambda char: f"\\u{ord(char[0]):04x}", json.dumps(text, ensure_ascii=False))


def _yaml_events(value: Value) -> Iterator[yaml.Event]:
    if isinstance(value.data, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for key, item in sorted(value.data.items()):
            yield from _yaml_events(Value(key, item.line))
            yield from _yaml_events(item)
        yield yaml.MappingEndEvent()
    elif isinstance(value.data, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for item in value.data:
            yield from _yaml_events(item)
        yield yaml.SequenceEndEvent()
    else:
        text = "null" if value.data is None else as_text(value)
        quotes = "|" if "\n" in text else '"'
        style = quotes if isinstance(value.data, str | Unknown) else None
        yield yaml.ScalarEvent(None, None, (True, True), text, style=style)


def _yamlencode(line: Line, value: Value) -> Value:
    events = [yaml.StreamStartEvent(), yaml.DocumentStartEvent(), *_yaml_events(value)]
    events += [yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    # Terraform's emitter is a port of libyaml, so the two fold long lines alike.
    text = yaml.emit(events, Dumper=getattr(yaml, "CDumper", yaml.Dumper), allow_unicode=True)
    if not isinstance(value.data, dict | list | str) or text.endswith("\n...\n") or "|+" in text:
        raise UnknownError("Terraform may end this document with a marker")
    return _encoded(text, line, value)


ENCODING_FUNCTIONS: dict[str, Function] = {
    "jsondecode": _jsondecode,
    "jsonencode": lambda line, value: _encoded(_json(value), line, value),
    "provider::kubernetes::manifest_decode": _yamldecode,
    "provider::kubernetes::manifest_decode_multi": lambda line, text: Value(documents(text), line),
    "yamldecode": _yamldecode,
    "yamlencode": _yamlencode,
}
