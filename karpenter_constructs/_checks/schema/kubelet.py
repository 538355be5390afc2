"""The kubelet settings of an EC2NodeClass."""

from collections.abc import Iterator
from typing import Any

from karpenter_constructs._checks.schema import forms
from karpenter_constructs._checks.schema.faults import (
    CONFLICTING_FIELDS,
    INVALID_VALUE,
    MISSING_FIELD,
    Violation,
    quoted,
)
from karpenter_constructs._checks.schema.field_rules import keys_among
from karpenter_constructs._checks.schema.shapes import (
    BOOLEAN,
    TEXT,
    Integer,
    ListOf,
    MapOf,
    ObjectOf,
    Text,
)
from karpenter_constructs._model.releases.versions import Minor

_SIGNALS = (
    "memory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "pid.available",
)


def _not_negative(amount: str, _: Minor) -> Iterator[Violation]:
    if amount.startswith("-"):
        yield Violation(INVALID_VALUE, f"{quoted(amount)} is negative", "Reserve 0 or more.")


def _collection_starts_above_its_end(kubelet: dict[str, Any], _: Minor) -> Iterator[Violation]:
    start, end = "imageGCHighThresholdPercent", "imageGCLowThresholdPercent"
    high, low = kubelet.get(start), kubelet.get(end)
    if high is not None and low is not None and high <= low:
        cause = f"{start} is {high}, which is not above {end}, {low}"
        yield Violation(CONFLICTING_FIELDS, cause, "Raise the first or lower the second.", (start,))


def _soft_evictions_have_periods(kubelet: dict[str, Any], _: Minor) -> Iterator[Violation]:
    pair = ("evictionSoft", "evictionSoftGracePeriod")
    for name, partner in (pair, pair[::-1]):
        matched = kubelet.get(partner, {})
        for signal in kubelet.get(name) or ():
            if matched is not None and signal in _SIGNALS and signal not in matched:
                cause = f"{signal} is in {name} but not in {partner}"
                yield Violation(
                    MISSING_FIELD, cause, "Set it in both, or in neither.", (name, signal)
                )


_BY_SIGNAL = (keys_among("an eviction signal", *_SIGNALS),)
_THRESHOLDS = MapOf(Text(forms.EVICTION_THRESHOLD), rules=_BY_SIGNAL)
_RESERVED = MapOf(
    Text(forms.QUANTITY, rules=(_not_negative,)),
    rules=(keys_among("a resource to reserve", "cpu", "memory", "ephemeral-storage", "pid"),),
)

KUBELET = ObjectOf(
    {
        "maxPods": Integer(0),
        "podsPerCore": Integer(0),
        "kubeReserved": _RESERVED,
        "systemReserved": _RESERVED,
        "evictionHard": _THRESHOLDS,
        "evictionSoft": _THRESHOLDS,
        "evictionSoftGracePeriod": MapOf(TEXT, rules=_BY_SIGNAL),
        "evictionMaxPodGracePeriod": Integer(),
        "imageGCHighThresholdPercent": Integer(0, 100),
        "imageGCLowThresholdPercent": Integer(0, 100),
        "cpuCFSQuota": BOOLEAN,
        "clusterDNS": ListOf(TEXT),
    },
    rules=(_collection_starts_above_its_end, _soft_evictions_have_periods),
)
