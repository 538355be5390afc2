"""Lets the YAML parser read a template, by hiding its placeholders. Nothing is rendered."""

import re
from dataclasses import dataclass, field

# A hidden placeholder is its number between two characters of Unicode's private use area.
_OPEN, _CLOSE = "\ue000", "\ue001"
_HIDDEN = re.compile(f"{_OPEN}([0-9]+){_CLOSE}")

_DOLLAR = r"\$\{(?:[^{}]|\{[^{}]*+\})++\}"
_HELM = r"\{\{(?:[^{}]|\{[^{}]*+\})++\}\}"
_JINJA = r"\{%(?:[^%{]|%(?!\})|\{(?!%))*+%\}|\{#[^#]*+#\}"
_TERRAFORM = r"%\{~?\s*+(?:if|else|endif|for|endfor)\b[^{}]*+\}"
_DOLLARS_ONLY = re.compile(_DOLLAR)
_ANY = re.compile("|".join((_DOLLAR, _HELM, _JINJA, _TERRAFORM)))

# These print nothing themselves, but decide whether other lines are there, or how often.
_DIRECTIVE = re.compile(
    r"%\{|\{[%#]|\{\{-?\s*+(?:(?:if|else|end|range|with|define|fail)\b|/\*|\$\w++\s*+:?=)"
)
_ELSE = re.compile(r"\W*+el(?:se|if)\b")
_KEY_WITH_NO_VALUE = re.compile(r":(?: ++[|>][-+]?)? *+$")


@dataclass
class Masked:
    """Text with as many lines as the original, and no braces in its placeholders."""

    text: str
    originals: list[str] = field(default_factory=list)

    def restore(self, scalar: str) -> str:
        if not self.originals:
            return scalar
        return _HIDDEN.sub(lambda hidden: self.originals[int(hidden[1])], scalar)


class DynamicStructureError(Exception):
    """Which fields the document has depends on the template. `line` counts from 0."""

    def __init__(self, line: int, expression: str) -> None:
        self.line, self.expression = line, expression


def is_template(text: str) -> bool:
    return bool(_ANY.search(text))


def has_more_than_dollars(text: str) -> bool:
    """Whether it takes a template engine to fill this in, and not only `substitute`."""
    return any(not found[0].startswith("$") for found in _ANY.finditer(text))


def mask_dollars(text: str) -> Masked:
    """For `[${ZONE}]`, which is YAML only after envsubst."""
    return _mask(text, _DOLLARS_ONLY)


def mask_template(document: str) -> Masked:
    """One YAML document whose values may be placeholders, and that directives may enclose.

    Raises:
        DynamicStructureError: A directive stands among the fields, or an expression writes some.
    """
    masked = _mask(document, _ANY)
    lines = masked.text.split("\n")
    content = [index for index, line in enumerate(lines) if _is_content(line, masked)]
    inside = range(content[0], content[-1] + 1) if content else range(0)
    previous = ""
    for index, line in enumerate(lines):
        if line.lstrip().startswith("#") or not line.strip():
            continue
        expressions = [masked.originals[int(number)] for number in _HIDDEN.findall(line)]
        stands_alone = bool(expressions) and not _HIDDEN.sub("", line).strip()
        directives = [each for each in expressions if _DIRECTIVE.match(each)]
        if stands_alone and directives == expressions:
            if (index in inside and not _are_comments(directives)) or _ELSE.match(directives[0]):
                raise DynamicStructureError(index, directives[0])
            lines[index] = ""
            continue
        if stands_alone and _KEY_WITH_NO_VALUE.search(previous):
            # As in `{{ toYaml .Values.tags | indent 4 }}`: the whole value of the key above.
            lines[index] = " " * len(previous) + line.lstrip()
        elif stands_alone and not _is_in_block_text(lines, index):
            raise DynamicStructureError(index, expressions[0])
        previous = line
    return Masked("\n".join(lines), masked.originals)


def render_command(document: str, file: str) -> str:
    """The remedy for a template that cannot be read, by its language."""
    if "%{" in document or file.endswith(".tftpl"):
        command = "`terraform show -json` of a plan, or `templatefile()` in `terraform console`"
    elif "{%" in document or file.endswith((".j2", ".jinja", ".jinja2")):
        command = "Jinja, as with Ansible's `template` module"
    elif "{{" in document:
        command = "`helm template`, or of the tool that owns the file"
    else:
        command = "`envsubst`, or of `terraform show -json` if Terraform fills it in"
    return f"Pass the output of {command}."


def _mask(text: str, pattern: re.Pattern[str]) -> Masked:
    originals: list[str] = []

    def hide(found: re.Match[str]) -> str:
        originals.append(found[0])
        return f"{_OPEN}{len(originals) - 1}{_CLOSE}" + "\n" * found[0].count("\n")

    # The text's own private characters are hidden too, so that they come back as they were.
    return Masked(re.sub(f"{pattern.pattern}|{_OPEN}", hide, text), originals)


def _is_content(line: str, masked: Masked) -> bool:
    def without_directive(hidden: re.Match[str]) -> str:
        return "" if _DIRECTIVE.match(masked.originals[int(hidden[1])]) else hidden[0]

    rest = _HIDDEN.sub(without_directive, line).strip()
    return bool(rest) and not rest.startswith(("#", "---"))


def _are_comments(directives: list[str]) -> bool:
    return all(re.match(r"\{#|\{\{-?\s*/\*", each) for each in directives)


def _is_in_block_text(lines: list[str], index: int) -> bool:
    """Whether a line is a part of `key: |` text, such as user data."""
    indent = len(lines[index]) - len(lines[index].lstrip())
    for line in lines[max(index - 500, 0) : index][::-1]:
        if line.strip() and (outer := len(line) - len(line.lstrip())) < indent:
            if line.rstrip().rstrip("-+").endswith((": |", ": >")):
                return True
            indent = outer
    return False
