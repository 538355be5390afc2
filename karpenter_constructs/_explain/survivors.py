"""The types that a pool can launch: by family, against its limits, and what they need to work."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from karpenter_constructs._explain.answers import FamilyRange, NodeCount
from karpenter_constructs._explain.pools import Pool
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.allocatable import NodeSettings, share_of_limits
from karpenter_constructs._model.ami_families import BOTTLEROCKET
from karpenter_constructs._model.catalogue import (
    InstanceType,
    TypeSet,
    instance_types,
    members,
    types_by_value,
)

_DEVICE_MAKERS = (
    (labels.GPU_MANUFACTURER, "nvidia", "NVIDIA"),
    (labels.GPU_MANUFACTURER, "amd", "AMD"),
    (labels.GPU_MANUFACTURER, "habana", "Habana"),
    (labels.ACCELERATOR_MANUFACTURER, "aws", "Neuron"),
)


@lru_cache(maxsize=1024)
def names(types: TypeSet) -> tuple[str, ...]:
    return tuple(instance.name for instance in members(types))


@lru_cache(maxsize=1024)
def by_size(types: TypeSet) -> tuple[InstanceType, ...]:
    """From small to large, by vCPUs, then memory, then devices."""
    return tuple(
        sorted(members(types), key=lambda t: (t.cpu, t.memory_mib, t.gpus, t.accelerators))
    )


@lru_cache(maxsize=1024)
def family_ranges(types: TypeSet) -> tuple[FamilyRange, ...]:
    families = ((name, list(group)) for name, group in groupby(members(types), lambda t: t.family))
    return tuple(
        FamilyRange(
            name=name,
            instance_types=tuple(instance.name for instance in group),
            vcpus=_ends(instance.cpu for instance in group),
            memory_mib=_ends(instance.memory_mib for instance in group),
            gpus=_ends(instance.gpus for instance in group),
            accelerators=_ends(instance.accelerators for instance in group),
            device=group[0].labels.get(
                labels.GPU_NAME, group[0].labels.get(labels.ACCELERATOR_NAME)
            ),
        )
        for name, group in families
    )


def _ends(numbers: Iterable[int]) -> tuple[int, int]:
    ordered = sorted(numbers)
    return ordered[0], ordered[-1]


def node_count(instance: InstanceType, pool: Pool) -> NodeCount:
    """How many nodes of only this type the pool's limits allow."""
    shares = share_of_limits(instance, pool.settings)
    counts = [
        (max(limit // shares[name], 0), name)
        for name, limit in pool.limits.items()
        if shares.get(name)
    ]
    nodes, limited_by = min(counts) if counts else (None, None)
    return NodeCount(
        instance_type=instance.name,
        vcpus=instance.cpu,
        memory_mib=instance.memory_mib,
        nodes=nodes,
        limited_by=limited_by,
    )


@lru_cache(maxsize=256)
def _types_by_share(resource: str, settings: NodeSettings) -> dict[int, TypeSet]:
    index: dict[int, TypeSet] = defaultdict(int)
    for row, instance in enumerate(instance_types()):
        index[share_of_limits(instance, settings).get(resource, 0)] |= 1 << row
    return index


def types_within(resource: str, limit: int, settings: NodeSettings) -> TypeSet:
    """The types of which one node does not pass this limit."""
    by_share = _types_by_share(resource, settings)
    return sum(types for share, types in by_share.items() if share <= limit)


def types_under_limits(pool: Pool) -> TypeSet:
    types = pool.types
    for resource, limit in pool.limits.items():
        types &= types_within(resource, limit, pool.settings)
    return types


def survivor_notes(pool: Pool) -> Iterator[str]:
    if not pool.types:
        yield "No type in the catalogue is left. The check command names the cause and a remedy."
        return
    for shortfall in pool.short_of_values(pool.types):
        yield f"This pool launches nothing: {shortfall}."
    if too_large := (pool.types & ~types_under_limits(pool)).bit_count():
        yield f"The limits have no room for even one node of {too_large} of these types."
    yield from device_plugin_notes(pool, pool.types)


def device_plugin_notes(pool: Pool, types: TypeSet) -> Iterator[str]:
    makers = [
        name for key, maker, name in _DEVICE_MAKERS if types_by_value(key).get(maker, 0) & types
    ]
    if pool.family is BOTTLEROCKET and "NVIDIA" in makers:
        makers.remove("NVIDIA")
        yield "GPU nodes need a device plugin; Bottlerocket's NVIDIA image brings its own."
    if makers:
        yield (
            f"Nodes with GPUs or accelerators ({', '.join(makers)}) need their maker's driver and "
            "device plugin. Without the plugin a pod that asks for a device stays pending, and "
            "Karpenter never counts its node as initialized."
        )
