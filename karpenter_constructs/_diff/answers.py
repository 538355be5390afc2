"""What `diff` returns."""

from dataclasses import dataclass
from typing import Any, Literal

from karpenter_constructs._model.findings import Finding

PoolEffect = Literal["none", "some", "all", "deleted", "added"]

# From the worst to the least.
EFFECT_ORDER: tuple[PoolEffect, ...] = ("deleted", "all", "some", "added", "none")


@dataclass(frozen=True, slots=True, kw_only=True)
class Reason:
    """One changed field, and what it does to a pool's nodes.

    `before` and `after` are None where the field is absent. A value that only Terraform knows
    reads `${expression}` or `(known after apply)`, and a sensitive one `(sensitive)`.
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
    """Why it has this effect and, where there is one, the way to keep the nodes."""
    effect: PoolEffect
    """What this change alone does."""
    certain: bool
    """False where only AWS or Terraform can tell."""
    file: str | None
    """Where the value was written."""
    line: int | None
    """Its line there."""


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
    """The same in words."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PoolDiff:
    """What happens to one pool's nodes."""

    name: str
    """The NodePool's name."""
    effect: PoolEffect
    """Whether `none`, `some` or `all` of its nodes are replaced, or it is `deleted` or `added`."""
    certain: bool
    """False where only AWS or Terraform can tell."""
    reasons: tuple[Reason, ...]
    """The changes that have an effect, the worst first."""
    harmless: tuple[Reason, ...]
    """The changes that replace no node."""
    pace: Pace | None
    """None unless nodes drift."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Diff:
    """What a change does to running nodes."""

    verdict: str
    """The answer in one sentence."""
    pools: tuple[PoolDiff, ...]
    """Those of both sides, the worst first."""
    findings: tuple[Finding, ...]
    """Errors for what would be refused, and warnings for what was not compared."""

    @property
    def replaces_nodes(self) -> bool:
        """Whether any pool's node is, or may be, replaced or deleted."""
        return any(pool.effect in ("some", "all", "deleted") for pool in self.pools)
