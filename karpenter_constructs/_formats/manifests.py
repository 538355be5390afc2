"""Karpenter's objects among the Kubernetes objects of a file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from karpenter_constructs._formats.source import Source
from karpenter_constructs._formats.yaml_scalars import typed
from karpenter_constructs._model.findings import Code, FieldPath, Finding
from karpenter_constructs._model.unknowns import PLACEHOLDER

NOT_DELIVERED = Code("delivery/other-kind")

_GROUPS = ("karpenter.sh", "karpenter.k8s.aws")
_KINDS = ("NodePool", "EC2NodeClass", "NodeOverlay", "Provisioner", "AWSNodeTemplate")
# Karpenter writes these itself.
_RUNTIME_KINDS = ("NodeClaim", "Machine")

_OLDER = (
    ("karpenter.sh/v1alpha5", "Provisioner"),
    ("karpenter.k8s.aws/v1alpha1", "AWSNodeTemplate"),
    ("karpenter.sh/v1beta1", "NodePool"),
    ("karpenter.k8s.aws/v1beta1", "EC2NodeClass"),
)

_SERVER_METADATA = frozenset(
    {
        "creationTimestamp",
        "deletionGracePeriodSeconds",
        "deletionTimestamp",
        "generation",
        "managedFields",
        "resourceVersion",
        "selfLink",
        "uid",
    }
)
_SERVER_ANNOTATIONS = re.compile(
    r"kubectl\.kubernetes\.io/last-applied-configuration"
    r"|karpenter\.(sh|k8s\.aws)/[\w-]+-hash(-version)?"
)


def is_manifest(data: Any) -> bool:
    """Whether this is a Kubernetes object of any kind, or a JSON array of them."""
    if isinstance(data, list):
        return bool(data) and all(map(is_manifest, data))
    return isinstance(data, dict) and ("kind" in data or "apiVersion" in data)


def is_older(body: dict[str, Any]) -> bool:
    """Whether this object is of an API before v1, which `older.upgrade` converts."""
    return (body.get("apiVersion"), body.get("kind")) in _OLDER


def karpenter_objects(source: Source) -> Iterator[Source]:
    """The objects in a document or its `List` that are Karpenter's, as their user wrote them."""
    for each in objects_in(source):
        if is_karpenters(each.data):
            yield replace(each, data=_without_server_fields(each.data))


def undelivered(source: Source) -> Iterator[Finding]:
    """For a file that is deployed: kubectl would have applied its other objects too."""
    for each in objects_in(source):
        kind = each.data.get("kind")
        if kind and not is_karpenters(each.data) and kind not in _RUNTIME_KINDS:
            yield NOT_DELIVERED.at(
                each.place("kind"),
                f"this {kind} is not delivered",
                "only NodePools, EC2NodeClasses and NodeOverlays are",
                "Apply it in another way.",
            )


def objects_in(source: Source) -> Iterator[Source]:
    """The objects of any kind in a document, or in its `List`."""
    data = source.data
    if isinstance(data, list):
        for index in range(len(data)):
            yield from objects_in(source.child(index))
    elif not isinstance(data, dict):
        return
    elif str(data.get("kind")).endswith("List") and "items" in data:
        yield from objects_in(source.child("items"))
    else:
        yield replace(source, prefix=())


def is_karpenters(body: dict[str, Any]) -> bool:
    """A misspelt kind or group still counts, so that the rules name it."""
    group, kind = str(body.get("apiVersion") or "").partition("/")[0], body.get("kind")
    if group in _GROUPS:
        return kind not in _RUNTIME_KINDS
    # Other projects have NodePools too, each in a group with a domain of its own.
    is_foreign = "." in group and not group.lower().startswith("karp")
    return kind in _KINDS and (kind == "EC2NodeClass" or not is_foreign)


def _without_server_fields(body: dict[str, Any]) -> dict[str, Any]:
    body = {key: value for key, value in body.items() if key != "status"}
    if not isinstance(written := body.get("metadata"), dict):
        return body
    metadata = body["metadata"] = {k: v for k, v in written.items() if k not in _SERVER_METADATA}
    if "uid" in written or "resourceVersion" in written:
        metadata.pop("finalizers", None)
    if isinstance(annotations := metadata.get("annotations"), dict) and annotations:
        kept = {k: v for k, v in annotations.items() if not _SERVER_ANNOTATIONS.fullmatch(k)}
        metadata["annotations"] = kept
        if not kept:
            del metadata["annotations"]
    return body


def substituted(source: Source, values: Mapping[str, str]) -> Source:
    """Fill in `${NAME}` and `$NAME` for the names given; in user data, only `${NAME}`.

    A value cannot change the structure round it. Alone and with no quotes, as in
    `weight: ${WEIGHT}`, it may be a number or a boolean, as it would after envsubst.
    """

    def fill(text: str, *, is_script: bool = False) -> str:
        def value(found: re.Match[str]) -> str:
            is_the_scripts_own = is_script and found["bare"]
            return (
                found[0]
                if is_the_scripts_own
                else values.get(found["name"] or found["bare"], found[0])
            )

        return PLACEHOLDER.sub(value, text)

    def walk(data: Any, path: FieldPath) -> Any:
        if isinstance(data, dict):
            return {fill(key): walk(value, (*path, key)) for key, value in data.items()}
        if isinstance(data, list):
            return [walk(item, (*path, index)) for index, item in enumerate(data)]
        if not isinstance(data, str) or "$" not in data:
            return data
        text = fill(data, is_script=path[-1] == "userData")
        is_bare = text and PLACEHOLDER.fullmatch(data) and source.as_typed(*path)
        return typed(text) if is_bare else text

    return replace(source, data=walk(source.data, ())) if values else source
