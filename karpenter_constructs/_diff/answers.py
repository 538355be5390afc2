"""What `diff` returns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from karpenter_constructs._diff.values import Difference, for_people
from karpenter_constructs._model.cluster_contents import (
    DeployedObject,
    ResourceKind,
    Setting,
    Settings,
)
from karpenter_constructs._model.findings import FieldPath, Finding, Place, dotted
from karpenter_constructs._model.plain_data import field_at, texts_in
from karpenter_constructs._model.unknowns import SENSITIVE, has_unknown

PoolEffect = Literal["none", "some", "all", "deleted", "added"]
Category = Literal["field", "unproven", "replaced", "destroyed", "retired", "other"]

# From the worst to the least.
EFFECT_ORDER: tuple[PoolEffect, ...] = ("deleted", "all", "some", "added", "none")

_UNPROVEN = "What this does to nodes cannot be worked out offline."
UNKNOWN_VALUE = "It depends on a value that is not known until apply."


@dataclass(frozen=True, slots=True, kw_only=True)
class Reason:
    """One changed field, and what it does to a pool's nodes.

    `before` and `after` are None where the field is absent. A value that only Terraform knows
    reads `${expression}` or `(known after apply)`, and a sensitive one `(sensitive)`. User data
    and Helm values read `(not shown)`, unless `show_values` is set.
    """

    object: str
    """Such as `EC2NodeClass "default"`; empty for a setting of the stack."""
    path: str
    """The field within the object, or the key of the config file."""
    before: Any
    """The old value."""
    after: Any
    """The new value."""
    message: str
    """Why the change has this effect and, where there is one, the way to keep the nodes."""
    effect: PoolEffect
    """What this change alone does."""
    certain: bool
    """False where only AWS or Terraform can tell."""
    file: str | None
    """Where the value was written."""
    line: int | None
    """The value's line in `file`."""
    environment: str = ""
    """Where the input holds several clusters: the folder, file or module call of this one."""
    category: Category = "other"
    """A `field` of a pool or a class; a setting whose effect is `unproven`; a resource that is
    `replaced` or `destroyed`; a `retired` pool that goes only once it is drained; or `other`."""
    resource: ResourceKind | None = None
    """The kind of the resource that is replaced or destroyed, such as `cluster` or `subnet`."""

    @property
    def change(self) -> tuple[Any, ...]:
        """A key that identifies the change, and is the same for every pool that it affects."""
        return self.environment, self.object, self.path, self.file, self.line, self.message


@dataclass(frozen=True, slots=True, kw_only=True)
class Pace:
    """How fast the pool's budgets let Karpenter replace drifted nodes."""

    at_once: tuple[str, ...]
    """Each limit that holds at some hour, such as `3`, `10%`, `min(3, 10%)` or `all`."""
    paused: tuple[str, ...]
    """When no node is replaced, in UTC, such as `Mon-Fri 09:00-17:00`."""
    rounds: tuple[int, int] | None
    """The fewest and the most rounds of replacement, if `nodes` was given."""
    message: str
    """The pace, as a sentence."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PoolDiff:
    """What happens to the nodes of one pool, or of one node group."""

    name: str
    """The name of the NodePool or of the node group."""
    effect: PoolEffect
    """Whether `none`, `some` or `all` of its nodes are replaced, or it is `deleted` or `added`."""
    certain: bool
    """False where only AWS or Terraform can tell."""
    reasons: tuple[Reason, ...]
    """The changes that have an effect, the worst first."""
    harmless: tuple[Reason, ...]
    """The changes that replace no node."""
    pace: Pace | None
    """How fast the nodes are replaced. None unless nodes drift."""
    environment: str = ""
    """Where the input holds several clusters: the folder, file or module call of this one."""

    @property
    def label(self) -> str:
        """The name in quotes, with its environment."""
        return f'"{self.name}" in {self.environment}' if self.environment else f'"{self.name}"'


@dataclass(frozen=True, slots=True, kw_only=True)
class Diff:
    """What a change does to running nodes."""

    verdict: str
    """The answer in one sentence."""
    pools: tuple[PoolDiff, ...]
    """The pools of both sides, the worst first."""
    findings: tuple[Finding, ...]
    """Errors for what would be refused, and warnings for what was not compared."""
    node_groups: tuple[PoolDiff, ...] = ()
    """The node groups and Fargate profiles that lose nodes, the controller's among them."""
    stack: tuple[Reason, ...] = ()
    """The changes to the cluster and to what it runs on that may cost nodes, the worst first."""

    @property
    def effects(self) -> set[PoolEffect]:
        """The effects on the pools, the node groups and the stack."""
        parts: list[PoolDiff | Reason] = [*self.pools, *self.node_groups, *self.stack]
        return {each.effect for each in parts}

    @property
    def replaces_nodes(self) -> bool:
        """Whether any node is, or may be, replaced or deleted."""
        return not self.effects.isdisjoint(("some", "all", "deleted"))


