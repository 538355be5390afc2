"""The nodes of a schedule, as `explain` reports them."""

from collections import Counter
from collections.abc import Sequence

from karpenter_constructs._explain.answers import NodeGroup, PackedNode
from karpenter_constructs._explain.scheduling.nodes import Launched, PlannedNode


def node_groups(packing: Sequence[PackedNode]) -> tuple[NodeGroup, ...]:
    counts: Counter[tuple[str, str]] = Counter()
    for each in packing:
        counts[each.pool, each.instance_type] += each.count
    return tuple(
        NodeGroup(pool=pool, instance_type=instance_type, count=count)
        for (pool, instance_type), count in counts.items()
    )


def packing_of(nodes: Sequence[PlannedNode]) -> tuple[PackedNode, ...]:
    """Nodes that are alike in their labels and their pods share an entry."""
    alike: dict[object, tuple[Launched, list[PlannedNode]]] = {}
    for node in nodes:
        if launched := node.launched:
            identity = (node.room, *launched.labels.values(), frozenset(node.pods.items()))
            alike.setdefault(identity, (launched, []))[1].append(node)
    return tuple(_packed(launched, same[0], len(same)) for launched, same in alike.values())


def _packed(launched: Launched, node: PlannedNode, count: int) -> PackedNode:
    pods: Counter[str] = Counter()
    for workload, replicas in node.pods.items():
        pods[workload.name] += replicas
    return PackedNode(
        pool=node.room.pool.name,
        instance_type=launched.instance_type,
        count=count,
        labels=launched.labels,
        allocatable=dict(node.room.sizes.allocatable.of(launched.instance_type)),
        daemon_sets=tuple(each.name for each in launched.daemon_sets),
        pods=dict(pods),
    )
