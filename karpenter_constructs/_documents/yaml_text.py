"""YAML and JSON as plain data, with the line of every value and its text as typed.

The data is built from the parser's events, so no tag ever constructs an object, and depth and
aliases are measured before they cost anything.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import yaml

from karpenter_constructs._documents import syntax
from karpenter_constructs._documents.source import Position, Source, Tagged, copied
from karpenter_constructs._documents.templates import Masked, mask_dollars
from karpenter_constructs._documents.text import display_name, ended, read_text, refusal
from karpenter_constructs._model.findings import Code, ConfigurationError, Finding, Place
from karpenter_constructs._model.plain_data import MAX_DEPTH, too_deep

ALIAS = Code("input/alias")
TAG = Code("input/tag")

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CORE = "tag:yaml.org,2002:"
_TEXT_TAGS = frozenset({"!", f"{_CORE}str", f"{_CORE}timestamp"})
_DATA_TAGS = frozenset(_CORE + name for name in ("int", "float", "bool", "null", "map", "seq"))
_QUOTES = syntax.CURLY + "\"'"

# What JSON allows in a string and YAML does not.
_JSON_ONLY = re.compile(
    r"\\\\|\\u([dD][89abAB]\w\w)\\u([dD][c-fC-F]\w\w)|([\x7f-\x9f\u2028\u2029])", re.ASCII
)
# As indentation or after a key, where YAML takes it for a part of the text.
_FALSE_SPACE = re.compile(rf"(?:[\w./-]+:)?([{syntax.SPACES}])", re.ASCII)

Scalar = str | int | float | bool | None


@dataclass
class AliasCount:
    """How many values the aliases of one file have expanded to, when it is parsed in parts."""

    values: int = 0


def read_yaml(path: str, *, keep_tags: bool = False) -> list[Source]:
    """The documents of a file, or of standard input for `-`. See `parse_yaml`."""
    return parse_yaml(read_text(path), display_name(path), keep_tags=keep_tags)


def parse_yaml(
    text: str,
    file: str,
    *,
    keep_tags: bool = False,
    first_line: int = 1,
    aliases: AliasCount | None = None,
) -> list[Source]:
    """Every document that is not empty. Keys are text; scalars are typed as kubectl types them.

    Args:
        text: YAML or JSON.
        file: The name for messages.
        keep_tags: Give values such as `!terraform.state vpc id` as `Tagged`, and not refuse them.
        first_line: The line of the file on which the text starts.
        aliases: The count to go on from, if the text is a part of a file.

    Raises:
        ConfigurationError: The text is not well-formed, or is past a limit.
    """
    if text.lstrip().startswith(("{", "[")):
        text = _JSON_ONLY.sub(_yaml_escape, text)
    # YAML allows a byte-order mark before each document, as `cat` leaves them. libyaml does not.
    text = text.replace("\n\ufeff", "\n")
    aliases = aliases or AliasCount()
    try:
        sources = _SourceBuilder(Masked(text), file, first_line, aliases).documents()
    except yaml.YAMLError as error:
        if not (masked := mask_dollars(text)).originals:
            raise ConfigurationError([_diagnose(error, masked, file, first_line)]) from None
        sources = parse_masked(masked, file, first_line, aliases)
    if not keep_tags:
        refuse_tags(*sources)
    return sources


def parse_masked(masked: Masked, file: str, first_line: int, aliases: AliasCount) -> list[Source]:
    """The documents of text whose placeholders are hidden. Their values have them back."""
    try:
        return _SourceBuilder(masked, file, first_line, aliases).documents()
    except yaml.YAMLError as error:
        raise ConfigurationError([_diagnose(error, masked, file, first_line)]) from None


def refuse_tags(*sources: Source) -> None:
    """Refuse the tags of documents in which none has a meaning."""
    summary, cause = "a YAML tag means nothing here", "only plain data is read"
    remedy = "Write the value itself, in quotes if it starts with an exclamation mark."
    if places := [Place(file=each.file, line=tag.line) for each in sources for tag in each.tags]:
        raise ConfigurationError(TAG.at(place, summary, cause, remedy) for place in places)


def _yaml_escape(match: re.Match[str]) -> str:
    if match[3]:
        return f"\\u{ord(match[3]):04x}"
    if not match[1] or not re.fullmatch("[0-9a-fA-F]+", match[1] + match[2]):
        return match[0]
    return f"\\U{ord(bytes.fromhex(match[1] + match[2]).decode('utf-16-be')):08x}"


def _diagnose(error: yaml.YAMLError, masked: Masked, file: str, first_line: int) -> Finding:
    text = masked.text
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        control = re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", text)
        start = control.start() if control else 0
        place = Place(file=file, line=text.count("\n", 0, start) + first_line)
        return syntax.invisible_character(place, text[start])
    lines = text.rstrip("\n").split("\n")
    at = min(error.problem_mark.line, len(lines) - 1)
    since = min(error.context_mark.line, at) if error.context_mark else at
    if re.search("depth|nest", str(error.problem)):
        return too_deep(Place(file=file, line=at + first_line))
    # The parser often notices a mistake only on the line after it.
    for index in (at, since, max(at - 1, 0)):
        place = Place(file=file, line=index + first_line)
        if finding := _mistake_in(masked.restore(lines[index]), place):
            return finding
    cause = str(error.problem)
    if error.context:
        cause += f" {error.context} that starts on line {since + first_line}"
    remedy = "Check the indentation, brackets and quotes here and on the line before."
    return syntax.SYNTAX.at(
        Place(file=file, line=at + first_line), "this is not valid YAML", cause, remedy
    )


def _mistake_in(line: str, place: Place) -> Finding | None:
    if re.match(r"[ -]*\t", line):
        cause = "YAML is indented with spaces only"
        return syntax.TAB.at(place, "the line is indented with a tab", cause, "Use spaces.")
    if line.lstrip().startswith("#"):
        return None
    if line.lstrip().startswith(("//", "/*")):
        cause = "JSON has none, and YAML's start with #"
        return syntax.SYNTAX.at(place, "this comment is not allowed", cause, "Delete it.")
    if ("{{" in line and "}}" in line) or line.lstrip().startswith(("{{", "{%", "%{")):
        return syntax.template(place)
    return syntax.hcl_in_yaml(place, line) or syntax.pasting_mistake(place, line)


class _SourceBuilder:
    """Turns one file's events into `Source`s."""

    def __init__(self, masked: Masked, file: str, first_line: int, aliases: AliasCount) -> None:
        text = masked.text
        self._next: Callable[[], Any] = _Parser(ended(text)).get_event
        # The line that only the line feed which we supply reaches, if there is one.
        self._supplied_line = text.count("\n") + 1 if text.rpartition("\n")[2].strip() else None
        self._file = file
        self._masked = masked
        self._first_line = first_line
        self._aliases = aliases
        self._findings: list[Finding] = []
        self._tags: list[Tagged] = []
        # Each anchor's data, position, number of values and height; None until its value ends.
        self._anchors: dict[str, tuple[Any, Position, int, int] | None] = {}
        self._written = 0
        self._aliased = 0
        self._deepest = 0

    def documents(self) -> list[Source]:
        sources = []
        while type(event := self._next()) is not yaml.StreamEndEvent:
            if type(event) is yaml.DocumentStartEvent:
                self._anchors, self._tags = {}, []
                data, position = self._value(self._next(), 0)
                if data is not None:
                    sources.append(Source(data, self._file, position, tags=tuple(self._tags)))
        if self._findings:
            raise ConfigurationError(self._findings)
        if self._aliased:
            return [replace(source, data=copied(source.data)) for source in sources]
        return sources

    def _place(self, event: Any) -> Place:
        return Place(file=self._file, line=event.start_mark.line + self._first_line)

    def _line_of(self, event: Any) -> str:
        return self._masked.text.split("\n")[int(event.start_mark.line)]

    def _value(self, event: Any, depth: int) -> tuple[Any, Position]:
        if event.anchor is None:
            return self._content(event, depth)
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        self._anchors[event.anchor] = None
        before, deepest = self._written + self._aliased, self._deepest
        self._deepest = depth
        data, position = self._content(event, depth)
        size = self._written + self._aliased - before
        self._anchors[event.anchor] = (data, position, size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return data, position

    def _content(self, event: Any, depth: int) -> tuple[Any, Position]:
        self._written += 1
        data: Any
        inner: Any
        if type(event) is yaml.ScalarEvent:
            data, inner = self._text(event), None
            if (not event.style and event.tag is None) or event.tag in _DATA_TAGS:
                data, inner = typed(data), data
            elif event.style in ("|", ">") and self._ends_the_file(event):
                inner = data.removesuffix("\n")
        else:
            self._reach(event, depth + 1)
            is_mapping = type(event) is yaml.MappingStartEvent
            data, inner = self._mapping(depth + 1) if is_mapping else self._sequence(depth + 1)
        line = event.start_mark.line + self._first_line
        if event.tag and event.tag not in _DATA_TAGS and event.tag not in _TEXT_TAGS:
            data = Tagged(event.tag.replace(_CORE, "!!"), data, line)
            self._tags.append(data)
        return data, (line, inner)

    def _ends_the_file(self, event: Any) -> bool:
        return bool(event.end_mark.line == self._supplied_line)

    def _reach(self, event: Any, depth: int) -> None:
        if depth > self._deepest:
            self._deepest = depth
            if depth > MAX_DEPTH:
                raise ConfigurationError([too_deep(self._place(event))])

    def _text(self, event: Any) -> str:
        text: str = event.value
        self._written += len(text) // syntax.CHARACTERS_A_VALUE
        if text.isascii():
            return text
        if not event.style:
            if found := _FALSE_SPACE.match(text):
                self._findings.append(syntax.invisible_character(self._place(event), found[1]))
            elif text[0] in syntax.CURLY and text[-1] in _QUOTES:
                self._findings.append(syntax.curly_quotes(self._place(event)))
        return self._masked.restore(text)

    def _sequence(self, depth: int) -> tuple[list[Any], list[Position]]:
        data, positions = [], []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            item, position = self._value(event, depth)
            data.append(item)
            positions.append(position)
        return data, positions

    def _mapping(self, depth: int) -> tuple[dict[str, Any], dict[str, Position]]:
        data: dict[str, Any] = {}
        positions: dict[str, Position] = {}
        merges = []
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._key(event, depth)
            value, position = self._value(self._next(), depth)
            if key == "<<" and not getattr(event, "style", None):
                merges.append((event, value, position[1]))
                continue
            if key in data:
                self._findings.append(
                    syntax.duplicate_key(self._place(event), key, positions[key][0])
                )
            data[key] = value
            positions[key] = (event.start_mark.line + self._first_line, position[1])
        for event, value, inner in merges:
            for merged, merged_positions in self._merged(event, value, inner):
                for key in merged:
                    if key not in data:
                        data[key], positions[key] = merged[key], merged_positions[key]
        return data, positions

    def _key(self, event: Any, depth: int) -> str:
        if type(event) is yaml.ScalarEvent and event.anchor is None:
            return self._text(event)
        key, (_, inner, *_) = self._value(event, depth)
        if isinstance(key, dict | list | Tagged):
            if type(event) is yaml.MappingStartEvent and event.flow_style:
                if "}}" in self._line_of(event):
                    raise ConfigurationError([syntax.template(self._place(event))])
                cause = "a mapping stands where a key should"
                raise refusal(syntax.SYNTAX, self._place(event), cause, "Check the braces.")
            raise refusal(syntax.SYNTAX, self._place(event), "a key is not text", "Quote it.")
        return str(inner or key)

    def _merged(self, event: Any, value: Any, inner: Any) -> list[tuple[Any, Any]]:
        if isinstance(value, dict):
            return [(value, inner)]
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            return [(item, position[1]) for item, position in zip(value, inner, strict=True)]
        remedy = "Give it the alias of a mapping, as in `<<: *defaults`."
        raise refusal(ALIAS, self._place(event), "<< can merge mappings only", remedy)

    def _alias(self, event: Any, depth: int) -> tuple[Any, Position]:
        # No message has the name, which may be a password that starts with * and lacks quotes.
        name, place = event.anchor, self._place(event)
        if name not in self._anchors:
            remedy = "Define the anchor earlier in this document, or quote text that starts with *."
            raise refusal(ALIAS, place, "an alias refers to no anchor", remedy)
        if (anchored := self._anchors[name]) is None:
            cause = "an alias is inside the value that it refers to"
            raise refusal(ALIAS, place, cause, "Write the value out.")
        data, position, size, height = anchored
        self._reach(event, depth + height)
        self._aliased += size
        self._aliases.values += size
        if self._aliases.values > syntax.MAX_EXPANDED_VALUES:
            cause = f"its aliases expand to more than {syntax.MAX_EXPANDED_VALUES:,} values"
            raise refusal(ALIAS, place, cause, "Nest fewer aliases, or split the file.")
        return data, position


def _spellings(*words: str) -> list[str]:
    return [spelling for word in words for spelling in (word, word.title(), word.upper())]


_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(_spellings("true", "yes", "y", "on"), True),
    **dict.fromkeys(_spellings("false", "no", "n", "off"), False),
    **dict.fromkeys(_spellings("null", "~", ""), None),
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|[1-9][0-9]*|(0[0-7]*))")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_LONGEST_INTEGER = 64
# CDKTF takes numbers below the negative of this for its tokens.
_LARGEST_NUMBER = 1e289


def typed(text: str) -> Scalar:
    """The value of a scalar that has no quotes.

    YAML 1.1 as Go reads it: `on` is true and `010` is 8, but dates and `1:30` are text.
    """
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    if len(digits) <= _LONGEST_INTEGER and (integer := _INTEGER.fullmatch(digits)):
        return int(digits, 8 if integer[1] else 0)
    if _FLOAT.fullmatch(digits) and abs(number := float(digits)) < _LARGEST_NUMBER:
        # On its way to the API server as JSON, 2.0 becomes 2.
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text