def pool_diff(name: str, changes: Iterable[Reason]) -> PoolDiff:
    """The outcome of these changes together, which is that of the worst."""
    changes = list(changes)
    causes = sorted((each for each in changes if each.effect != "none"), key=worst_first)
    return PoolDiff(
        name=for_people(name),
        effect=causes[0].effect if causes else "none",
        certain=causes[0].certain if causes else True,
        reasons=tuple(causes),
        harmless=tuple(each for each in changes if each.effect == "none"),
        pace=None,
    )


def worst_first(outcome: PoolDiff | Reason) -> tuple[int, bool]:
    return EFFECT_ORDER.index(outcome.effect), not outcome.certain


def _reason(title: str, change: Difference, at: Place, effect: PoolEffect, message: str) -> Reason:
    return Reason(
        object=for_people(title),
        path=for_people(dotted(change.path)),
        before=for_people(change.before),
        after=for_people(change.after),
        message=for_people(message),
        effect=effect,
        certain=change.certain,
        file=at.file,
        line=at.line,
    )


def uncertain(reason: Reason, why: str = "") -> Reason:
    """The reason as one that only may hold."""
    return replace(reason, certain=False, message=f"{reason.message} {why}".rstrip())


class Pair(NamedTuple):
    """An object before and after the change."""

    old: DeployedObject
    new: DeployedObject

    def reason(
        self, difference: Difference, effect: PoolEffect, message: str, certain: bool = True
    ) -> Reason:
        """The reason for one difference, whose path starts at the spec.

        The message may quote its values. The reason is certain only if the difference is too.
        """
        path, before, after = ("spec", *difference.path), difference.before, difference.after
        hidden = [_hidden_part(each, path) for each in self if each.clear_spec is not None]
        if shortest := min(filter(None, hidden), key=len, default=None):
            before, after = (
                None if value is None and shortest == path else SENSITIVE
                for value in (before, after)
            )
            path, message = shortest, "A sensitive value."
        document = self.new.document
        shown = Difference(path, before, after, certain and difference.certain)
        reason = _reason(document.title, shown, document.place(*path), effect, message)
        return replace(reason, category="field")

    def unmasked(self) -> "Pair":
        """The pair with no value hidden."""
        return Pair(*(each.with_spec(each.spec) for each in self))

    def changed(self, *path: str) -> Difference | None:
        """The whole values at a path of the spec, unless they are equal."""
        before, after = (field_at(each.spec, *path) for each in self)
        return None if before == after else Difference(path, before, after)


def _hidden_part(each: DeployedObject, path: FieldPath) -> FieldPath | None:
    """How far the path may be shown, if a sensitive value is on it or under it."""
    data: Any = each.document.body
    shown = 0
    while shown < len(path) and isinstance(data, Mapping):
        data, shown = data.get(path[shown]), shown + 1
    # A list's items may have moved, so a field that is sensitive in one is hidden in them all.
    rest = _without_indexes(path[shown:])
    sensitive = (_without_indexes(at) for at, text in texts_in(data) if SENSITIVE in text)
    is_hidden = any(at[: len(rest)] == rest[: len(at)] for at in sensitive)
    return path[:shown] if is_hidden else None


def _without_indexes(path: FieldPath) -> list[str]:
    return [step for step in path if isinstance(step, str)]


def stack_reason(
    name: str,
    old: Setting,
    new: Setting,
    effect: PoolEffect,
    message: str,
    *,
    certain: bool = False,
    of: str = "",
) -> Reason:
    """The reason for a changed setting of the stack, or `of` one of its resources or objects."""
    if has_unknown([old.value, new.value]) and not certain:
        message = f"{message} {UNKNOWN_VALUE}"
    change = Difference((name,), old.value, new.value, certain)
    return _reason(of, change, new.place, effect, message)


def unproven_reasons(old: Settings, new: Settings, of: str = "") -> Iterator[Reason]:
    """A reason for each setting that differs."""
    for name in {**old, **new}:
        before, after = setting_pair(old, new, name)
        if before.value != after.value:
            reason = stack_reason(name, before, after, "all", _UNPROVEN, of=of)
            yield replace(reason, category="unproven")


def setting_pair(old: Settings, new: Settings, name: str) -> tuple[Setting, Setting]:
    """A setting on both sides. Where a side lacks it, it has no value, at the other's place."""
    absent = Setting(None, (new.get(name) or old[name]).place)
    return old.get(name, absent), new.get(name, absent)


def object_reason(
    each: DeployedObject,
    effect: PoolEffect,
    message: str,
    *,
    before: str | None = None,
    after: str | None = None,
    certain: bool = True,
) -> Reason:
    """A reason that is about an object as a whole, with its name before and after."""
    change = Difference(("metadata", "name"), before, after, certain)
    return _reason(each.document.title, change, each.document.place(), effect, message)
