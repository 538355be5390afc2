"""Changes to the fields that Karpenter hashes. Each replaces every node."""

from collections.abc import Iterator

from karpenter_constructs._diff.answers import Reason
from karpenter_constructs._diff.reasons import UNKNOWN_VALUE, Pair
from karpenter_constructs._diff.values import Difference, differences, has_unknown, is_same_quantity
from karpenter_constructs._model.deployment import generated_name
from karpenter_constructs._model.drift import (
    EFFECTS,
    KNOWN_PATHS,
    hashed_class,
    hashed_pool,
    identity,
)

_HASHED = "Karpenter hashes this field."

# What EC2 or the kubelet does when the field is absent. The CRDs have no default for these.
_SAME_AS_ABSENT = {
    "detailedMonitoring": False,
    "nestedVirtualization": "disabled",
    "cpuCFSQuota": True,
    "podsPerCore": 0,
    "imageGCHighThresholdPercent": 85,
    "imageGCLowThresholdPercent": 80,
    "deleteOnTermination": True,
    "iops": 3000,
    "throughput": 125,
}


def hashed_changes(pair: Pair) -> Iterator[Reason]:
    kind = pair.new.document.kind
    hashed = hashed_pool if kind == "NodePool" else hashed_class
    for change in differences(hashed(pair.old.spec), hashed(pair.new.spec), ()):
        if not _is_known_field(kind, change):
            message = "This library does not know the field. Karpenter hashes most."
            yield pair.reason(change._replace(certain=False), "all", message)
        elif not change.certain and generated_name("") in f"{change.before} {change.after}":
            message = "Terraform generates this name. It stays the same if this stack made it."
            yield pair.reason(change, "all", f"{_HASHED} {message}")
        elif not change.certain:
            yield pair.reason(change, "all", f"{_HASHED} {UNKNOWN_VALUE}")
        else:
            yield pair.reason(change, "all", _how_to_keep_the_hash(change) or _HASHED)


def _is_known_field(kind: str, change: Difference) -> bool:
    path = f"{kind}.spec"
    for step in change.path:
        if isinstance(step, str) and path not in EFFECTS:
            path += f".{step}"
    return path in KNOWN_PATHS


def _how_to_keep_the_hash(change: Difference) -> str | None:
    """For a change that means nothing to a node: how to write it so that the hash stays."""
    before, after, field = change.before, change.after, change.path[-1]
    written = after if before is None else before
    if (before is None or after is None) and (
        written in ("", [], {}) or identity(written) == identity(_SAME_AS_ABSENT.get(str(field)))
    ):
        remedy = "leave it out" if before is None else f"set it to {identity(before)} again"
        return f"To Karpenter, {identity(written)} is not absent. To keep the nodes, {remedy}."
    if change.path[0] == "kubelet" and is_same_quantity(before, after):
        return (
            f"The amount is the same, but it is hashed as text. To keep the nodes, write {before}."
        )
    if field == "userData" and str(before).split() == str(after).split():
        remedy = "restore it: in YAML, | keeps the last line feed and |- drops it"
        return f"Only white space differs, but every byte is hashed. To keep the nodes, {remedy}."
    if field == "role" and before and not has_unknown(before) and generated_name("") in str(after):
        remedy = f"give the ARN of {before} as node_iam_role_arn, with create_node_iam_role off"
        return f"The stack makes a role of its own. To keep the nodes, {remedy}."
    if change.path[-2:] == ("nodeClassRef", "name"):
        return (
            "The class's name is hashed, even if the classes are alike. Keep it to keep the nodes."
        )
    return None
