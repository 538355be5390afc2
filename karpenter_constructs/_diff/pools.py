"""What happens to each pool's nodes, from the changes to it, to its class and to the stack."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date
from functools import lru_cache
from itertools import groupby
from typing import Any

from karpenter_constructs._diff import stack
from karpenter_constructs._diff.answers import (
    Pace,
    Pair,
    PoolDiff,
    Reason,
    object_reason,
    pool_diff,
    uncertain,
    unproven_reasons,
)
from karpenter_constructs._diff.objects import (
    class_changes,
    known_spec,
    pool_changes,
    refused_changes,
    unknown_spec,
)
from karpenter_constructs._diff.stack import StackComparison
from karpenter_constructs._diff.values import REDEFINED, may_be_equal
from karpenter_constructs._explain.answers import BudgetChart
from karpenter_constructs._explain.budgets import BLOCKED, DAY_NAMES, UNLIMITED, Week, budget_charts
from karpenter_constructs._model.ami_families import HELD_VERSION
from karpenter_constructs._model.cluster_contents import (
    ARGO_CD,
    ARGO_CD_KEEP,
    HELM_KEEP,
    HELM_RELEASE,
    KUSTOMIZATION,
    ClusterContents,
    DeployedObject,
    helm_release,
)
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.drift import alias_of, identity
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.node_labels import RETIRE
from karpenter_constructs._model.plain_data import field_at
from karpenter_constructs._model.releases.crds import DEFAULT_BUDGET_NODES
from karpenter_constructs._model.releases.versions import NEWEST
from karpenter_constructs._model.schedules import ScheduleError, parse_schedule
from karpenter_constructs._model.unknowns import has_unknown, is_unknown
from karpenter_constructs._model.wording import listed

CLASS_NOT_COMPARED = Code("diff/class-not-compared")
POOLS_NOT_GIVEN = Code("diff/pools-not-given")

ByName = Mapping[str, DeployedObject]

_DRAINED = "All its nodes are drained at once, whatever its budgets, with no replacement first."
_WAS_RETIRED = (
    "It was retired, so its nodes may be gone already; `kubectl get nodepools` counts them. "
    "Any that are left are drained at once, whatever its budgets."
)
_GOES_ONLY_IF_EMPTY = (
    "It was retired. If it still has nodes, the apply fails and changes no pool; "
    "`kubectl get nodepools` counts them."
)
_STATIC_GOES_ONLY_IF_TAINTED = (
    "It was retired. The nodes that have its retirement taint are deleted. If it has any other "
    "node, the apply fails and changes no pool."
)
_STRAY = "Nothing in the folder deploys its file, so this holds only if something else does."

_REASON = "Drifted"
# Only weekly schedules are charted, so any week will do, and the answer needs no clock.
_WEEK = Week(date(2024, 1, 1), UTC)
_LIMIT = re.compile(r"(\d+)(%?)")


class PoolComparison:
    """Compares the pools of two sides, and each class once, however many pools use it."""

    def __init__(self, old: ClusterContents, new: ClusterContents, around: StackComparison) -> None:
        self._old_pools, self._new_pools = _named(old, "NodePool"), _named(new, "NodePool")
        self._old_classes = _named(old, "EC2NodeClass")
        self._new_classes = _named(new, "EC2NodeClass")
        self._pool_pairs = _pairs(self._old_pools, self._new_pools)
        self._class_pairs = _pairs(self._old_classes, self._new_classes)
        self._class_reasons: dict[tuple[str, str], list[Reason]] = {}
        self._stack, self._new_cluster = around, new.cluster
        self._is_plan = old.cluster.form == "plan"
        self._for_every_pool = around.for_every_pool
        self._kubernetes = stack.kubernetes_change(old.cluster, new.cluster)
        self._karpenter = stack.karpenter_change(old.cluster, new.cluster, old.objects)
        self._new_owners = {each.owner for each in new.objects if each.owner}
        self._delete_pools = {each.owner: each.delete_pools for each in new.objects}
        self._release = stack.minor_of(new.cluster.karpenter_version) or NEWEST
        # An alias with no version starts at the newest image, unless the stack holds one already.
        held = {_alias(each) for each in self._new_classes.values()}
        held -= {_alias(each) for each in self._old_classes.values()}
        self._newest = {*new.cluster.newest_aliases, *(e for e in held if HELD_VERSION in e)}
        self._added = [name for name in self._new_pools if name not in self._old_pools]
        self._added_unknown = list(filter(is_unknown, self._added))
        self._added_by_template = {_template(self._new_pools[name]): name for name in self._added}

    def pools(self, nodes: int | None) -> list[PoolDiff]:
        return [self._pool(name, nodes) for name in {**self._old_pools, **self._new_pools}]

    def for_pools_elsewhere(self) -> Iterator[Reason]:
        """Where the input has no pool: the changes that would replace the nodes of any."""
        if self._old_pools or self._new_pools:
            return
        reasons = list(filter(None, (self._kubernetes, self._karpenter)))
        for pair in self._class_pairs.values():
            reasons += self._changes_of_class(pair)
        yield from (uncertain(each) for each in reasons if each.effect != "none")

    def findings(self) -> Iterator[Finding]:
        for pair in (*self._pool_pairs.values(), *self._class_pairs.values()):
            if not pair.old.is_destroyed:
                yield from refused_changes(pair, self._release)
        yield from self._missing_classes()
        yield from self._classes_without_pools()

    def _pool(self, name: str, nodes: int | None) -> PoolDiff:
        old, new = self._old_pools.get(name), self._new_pools.get(name)
        gone = [each for each in self._for_every_pool if each.effect == "deleted" and each.certain]
        # A provider that cannot reach a cluster yet to be made plans its objects as new ones.
        if gone and (old or self._is_plan):
            changes = gone[:1]
        elif old and new:
            changes = list(self._changes(Pair(old, new)))
        elif old:
            removal = self._removal(old)
            changes = [removal, *(self._for_every_pool if removal.effect != "deleted" else ())]
        else:
            message = "It has no nodes yet."
            changes = [object_reason(self._new_pools[name], "added", message, after=name)]
        answer = pool_diff(name, changes)
        is_paced = any(each.path != "spec.replicas" for each in answer.reasons)
        if new and answer.effect in ("some", "all") and is_paced:
            return replace(answer, pace=_pace_of(new.document, nodes))
        return answer

    def _removal(self, pool: DeployedObject) -> Reason:
        name = pool.document.name
        if pool.address and self._new_cluster.address_now(pool.address) is None:
            pool = replace(pool, is_forgotten=True)
        if pool.is_stray:
            message = f"{_STRAY} {_DRAINED}"
            return object_reason(pool, "deleted", message, before=name, certain=False)
        if _is_retained(pool):
            message = "It is retained: it stays in the cluster with its nodes, and is not managed."
            return object_reason(pool, "none", message, before=name)
        if self._new_owners and pool.is_live and _live_owner(pool) not in self._new_owners:
            message = (
                "Only the dump has it. It stays if another tool made it and keeps it. "
                f"If not, it is deleted. {_DRAINED}"
            )
            return object_reason(pool, "deleted", message, before=name, certain=False)
        successor = self._added_by_template.get(_template(pool))
        alike = self._added if is_unknown(name) else self._added_unknown
        if same := next((each for each in alike if may_be_equal(name, each)), None):
            message = f"It is deleted unless the two names turn out the same. {_DRAINED}"
            return object_reason(pool, "deleted", message, before=name, after=same, certain=False)
        if field_at(pool.spec, "template", "metadata", "annotations", RETIRE) == "true":
            return self._removal_of_retired(pool)
        if successor is None:
            return object_reason(pool, "deleted", _DRAINED, before=name)
        remedy = "Keep the name, or add the new pool first and drain this one before removing it."
        message = f"To Kubernetes a rename is a deletion. {_DRAINED} {remedy}"
        return object_reason(pool, "deleted", message, before=name, after=successor)

    def _removal_of_retired(self, pool: DeployedObject) -> Reason:
        """A retired pool is safe to remove only where the pool chart's guard counts its nodes.

        The guard runs in an upgrade of the same release, and skips the pools in `delete_pools`.
        """
        name, delete_pools = pool.document.name, self._delete_pools.get(pool.owner)
        if pool.is_destroyed or delete_pools is None or name in delete_pools:
            return object_reason(pool, "deleted", _WAS_RETIRED, before=name)
        if field_at(pool.spec, "replicas"):
            message = _STATIC_GOES_ONLY_IF_TAINTED
            reason = object_reason(pool, "some", message, before=name, certain=False)
        else:
            reason = object_reason(pool, "none", _GOES_ONLY_IF_EMPTY, before=name)
        return replace(reason, category="retired")

    def _changes(self, pair: Pair) -> Iterator[Reason]:
        old, new = pair
        yield from self._redelivery(pair)
        yield from self._for_every_pool
        yield from filter(None, [self._karpenter])
        old_class = self._old_classes.get(old.class_name)
        new_class = self._new_classes.get(new.class_name)
        yield from self._as_far_as_known(pair, pool_changes(pair, old_class))
        if old_class and new_class:
            yield from self._changes_of_class(Pair(old_class, new_class))
        elif new_class and known_spec(old) and old.class_name == new.class_name:
            message = "The old side lacks this class, so it cannot be compared. Add it there."
            yield object_reason(new_class, "all", message, after=new.class_name, certain=False)
        else:
            yield from self._changes_of_possible_classes(old.class_name)
        if self._kubernetes:
            yield from _if_aliased(self._kubernetes, new_class)

    def _redelivery(self, pair: Pair) -> Iterator[Reason]:
        """The pool stays, but what delivers it is destroyed or exchanged."""
        old, new = pair
        name, now = old.document.name, self._new_cluster.address_now(old.address or "")
        if _is_retained(old) or now is None:
            return
        # Another resource may have been taken out of the state, which only a plan shows.
        certain = old.is_destroyed
        if old.is_destroyed:
            cause = f"The plan destroys {old.owner}"
        elif new.is_remade_on_edit and old.document.body != new.document.body:
            cause = "Its resource has force_new"
        elif {old.owner, new.owner} == {ARGO_CD, KUSTOMIZATION}:
            return
        elif old.owner and new.owner and not may_be_equal(old.owner, new.owner):
            cause, certain = f"It leaves {old.owner}", old.owner.startswith(HELM_RELEASE)
        elif old.owner != new.owner and REDEFINED.search(str(new.owner)):
            cause = f"It may leave {old.owner}"
        elif old.address and new.address and now != new.address:
            cause = "Its resource gets another address with no moved block"
        else:
            return
        remedy = "Retain it, or take it out of the state, in an apply of its own first."
        message = f"{cause}, which deletes it before it is made again. {_DRAINED} {remedy}"
        yield object_reason(new, "deleted", message, before=name, after=name, certain=certain)

    def _as_far_as_known(self, pair: Pair, changes: Iterable[Reason]) -> Iterator[Reason]:
        """The changes to one object, with the doubts that its delivery and its release leave."""
        old, new = pair
        yield from unproven_reasons(old.unproven, new.unproven, of=new.document.title)
        if old.spec == new.spec:
            return
        for each in changes if all(map(known_spec, pair)) else [unknown_spec(pair)]:
            if self._release > NEWEST and each.effect == "none":
                message = stack.cannot_judge(self._release)
                yield replace(each, effect="all", certain=False, message=message)
            elif new.is_stray and each.effect != "none":
                yield uncertain(each, _STRAY)
            else:
                yield each

    def _changes_of_class(self, pair: Pair) -> list[Reason]:
        names = pair.old.document.name, pair.new.document.name
        if names not in self._class_reasons:
            own = self._as_far_as_known(pair, class_changes(pair, self._release, self._newest))
            self._class_reasons[names] = [*own, *self._stack.for_class(known_spec(pair.old))]
        return self._class_reasons[names]

    def _changes_of_possible_classes(self, name: str) -> list[Reason]:
        """For a pool whose class is not in the input, or has a name that is not known."""
        if (name, "") not in self._class_reasons:
            names = (each for each in self._old_classes if may_be_equal(name, each))
            pairs = [self._class_pairs[each] for each in names if each in self._class_pairs]
            reasons = [each for pair in pairs for each in self._changes_of_class(pair)]
            self._class_reasons[name, ""] = [
                uncertain(each)
                for each in reasons + ([] if pairs else self._stack.for_class(None))
                if each.effect != "none"
            ]
        return self._class_reasons[name, ""]

    def _missing_classes(self) -> Iterator[Finding]:
        users = {new.class_name: new for _, new in self._pool_pairs.values() if known_spec(new)}
        for name, pool in users.items():
            if name in self._new_classes:
                continue
            old = self._old_classes.get(name)
            cause, remedy = (
                ("the change removes it, and a pool with no class launches nothing", "Keep it.")
                if old and not _is_retained(old)
                else ("it is not in the new input", "Give the class on both sides.")
            )
            place = pool.document.place("spec", "template", "spec", "nodeClassRef")
            summary = f"the class of {pool.document.title} is not compared"
            yield CLASS_NOT_COMPARED.at(place, summary, cause, remedy)

    def _classes_without_pools(self) -> Iterator[Finding]:
        used = {each.class_name for each in self._new_pools.values()}
        if not all(map(known_spec, self._new_pools.values())):
            return
        for name, pair in self._class_pairs.items():
            changes = () if name in used else self._changes_of_class(pair)
            if cause := next((each for each in changes if each.effect != "none"), None):
                document = pair.new.document
                yield POOLS_NOT_GIVEN.at(
                    document.place("spec"),
                    f"the change to {document.title} replaces nodes of any pool that uses it",
                    f"{cause.path} changes, and no pool in the input uses the class",
                    "If pools elsewhere use it, give them on both sides.",
                )


def _named(contents: ClusterContents, kind: str) -> ByName:
    return {each.document.name: each for each in contents.objects if each.document.kind == kind}


def _pairs(old: ByName, new: ByName) -> dict[str, Pair]:
    return {name: Pair(old[name], each) for name, each in new.items() if name in old}


def _alias(node_class: DeployedObject) -> str:
    return str(alias_of(known_spec(node_class) or {}))


def _template(pool: DeployedObject) -> str:
    """A pool's template, without the class's name, which follows the pool's in converted inputs."""
    template = field_at(pool.spec, "template")
    parts = (("metadata",), ("spec", "requirements"), ("spec", "taints"))
    return identity([field_at(template, *path) for path in parts])


