"""What goes wrong on a node when a DaemonSet cannot run there: startup taints, device plugins."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from karpenter_constructs._explain.pods.workload import NodeTaint, Workload
from karpenter_constructs._explain.room import Room
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.allocatable import EFA, GPU_RESOURCES, NEURON, NEURON_CORE
from karpenter_constructs._model.ami_families import BOTTLEROCKET
from karpenter_constructs._model.catalogue import TypeSet, types_by_value

# The DaemonSet controller has every pod tolerate the taints of these conditions.
_CONDITIONS = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
_TOLERATED = frozenset(
    {(f"node.kubernetes.io/{name}", "NoSchedule") for name in _CONDITIONS}
    | {(f"node.kubernetes.io/{name}", "NoExecute") for name in ("not-ready", "unreachable")}
)
_TOLERATED_ON_HOST_NETWORK = ("node.kubernetes.io/network-unavailable", "NoSchedule")

_PLUGIN = re.compile(r"device-?plugin", re.IGNORECASE)


class _Device(NamedTuple):
    maker: str
    resources: tuple[str, ...]
    word: str  # in the name or the image of its plugin
    label: tuple[str, str] | None  # of the types that have it


_NVIDIA = _Device(
    "NVIDIA", (GPU_RESOURCES["nvidia"],), "nvidia", (labels.GPU_MANUFACTURER, "nvidia")
)
_DEVICES = (
    _NVIDIA,
    _Device("AMD", (GPU_RESOURCES["amd"],), "amdgpu|rocm", (labels.GPU_MANUFACTURER, "amd")),
    _Device("Habana", (GPU_RESOURCES["habana"],), "habana", (labels.GPU_MANUFACTURER, "habana")),
    _Device("Neuron", (NEURON, NEURON_CORE), "neuron", (labels.ACCELERATOR_MANUFACTURER, "aws")),
    _Device("EFA", (EFA,), r"\befa\b", None),
)
DEVICE_RESOURCES = frozenset(resource for device in _DEVICES for resource in device.resources)


def startup_taint_notes(room: Room) -> Iterator[str]:
    for taint in room.pool.startup_taints:
        if waiting := [f'"{each.name}"' for each in room.daemon_sets if _waits_for(taint, each)]:
            subject = f"DaemonSet{'s' * (len(waiting) > 1)} {', '.join(waiting)}"
            yield (
                f"{subject} cannot start on {room.pool.title} until the startup taint {taint} is "
                "removed. The one that is meant to remove it must tolerate it, or the node never "
                "becomes ready for pods."
            )


def stuck_startup_taints(room: Room) -> list[NodeTaint]:
    """Those that hold back every DaemonSet of the pool, so that none of them can remove it."""
    return [
        taint
        for taint in room.pool.startup_taints
        if room.daemon_sets and all(_waits_for(taint, each) for each in room.daemon_sets)
    ]


def _waits_for(taint: NodeTaint, daemon_set: Workload) -> bool:
    kind = (taint.key, taint.effect)
    if kind in _TOLERATED or (kind == _TOLERATED_ON_HOST_NETWORK and daemon_set.uses_host_network):
        return False
    return bool(daemon_set.blocking_taints([taint]))


def device_plugin_notes(room: Room, types: TypeSet) -> Iterator[str]:
    """For the devices of these types whose plugin is not known to run on the pool."""
    makers = [
        device.maker
        for device in _DEVICES
        if device.label
        and types_by_value(device.label[0]).get(device.label[1], 0) & types
        and not any(_is_plugin(each, device) for each in room.daemon_sets)
    ]
    if room.pool.family is BOTTLEROCKET and _NVIDIA.maker in makers:
        makers.remove(_NVIDIA.maker)
        yield "GPU nodes need a device plugin; Bottlerocket's NVIDIA image brings its own."
    if makers:
        yield (
            f"Nodes with GPUs or accelerators ({', '.join(makers)}) need their maker's driver and "
            "device plugin. Without the plugin a pod that asks for a device stays pending, and "
            "Karpenter never counts its node as initialized."
        )


def blocked_plugin_notes(
    workload: Workload, room: Room, types: TypeSet, daemon_sets: Sequence[Workload]
) -> Iterator[str]:
    """For each device that the pod requests whose plugin is in the input and cannot run here."""
    for device in _DEVICES:
        is_built_in = device is _NVIDIA and room.pool.family is BOTTLEROCKET
        if is_built_in or workload.requests.keys().isdisjoint(device.resources):
            continue
        plugins = [each for each in daemon_sets if _is_plugin(each, device)]
        if plugins and not any(room.daemon_sets.get(each, 0) & types for each in plugins):
            yield (
                f'The device plugin "{plugins[0].name}" cannot run on this pool: '
                f"{_why_not(plugins[0], room)}. Karpenter launches the node, and the pod stays "
                "pending."
            )


def _is_plugin(daemon_set: Workload, device: _Device) -> bool:
    text = " ".join((daemon_set.name, *daemon_set.images))
    return bool(_PLUGIN.search(text) and re.search(device.word, text, re.IGNORECASE))


def _why_not(plugin: Workload, room: Room) -> str:
    if taints := plugin.blocking_taints(room.pool.taints):
        return f"it does not tolerate the taint {taints[0]}"
    wanted = " or ".join(" and ".join(map(str, each)) for each in plugin.node_affinities)
    return f"it wants {wanted}, which the pool does not give such nodes (another agent may)"
