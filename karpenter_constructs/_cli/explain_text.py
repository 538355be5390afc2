"""An explanation as text for 80 columns. Colour only repeats what the words and signs say."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import nsmallest
from string import ascii_letters

import click

from karpenter_constructs._cli.report import counted
from karpenter_constructs._explain.answers import (
    AddressUse,
    BudgetChart,
    Explanation,
    FamilyRange,
    Fit,
    NodeCount,
    NodeGroup,
    Placement,
    PoolExplanation,
    WorkloadExplanation,
)
from karpenter_constructs._explain.budgets import BLOCKED, DAY_NAMES, UNLIMITED
from karpenter_constructs._model.allocatable import CPU, MEMORY, PODS, format_amount
from karpenter_constructs._model.findings import printable
from karpenter_constructs._model.units import MI, format_bytes

WIDTH = 80
_TYPES_NAMED = 3
_POOLS_SHOWN = 5  # for each workload: those that it uses, then those that it nearly fits

_SIGNS = {BLOCKED: "#", UNLIMITED: ".", None: " "}
_COLOURS = {BLOCKED: "red", UNLIMITED: "yellow"}
_MEANINGS = {BLOCKED: "none", UNLIMITED: "no limit"}

Lines = Iterator[str]


def lines_of(answer: Explanation) -> Lines:
    """The answer as lines: where each workload lands or, with none, each pool in full."""
    for index, workload in enumerate(answer.workloads if answer.pools else ()):
        yield from _workload(workload, [(pool, pool.placements[index]) for pool in answer.pools])
    for pool in () if answer.workloads else answer.pools:
        yield from _pool(pool, answer)
    if answer.nodes:
        yield from _nodes(answer.nodes)
    if answer.addresses and answer.addresses.needed:
        yield from _addresses(answer.addresses)
    yield from _notes(answer.notes, "")
    if answer.pools:
        yield from _wrap(f"Not modelled: {', '.join(answer.not_modelled)}.", dim=True)


def _wrap(
    text: str, lead: str = "", *, fg: str | None = None, bold: bool = False, dim: bool = False
) -> Lines:
    """Text after `lead`, whose further lines hang under its start."""
    indent = len(click.unstyle(lead))
    text, width = printable(text).strip(), WIDTH - indent
    lines = [text] if len(text) <= width else textwrap.wrap(text, width, break_on_hyphens=False)
    for line in lines:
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
        if pool.daemon_sets:
            title = f"Room for pods after the DaemonSets {', '.join(pool.daemon_sets)}"
            yield from ("", *_wrap(title, "  ", bold=True))
            for each in {n.instance_type: n for n in (pool.smallest, pool.largest)}.values():
                yield from _wrap(f"{each.instance_type}: {_amounts(each.left)}", "    ")
    for chart in pool.budgets:
        yield from ("", *_chart(chart, answer))
    yield from _wrap(f"Budgets do not hold back {_expiry(pool)}interruptions.", "  ")
    if pool.notes:
        yield from ("", *_notes(pool.notes, "  "))
    yield ""


def _expiry(pool: PoolExplanation) -> str:
    period = f"after {pool.expire_after}" if pool.expire_after else "its period is not known"
    return "" if pool.expire_after == "Never" else f"expiry ({period}) or "


def _heading(text: str) -> str:
    return click.style(text, bold=True)


def _families(families: Sequence[FamilyRange]) -> Lines:
    """A table of the families, with one row for those that have the same ranges."""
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
    fit = "any number" if count.nodes is None else f"{count.nodes} fit, by {count.limited_by}"
    return f"{count.instance_type} ({size}): {fit}"


def _chart(chart: BudgetChart, answer: Explanation) -> Lines:
    yield from _wrap(f"Nodes disrupted at once when {', '.join(chart.reasons)}", "  ", bold=True)
    cells = [cell for cell in dict.fromkeys(cell for day in chart.hours for cell in day) if cell]
    week = "" if chart.every_week else f", week of {answer.week}"
    if len(cells) == 1:
        yield from _wrap(f"{_meaning(cells[0])}, at every hour{week}", "    ")
        return
    # Fifty budgets can make more limits than there are letters; JSON has them all.
    letters = dict(zip((c for c in cells if c not in _SIGNS), ascii_letters, strict=False))
    signs = {
        cell: click.style(sign, fg=_COLOURS.get(cell or "", "green"))
        for cell, sign in (letters | _SIGNS).items()
    }
    clock = "".join(f"{hour:02}".ljust(6) for hour in range(0, 24, 3))
    yield from _wrap(f"{answer.time_zone}{week}", "    ")
    yield f"         {clock}".rstrip()
    for name, day in zip(DAY_NAMES, chart.hours, strict=True):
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
    doubt = "" if workload.certain else ", as far as is known"
    yield from _wrap(f'{workload.kind} "{workload.name}" {_verdict(workload)}{doubt}', bold=True)
    yield from _wrap(f"Each pod requests {_amounts(workload.requests) or 'nothing'}.", "  ")
    # Where it fits no pool, each pool's own obstacles follow.
    reasons = workload.obstacles if workload.fits else ()
    for obstacle in reasons[:_POOLS_SHOWN]:
        yield from _wrap(obstacle.message, "  - ")
    if len(reasons) > _POOLS_SHOWN:
        yield f"  - and {len(reasons) - _POOLS_SHOWN} more"
    yield from _notes(workload.notes, "  ")

    def distance(index: int) -> tuple[bool, int]:
        pool, placement = placements[index]
        return pool.name not in workload.placed, len(placement.obstacles)

    shown = sorted(nsmallest(_POOLS_SHOWN, range(len(placements)), key=distance))
    for index in shown:
        yield ""
        yield from _placement(*placements[index])
    if hidden := len(placements) - len(shown):
        fitting = sum(p.fits for _, p in placements) - sum(placements[i][1].fits for i in shown)
        text = f"It fits {fitting} of {counted(hidden, 'more pool')}; --format json has them all."
        yield from ("", *_wrap(text, "  "))
    yield ""


def _verdict(workload: WorkloadExplanation) -> str:
    pools = ", ".join(f'"{name}"' for name in workload.placed)
    replicas, unplaced = workload.replicas, workload.unplaced
    if not (workload.fits or pools):
        return "fits no pool" + (f": {replicas} replicas get no node" if unplaced > 1 else "")
    if workload.kind == "DaemonSet":
        unused = "fits, but no node is launched that would run it"
        return f"runs on {counted(replicas, 'node')}" if replicas else unused
    if replicas == 0:
        return "fits, but has no replicas"
    if replicas == 1:
        return f"gets a node from {pools}" if pools else "fits, but gets no node"
    if not unplaced:
        return f"gets nodes from {pools} for all {replicas} replicas"
    others = f"; the others go to {pools}" if pools else ""
    return f"gets no node for {unplaced} of {replicas} replicas{others}"


def _amounts(amounts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {format_amount(name, number)}" for name, number in amounts.items())


def _placement(pool: PoolExplanation, placement: Placement) -> Lines:
    sign = click.style("yes", fg="green") if placement.fits else click.style("no ", fg="red")
    weight = f", weight {pool.weight}" if pool.weight else ""
    count = f": {counted(len(placement.instance_types), 'type')}" if placement.fits else ""
    daemon_sets = placement.fits and placement.smallest[0].left != placement.smallest[0].allocatable
    after = f", after {counted(len(pool.daemon_sets), 'DaemonSet')}" if daemon_sets else ""
    yield from _wrap(f'NodePool "{pool.name}"{weight}{count}{after}', f"  {sign}  ")
    for obstacle in placement.obstacles:
        yield from _wrap(obstacle.message, "       - ")
    if placement.smallest:
        yield _heading(_fit_columns("cpu", "memory", "pods", "holds") + "smallest types")
    for fit in placement.smallest:
        yield from _fit(fit)
    yield from _notes(placement.notes, "       ")


def _fit(fit: Fit) -> Lines:
    cpu, memory, pods = (format_amount(name, fit.left[name]) for name in (CPU, MEMORY, PODS))
    named, others = fit.instance_types[:_TYPES_NAMED], len(fit.instance_types) - _TYPES_NAMED
    names = " ".join(named) + (f" +{others}" if others > 0 else "")
    return _wrap(names, _fit_columns(cpu, memory, pods, str(fit.holds)))


def _fit_columns(cpu: str, memory: str, pods: str, holds: str) -> str:
    return f"       {cpu:<9}{memory:<11}{pods:<6}{holds:<7}"


def _nodes(nodes: Sequence[NodeGroup]) -> Lines:
    yield _heading(f"Together they take {counted(sum(each.count for each in nodes), 'node')}")
    for each in nodes:
        yield from _wrap(f'{each.instance_type} from "{each.pool}"', f"{each.count:>7}  ")
    yield from _wrap("These types are one valid choice. Karpenter picks by price.", "  ")
    yield ""


def _addresses(addresses: AddressUse) -> Lines:
    limited = {name: count for name, count in addresses.needed.items() if count is not None}
    total, available = sum(limited.values()), addresses.available
    yield _heading("IPv4 addresses that the pools need at their limits (a lower bound)")
    for name, count in addresses.needed.items():
        yield from _wrap(
            f'NodePool "{name}"', f"{'no limit' if count is None else f'{count:,}':>10}  "
        )
    if len(limited) > 1:
        yield f"{total:>10,}  together"
    if available is None:
        yield from _wrap("The size of the nodes' subnets is not known offline.", "  ")
    else:
        shortage = f", which is {total - available:,} too few" if total > available else ""
        text = f"in the nodes' subnets{shortage}"
        yield from _wrap(text, f"{available:>10,}  ", fg="red" if shortage else None)
    yield ""