def _is_retained(each: DeployedObject) -> bool:
    """Whether the tool that delivered it leaves it in the cluster."""
    annotations = field_at(each.document.body, "metadata", "annotations")
    owner = each.owner or ""
    if each.is_forgotten or not isinstance(annotations, dict):
        return each.is_forgotten
    if owner.startswith(HELM_RELEASE) or (each.is_live and HELM_KEEP in annotations):
        return annotations.get(HELM_KEEP) == "keep"
    by_argocd = owner in ("", ARGO_CD, KUSTOMIZATION)
    return by_argocd and "Prune=false" in str(annotations.get(ARGO_CD_KEEP))


def _live_owner(each: DeployedObject) -> str:
    """The Helm release that its annotations name. No other delivery marks its objects."""
    namespace, name = (
        field_at(each.document.body, "metadata", "annotations", f"meta.helm.sh/release-{part}")
        for part in ("namespace", "name")
    )
    return helm_release(namespace, name)


def _if_aliased(upgrade: Reason, node_class: DeployedObject | None) -> Iterator[Reason]:
    spec = known_spec(node_class)
    alias = alias_of(spec) if spec else None
    if spec is None or (alias and not isinstance(spec.get("amiSelectorTerms"), list)):
        yield uncertain(upgrade, "It is not known whether the pool's class has one.")
    elif alias:
        yield upgrade


