"""Disruption budgets and annotations that do not do what they seem to."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedPool
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.releases.crds import DEFAULT_BUDGET_NODES, DISRUPTION_REASONS
from karpenter_constructs._model.releases.versions import OLDEST, Minor
from karpenter_constructs._model.schedules import Schedule, ScheduleError, parse_schedule
from karpenter_constructs._model.units import parse_duration
from karpenter_constructs._model.wording import listed

UNREADABLE_SCHEDULE = Code("budgets/unreadable-schedule")
IMPOSSIBLE_DATE = Code("budgets/impossible-date")
NO_EFFECT = Code("budgets/no-effect")
ALWAYS_BLOCKED = Code("budgets/always-blocked")
UNLIMITED = Code("budgets/unlimited")
SHORT_LIFE = Code("disruption/short-life")
ANNOTATION_NO_EFFECT = Code("disruption/annotation-no-effect")

_NODES = re.compile(r"(\d{1,18})(%?)", re.ASCII)
_SOME_LEAP_YEAR = datetime(2028, 1, 1, tzinfo=UTC)
# Every pool is disrupted for these. Unhealthy applies only with the feature gate nodeRepair.
_USUAL_REASONS = [reason for reason, since in DISRUPTION_REASONS.items() if since == OLDEST]
_SHORTEST_LIFE = timedelta(minutes=15)

_Window = tuple[Schedule, timedelta]

_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_REMOVED = ("karpenter.sh/do-not-evict", "karpenter.sh/do-not-consolidate")
_PLAIN_VALUES = ("true", "false", None)
DURATIONS_SINCE = Minor(1, 12)


class _KnownBudget(NamedTuple):
    field: Field
    nodes: int
    unit: str  # "%" or nothing
    reasons: frozenset[str]
    window: _Window | None


def check_budgets(pool: ParsedPool) -> Iterator[Finding]:
    written = pool.spec["disruption"]["budgets"]
    fields = written.items()
    faults = [finding for field in fields for finding in _schedule_faults(pool, field["schedule"])]
    if faults:
        yield from faults
        return
    budgets = [budget for field in fields if (budget := _read(field, pool.target.karpenter))]
    ineffective = [finding for budget in budgets for finding in _no_effect(pool, budget, budgets)]
    yield from ineffective
    if (budgets or written.raw == []) and not ineffective:
        yield from _always_blocked(pool, budgets)
        if len(budgets) == len(fields):
            yield from _unlimited(pool, budgets)


def _schedule_faults(pool: ParsedPool, field: Field) -> Iterator[Finding]:
    if (text := field.text) is None:
        return
    try:
        schedule = parse_schedule(text)
    except ScheduleError as error:
        summary = f"an unreadable schedule blocks all voluntary disruption in {pool.title}"
        yield UNREADABLE_SCHEDULE.at(field.place, summary, error.cause, error.remedy)
        return
    if schedule.never_fires:
        yield IMPOSSIBLE_DATE.at(
            field.place,
            f"a budget of {pool.title} is always active",
            f'"{text}" matches no date, and Karpenter takes such a window to be open',
            "Write a date that exists.",
        )


def _read(field: Field, release: Minor) -> _KnownBudget | None:
    """A budget as plain values; None unless every part of it is known."""
    written = DEFAULT_BUDGET_NODES if field["nodes"].absent else field["nodes"].text
    nodes = _NODES.fullmatch(written or "")
    reasons = [reason.text or "" for reason in field["reasons"].items()]
    if not (nodes and field.is_known):
        return None
    window = None
    if not field["schedule"].absent:
        schedule, duration = field["schedule"].text, parse_duration(field["duration"].text)
        if schedule is None or duration is None:
            return None
        window = (parse_schedule(schedule), duration)
    every_reason = [reason for reason, since in DISRUPTION_REASONS.items() if since <= release]
    applies_to = frozenset(every_reason if field["reasons"].absent else reasons)
    return _KnownBudget(field, int(nodes[1]), nodes[2], applies_to, window)


def _no_effect(
    pool: ParsedPool, budget: _KnownBudget, budgets: Sequence[_KnownBudget]
) -> Iterator[Finding]:
    if not budget.reasons:
        cause, remedy = "its list of reasons is empty", "Leave reasons out, to cover all of them."
    elif budget.window and not budget.window[1]:
        cause, remedy = "its window has no length", "Give it a duration."
    elif stricter := next((other for other in budgets if _overrules(other, budget)), None):
        cause = (
            f"the smallest active budget wins, and the one of {stricter.nodes}{stricter.unit} "
            "is always active"
        )
        remedy = "Confine the stricter budget to the other hours or reasons."
    else:
        return
    summary = f"a budget of {pool.title} never has an effect"
    yield NO_EFFECT.at(budget.field.place, summary, cause, remedy)


def _overrules(one: _KnownBudget, other: _KnownBudget) -> bool:
    if one.window or not one.reasons >= other.reasons:
        return False
    comparable = one.unit == other.unit or one.nodes == 0
    is_lower = one.nodes <= other.nodes if other.window else one.nodes < other.nodes
    return comparable and is_lower


def _always_blocked(pool: ParsedPool, budgets: Sequence[_KnownBudget]) -> Iterator[Finding]:
    zeros = [budget for budget in budgets if budget.nodes == 0]
    blocked = [reason for reason in _USUAL_REASONS if _always_covered(zeros, reason)]
    # A plain 0 for some of the reasons is the way to turn those off.
    plainly_off = {reason for zero in zeros if not zero.window for reason in zero.reasons}
    if blocked == _USUAL_REASONS or set(blocked) - plainly_off:
        yield ALWAYS_BLOCKED.at(
            zeros[0].field.place,
            f"{pool.title} never disrupts a node for being {listed(blocked, 'or')}",
            "a budget of 0 is active at every hour",
            "Leave some hours or reasons open, or silence this code if that is the intent.",
        )


def _unlimited(pool: ParsedPool, budgets: Sequence[_KnownBudget]) -> Iterator[Finding]:
    if exposed := [reason for reason in _USUAL_REASONS if not _always_covered(budgets, reason)]:
        has_window = any(budget.reasons.intersection(exposed) for budget in budgets)
        yield UNLIMITED.at(
            pool.spec["disruption"]["budgets"].place,
            f"{pool.title} may disrupt all of its nodes at once",
            f"{'outside the scheduled hours, ' if has_window else ''}no budget covers "
            f"{listed(exposed, 'or')} nodes, and this list replaces the default of 10%",
            'Add a budget with no schedule and no reasons, such as nodes: "10%".',
        )


def _always_covered(budgets: Sequence[_KnownBudget], reason: str) -> bool:
    windows = [budget.window for budget in budgets if reason in budget.reasons]
    return None in windows or (bool(windows) and _leave_no_gap(tuple(filter(None, windows))))


@lru_cache(maxsize=1024)
def _leave_no_gap(windows: tuple[_Window, ...]) -> bool:
    # A gap in the first week spares the walk through a year.
    is_weekly = all(schedule.weekly for schedule, _ in windows)
    return _fill(windows, timedelta(days=7)) and (is_weekly or _fill(windows, timedelta(days=366)))


def _fill(windows: tuple[_Window, ...], span: timedelta) -> bool:
    reached, end = _SOME_LEAP_YEAR, _SOME_LEAP_YEAR + span
    times = [time for when, length in windows for time in when.windows(length, reached, end)]
    for since, until in sorted(times):
        if since > reached:
            return False
        reached = max(reached, until)
    return reached >= end


def short_life(pool: ParsedPool) -> Iterator[Finding]:
    field = pool.node_spec["expireAfter"]
    life = parse_duration(field.text)
    if life is not None and life < _SHORTEST_LIFE:
        yield SHORT_LIFE.at(
            field.place,
            f"the nodes of {pool.title} expire almost as soon as they are ready",
            f"each is drained {field.text} after its launch, whatever the budgets say",
            "Write a longer time, such as 720h, or Never.",
        )


def in_pool(pool: ParsedPool) -> Iterator[Finding]:
    summary = f"an annotation of {pool.title} does not protect its nodes"
    return unread_annotations(summary, pool.root, pool.spec["template"], takes_duration=False)


def unread_annotations(
    summary: str, root: Field, template: Field, *, takes_duration: bool
) -> Iterator[Finding]:
    annotations = template["metadata"]["annotations"]
    if (value := annotations[_DO_NOT_DISRUPT]).absent:
        for key in _REMOVED:
            if str(annotations[key].raw).lower() == "true":
                cause, remedy = f"Karpenter 1.x does not read {key}", f"Write {_DO_NOT_DISRUPT}."
                yield ANNOTATION_NO_EFFECT.at(annotations[key].place, summary, cause, remedy)
        misplaced = root["metadata"]["annotations"][_DO_NOT_DISRUPT]
        if misplaced.text not in (None, "false"):
            cause = "Karpenter reads it only on pods and nodes, which do not inherit it from here"
            remedy = "Move it to the template's metadata.annotations."
            yield ANNOTATION_NO_EFFECT.at(misplaced.place, summary, cause, remedy)
    elif not (takes_duration and parse_duration(value.text)) and value.text not in _PLAIN_VALUES:
        cause = f'Karpenter does not read "{value.text}" as true'
        remedy = f'Write "true". On a pod, {DURATIONS_SINCE} and later take a duration too.'
        yield ANNOTATION_NO_EFFECT.at(value.place, summary, cause, remedy)
