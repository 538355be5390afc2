"""Finds the pod templates in an object of any kind, and sizes that are given outside them."""

from collections.abc import Collection, Iterator, Sequence

from karpenter_constructs._documents.source import Source
from karpenter_constructs._model.findings import FieldPath
from karpenter_constructs._model.plain_data import outermost

_TEMPLATE = ("spec", "template", "spec")
POD_SPECS: dict[str, FieldPath] = {
    "Pod": ("spec",),
    "PodTemplate": ("template", "spec"),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
    **dict.fromkeys(
        ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job"),
        _TEMPLATE,
    ),
}
_NOT_SPECS = (("status",), ("metadata",))
_SIZE_KEYS = frozenset({"cpu", "memory", "cores"})
# Their specs name amounts of CPU and memory that are no pod's size.
_NOT_OPERATORS = frozenset(
    {"NodePool", "EC2NodeClass", "NodeOverlay", "NodeClaim", "Provisioner", "LimitRange"}
    | {"ResourceQuota", "VerticalPodAutoscaler"}
)


def kind_of(body: Source) -> str:
    return str(body.data.get("kind") or "Pod")


def name_of(body: Source) -> str:
    metadata = body.child("metadata")
    return str(metadata.child("name").data or metadata.child("generateName").data or kind_of(body))


def namespace_of(body: Source) -> str:
    return str(body.child("metadata", "namespace").data or "default")


def pod_spec_paths(body: Source) -> list[FieldPath]:
    """Where an object has pod specs. They are found by shape, so custom resources count too."""
    if kind_of(body) == "ControllerRevision":  # It holds a template of the past.
        return []
    if paths := list(outermost(body.data, _is_pod_spec, _NOT_SPECS.__contains__)):
        return paths
    kind = str(body.data.get("kind"))
    return [POD_SPECS[kind]] if kind in POD_SPECS else []


def without_owned(objects: Sequence[Source]) -> Iterator[Source]:
    """The objects without those whose owner is among them, such as a Deployment's Pods."""
    workloads = {
        (kind_of(body), namespace_of(body), name_of(body))
        for body in objects
        if kind_of(body) in POD_SPECS
    }
    for body in objects:
        owner = body.child("metadata", "ownerReferences", 0)
        kind, name = (str(owner.child(key).data) for key in ("kind", "name"))
        if (kind, namespace_of(body), name) not in workloads:
            yield body


def _is_pod_spec(data: object, path: FieldPath) -> bool:
    has_containers = isinstance(data, dict) and isinstance(data.get("containers"), list)
    return has_containers and path[-1:] in (("spec",), ("podSpec",))


def sizes_outside(body: Source, pod_specs: Collection[FieldPath]) -> list[FieldPath]:
    """Where a custom resource gives CPU or memory that its operator will put into pods."""
    kind = kind_of(body)
    if kind in POD_SPECS or kind in _NOT_OPERATORS or ("spec",) in pod_specs:
        return []
    sizes = outermost(body.data.get("spec"), _is_size, pod_specs.__contains__, ("spec",))
    return list(dict.fromkeys(p[:-1] if p[-1] in ("requests", "limits") else p for p in sizes))


def _is_size(data: object, _: FieldPath) -> bool:
    return isinstance(data, dict) and not _SIZE_KEYS.isdisjoint(data)
