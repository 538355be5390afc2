"""Every way of giving the construct its objects, as documents."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from karpenter_constructs._constructs.faults import INVALID_ARGUMENT, Faults
from karpenter_constructs._constructs.pools.destination import Destination
from karpenter_constructs._formats import maps
from karpenter_constructs._formats.conversion import ClusterFacts, Conversion, Variable
from karpenter_constructs._formats.defaults import SUBNETS, with_defaults
from karpenter_constructs._formats.inputs import Inputs, read_for_deploying
from karpenter_constructs._formats.source import Source
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.objects import EC2NodeClass, NodeOverlay, NodePool, documents_of

KarpenterObject = NodePool | EC2NodeClass | NodeOverlay
ManifestSource = str | os.PathLike[str] | Mapping[str, Any]

# Stands for the public subnets until some pool turns out to want them.
_PUBLIC_SUBNETS = [{"id": "<public subnets>"}]


@dataclass
class Gathered:
    documents: list[Document] = field(default_factory=list)
    judged: list[Document] = field(default_factory=list)
    """The same, without the fields that were passed as `extra`."""
    variables: list[Variable] = field(default_factory=list)
    """What the files look up elsewhere."""

    def add(self, documents: list[Document], judged: list[Document] | None = None) -> None:
        self.documents += documents
        self.judged += documents if judged is None else judged


def gather(
    faults: Faults,
    destination: Destination,
    *,
    node_pools: Sequence[KarpenterObject] | Mapping[str, Any] | Source,
    provisioners: Mapping[str, Any] | Source | None,
    manifests: Sequence[ManifestSource],
    substitute: Mapping[str, str],
    context: Mapping[str, Any] | Source,
    tags: Mapping[str, str],
) -> Gathered:
    """A `Source` in place of a mapping, as the config file gives, keeps its lines."""
    gathered, converted = Gathered(), Conversion()
    facts = ClusterFacts(cluster_name=destination.cluster_name, public_subnets=_PUBLIC_SUBNETS)
    if isinstance(node_pools, Mapping | Source):
        pools = _source(faults, "node_pools", node_pools)
        context = _source(faults, "context", context)
        converted.extend(maps.convert_cloud_posse(pools, context, tags, facts))
    elif _are_objects(faults, node_pools):
        where = faults.construct_path
        documents = documents_of(node_pools, construct=where)
        gathered.add(documents, documents_of(node_pools, construct=where, extra=False))
    if provisioners is not None:
        converted.extend(maps.convert_sak(_source(faults, "provisioners", provisioners), facts))
    if manifests:
        inputs = _read_manifests(faults, manifests, substitute, facts)
        converted.extend(inputs)
        gathered.variables = inputs.variables
    faults.extend(converted.findings)
    gathered.add([_with_public_subnets(each, destination) for each in converted.documents])

    defaults = destination.defaults()
    return Gathered(
        [with_defaults(document, defaults) for document in gathered.documents],
        [with_defaults(document, defaults) for document in gathered.judged],
        gathered.variables,
    )


def _source(faults: Faults, argument: str, data: object) -> Source:
    if isinstance(data, Source):
        return data
    return Source(data, construct=faults.construct_path, prefix=(argument,))


def _are_objects(faults: Faults, given: object) -> bool:
    remedy = "Pass a list of NodePool, EC2NodeClass and NodeOverlay, or Cloud Posse's map."
    if not isinstance(given, list | tuple):
        cause = f"it is a {type(given).__name__}"
        faults.add(INVALID_ARGUMENT, "node_pools", "node_pools is not a list", cause, remedy)
        return False
    others = [(at, item) for at, item in enumerate(given) if not isinstance(item, KarpenterObject)]
    for index, item in others:
        summary, cause = "this is not one of Karpenter's objects", f"it is a {type(item).__name__}"
        hint = " Manifests and their files go in manifests."
        faults.add(INVALID_ARGUMENT, f"node_pools[{index}]", summary, cause, remedy + hint)
    return not others


def _read_manifests(
    faults: Faults,
    manifests: Sequence[ManifestSource],
    substitute: Mapping[str, str],
    facts: ClusterFacts,
) -> Inputs:
    given: list[str | Source] = []
    read_already = Conversion()
    for index, item in enumerate(manifests):
        if isinstance(item, Conversion):
            read_already.extend(item)
        elif isinstance(item, str | os.PathLike):
            given.append(os.fspath(item))
        else:
            given.append(Source(item, construct=faults.construct_path, prefix=("manifests", index)))
    inputs = read_for_deploying(given, facts, substitute)
    inputs.extend(read_already)
    return inputs


def _with_public_subnets(document: Document, destination: Destination) -> Document:
    spec = document.body.get("spec")
    if not isinstance(spec, dict) or spec.get(SUBNETS) != _PUBLIC_SUBNETS:
        return document
    spec = {**spec, SUBNETS: destination.public_subnets()}
    return Document({**document.body, "spec": spec}, document.origin)
