"""How fast a pool's budgets let Karpenter replace its drifted nodes."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date
from functools import lru_cache
from itertools import groupby
from typing import Any

from karpenter_constructs._checks.wording import listed
from karpenter_constructs._diff.answers import Pace
from karpenter_constructs._diff.reasons import field_at
from karpenter_constructs._diff.values import has_unknown
from karpenter_constructs._explain.answers import BudgetChart
from karpenter_constructs._explain.budgets import BLOCKED, DAY_NAMES, UNLIMITED, Week, budget_charts
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.releases.crds import DEFAULT_BUDGET_NODES
from karpenter_constructs._model.schedules import ScheduleError, parse_schedule

_REASON = "Drifted"
# Only weekly schedules are charted, so any week will do, and the answer needs no clock.
_WEEK = Week(date(2024, 1, 1), UTC)
_LIMIT = re.compile(r"(\d+)(%?)")


def pace_of(pool: Document, nodes: int | None) -> Pace:
    budgets = field_at(pool.body, "spec", "disruption", "budgets")
    if has_unknown(budgets):
        return Pace(at_once=(), paused=(), rounds=None, message="its budgets are not known here.")
    dated = [budget for budget in budgets or () if _is_on_dates(budget)]
    weekly = budgets and [budget for budget in budgets if budget not in dated]
    charts, _ = budget_charts(weekly, _WEEK)
    chart = next(chart for chart in charts if _REASON in chart.reasons)
    also = tuple(
        'Also at most {nodes} for {duration} from "{schedule}".'.format_map(
            {"nodes": DEFAULT_BUDGET_NODES} | each
        )
        for each in dated
        if each.get("reasons") is None or _REASON in each["reasons"]
    )
    return _pace(chart, nodes, also)


def _is_on_dates(budget: dict[str, Any]) -> bool:
    try:
        schedule = parse_schedule(budget["schedule"]) if budget.get("schedule") else None
    except ScheduleError:
        return False
    return schedule is not None and not (schedule.weekly or schedule.never_fires)


@lru_cache(maxsize=256)
def _pace(chart: BudgetChart, nodes: int | None, also: tuple[str, ...]) -> Pace:
    limits = tuple(
        dict.fromkeys(cell for day in chart.hours for cell in day if cell and cell != BLOCKED)
    )
    paused = tuple(_paused(chart.hours))
    if not limits:
        message = (
            "its budgets never allow it, so the nodes stay, marked as drifted."
            if chart.whole_hours
            else "its budgets pause it for at least a part of every hour."
        )
        return Pace(at_once=(), paused=paused, rounds=None, message=message)
    message = f"{listed(limits, 'or', most=None)} at once"
    message += ", depending on the hour" if len(limits) > 1 else ""
    rounds = None
    if nodes:
        counts = [math.ceil(nodes / _allowed(limit, nodes)) for limit in limits]
        rounds = min(counts), max(counts)
        span = " to ".join(map(str, sorted(set(rounds))))
        plural = "" if span == "1" else "s"
        message += f"; {span} round{plural} for {nodes} node{'' if nodes == 1 else 's'}"
    if paused:
        when = "" if chart.whole_hours else "for all or part of each hour of "
        message += f". Nothing moves {when}{listed(paused, most=None)} UTC"
    return Pace(
        at_once=limits, paused=paused, rounds=rounds, message=" ".join((f"{message}.", *also))
    )


def _allowed(limit: str, nodes: int) -> int:
    """Karpenter rounds a percentage up."""
    if limit == UNLIMITED:
        return nodes
    return min(
        -(-nodes * int(number) // 100) if percent else int(number)
        for number, percent in _LIMIT.findall(limit)
    )


def _paused(hours: Sequence[Sequence[str | None]]) -> Iterator[str]:
    """As in `Mon-Fri 09:00-17:00`."""
    for spans, alike in groupby(zip(DAY_NAMES, hours, strict=True), lambda day: _spans(day[1])):
        first, *rest = (name for name, _ in alike)
        if spans:
            yield f"{first}-{rest[-1]} {spans}" if rest else f"{first} {spans}"


def _spans(day: Sequence[str | None]) -> str:
    runs = groupby(range(len(day)), lambda hour: day[hour] == BLOCKED)
    blocked = (list(run) for is_blocked, run in runs if is_blocked)
    return ", ".join(f"{run[0]:02}:00-{run[-1] + 1:02}:00" for run in blocked)
