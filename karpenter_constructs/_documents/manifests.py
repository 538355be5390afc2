"""The Kubernetes objects of a file: Karpenter's, and the others."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from karpenter_constructs._documents import unread
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.yaml_text import read_yaml
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, ConfigurationError, FieldPath, Finding
from karpenter_constructs._model.plain_data import outermost
from karpenter_constructs._model.wording import nearest

NOT_DELIVERED = Code("delivery/other-kind")
OLD_OWNER = Code("delivery/old-owner")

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
# The labels and annotations by which a tool knows its own objects.
_OWNER_MARKS = {
    "helm.sh/resource-policy": "Helm",
    "meta.helm.sh/release-name": "Helm",
    "meta.helm.sh/release-namespace": "Helm",
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "kustomize.toolkit.fluxcd.io/namespace": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/namespace": "Flux",
}

_KIND = re.compile(r"""kind["']?[ \t]*:[ \t]*["']?(\w+)""")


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
            yield replace(each, data=without_server_fields(each.data))


def undelivered(source: Source) -> Iterator[Finding]:
    """Errors for a deployed file's objects of other kinds, which kubectl would have applied."""
    for each in objects_in(source):
        kind = each.data.get("kind")
        if kind and not is_karpenters(each.data) and kind not in _RUNTIME_KINDS:
            yield NOT_DELIVERED.at(
                each.place("kind"),
                f"this {kind} is not delivered",
                "only NodePools, EC2NodeClasses and NodeOverlays are",
                "Move it to a file of its own, and list that under objects.",
            )


def old_owner_marks(source: Source) -> Iterator[Finding]:
    """Findings for a deployed object that has the labels or annotations of another tool."""
    marks = [
        (section, key)
        for section in ("annotations", "labels")
        if isinstance(entries := source.child("metadata", section).data, Mapping)
        for key in entries
        if key in _OWNER_MARKS
    ]
    if not marks:
        return
    keys = list(dict.fromkeys(key for _, key in marks))
    tools = " and ".join(dict.fromkeys(_OWNER_MARKS[key] for key in keys))
    cause = "the old owner may change or prune it"
    if source.child("metadata", "annotations", "helm.sh/resource-policy").data == "keep":
        cause = "with helm.sh/resource-policy: keep, it and its nodes outlive a destroy"
    yield OLD_OWNER.at(
        source.place("metadata", *marks[0]),
        f"{Document(source.data, source).title} carries the marks of {tools}",
        cause,
        f"Remove {', '.join(keys)}. To keep objects, set deletion_policy to retain.",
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
    """Whether an object is Karpenter's.

    A misspelt kind or group still counts, so that the rules name it.
    """
    group, kind = str(body.get("apiVersion") or "").partition("/")[0], body.get("kind")
    if group in _GROUPS:
        return kind not in _RUNTIME_KINDS
    # Other projects have NodePools too, each in a group with a domain of its own.
    is_foreign = "." in group and not group.lower().startswith("karp")
    return kind in _KINDS and (
        kind == "EC2NodeClass" or not is_foreign or bool(nearest(group, _GROUPS, cutoff=0.8))
    )


def without_server_fields(body: dict[str, Any]) -> dict[str, Any]:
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


def is_foreign_class(body: dict[str, Any]) -> bool:
    """Whether a class is not for Karpenter on AWS, as that of EKS Auto Mode or another cloud is."""
    return str(body.get("kind")).endswith("NodeClass") and not is_karpenters(body)


def embedded_objects(source: Source) -> Iterator[FieldPath]:
    """Where other YAML holds a Karpenter object, as data or as text: a chart's values, say."""
    return outermost(source.data, _is_object, lambda p: _SERVER_ANNOTATIONS.fullmatch(str(p[-1])))


def _is_object(data: Any, _: FieldPath) -> bool:
    if isinstance(data, dict) and any(str(key).lower() == "spec" for key in data):
        scalars = {key: value for key, value in data.items() if isinstance(value, str)}
        data = str(scalars).replace("'Kind'", "kind")
    return isinstance(data, str) and unread.declares_an_object(data)


@dataclass
class UnparsedFile:
    """A file of unrelated manifests. A folder may hold thousands, so each is parsed on request."""

    name: str
    kinds: set[str]

    @cached_property
    def objects(self) -> list[Source]:
        """Its objects. There are none if it does not parse."""
        try:
            documents = [each for each in read_yaml(self.name) if is_manifest(each.data)]
        except ConfigurationError:
            return []
        return [found for each in documents for found in objects_in(each)]


def kinds_named_in(text: str) -> set[str]:
    return set(_KIND.findall(text))
