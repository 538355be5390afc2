"""The answer in one line."""

from collections.abc import Sequence

from karpenter_constructs._checks.wording import listed
from karpenter_constructs._diff.answers import PoolDiff
from karpenter_constructs._diff.stack import CONTROLLER_NODES_ROLL
from karpenter_constructs._model.findings import Finding, errors_in

NOT_COMPARED = "Nothing was compared, since the input has errors."

_CLAUSES = {
    ("deleted", True): "deletes {} and drains all {} nodes",
    ("deleted", False): "may delete {} and drain all {} nodes",
    ("all", True): "replaces every node of {}",
    ("all", False): "may replace every node of {}",
    ("some", True): "replaces some nodes of {}",
    ("some", False): "may replace some nodes of {}",
}


def verdict_of(pools: Sequence[PoolDiff], findings: Sequence[Finding]) -> str:
    clauses = []
    for outcome, clause in _CLAUSES.items():
        if names := [pool.name for pool in pools if (pool.effect, pool.certain) == outcome]:
            clauses.append(clause.format(_pools(names), "its" if len(names) == 1 else "their"))
    roll = next((each for each in findings if each.code == CONTROLLER_NODES_ROLL.name), None)
    if not pools:
        clauses = ["may affect pools that are kept elsewhere, but neither side has one"]
    clauses = clauses or ["replaces no node of any pool" if roll else "replaces no node"]
    if added := [pool.name for pool in pools if pool.effect == "added"]:
        clauses.append(f"adds {_pools(added)}")
    verdict = "; ".join([*clauses, *([roll.summary] if roll else ())])
    if errors_in(findings):
        return f"This change cannot be applied as it is. If it could, it {verdict}."
    has_gaps = any(each is not roll for each in findings)
    return f"This change {verdict}{' (but see the warnings)' if has_gaps else ''}."


def _pools(names: Sequence[str]) -> str:
    quoted = [f'"{name}"' for name in names]
    return (
        f"pool {quoted[0]}"
        if len(names) == 1
        else f"{len(names):,} pools ({listed(quoted, most=4)})"
    )
