"""Findings as text for people, JSON for programs and annotations for GitHub Actions."""

import json
import os
from collections.abc import Sequence

import click

from karpenter_constructs._model.findings import Finding, errors_in, printable

FORMATS = ("text", "json", "github")

_COLOURS = {"error": "red", "warning": "yellow"}
_JSON_KEYS = ("severity", "code", "file", "line", "path", "message")
_GITHUB_DATA = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_GITHUB_PROPERTY = {**_GITHUB_DATA, ord(":"): "%3A", ord(","): "%2C"}


def report(findings: Sequence[Finding], output_format: str = "text", *, err: bool = False) -> None:
    """Print findings to standard output, or with `err` to standard error."""
    if output_format == "json":
        rows = [{key: getattr(finding, key) for key in _JSON_KEYS} for finding in findings]
        click.echo(json.dumps({"findings": rows}, indent=2), err=err)
    elif findings:
        spell = _annotation if output_format == "github" else _coloured
        # click takes the colour out again unless the stream is a terminal.
        colour = False if os.environ.get("NO_COLOR") else None
        click.echo("\n".join(map(spell, findings)), err=err, color=colour)


def tally(findings: Sequence[Finding]) -> str:
    """As in `1 error, 2 warnings`."""
    errors = len(errors_in(findings))
    return f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def _coloured(finding: Finding) -> str:
    label = f"{finding.severity} [{finding.code}]"
    styled = click.style(label, fg=_COLOURS[finding.severity], bold=True)
    return str(finding).replace(label, styled, 1)


def _annotation(finding: Finding) -> str:
    properties = {"file": finding.file, "line": finding.line, "title": finding.code}
    spelt = ",".join(
        f"{name}={printable(str(value).translate(_GITHUB_PROPERTY))}"
        for name, value in properties.items()
        if value
    )
    cause = ": ".join(part for part in (finding.path, finding.cause) if part)
    lines = (printable(line) for line in (finding.summary, cause, finding.remedy) if line)
    message = "\n".join(lines).translate(_GITHUB_DATA)
    return f"::{finding.severity} {spelt}::{message}"