def _pace_of(pool: Document, nodes: int | None) -> Pace:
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
    cells = dict.fromkeys(cell for day in chart.hours for cell in day)
    limits = tuple(cell for cell in cells if cell and cell != BLOCKED)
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
    message = " ".join((f"{message}.", *also))
    return Pace(at_once=limits, paused=paused, rounds=rounds, message=message)


def _allowed(limit: str, nodes: int) -> int:
    """How many nodes a budget allows. Karpenter rounds a percentage up."""
    if limit == UNLIMITED:
        return nodes
    return min(
        -(-nodes * int(number) // 100) if percent else int(number)
        for number, percent in _LIMIT.findall(limit)
    )


def _paused(hours: Sequence[Sequence[str | None]]) -> Iterator[str]:
    """The hours in which the budgets allow no replacement, as in `Mon-Fri 09:00-17:00`."""
    for spans, alike in groupby(zip(DAY_NAMES, hours, strict=True), lambda day: _spans(day[1])):
        first, *rest = (name for name, _ in alike)
        if spans:
            yield f"{first}-{rest[-1]} {spans}" if rest else f"{first} {spans}"


def _spans(day: Sequence[str | None]) -> str:
    runs = groupby(range(len(day)), lambda hour: day[hour] == BLOCKED)
    blocked = (list(run) for is_blocked, run in runs if is_blocked)
    return ", ".join(f"{run[0]:02}:00-{run[-1] + 1:02}:00" for run in blocked)
