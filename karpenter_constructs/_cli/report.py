"""Findings as text for people, JSON for programs and annotations for GitHub Actions."""

import json
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click

from karpenter_constructs._documents.unread import LeftOut
from karpenter_constructs._inputs.inputs import Inputs
from karpenter_constructs._inputs.readers import BaseFile, ConfigFile
from karpenter_constructs._migration.conversion import with_placeholders
from karpenter_constructs._model.codes import entry_of
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Finding, errors_in, printable
from karpenter_constructs._model.wording import listed

FORMATS = ("text", "json", "github")

_COLOURS = {"error": "red", "warning": "yellow"}
_FEWEST_GROUPED = 3
_MOST_PLACES = 10
_OBJECT_KEYS = ("kind", "name", "file", "line")
_JSON_KEYS = ("severity", "code", "file", "line", "path", "message")
_GITHUB_DATA = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_GITHUB_PROPERTY = {**_GITHUB_DATA, ord(":"): "%3A", ord(","): "%2C"}


def report(
    findings: Sequence[Finding],
    output_format: str = "text",
    *,
    err: bool = False,
    objects: Sequence[Document] = (),
) -> None:
    """Print findings to standard output, or with `err` to standard error.

    JSON also lists the `objects` that were checked.
    """
    findings = list(map(_without_markers, findings))
    if output_format == "json":
        rows = list(map(json_row, findings))
        whole = {"findings": rows, "objects": _object_rows(objects)}
        click.echo(json.dumps(whole, indent=2), err=err)
    elif findings:
        lines = map(_annotation, findings) if output_format == "github" else _as_text(findings)
        echo_coloured("\n".join(lines), err=err)


def echo_coloured(text: str, *, err: bool = False) -> None:
    """Print coloured text. click removes the colour unless the stream is a terminal."""
    click.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)


def json_row(finding: Finding) -> dict[str, object]:
    return {key: getattr(finding, key) for key in _JSON_KEYS}


def tally(findings: Sequence[Finding]) -> str:
    """The count of errors and warnings, as in `1 error, 2 warnings`."""
    errors = len(errors_in(findings))
    return f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number} {noun}{ending}"


def _object_rows(documents: Iterable[Document]) -> list[dict[str, object]]:
    """One row for each object, even if a module that is called twice makes it twice."""
    placed = ((document, document.place()) for document in documents)
    rows = ((d.kind, with_placeholders(d.name, set()), at.file, at.line) for d, at in placed)
    return [dict(zip(_OBJECT_KEYS, row, strict=True)) for row in dict.fromkeys(rows)]


def _without_markers(finding: Finding) -> Finding:
    """The finding without variables' markers, which its message may quote as part of a value."""
    if "{" not in finding.message:
        return finding
    texts = {key: getattr(finding, key) for key in ("summary", "cause", "remedy")}
    return replace(finding, **with_placeholders(texts, set()))


def _as_text(findings: Sequence[Finding]) -> Iterator[str]:
    """A warning that occurs three times or more is printed once, with its other places."""
    groups: dict[object, list[Finding]] = {}
    for index, each in enumerate(findings):
        is_groupable = each.severity == "warning" and each.file and each.line
        cause = "" if entry_of(each.code).cause_names_a_place else each.cause
        groups.setdefault((each.code, cause, each.remedy) if is_groupable else index, []).append(
            each
        )
    repeated = [group for group in groups.values() if len(group) >= _FEWEST_GROUPED]
    repeats = {id(group[0]): group[1:] for group in repeated}
    hidden = {id(each) for group in repeated for each in group[1:]}
    for each in findings:
        if id(each) not in hidden:
            yield _coloured(each) + _other_places(each, repeats.get(id(each), []))


def _other_places(first: Finding, others: list[Finding]) -> str:
    if not others:
        return ""
    if all(each.file == first.file for each in others):
        places = list(dict.fromkeys(str(each.line) for each in others))
        where = f" in this file, on line{'s' * (len(places) > 1)}"
    else:
        places = list(dict.fromkeys(printable(f"{each.file}:{each.line}") for each in others))
        where = ", at"
    shown = ", ".join(places[:_MOST_PLACES])
    if more := places[_MOST_PLACES:]:
        shown += f" and {len(more)} more, which --format json lists"
    return f"\n  The same {len(others)} more times{where} {shown}."


def _coloured(finding: Finding) -> str:
    label = f"{finding.severity} [{finding.code}]"
    styled = click.style(label, fg=_COLOURS[finding.severity], bold=True)
    return str(finding).replace(label, styled, 1)


def _annotation(finding: Finding) -> str:
    properties = {"file": finding.file, "line": finding.line, "title": finding.code}
    written = ",".join(
        f"{name}={printable(str(value).translate(_GITHUB_PROPERTY))}"
        for name, value in properties.items()
        if value
    )
    cause = ": ".join(part for part in (finding.path, finding.cause) if part)
    lines = (printable(line) for line in (finding.summary, cause, finding.remedy) if line)
    message = "\n".join(lines).translate(_GITHUB_DATA)
    return f"::{finding.severity} {written}::{message}"


def coverage_lines(inputs: Inputs) -> list[str]:
    """The lines that list what was not read. Silencing `input/not-read` does not change them."""
    lines = []
    unread = inputs.unread_files
    read = {document.place().file for document in inputs.documents} if unread else set()
    if read:
        read |= {each.source.file for each in inputs.of(ConfigFile)}
        read |= {each.name for each in inputs.of(BaseFile)}
        counts = {
            "in full": len(read - unread),
            "only in part": len(read & unread),
            "not at all": len(unread - read),
        }
        parts = (f"{counted(number, 'file')} {how}" for how, number in counts.items() if number)
        lines.append(f"Read {listed(parts)}.")
    if left_out := Counter(each.what for each in inputs.of(LeftOut)):
        kinds = ", ".join(counted(number, what) for what, number in sorted(left_out.items()))
        lines.append(f"Left out on purpose: {kinds}.")
    return lines


def hint_for(files: Iterable[str], findings: Iterable[Finding] = ()) -> str:
    """Lines with the command for each synthesized stack that was passed over.

    Those are the stacks in a folder that was named, and those beside a Python app of the findings.
    """
    apps = (Path(each.file) for each in findings if each.file and each.file.endswith(".py"))
    outputs = [*map(Path, files), *(app.parent / "cdktf.out" for app in apps)]
    stacks = {str(e.parent) for output in outputs for e in output.glob("stacks/*/cdk.tf.json")}
    command = f"karpenter-constructs {click.get_current_context().info_name}"
    return "".join(
        f"\nTo read a stack as it was last synthesized: {command} {printable(shlex.quote(each))}"
        for each in sorted(stacks)
    )
