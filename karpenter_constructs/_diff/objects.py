"""Every change between two versions of one pool, or of one class."""

from collections.abc import Iterator, Mapping
from typing import Any

from karpenter_constructs._diff.answers import Reason
from karpenter_constructs._diff.hashed import hashed_changes
from karpenter_constructs._diff.reasons import UNKNOWN_VALUE, Pair, field_at
from karpenter_constructs._diff.requirements import requirement_changes
from karpenter_constructs._diff.selectors import selector_changes
from karpenter_constructs._diff.values import (
    Difference,
    differences,
    is_same_quantity,
    may_be_equal,
)
from karpenter_constructs._model.deployment import DeployedObject
from karpenter_constructs._model.drift import ROLE_MAY_CHANGE_SINCE
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.releases.crds import DEFAULT_BUDGET_NODES
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.unknowns import is_unknown

REFUSED = Code("diff/refused-change")

_DEFAULT_DISRUPTION = {
    "consolidateAfter": "0s",
    "consolidationPolicy": "WhenEmptyOrUnderutilized",
    "budgets": [{"nodes": DEFAULT_BUDGET_NODES}],
}
_NO_DRIFT = "It makes no node drift."
_CONSOLIDATION = "It makes no node drift, though consolidation may then act."


def known_spec(each: DeployedObject | None) -> Mapping[str, Any] | None:
    spec = each.spec if each else None
    return spec if isinstance(spec, dict) and not is_unknown(spec) else None


def pool_changes(pair: Pair, old_class: DeployedObject | None) -> Iterator[Reason]:
    if pair.old.spec == pair.new.spec:
        return
    if not all(map(known_spec, pair)):
        yield _unknown_spec(pair)
        return
    yield from hashed_changes(pair)
    yield from requirement_changes(pair, known_spec(old_class))
    yield from _replicas(pair)
    for change in differences(_behaviour(pair.old.spec), _behaviour(pair.new.spec), ()):
        is_limit = change.path[0] == "limits"
        if not (is_limit and is_same_quantity(change.before, change.after)):
            message = _NO_DRIFT if is_limit else _CONSOLIDATION
            yield pair.reason(change._replace(certain=True), "none", message)


def class_changes(pair: Pair) -> Iterator[Reason]:
    if pair.old.spec == pair.new.spec:
        return
    if not all(map(known_spec, pair)):
        yield _unknown_spec(pair)
        return
    yield from hashed_changes(pair)
    yield from selector_changes(pair)
    if change := pair.changed("ipPrefixCount"):
        yield pair.reason(change, "none", "It applies to new nodes only.")


def _unknown_spec(pair: Pair) -> Reason:
    before, after = ("(known)" if known_spec(each) else each.spec for each in pair)
    message = "Terraform cannot show this object until apply. Apply what it depends on first."
    return pair.reason(Difference((), before, after, certain=False), "all", message)


def _behaviour(spec: Mapping[str, Any]) -> dict[str, Any]:
    disruption = spec.get("disruption") or {}
    if isinstance(disruption, dict):
        written = {key: value for key, value in disruption.items() if value is not None}
        disruption = _DEFAULT_DISRUPTION | written
        if isinstance(budgets := disruption["budgets"], list):
            disruption["budgets"] = [
                {"nodes": DEFAULT_BUDGET_NODES} | each if isinstance(each, dict) else each
                for each in budgets
            ]
    return {
        "limits": spec.get("limits") or {},
        "weight": spec.get("weight"),
        "disruption": disruption,
    }


def _replicas(pair: Pair) -> Iterator[Reason]:
    change = pair.changed("replicas")
    if change is None or None in (change.before, change.after):
        return
    if is_unknown(change.before) or is_unknown(change.after):
        message = f"Lowering it deletes the surplus nodes. {UNKNOWN_VALUE}"
        yield pair.reason(change._replace(certain=False), "some", message)
    elif change.after > change.before:
        yield pair.reason(change, "none", "Nodes are added.")
    else:
        message = f"The surplus of {change.before - change.after} is deleted, whatever the budgets."
        yield pair.reason(change, "some" if change.after else "all", message)


def refused_changes(pair: Pair, karpenter: Minor) -> Iterator[Finding]:
    """What the CRDs' rules forbid an update to do. No message here quotes a value."""
    if pair.old.spec == pair.new.spec or not all(map(known_spec, pair)):
        return
    document = pair.new.document

    def refused(path: tuple[str, ...], cause: str, remedy: str) -> Finding:
        summary = f"the API server refuses this change to {document.title}"
        return REFUSED.at(document.place("spec", *path), summary, cause, remedy)

    def differs(*path: str) -> bool:
        return not may_be_equal(*(field_at(each.spec, *path) for each in pair))

    new_pool = "Add a pool of another name, and remove this one once its pods have moved."
    if document.kind == "NodePool":
        if differs("replicas") and any(each.spec.get("replicas") is None for each in pair):
            yield refused(("replicas",), "a pool cannot gain or lose replicas", new_pool)
        for field in ("group", "kind"):
            if differs(*(path := ("template", "spec", "nodeClassRef", field))):
                yield refused(path, f"the {field} of a pool's class cannot change", new_pool)
    elif karpenter < ROLE_MAY_CHANGE_SINCE and differs("role"):
        cause = (
            f"before Karpenter {ROLE_MAY_CHANGE_SINCE}, a class cannot change its role, "
            "nor swap it for an instance profile"
        )
        remedy = "Upgrade Karpenter first, or move the pools to a class of another name."
        yield refused(("role",), cause, remedy)
