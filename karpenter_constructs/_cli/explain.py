"""The `explain` command."""

import json
from datetime import date, datetime
from typing import Any

import click

from karpenter_constructs._cli.explain_text import lines_of
from karpenter_constructs._cli.options import files_argument, karpenter_version_option
from karpenter_constructs._cli.report import echo_coloured, hint_for, report
from karpenter_constructs._documents.text import STANDARD_INPUT
from karpenter_constructs._explain import explanation
from karpenter_constructs._explain.budgets import Week
from karpenter_constructs._explain.inputs import check_region, read_inputs, read_week
from karpenter_constructs._model.findings import ConfigurationError, Finding


@click.command()
@files_argument
@click.option(
    "--pod",
    "pods",
    metavar="PATH",
    multiple=True,
    help="Place the workloads of this file or folder, all replicas together. May be repeated.",
)
@karpenter_version_option
@click.option(
    "--region",
    metavar="R",
    help="Count only this AWS region's zones and instance types. A config file's region wins.",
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
    region: str | None,
    output_format: str,
    time_zone: str,
    week: datetime | None,
) -> None:
    """Show what each pool can launch, and which nodes your workloads take.

    A FILE is anything that check reads: it may be a folder, or - for standard input. DaemonSets,
    StorageClasses, claims and volumes count wherever they are given. Exits with 1 if the input has
    errors, after answering for the rest. A pod that gets no node is not an error.
    """
    if STANDARD_INPUT in pods and [*files, *pods].count(STANDARD_INPUT) > 1:
        raise click.UsageError("Standard input can be read only once.")
    charted = _read_options(week, time_zone, region)
    try:
        inputs = read_inputs(files, pods, karpenter_version, region)
    except ConfigurationError as error:
        report(error.findings, err=True)
        raise click.exceptions.Exit(1) from None
    answer = explanation.answer(inputs, charted)
    report([*inputs.errors, *answer.warnings], err=True)
    if inputs.errors and not answer.pools:
        raise click.exceptions.Exit(1)
    if output_format == "json":
        click.echo(json.dumps(_fields(answer) | {"errors": inputs.errors}, default=_plain))
    elif text := "\n".join(lines_of(answer)).strip("\n"):
        echo_coloured(text)
    if not answer.pools:
        outcome = "Found nothing to explain: no NodePool of an EC2NodeClass was read."
        click.echo(outcome + hint_for(files, answer.warnings), err=True)
    if inputs.errors:
        raise click.exceptions.Exit(1)


def _read_options(week: date | None, time_zone: str, region: str | None) -> Week:
    """Check the options, and return the week to chart. A wrong one is a usage error."""
    try:
        check_region(region)
        return read_week(week, time_zone)
    except ConfigurationError as error:
        [fault] = error.findings
        option = f"'--{fault.path.replace('_', '-')}'"
        raise click.BadParameter(f"{fault.cause}. {fault.remedy}", param_hint=option) from None


def _fields(record: Any) -> dict[str, object]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def _plain(value: Any) -> object:
    if isinstance(value, date):
        return value.isoformat()
    plain = _fields(value)
    # With its message, a warning has every key that `check --format json` gives a finding.
    return plain | {"message": value.message} if isinstance(value, Finding) else plain
