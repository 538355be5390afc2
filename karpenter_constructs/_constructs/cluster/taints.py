"""The taints of the controller's nodes, and the tolerations that answer them."""

from collections.abc import Mapping, Sequence
from typing import Any

from karpenter_constructs._constructs.arguments.forms import Form
from karpenter_constructs._constructs.arguments.types import read_structure
from karpenter_constructs._constructs.arguments.values import check_known, items
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS
from karpenter_constructs._model.objects.scheduling import Taint

# As Kubernetes spells each effect, and as EKS does.
EFFECTS = {
    "NoSchedule": "NO_SCHEDULE",
    "PreferNoSchedule": "PREFER_NO_SCHEDULE",
    "NoExecute": "NO_EXECUTE",
}

_WORD = r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?"
KEY = Form(
    "a key that EKS accepts",
    rf"(?=.{{1,63}}\Z)([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?{_WORD}",
    "Use at most 63 letters, digits, hyphens, underscores and dots, after an optional domain/.",
)
VALUE = Form(
    "a value that Kubernetes accepts",
    rf"(?=.{{0,63}}\Z)({_WORD})?",
    "Write text of at most 63 letters, digits, hyphens, underscores and dots.",
)


def read_taints(
    faults: Faults, argument: str, given: Sequence[Taint | Mapping[str, Any]]
) -> list[Taint]:
    check_known(faults, argument, given)
    taints: list[Taint] = []
    for at, value in items(faults, argument, given):
        taint = read_structure(faults, Taint, value, at)
        KEY.check(faults, f"{at}.key", taint.key)
        VALUE.check_given(faults, f"{at}.value", taint.value)
        faults.choice(f"{at}.effect", taint.effect, EFFECTS)
        if any((other.key, other.effect) == (taint.key, taint.effect) for other in taints):
            summary, cause = (
                "a node cannot have both taints",
                "an earlier one has this key and effect",
            )
            faults.add(CONFLICTING_ARGUMENTS, at, summary, cause, "Remove one.")
        taints.append(taint)
    return taints


def tolerations_of(taints: Sequence[Taint]) -> list[dict[str, str]]:
    # Whatever the value: a pod then stays on its node while the taint's value changes.
    return [{"key": taint.key, "operator": "Exists", "effect": taint.effect} for taint in taints]
