"""Every way of giving the construct its objects, as documents."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.pools.destination import Destination
from karpenter_constructs._formats import maps
from karpenter_constructs._formats.conversion import ClusterFacts, Conversion, Variable
from karpenter_constructs._formats.defaults import SUBNETS, with_defaults
from karpenter_constructs._formats.source import Source
from karpenter_constructs._model.argument_codes import INVALID_ARGUMENT
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.objects import EC2NodeClass, NodeOverlay, NodePool, documents_of

UNUSED_TAGS = Code("pools/unused-tags")

KarpenterObject = NodePool | EC2NodeClass | NodeOverlay
ManifestSource = str | os.PathLike[str] | Mapping[str, Any]

# Stands for the public subnets until some pool turns out to want them.
_PUBLIC_SUBNETS = [{"id": "<public subnets>"}]


@dataclass(frozen=True, kw_only=True)
class FromFile:
    """What `synth` has read already, and gives in place of arguments so that it keeps its lines."""

    maps: Mapping[str, Source] = field(default_factory=dict)
    """By the name of the argument that each stands for."""
    converted: Conversion = field(default_factory=Conversion)


@dataclass(frozen=True, kw_only=True)
class Given:
    node_pools: Sequence[KarpenterObject] | Mapping[str, Any]
    provisioners: Mapping[str, Any] | None
    manifests: Sequence[ManifestSource]
    substitute: Mapping[str, str]
    context: Mapping[str, Any]
    tags: Mapping[str, str]
    from_file: FromFile


@dataclass(frozen=True)
class Gathered:
    documents: list[Document]
    judged: list[Document]
    """The same, without the fields that were passed as `extra`."""
    variables: list[Variable]
    """What the files look up elsewhere."""


def gather(faults: Faults, given: Given, destination: Destination, *, by_argocd: bool) -> Gathered:
    where = faults.construct_path
    facts = ClusterFacts(cluster_name=destination.cluster_name, public_subnets=_PUBLIC_SUBNETS)
    converted = _convert_maps(faults, given, facts)
    variables: list[Variable] = []
    if given.manifests:
        # Typed pools have no need of the YAML parser.
        from karpenter_constructs._formats.inputs import read_for_deploying

        manifests = [
            os.fspath(item)
            if isinstance(item, str | os.PathLike)
            else Source(item, construct=where, prefix=("manifests", index))
            for index, item in enumerate(given.manifests)
        ]
        inputs = read_for_deploying(manifests, facts, given.substitute, by_argocd=by_argocd)
        converted.extend(inputs)
        variables = inputs.variables
    converted.extend(given.from_file.converted)
    faults.extend(converted.findings)

    read = [_with_public_subnets(faults, each, destination) for each in converted.documents]
    typed = _typed_objects(faults, given.node_pools)
    defaults = destination.defaults(faults)
    documents, judged = (
        [
            with_defaults(document, defaults)
            for document in (*documents_of(typed, construct=where, extra=extra), *read)
        ]
        for extra in (True, False)
    )
    return Gathered(documents, judged, variables)


def _convert_maps(faults: Faults, given: Given, facts: ClusterFacts) -> Conversion:
    def source(argument: str, data: object) -> Source:
        passed = Source(data, construct=faults.construct_path, prefix=(argument,))
        return given.from_file.maps.get(argument, passed)

    pools = source(
        "node_pools", given.node_pools if isinstance(given.node_pools, Mapping) else None
    )
    context = source("context", given.context)
    provisioners = source("provisioners", given.provisioners)
    converted = Conversion()
    if pools.data is not None:
        converted.extend(maps.convert_cloud_posse(pools, context, given.tags, facts))
    elif unused := "context" if context.data else "tags" if given.tags else None:
        cause = "it is for Cloud Posse's map, and node_pools is not one"
        remedy = "Give each class or provisioner tags of its own."
        faults.add(UNUSED_TAGS, unused, f"{unused} reaches no node", cause, remedy)
    if provisioners.data is not None:
        converted.extend(maps.convert_sak(provisioners, facts))
    return converted


def _typed_objects(faults: Faults, given: object) -> Sequence[KarpenterObject]:
    remedy = "Pass a list of NodePool, EC2NodeClass and NodeOverlay, or Cloud Posse's map."
    if not isinstance(given, list | tuple):
        if not isinstance(given, Mapping):
            cause = f"it is a {type(given).__name__}"
            faults.add(INVALID_ARGUMENT, "node_pools", "node_pools is not a list", cause, remedy)
        return ()
    others = [(at, item) for at, item in enumerate(given) if not isinstance(item, KarpenterObject)]
    for index, item in others:
        summary, cause = "this is not one of Karpenter's objects", f"it is a {type(item).__name__}"
        hint = " Manifests and their files go in manifests."
        faults.add(INVALID_ARGUMENT, f"node_pools[{index}]", summary, cause, remedy + hint)
    return () if others else given


def _with_public_subnets(faults: Faults, document: Document, destination: Destination) -> Document:
    spec = document.body.get("spec")
    if not isinstance(spec, dict) or spec.get(SUBNETS) != _PUBLIC_SUBNETS:
        return document
    spec = {**spec, SUBNETS: destination.public_subnets(faults, document)}
    return Document({**document.body, "spec": spec}, document.origin)
