"""Pools and their cluster, from paths, manifests as data and typed objects."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias, cast

from karpenter_constructs._checks.versions import Versions, check_versions
from karpenter_constructs._explain.cluster import ClusterSetup
from karpenter_constructs._formats.inputs import Inputs, read_inputs
from karpenter_constructs._formats.manifests import karpenter_objects, objects_in
from karpenter_constructs._formats.source import Source, copied
from karpenter_constructs._model.argument_codes import INVALID_ARGUMENT
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import (
    ConfigurationError,
    FieldPath,
    Finding,
    Place,
    dotted,
)
from karpenter_constructs._model.objects import EC2NodeClass, NodeOverlay, NodePool, documents_of
from karpenter_constructs._model.objects.origin import ArgumentOrigin
from karpenter_constructs._model.unknowns import is_unknown

PodSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
PoolSource: TypeAlias = PodSource | NodePool | EC2NodeClass | NodeOverlay

CALL = "explain"
# KarpenterNodePools fills these in from its cluster, and they have no bearing on any answer.
_FROM_THE_CLUSTER = {
    "role": "node",
    "subnetSelectorTerms": [{"tags": {"karpenter.sh/discovery": "cluster"}}],
    "securityGroupSelectorTerms": [{"tags": {"karpenter.sh/discovery": "cluster"}}],
}


def read_pools(
    pools: PoolSource | Iterable[PoolSource], karpenter_version: str | None
) -> tuple[Inputs, Versions, ClusterSetup]:
    inputs = _read_pools(list(each_of(pools, "pools")))
    return inputs, _versions(inputs, karpenter_version), _setup(inputs)


def _setup(inputs: Inputs) -> ClusterSetup:
    if not inputs.configs:
        return ClusterSetup()
    config = inputs.configs[0]
    settings, zones = config.settings, config.settings.network.get("zones")
    is_named = isinstance(zones, list) and not any(map(is_unknown, zones))
    addons: dict[str, Any] = {}
    if not config.exists("cluster"):
        addons = dict.fromkeys(("vpc-cni", "kube-proxy", "eks-pod-identity-agent"))
        written = settings.cluster.get("addons")
        addons |= written if isinstance(written, dict) else {}
    values = settings.release.get("values")
    return ClusterSetup(
        region=None if is_unknown(settings.region) else settings.region,
        zones=tuple(map(str, zones or ())) if is_named else (),
        zone_count=zones if type(zones) is int else ClusterSetup.zone_count,
        addons={name: Source(a).child("configuration").data or {} for name, a in addons.items()},
        release_values=None
        if config.exists("release")
        else values
        if isinstance(values, dict)
        else {},
    )


def _versions(inputs: Inputs, karpenter: str | None) -> Versions:
    """Whether the two versions go together is for `check` to say."""
    place = Place()
    if karpenter is None and (setting := inputs.version("karpenter_version")):
        karpenter, place = setting.value, setting.place
    versions = check_versions(karpenter, karpenter_place=place)
    return versions._replace(kubernetes=inputs.kubernetes_version)


def each_of(given: object, argument: str) -> Iterator[tuple[object, FieldPath]]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping):
        yield from ((item, (argument, index)) for index, item in enumerate(given))
    else:
        yield given, (argument,)


def _read_pools(sources: list[tuple[object, FieldPath]]) -> Inputs:
    # Read in one go, since an older pool and its template may be in separate files.
    inputs = read_inputs([os.fspath(s) for s, _ in sources if isinstance(s, str | os.PathLike)])
    for source, path in sources:
        if isinstance(source, NodePool | EC2NodeClass | NodeOverlay):
            inputs.documents += _typed_documents(source, path)
        elif isinstance(source, Mapping):
            found = karpenter_objects(as_source(source, path))
            inputs.documents += [Document(each.data, replace(each, prefix=path)) for each in found]
            inputs.others.parsed += (
                replace(o, prefix=path) for o in objects_in(as_source(source, path))
            )
        elif not isinstance(source, str | os.PathLike):
            inputs.findings.append(wrong_type(source, path, "a NodePool, a manifest or a path"))
    return inputs


def _typed_documents(
    source: NodePool | EC2NodeClass | NodeOverlay, path: FieldPath
) -> Iterator[Document]:
    for document in documents_of([source], construct=CALL, extra=False):
        origin = cast(ArgumentOrigin, document.origin)
        body = document.body
        if document.kind == "EC2NodeClass" and isinstance(spec := body.get("spec", {}), dict):
            body = body | {"spec": _FROM_THE_CLUSTER | spec}
            if "instanceProfile" in spec and "role" not in spec:
                del body["spec"]["role"]
        # documents_of counts from its own list; the user's argument takes its place.
        yield Document(body, replace(origin, argument=(*path, *origin.argument[2:])))


def as_source(manifest: Mapping[str, Any], path: FieldPath) -> Source:
    return Source(copied(dict(manifest)), construct=CALL, prefix=path)


def wrong_type(source: object, path: FieldPath, wanted: str) -> Finding:
    return _argument_fault(dotted(path), of_type(source), f"Give {wanted}, or a list of those.")


def argument_error(argument: str, cause: str, remedy: str) -> ConfigurationError:
    return ConfigurationError([_argument_fault(argument, cause, remedy)])


def _argument_fault(path: str, cause: str, remedy: str) -> Finding:
    place = Place(construct=CALL, path=path)
    return INVALID_ARGUMENT.at(place, "an argument cannot be read", cause, remedy)


def of_type(given: object) -> str:
    return f"this is of type {type(given).__name__}"
