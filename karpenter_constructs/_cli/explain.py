"""The `explain` command."""

import json
import os
from dataclasses import fields
from datetime import date, datetime
from typing import Any

import click

from karpenter_constructs._cli.explain_text import lines_of
from karpenter_constructs._cli.options import files_argument
from karpenter_constructs._cli.report import report
from karpenter_constructs._explain import explanation
from karpenter_constructs._explain.budgets import read_zone
from karpenter_constructs._formats.text import STANDARD_INPUT
from karpenter_constructs._model.findings import ConfigurationError


def _zone(context: click.Context, option: click.Parameter, name: str) -> str:
    try:
        read_zone(name)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return name


def _day(context: click.Context, option: click.Parameter, given: datetime | None) -> date | None:
    if given and not 1970 <= given.year < 3000:
        raise click.BadParameter("Give a day of the years 1970 to 2999.")
    return given and given.date()


@click.command()
@files_argument
@click.option(
    "--pod",
    "pods",
    metavar="FILE",
    multiple=True,
    help="Say where the pods of this Pod or workload can land. May be repeated.",
)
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
    callback=_zone,
    help="Chart the budgets on this zone's clock, such as Europe/Berlin.",
)
@click.option(
    "--week",
    metavar="YYYY-MM-DD",
    type=click.DateTime(["%Y-%m-%d"]),
    callback=_day,
    help="Chart the budgets for the week of this day. Default: today.",
)
def explain(
    files: tuple[str, ...],
    pods: tuple[str, ...],
    output_format: str,
    time_zone: str,
    week: date | None,
) -> None:
    """Show what each pool can launch, and why.

    A FILE is anything that check reads: it may be a folder, or - for standard input. Exits with 1
    only if the input has errors; a pod that fits nowhere is an answer.
    """
    if STANDARD_INPUT in pods and [*files, *pods].count(STANDARD_INPUT) > 1:
        raise click.UsageError("Standard input can be read only once.")
    try:
        answer = explanation.explain(files, pod=pods, time_zone=time_zone, week=week)
    except ConfigurationError as error:
        report(error.findings, err=True)
        raise click.exceptions.Exit(1) from None
    report(answer.warnings, err=True)
    if output_format == "json":
        click.echo(json.dumps(answer, default=_plain))
    elif text := "\n".join(lines_of(answer)).strip("\n"):
        click.echo(text, color=False if os.environ.get("NO_COLOR") else None)
    if not answer.pools:
        click.echo("Found nothing to explain: no NodePool of an EC2NodeClass was read.", err=True)


def _plain(value: Any) -> object:
    if isinstance(value, date):
        return value.isoformat()
    return {field.name: getattr(value, field.name) for field in fields(value)}
