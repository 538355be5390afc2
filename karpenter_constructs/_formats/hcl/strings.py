"""The literal text of HCL's quoted strings and heredocs."""

import re
from collections.abc import Iterator

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|(.))", re.S)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_OPENER = re.compile(r"\$\$\{|%%\{|\$\{([^{}]*)\}|[$%]\{")


def unescaped(text: str) -> str:
    """A part of a quoted string. Raises ValueError, with the escape, if HCL has no such one."""

    def character(escape: re.Match[str]) -> str:
        digits = escape[1] or escape[2]
        if digits and not 0xD800 <= int(digits, 16) <= 0xDFFF:
            return chr(int(digits, 16))
        if escape[3] not in _ESCAPED:
            raise ValueError(escape[0])
        return _ESCAPED[escape[3]]

    return _ESCAPE.sub(character, text.replace("$${", "${").replace("%%{", "%{"))


def heredoc_body(token: str) -> str:
    """The lines between the markers; after `<<-`, less the indentation that they share."""
    opener, *lines, _ = token.removesuffix("\n").split("\n")
    if opener.startswith("<<-"):
        indent = min((len(ln) - len(ln.lstrip()) for ln in lines if ln.strip()), default=0)
        lines = [line[indent:] if line.strip() else line for line in lines]
    return "".join(f"{line}\n" for line in lines)


def heredoc_parts(body: str) -> Iterator[tuple[str, str | None, int]]:
    """Literal text, then the expression after it if any, then that expression's line from 0."""
    start = line = 0
    for opener in _OPENER.finditer(body):
        text = body[start : opener.start()]
        start, line = opener.end(), line + text.count("\n")
        if opener[0] in ("$${", "%%{"):
            yield text + opener[0][1:], None, line
        else:
            yield text, opener[1] or opener[0], line
    yield body[start:], None, line
