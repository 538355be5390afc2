"""The shape of each kind of object: the metadata that all have, round the kind's own spec.

The shapes also tell the Terraform type of a field, and where a misplaced field belongs.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from karpenter_constructs._checks.schema import forms
from karpenter_constructs._checks.schema.kubelet import KUBELET, PASSED_ON
from karpenter_constructs._checks.schema.node_class import CLASS_SPEC, class_spec
from karpenter_constructs._checks.schema.node_pool import LABEL_VALUE, OVERLAY_SPEC, pool_spec
from karpenter_constructs._checks.schema.shapes import (
    ANYTHING,
    BOOLEAN,
    INVALID_VALUE,
    MISSING_FIELD,
    NAME,
    TEXT,
    UNKNOWN_FIELD,
    Boolean,
    Choice,
    Integer,
    ListOf,
    MapOf,
    ObjectOf,
    Shape,
    Text,
    Unknown,
    Violation,
    quoted,
)
from karpenter_constructs._model.findings import FieldPath, dotted
from karpenter_constructs._model.plain_data import shared_start
from karpenter_constructs._model.releases.crds import OPEN_KUBELET_SINCE
from karpenter_constructs._model.releases.versions import NEWEST, Minor
from karpenter_constructs._model.wording import listed, nearest, suggestion

_MOST_ANNOTATION_BYTES = 256 * 1024

# Fields of the APIs before v1, with what took their place.
_REPLACED_IN_V1 = {
    "amiSelector": "amiSelectorTerms",
    "consolidation": "spec.disruption.consolidationPolicy",
    "kubeletConfiguration": "spec.kubelet of the EC2NodeClass",
    "provider": "an EC2NodeClass",
    "providerRef": "spec.template.spec.nodeClassRef",
    "securityGroupSelector": "securityGroupSelectorTerms",
    "subnetSelector": "subnetSelectorTerms",
    "ttlSecondsAfterEmpty": "spec.disruption.consolidateAfter",
    "ttlSecondsUntilExpired": "spec.template.spec.expireAfter",
}
_INSTANCE_STORE = re.compile(r"(?i)virtualName|instanceStor|local(Disk|Storage)|nvme|raid")
_HOW_TO_ADD = {
    "amiSelectorTerms": "Select an image, most simply by an alias such as al2023@v20260304.",
    "consolidateAfter": "Add it: 0s is what a pool with no disruption block gets.",
    "effect": "Add one: NoSchedule, PreferNoSchedule or NoExecute.",
    "group": "Add group: karpenter.k8s.aws.",
    "kind": "Add kind: EC2NodeClass.",
    "metadata": "Add it, with the object's name.",
    "nodeClassRef": "Add it, with group karpenter.k8s.aws, kind EC2NodeClass and the class's name.",
    "operator": "Add one, such as In.",
    "requirements": "Add it; an empty list allows everything.",
    "securityGroupSelectorTerms": "Select the nodes' security groups, by tags, id or name.",
    "subnetSelectorTerms": "Select the nodes' subnets, by tags or id.",
}


def _invalid_key(key: str) -> Violation:
    form = forms.METADATA_KEY
    return Violation(INVALID_VALUE, f"{quoted(key)} is not {form.what}", form.advice, (key,))


def _label_keys(labels: dict[str, Any], _: Minor) -> Iterator[Violation]:
    return (_invalid_key(key) for key in labels if not forms.METADATA_KEY.accepts(key))


def _annotation_keys(annotations: dict[str, Any], _: Minor) -> Iterator[Violation]:
    return (_invalid_key(key) for key in annotations if not forms.METADATA_KEY.accepts(key.lower()))


def _annotations_fit(annotations: dict[str, str | None], _: Minor) -> Iterator[Violation]:
    text = "".join(key + (value or "") for key, value in annotations.items())
    if (size := len(text.encode(errors="replace"))) > _MOST_ANNOTATION_BYTES:
        cause = f"the annotations take {size:,} bytes, and {_MOST_ANNOTATION_BYTES:,} is the most"
        yield Violation(INVALID_VALUE, cause, "Remove or shorten the longest.")


def _is_named(metadata: dict[str, Any], _: Minor) -> Iterator[Violation]:
    if metadata.get("name", "") == "" and metadata.get("generateName", "") == "":
        yield Violation(MISSING_FIELD, "it has no name", "Give it one in metadata.name.")


_OWNER = ObjectOf(
    {
        **dict.fromkeys(("apiVersion", "kind", "name", "uid"), NAME),
        **dict.fromkeys(("controller", "blockOwnerDeletion"), BOOLEAN),
    },
    required=("apiVersion", "kind", "name", "uid"),
)
_METADATA = ObjectOf(
    {
        "name": Text(forms.OBJECT_NAME, max_length=253),
        "generateName": Text(forms.NAME_PREFIX, max_length=253),
        "labels": MapOf(LABEL_VALUE, rules=(_label_keys,)),
        "annotations": MapOf(TEXT, rules=(_annotation_keys, _annotations_fit)),
        "finalizers": ListOf(Text(forms.METADATA_KEY)),
        "ownerReferences": ListOf(_OWNER),
        "managedFields": ListOf(ANYTHING),
        **dict.fromkeys(("namespace", "uid", "resourceVersion", "selfLink"), TEXT),
        **dict.fromkeys(("creationTimestamp", "deletionTimestamp"), Text(forms.TIMESTAMP)),
        **dict.fromkeys(("generation", "deletionGracePeriodSeconds"), Integer()),
    },
    rules=(_is_named,),
)


def _object(spec: ObjectOf, *, needs_spec: bool = True) -> ObjectOf:
    return ObjectOf(
        {"apiVersion": TEXT, "kind": TEXT, "metadata": _METADATA, "spec": spec, "status": ANYTHING},
        required=("metadata", "spec") if needs_spec else ("metadata",),
    )


@cache
def shapes_of(release: Minor) -> dict[str, ObjectOf]:
    """The shape of each kind. It has later releases' fields too, to tell them from typos."""
    return {
        "NodePool": _object(pool_spec(release)),
        "EC2NodeClass": _object(class_spec(release), needs_spec=False),
        "NodeOverlay": _object(OVERLAY_SPEC),
    }


