"""The `explain` command."""

import json
import os
from dataclasses import fields
from datetime import date, datetime
from typing import Any

import click

from karpenter_constructs._cli.explain_text import lines_of
from karpenter_constructs._cli.nothing_read import hint_for
from karpenter_constructs._cli.options import files_argument, karpenter_version_option
from karpenter_constructs._cli.report import report
from karpenter_constructs._explain import explanation
from karpenter_constructs._explain.sources import read_week
from karpenter_constructs._formats.text import STANDARD_INPUT
from karpenter_constructs._model.findings import ConfigurationError, Finding


@click.command()
@files_argument
@click.option(
    "--pod",
    "pods",
    metavar="FILE",
    multiple=True,
    help="Say where the pods of this Pod or workload can land. May be repeated.",
)
@karpenter_version_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="How to print the answers.",
)
@click.option(
    "--time-zone",
    metavar="ZONE",
    default="UTC",
    show_default=True,
    help="Chart the budgets on this zone's clock, such as Europe/Berlin.",
)
@click.option(
    "--week",
    metavar="YYYY-MM-DD",
    type=click.DateTime(["%Y-%m-%d"]),
    help="Chart the budgets for the week of this day. Default: today.",
)
def explain(
    files: tuple[str, ...],
    pods: tuple[str, ...],
    karpenter_version: str | None,
    output_format: str,
    time_zone: str,
    week: datetime | None,
) -> None:
    """Show what each pool can launch, and why.

    A FILE is anything that check reads: it may be a folder, or - for standard input. Exits with 1
    only if the input has errors; a pod that fits nowhere is an answer.
    """
    if STANDARD_INPUT in pods and [*files, *pods].count(STANDARD_INPUT) > 1:
        raise click.UsageError("Standard input can be read only once.")
    _check_week(week, time_zone)
    try:
        answer = explanation.explain(
            files, pod=pods, karpenter_version=karpenter_version, time_zone=time_zone, week=week
        )
    except ConfigurationError as error:
        report(error.findings, err=True)
        raise click.exceptions.Exit(1) from None
    report(answer.warnings, err=True)
    if output_format == "json":
        click.echo(json.dumps(answer, default=_plain))
    elif text := "\n".join(lines_of(answer)).strip("\n"):
        click.echo(text, color=False if os.environ.get("NO_COLOR") else None)
    if not answer.pools:
        outcome = "Found nothing to explain: no NodePool of an EC2NodeClass was read."
        click.echo(outcome + hint_for(files), err=True)


def _check_week(week: date | None, time_zone: str) -> None:
    """A fault in these is a wrong call, and not one in the input."""
    try:
        read_week(week, time_zone)
    except ConfigurationError as error:
        [fault] = error.findings
        option = f"'--{fault.path.replace('_', '-')}'"
        raise click.BadParameter(f"{fault.cause}. {fault.remedy}", param_hint=option) from None


def _plain(value: Any) -> object:
    if isinstance(value, date):
        return value.isoformat()
    plain = {field.name: getattr(value, field.name) for field in fields(value)}
    # With its message, a warning has every key that `check --format json` gives a finding.
    return plain | {"message": value.message} if isinstance(value, Finding) else plain
