"""The one assembly of pools: typed objects, maps and manifests, as complete documents."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

from karpenter_constructs._arguments.scope import REPORTED, Argument, Scope
from karpenter_constructs._documents.source import Source, Within
from karpenter_constructs._migration import maps
from karpenter_constructs._migration.conversion import ClusterFacts, Conversion
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import (
    INVALID_ARGUMENT,
    Code,
    ConfigurationError,
    FieldPath,
    Finding,
)
from karpenter_constructs._model.objects.base import KubernetesObject
from karpenter_constructs._model.unknowns import is_token, reference
from karpenter_constructs._stack.argument_checks import check_values
from karpenter_constructs._stack.markers import fit_variables
from karpenter_constructs._stack.pools.defaults import (
    SUBNETS,
    class_defaults,
    public_subnets,
    with_defaults,
)
from karpenter_constructs._stack.pools.props import PoolsProps
from karpenter_constructs._stack.release.model import Destination

if TYPE_CHECKING:
    from karpenter_constructs._inputs.inputs import Inputs

UNUSED_TAGS = Code("pools/unused-tags")

# Stands for the public subnets until some pool turns out to want them.
_PUBLIC_SUBNETS = [{"id": reference("public subnets")}]


class Assembly(NamedTuple):
    documents: list[Document]
    checked: list[Document]
    """The documents without the fields that were passed as `extra`, which no rule knows."""
    read: "Inputs | None"
    """What the manifests held, if there are any."""


class FromFile(NamedTuple):
    """What a file holds beside the arguments of KarpenterNodePools."""

    converted: Conversion | None = None
    objects: Mapping[FieldPath, KubernetesObject] = {}
    variable_types: Mapping[str, str] = {}


def assemble(
    props: PoolsProps, from_file: FromFile, destination: Destination, at: Argument
) -> Assembly:
    facts = ClusterFacts(cluster_name=destination.cluster_name, public_subnets=_PUBLIC_SUBNETS)
    converted = _convert_maps(props, facts, at)
    read = _read_manifests(props, facts, at) if props.manifests else None
    if read:
        types = from_file.variable_types
        read.documents = [fit_variables(each, types, read.findings) for each in read.documents]
    for each in filter(None, (read, from_file.converted)):
        converted.extend(each)
    at.add(converted.findings)

    defaults = class_defaults(destination, at)
    from_files = [
        with_defaults(_with_public_subnets(each, destination, at), defaults)
        for each in converted.documents
    ]
    typed, typed_checked = (
        [with_defaults(_filled_in(each, props), defaults) for each in documents]
        for documents in _typed_documents(props, from_file, at)
    )
    return Assembly([*typed, *from_files], [*typed_checked, *from_files], read)


def _is_map(node_pools: object, at: Argument) -> bool:
    """Whether `node_pools` is Cloud Posse's map.

    In a file it can be nothing else, so the map's reader says what is wrong with it.
    """
    return isinstance(node_pools, Mapping) or (at.scope.in_file and node_pools != ())


def _convert_maps(props: PoolsProps, facts: ClusterFacts, at: Argument) -> Conversion:
    def given(name: str) -> maps.WrittenMap:
        return maps.WrittenMap(getattr(props, name), Within(at.scope.origin, at[name].path))

    converted = Conversion()
    if is_token(props.tags) and props.context and _is_map(props.node_pools, at):
        summary = "tags cannot be joined to those of context"
        cause = "the keys of tags are not known until Terraform runs"
        remedy = "Give a mapping, with any tokens as its values."
        at["tags"].report(INVALID_ARGUMENT, summary, cause, remedy)
    elif _is_map(props.node_pools, at):
        pools, context = given("node_pools"), given("context")
        converted.extend(maps.convert_cloud_posse(pools, context, props.tags or {}, facts))
    elif unused := "context" if props.context else "tags" if props.tags else None:
        cause = "it is for Cloud Posse's map, and node_pools is not one"
        remedy = "Give each class or provisioner tags of its own."
        at[unused].report(UNUSED_TAGS, f"{unused} reaches no node", cause, remedy)
    if props.provisioners is not None:
        converted.extend(maps.convert_sak(given("provisioners"), facts))
    return converted


def _read_manifests(props: PoolsProps, facts: ClusterFacts, at: Argument) -> "Inputs":
    # Typed pools have no need of the YAML parser.
    from karpenter_constructs._inputs.inputs import read_for_deploying

    manifests = [
        Source(item, construct=at.place.construct, prefix=at["manifests"][index].path)
        if isinstance(item, Mapping)
        else os.fspath(item)
        for index, item in enumerate(props.manifests)
        if item != REPORTED
    ]
    return read_for_deploying(
        manifests,
        facts,
        _placeholder_values(props),
        by_argocd=props.delivery == "argocd",
        config_files=[at.scope.origin.locate(()).file, at["manifests"].place.file],
    )


def _placeholder_values(props: PoolsProps) -> dict[str, str]:
    return {name: str(value) for name, value in (props.substitute or {}).items()}


def _filled_in(typed: Document, props: PoolsProps) -> Document:
    """Fill in the placeholders that `substitute` names.

    A config file has resolved its `${var.NAME}` already, so any that is left is text.
    """
    if not props.substitute:
        return typed
    from karpenter_constructs._documents.substitution import given_by_user, substituted

    values = given_by_user(_placeholder_values(props))
    return replace(typed, body=substituted(Source(typed.body), values, unescapes=True).data)


def _typed_documents(props: PoolsProps, from_file: FromFile, at: Argument) -> list[list[Document]]:
    """The typed objects as documents, twice: with the fields of `extra`, and without."""
    objects = dict(from_file.objects)
    for name in ("pools",) if _is_map(props.node_pools, at) else ("pools", "node_pools"):
        if _are_typed_objects(given := getattr(props, name), at[name]):
            objects |= {at[name][index].path: each for index, each in enumerate(given)}
    if not objects:
        return [[], []]
    from karpenter_constructs._model.objects.origin import documents_of

    try:
        both = [documents_of(objects, at.scope.origin, extra=extra) for extra in (True, False)]
    except ConfigurationError as error:
        at.add(error.findings)
        return [[], []]
    for whole, checked in zip(*both, strict=True):
        if whole.body != checked.body:
            at.add(_check_extra(whole))
    types, findings = from_file.variable_types, at.scope.findings
    return [[fit_variables(each, types, findings) for each in documents] for documents in both]


def _check_extra(document: Document) -> list[Finding]:
    """Refuse what is not plain data in an object with `extra`, whose fields no schema sees."""
    at = Argument(Scope(origin=document.origin))
    check_values(at, document.body, f"{document.title} cannot be written")
    return at.scope.findings


def _are_typed_objects(given: object, at: Argument) -> TypeGuard[Sequence[KubernetesObject]]:
    remedy = (
        "Pass a list of NodePool, EC2NodeClass and NodeOverlay. Cloud Posse's map is node_pools."
    )
    if not isinstance(given, list | tuple):
        at.report(INVALID_ARGUMENT, f"{at.name} is not a list", _type_of(given), remedy)
        return False
    others = {n: item for n, item in enumerate(given) if not isinstance(item, KubernetesObject)}
    for index, item in others.items():
        summary = "this is not one of Karpenter's objects"
        hint = f"{remedy} Manifests and their files go in manifests."
        at[index].report(INVALID_ARGUMENT, summary, _type_of(item), hint)
    return not others


def _type_of(value: object) -> str:
    return f"it is a {type(value).__name__}"


def _with_public_subnets(document: Document, destination: Destination, at: Argument) -> Document:
    spec = document.body.get("spec")
    if not isinstance(spec, dict) or spec.get(SUBNETS) != _PUBLIC_SUBNETS:
        return document
    spec = {**spec, SUBNETS: public_subnets(destination, document, at)}
    return replace(document, body={**document.body, "spec": spec})