@cache
def fullest_shapes() -> dict[str, ObjectOf]:
    """The newest shapes, with the kubelet's fields, which the newest CRD no longer lists."""
    return shapes_of(NEWEST) | {"EC2NodeClass": _object(CLASS_SPEC, needs_spec=False)}


def shape_at(kind: str, path: FieldPath) -> Shape | None:
    """The shape of a field; None for an unknown field."""
    shape: Shape | None = fullest_shapes().get(kind)
    for step in path:
        match shape:
            case ObjectOf():
                shape = shape.fields.get(str(step))
            case MapOf():
                shape = shape.value
            case ListOf():
                shape = shape.item
            case _:
                return None
    return shape


def variable_types_at(kind: str, path: FieldPath) -> tuple[str, ...]:
    """The Terraform types that a variable may have at a field; none for an unknown field."""
    match shape_at(kind, path):
        case Text(or_whole_number=True):
            return ("string", "number")
        case Text() | Choice():
            return ("string",)
        case Integer():
            return ("number",)
        case Boolean():
            return ("bool",)
        case ListOf(item=Text() | Choice()):
            return ("list(string)",)
    return ()


def missing_field(name: str) -> Violation:
    return Violation(MISSING_FIELD, f"{name} is missing", _HOW_TO_ADD.get(name, "Add it."))


def unknown_field(
    kind: str, path: FieldPath, key: str, shape: ObjectOf
) -> tuple[Violation, str | None]:
    """The fault, and the field of `shape` that was meant, if one was."""
    meant = nearest(key, shape.fields, cutoff=0.85)
    hint = None if meant else _other_place(kind, path, key) or _alternative(kind, key, shape)
    if not hint and (meant := meant or nearest(key, shape.fields)):
        hint = suggestion(meant)
    remedy = hint or f"Remove it. The fields here are {listed(shape.fields, most=40)}."
    cause = f"{quoted(key)} is not a field here"
    return Violation(UNKNOWN_FIELD, cause, remedy, (key,), Unknown(key, hint)), meant


def _other_place(kind: str, path: FieldPath, key: str) -> str | None:
    if key in _REPLACED_IN_V1:
        return f"It is from an API before v1: use {_REPLACED_IN_V1[key]}."
    if (path[-1:], key) == (("nodeClassRef",), "apiVersion"):
        return "It is from an API before v1: write group: karpenter.k8s.aws in its place."
    here = dotted(0 if isinstance(step, int) else step for step in path).replace("[0]", "[]")
    for owner in (kind, *(other for other in fullest_shapes() if other != kind)):
        paths = _field_paths(owner).get(nearest(key, _field_paths(owner), cutoff=1) or "", [])
        if len(paths) > 1 and ("[]" in here or owner != kind):
            # A common word such as `name` says little about where it belongs.
            paths = [each for each in paths if owner == kind and each.startswith(here)]
        if paths and owner != kind:
            return f"It is a field of {owner}, at {paths[0]}."
        if paths:
            closest = max(paths, key=lambda each: shared_start(each.split("."), here.split(".")))
            return f"Move it to {closest}."
        if key in _field_paths(owner):
            break
    return None


def _alternative(kind: str, key: str, shape: ObjectOf) -> str | None:
    """How to get what a field that a class lacks was meant to give."""
    if kind != "EC2NodeClass":
        return None
    if shape is KUBELET:
        later = f" From Karpenter {OPEN_KUBELET_SINCE} on, an AL2023 class takes it here."
        return (
            "A class has fields for only a few kubelet settings. Put any other in userData: in a "
            "NodeConfig's spec.kubelet.config on AL2023, under settings.kubernetes on Bottlerocket."
        ) + (later if key in PASSED_ON else "")
    if _INSTANCE_STORE.search(key):
        return "For the instance's local NVMe disks, write instanceStorePolicy: RAID0 in spec."
    return None


@cache
def _field_paths(kind: str) -> dict[str, list[str]]:
    """The paths at which a kind has a field of each name."""
    paths: dict[str, list[str]] = {}
    for path in _paths(fullest_shapes()[kind], ""):
        paths.setdefault(path.rpartition(".")[2], []).append(path.removeprefix("."))
    return paths


def _paths(shape: Shape, path: str) -> Iterator[str]:
    if isinstance(shape, ListOf):
        yield from _paths(shape.item, f"{path}[]")
    elif isinstance(shape, ObjectOf):
        for name, field in shape.fields.items():
            yield f"{path}.{name}"
            yield from _paths(field, f"{path}.{name}")
