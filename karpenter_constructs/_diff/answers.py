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

    object: str  # such as `EC2NodeClass "default"`; empty for a setting of the stack
    path: str
    before: Any
    after: Any
    message: str
    effect: PoolEffect
    certain: bool
    file: str | None
    line: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Pace:
    """How fast the pool's budgets let Karpenter replace drifted nodes."""

    at_once: tuple[str, ...]  # each limit that holds at some hour: "3", "10%", "min(3, 10%)", "all"
    paused: tuple[str, ...]  # when nothing moves, in UTC: "Mon-Fri 09:00-17:00"
    rounds: tuple[int, int] | None  # the fewest and the most, if `nodes` was given
    message: str


@dataclass(frozen=True, slots=True, kw_only=True)
class PoolDiff:
    """What happens to one pool's nodes. `certain` is False where only AWS or Terraform can tell."""

    name: str
    effect: PoolEffect
    certain: bool
    reasons: tuple[Reason, ...]
    harmless: tuple[Reason, ...]  # changed fields that replace no node
    pace: Pace | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Diff:
    """What a change does to running nodes. `pools` lists those of both sides, the worst first."""

    verdict: str
    pools: tuple[PoolDiff, ...]
    findings: tuple[Finding, ...]

    @property
    def replaces_nodes(self) -> bool:
        """Whether any pool's node is, or may be, replaced or deleted."""
        return any(pool.effect in ("some", "all", "deleted") for pool in self.pools)
