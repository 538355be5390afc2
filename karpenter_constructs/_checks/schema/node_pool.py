"""What the API server takes as a NodePool."""

from collections.abc import Iterator
from typing import Any

from karpenter_constructs._checks.schema import forms
from karpenter_constructs._checks.schema.faults import (
    CONFLICTING_FIELDS,
    INVALID_VALUE,
    MISSING_FIELD,
    Violation,
)
from karpenter_constructs._checks.schema.field_rules import excludes
from karpenter_constructs._checks.schema.labels import POOL_LABELS
from karpenter_constructs._checks.schema.metadata import LABEL_VALUE, kubernetes_object
from karpenter_constructs._checks.schema.requirements import POOL_REQUIREMENTS
from karpenter_constructs._checks.schema.shapes import (
    NAME,
    TEXT,
    Choice,
    Integer,
    ListOf,
    MapOf,
    ObjectOf,
    Text,
    one_of,
)
from karpenter_constructs._model.releases import crds
from karpenter_constructs._model.releases.versions import Minor


def _window_is_whole(budget: dict[str, Any], _: Minor) -> Iterator[Violation]:
    if "schedule" in budget and "duration" not in budget:
        remedy = "Add how long the budget stays active, such as 8h."
        yield Violation(MISSING_FIELD, "the budget has a schedule but no duration", remedy)
    elif "duration" in budget and "schedule" not in budget:
        remedy = "Add when the budget becomes active, or remove the duration."
        yield Violation(MISSING_FIELD, "the budget has a duration but no schedule", remedy)


def _no_reason_twice(reasons: list[str | None], release: Minor) -> Iterator[Violation]:
    if release >= crds.UNIQUE_REASONS_SINCE:
        for reason in dict.fromkeys(reasons):
            if reason and reasons.count(reason) > 1:
                yield Violation(
                    INVALID_VALUE, f"{reason} is listed more than once", "List it once."
                )


def _static_pool_limits_nodes(spec: dict[str, Any], _: Minor) -> Iterator[Violation]:
    if "replicas" in spec:
        for resource in spec.get("limits") or ():
            if resource != "nodes":
                cause = f"a pool with replicas can limit only nodes, not {resource}"
                remedy = "Remove this limit, or remove replicas."
                yield Violation(CONFLICTING_FIELDS, cause, remedy, ("limits", resource))


_TAINT = ObjectOf(
    {
        "key": Text(forms.KEY),
        "value": Text(forms.TAINT_VALUE),
        "effect": one_of("an effect", "NoSchedule", "PreferNoSchedule", "NoExecute"),
        "timeAdded": Text(forms.TIMESTAMP, or_list=True),
    },
    required=("key", "effect"),
)
_CLASS_REFERENCE = ObjectOf(
    {"group": Text(forms.API_GROUP, may_be_empty=False), "kind": NAME, "name": NAME},
    required=("group", "kind", "name"),
)
_NODE_METADATA = ObjectOf(
    {
        "labels": MapOf(LABEL_VALUE, most=100, rules=(POOL_LABELS.keys,)),
        "annotations": MapOf(TEXT),
    }
)


def _budget(release: Minor) -> ObjectOf:
    reasons = ListOf(
        one_of("a reason", *crds.DISRUPTION_REASONS),
        most=50 if release >= crds.BOUNDED_REASONS_SINCE else None,
        rules=(_no_reason_twice,),
    )
    return ObjectOf(
        {
            "nodes": Text(forms.BUDGET_NODES),
            "reasons": reasons,
            "schedule": Text(forms.SCHEDULE),
            "duration": Text(forms.BUDGET_DURATION),
        },
        rules=(_window_is_whole,),
    )


def node_pool(release: Minor) -> ObjectOf:
    strict = release >= crds.WHOLE_DURATIONS_SINCE
    duration_or_never = Text(forms.DURATION_OR_NEVER if strict else forms.LOOSE_DURATION_OR_NEVER)
    node = ObjectOf(
        {
            "nodeClassRef": _CLASS_REFERENCE,
            "requirements": POOL_REQUIREMENTS,
            "taints": ListOf(_TAINT),
            "startupTaints": ListOf(_TAINT),
            "expireAfter": duration_or_never,
            "terminationGracePeriod": Text(forms.DURATION),
        },
        required=("nodeClassRef", "requirements"),
    )
    disruption = ObjectOf(
        {
            "consolidationPolicy": Choice("a consolidation policy", crds.CONSOLIDATION_POLICIES),
            "consolidateAfter": duration_or_never,
            "budgets": ListOf(_budget(release), most=50),
        },
        required=("consolidateAfter",),
    )
    spec = ObjectOf(
        {
            "template": ObjectOf({"metadata": _NODE_METADATA, "spec": node}, required=("spec",)),
            "disruption": disruption,
            "limits": MapOf(Text(forms.QUANTITY, or_whole_number=True)),
            "weight": Integer(1, 100),
            "replicas": Integer(0, 2**31 - 1),
        },
        required=("template",),
        rules=(excludes("weight", "replicas"), _static_pool_limits_nodes),
    )
    return kubernetes_object(spec)
