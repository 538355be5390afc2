"""HCL text as python-hcl2's parse tree, or the reason why it is not HCL."""

import re
from collections.abc import Iterator
from typing import Any

from hcl2 import parses_to_tree
from lark import Tree
from lark.exceptions import UnexpectedInput

from karpenter_constructs._formats import syntax
from karpenter_constructs._formats.text import TOO_LARGE, refusal
from karpenter_constructs._model.findings import Code, ConfigurationError, Finding, Place

UNQUOTED = Code("input/unquoted-word")

MAX_CHARACTERS = 16 * 2**20

Node = Tree[Any]

_TEXT = re.compile(
    r"""<<-?(?P<end>[A-Za-z][\w.-]*)\n(?:.*\n)*?(?:[ \t]*(?P=end)[ \t]*$|(?P<open>\Z))"""
    r"""|"(?:[^"\\\n$]|\\.|\$\{(?:[^{}\n]|\{[^{}\n]*\})*\}|\$)*+"|(?:#|//).*|/\*(?s:.*?)(?:\*/|\Z)""",
    re.MULTILINE,
)
_BARE_VALUE = re.compile(r"[=\[,]\s*(?!\d+[eE]\d)(\d[\d.]*[A-Za-z%][\w%]*|'[^']*'|/[\w/]+)")


def parse(text: str, file: str) -> Node:
    """The file's body.

    Raises:
        ConfigurationError: The text is not HCL, or is past a limit.
    """
    if len(text) > MAX_CHARACTERS:
        cause = f"it is HCL of more than {MAX_CHARACTERS // 2**20} MiB"
        raise refusal(TOO_LARGE, Place(file=file), cause, "Split it into several files.")
    code = _TEXT.sub(_blanked, text)
    _check_depth(code, file)
    try:
        body: Node = parses_to_tree(text).children[0]
    except UnexpectedInput as error:
        findings = list(_mistakes(code, text, file)) or [_unexpected(error, text, file)]
        raise ConfigurationError(findings) from None
    return body


def unquoted(place: Place, word: str) -> Finding:
    word = syntax.excerpt(word).strip("'")
    cause = "without them HCL takes it for an expression"
    return UNQUOTED.at(place, f"{word} needs double quotes", cause, f'Write "{word}".')


def _blanked(text: re.Match[str]) -> str:
    """One character for a string, comment or heredoc, and its line feeds."""
    return ("_" if text["open"] is None else "<<") + "\n" * text[0].count("\n")


def _check_depth(code: str, file: str) -> None:
    depth = 0
    for bracket in re.finditer(r"[\[\]{}()]", code):
        depth += 1 if bracket[0] in "[{(" else -1
        if depth > syntax.MAX_DEPTH:
            line = code.count("\n", 0, bracket.start()) + 1
            raise ConfigurationError([syntax.too_deep(Place(file=file, line=line))])


def _mistakes(code: str, text: str, file: str) -> Iterator[Finding]:
    """The parser stops at the first, often lines later. `code` has no strings or comments."""
    lines = zip(code.split("\n"), text.split("\n"), strict=True)
    for number, (bare, line) in enumerate(lines, start=1):
        place = Place(file=file, line=number)
        if syntax.pasting_mistake(place, bare) and (found := syntax.pasting_mistake(place, line)):
            yield found
        elif '"' in bare:
            cause = f"{syntax.excerpt(line)} has an odd number of them"
            yield syntax.SYNTAX.at(place, "a quote is not closed", cause, "Add the missing quote.")
        elif "<<" in bare:
            cause = "its first line has to end right after the marker, and a later line repeat it"
            remedy = "Remove any space after the marker, and check the closing one."
            yield syntax.SYNTAX.at(place, "a heredoc is not closed", cause, remedy)
        elif word := _BARE_VALUE.search(bare):
            yield unquoted(place, word[1])


def _unexpected(error: UnexpectedInput, text: str, file: str) -> Finding:
    lines = text.rstrip("\n").split("\n")
    number = min(error.line, len(lines)) if error.line > 0 else len(lines)
    at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
    cause = f"{syntax.excerpt(lines[number - 1])} is not expected here"
    return syntax.SYNTAX.at(
        Place(file=file, line=number),
        "this is not valid HCL",
        "the file ends inside a bracket or a heredoc" if at_end else cause,
        "Check the brackets, commas and quotes here and on the line before.",
    )
