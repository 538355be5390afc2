"""An explanation as text for 80 columns. Colour only repeats what the words and signs say."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from string import ascii_letters

import click

from karpenter_constructs._cli.report import counted
from karpenter_constructs._explain.answers import (
    BudgetChart,
    Explanation,
    FamilyRange,
    Fit,
    NodeCount,
    Placement,
    PoolExplanation,
    WorkloadExplanation,
)
from karpenter_constructs._explain.budgets import BLOCKED, UNLIMITED
from karpenter_constructs._explain.obstacles import spell_amount
from karpenter_constructs._model.allocatable import CPU, MEMORY, PODS
from karpenter_constructs._model.findings import printable
from karpenter_constructs._model.quantities import MI, format_bytes

WIDTH = 80
_TYPES_NAMED = 3

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_SIGNS = {BLOCKED: "#", UNLIMITED: ".", None: " "}
_COLOURS = {BLOCKED: "red", UNLIMITED: "yellow"}
_MEANINGS = {BLOCKED: "none", UNLIMITED: "no limit"}

Lines = Iterator[str]


def lines_of(answer: Explanation) -> Lines:
    """Where each workload lands if there are any, and else each pool in full."""
    for index, workload in enumerate(answer.workloads if answer.pools else ()):
        yield from _workload(workload, [(pool, pool.placements[index]) for pool in answer.pools])
    for pool in () if answer.workloads else answer.pools:
        yield from _pool(pool, answer)
    yield from _notes(answer.notes, "")
    if answer.pools:
        yield from _wrap(f"Not modelled: {', '.join(answer.not_modelled)}.", dim=True)


def _wrap(
    text: str, lead: str = "", *, fg: str | None = None, bold: bool = False, dim: bool = False
) -> Lines:
    """Text after `lead`, whose further lines hang under its start."""
    indent = len(click.unstyle(lead))
    for line in textwrap.wrap(printable(text), WIDTH - indent, break_on_hyphens=False):
        plain = not (fg or bold or dim)
        yield lead + (line if plain else click.style(line, fg, bold=bold or None, dim=dim or None))
        lead = " " * indent


def _notes(notes: Iterable[str], indent: str) -> Lines:
    for note in notes:
        yield from _wrap(note, indent + click.style("Note: ", fg="yellow"))


def _pool(pool: PoolExplanation, answer: Explanation) -> Lines:
    facts = [f"weight {pool.weight}"] if pool.weight else []
    if pool.replicas is not None:
        facts.append(f"static, {counted(pool.replicas, 'node')}")
    yield from _wrap(", ".join([f'NodePool "{pool.name}"', *facts]), bold=True)
    yield from ("", _heading("  Types  Rule"))
    for step in pool.funnel:
        count = click.style(f"{step.left:>7}", fg=None if step.left else "red")
        yield from _wrap(step.rule, f"{count}  ")
    if pool.smallest and pool.largest:
        yield from ("", *_families(pool.families), "")
        limits = ", ".join(f"{name} {limit}" for name, limit in pool.limits.items())
        yield from _wrap(f"Limits: {limits or 'none'}", "  ", bold=True)
        yield from _wrap(_node_count(pool.smallest), "    smallest  ")
        yield from _wrap(_node_count(pool.largest), "    largest   ")
    for chart in pool.budgets:
        yield from ("", *_chart(chart, answer))
    if pool.notes:
        yield from ("", *_notes(pool.notes, "  "))
    yield ""


def _heading(text: str) -> str:
    return click.style(text, bold=True)


def _families(families: Sequence[FamilyRange]) -> Lines:
    """Families with the same ranges share a row."""
    rows: dict[tuple[str, str, str], list[str]] = {}
    for family in families:
        cpu = _span(*map(str, family.vcpus))
        memory = _span(*(format_bytes(mib * MI) for mib in family.memory_mib))
        rows.setdefault((cpu, memory, _devices(family)), []).append(family.name)
    table = [("vCPUs", "Memory", "GPUs"), *rows]
    widths = [max(map(len, column)) + 2 for column in zip(*table, strict=True)]
    leads = ["  " + "".join(map(str.ljust, row, widths)) for row in table]
    yield _heading(f"{leads[0]}Families")
    for lead, names in zip(leads[1:], rows.values(), strict=True):
        yield from _wrap(" ".join(names), lead)


def _devices(family: FamilyRange) -> str:
    if family.device is None:
        return "-"
    counts = max(family.gpus, family.accelerators)
    return f"{_span(*map(str, counts)) if counts[1] else 'part of'} {family.device}"


def _span(least: str, most: str) -> str:
    return least if least == most else f"{least}-{most}"


def _node_count(count: NodeCount) -> str:
    size = f"{counted(count.vcpus, 'vCPU')}, {format_bytes(count.memory_mib * MI)}"
    room = "any number" if count.nodes is None else f"{count.nodes} fit, by {count.limited_by}"
    return f"{count.instance_type} ({size}): {room}"


def _chart(chart: BudgetChart, answer: Explanation) -> Lines:
    title = f"Nodes disrupted at once when {', '.join(chart.reasons)}"
    cells = [cell for cell in dict.fromkeys(cell for day in chart.hours for cell in day) if cell]
    week = "" if chart.every_week else f", week of {answer.week}"
    if len(cells) == 1:
        yield from _wrap(title, "  ", bold=True)
        yield from _wrap(f"{_meaning(cells[0])}, at every hour{week}", "    ")
        return
    # Fifty budgets can make more limits than there are letters; JSON has them all.
    letters = dict(zip((c for c in cells if c not in _SIGNS), ascii_letters, strict=False))
    signs = {
        cell: click.style(sign, fg=_COLOURS.get(cell or "", "green"))
        for cell, sign in (letters | _SIGNS).items()
    }
    yield from _wrap(title, "  ", bold=True)
    clock = "".join(f"{hour:02}".ljust(6) for hour in range(0, 24, 3))
    yield from _wrap(f"{answer.time_zone}{week}", "    ")
    yield f"         {clock}".rstrip()
    for name, day in zip(_DAYS, chart.hours, strict=True):
        yield f"    {name}  " + " ".join(signs.get(cell, "?") for cell in day)
    for cell in cells:
        yield from _wrap(_meaning(cell), f"      {signs.get(cell, '?')}  ")
    if not chart.whole_hours:
        yield "    An hour shows its strictest minute."


def _meaning(cell: str) -> str:
    return _MEANINGS.get(cell, f"at most {cell}")


def _workload(
    workload: WorkloadExplanation, placements: Sequence[tuple[PoolExplanation, Placement]]
) -> Lines:
    if workload.pool:
        verdict = f'gets a node from "{workload.pool}"'
    else:
        verdict = "fits, but causes no launch" if workload.fits else "fits no pool"
    yield from _wrap(f'{workload.kind} "{workload.name}" {verdict}', bold=True)
    asked = (f"{name} {spell_amount(name, number)}" for name, number in workload.requests.items())
    yield from _wrap(f"Each pod requests {', '.join(asked) or 'nothing'}.", "  ")
    yield from _notes(workload.notes, "  ")
    for pool, placement in placements:
        yield ""
        yield from _placement(pool, placement)
    yield ""


def _placement(pool: PoolExplanation, placement: Placement) -> Lines:
    sign = click.style("yes", fg="green") if placement.fits else click.style("no ", fg="red")
    weight = f", weight {pool.weight}" if pool.weight else ""
    count = f": {counted(len(placement.instance_types), 'type')}" if placement.fits else ""
    yield from _wrap(f'NodePool "{pool.name}"{weight}{count}', f"  {sign}  ")
    for obstacle in placement.obstacles:
        yield from _wrap(obstacle.message, "       - ")
    if placement.smallest:
        yield _heading(_fit_columns("cpu", "memory", "pods", "holds") + "smallest types")
    for fit in placement.smallest:
        yield from _fit(fit)
    unknown_class = (
        []
        if pool.ami_family
        else [f'The class "{pool.node_class}" is not known, so defaults are assumed.']
    )
    yield from _notes((*placement.notes, *unknown_class), "       ")


def _fit(fit: Fit) -> Lines:
    cpu, memory, pods = (spell_amount(name, fit.allocatable[name]) for name in (CPU, MEMORY, PODS))
    named, others = fit.instance_types[:_TYPES_NAMED], len(fit.instance_types) - _TYPES_NAMED
    names = " ".join(named) + (f" +{others}" if others > 0 else "")
    return _wrap(names, _fit_columns(cpu, memory, pods, str(fit.holds)))


def _fit_columns(cpu: str, memory: str, pods: str, holds: str) -> str:
    return f"       {cpu:<9}{memory:<11}{pods:<6}{holds:<7}"
