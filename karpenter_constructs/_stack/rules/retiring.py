"""A retired pool against the other pools, which are to take its pods."""

from collections.abc import Sequence

from karpenter_constructs._checks.parsed import ParsedPool, ParsedSet, SetFindings
from karpenter_constructs._model import node_labels
from karpenter_constructs._model.catalogue import types_by_value
from karpenter_constructs._model.findings import Code

NOWHERE_TO_GO = Code("pools/nowhere-to-go")


def retired_pools(objects: ParsedSet) -> SetFindings:
    """Warn where a retired pool's pods may have nowhere to go.

    Only the pools are compared, since the pods are not known.
    """
    others = [pool for pool in objects.pools if not pool.is_retired]
    for pool in objects.pools:
        if pool.is_retired and (cause := _why_no_other_pool(pool, others)):
            is_static = not pool.spec["replicas"].absent
            outcome = "may be left pending" if is_static else "may stay, and keep its nodes"
            finding = NOWHERE_TO_GO.at(
                pool.metadata["name"].place,
                f"the pods of retired {pool.title} {outcome}",
                cause,
                "Add a pool that takes them before you retire this one. If they can run on a pool "
                "that stays, add this code to `ignore`.",
            )
            yield pool, finding


def _why_no_other_pool(pool: ParsedPool, others: Sequence[ParsedPool]) -> str | None:
    if not others:
        return "the set has no other pool that launches nodes"
    if pool.node_spec["taints"].is_known:
        others = [other for other in others if _taints(other) <= _taints(pool)]
    if not others:
        return "every other pool has a taint that this one lacks, which they need not tolerate"
    types, other_types = pool.candidates, 0
    for other in others:
        other_types |= other.candidates
    if not types or not all(other.candidates for other in others):
        return None  # The catalogue does not know these types.
    architectures = types_by_value(node_labels.ARCH)
    for name, of_architecture in architectures.items():
        if not types & ~of_architecture and not other_types & of_architecture:
            return f"its nodes are {name}, and no other pool that they tolerate launches those"
    without_gpu = types_by_value(node_labels.GPU_COUNT)[None]
    if not types & without_gpu and not other_types & ~without_gpu:
        return "its nodes have GPUs, and no other pool that they tolerate launches those"
    system = pool.family and pool.family.os
    if system and all(other.family and other.family.os != system for other in others):
        return f"its nodes run {system}, and no other pool that they tolerate launches those"
    return None


def _taints(pool: ParsedPool) -> set[str]:
    """The keys of a pool's taints that keep pods off."""
    taints = pool.node_spec["taints"].items()
    keys = (each["key"].text for each in taints if each["effect"].text != "PreferNoSchedule")
    return set(filter(None, keys))
