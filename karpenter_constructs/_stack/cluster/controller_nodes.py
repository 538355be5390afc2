"""The controller's nodes: their types, image, labels and taints."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import gt, lt
from typing import Annotated, Any

from karpenter_constructs._arguments.reading import Known
from karpenter_constructs._arguments.scope import REPORTED, Argument
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.ami_families import AL2023, BOTTLEROCKET
from karpenter_constructs._model.catalogue import (
    instance_named,
    region_named,
    types_by_value,
)
from karpenter_constructs._model.drift import on_nodes
from karpenter_constructs._model.findings import (
    CONFLICTING_ARGUMENTS,
    INVALID_ARGUMENT,
    MISSING_ARGUMENT,
    NO_EFFECT,
    Code,
)
from karpenter_constructs._model.objects.scheduling import Taint
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._model.wording import did_you_mean
from karpenter_constructs._stack.argument_checks import (
    Distinct,
    PolicyArn,
    SubnetIds,
    between,
    distinct_addresses,
    known_items,
    text_format,
)

WRONG_ARCHITECTURE = Code("cluster/wrong-architecture")
NOT_IN_CATALOGUE = Code("cluster/not-in-catalogue")
UNSUITABLE_INSTANCE_TYPE = Code("cluster/unsuitable-instance-type")
RETIRED_AMI = Code("cluster/retired-ami")
NOT_OFFERED = Code("cluster/not-offered-in-region")
RESTRICTED_LABEL = Code("cluster/restricted-label")

CONTROLLER_LABEL = {labels.CONTROLLER: "true"}

_LARGEST_GROUP = 449  # EKS's quota is 450, and an update takes one more.
_IMAGES_OWN_GIB = 20
_DEFAULT_TYPE, _NEWER_TYPE = "m5.large", "m6i.large"
# By "Amazon EC2 instance types by Region". A list of its own, so that no rebuild of the catalogue
# moves a region's default, which would replace the nodes.
_REGIONS_WITHOUT_M5 = (
    "ap-east-2",
    "ap-southeast-5",
    "ap-southeast-6",
    "ap-southeast-7",
    "mx-central-1",
)
_DEFAULT_AMI_TYPES = {"amd64": "BOTTLEROCKET_x86_64", "arm64": "BOTTLEROCKET_ARM_64"}
_FIRST_WITHOUT_AL2 = Minor(1, 33)
# The controller, CoreDNS and the three DaemonSets do not fit in less.
_LEAST_MEMORY_MIB = 2048
_is_ami_type = text_format(
    "a Linux AMI type that EKS supplies",
    r"|(BOTTLEROCKET|AL2)_(x86_64|ARM_64)(_[A-Z]+)*|AL2023_(x86_64|ARM_64)(_[A-Z]+)+",
    "Write one such as BOTTLEROCKET_x86_64, BOTTLEROCKET_ARM_64 or AL2023_x86_64_STANDARD.",
)
_is_ami_release = text_format(
    "an AMI's release",
    r"\d+\.\d+\.\d+-\w+",
    "Write one such as 1.42.0-5ed15786 for Bottlerocket, or 1.33.0-20250704 for AL2023.",
)
_is_instance_type = text_format(
    "an instance type", r"[a-z0-9-]+\.[a-z0-9-]+", "Write one such as m7g.large."
)

_RESTRICTED_DOMAINS = (".kubernetes.io", ".k8s.io")
_ALLOWED_DOMAINS = (".kubelet.kubernetes.io", ".node.kubernetes.io")
_ALLOWED = (labels.HOSTNAME, labels.ZONE, labels.REGION, labels.OS, labels.ARCH, *labels.ALIASES)

_WORD = r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?"
_is_key = text_format(
    "a key that EKS accepts",
    rf"(?=.{{1,63}}\Z)([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?{_WORD}",
    "Use at most 63 letters, digits, hyphens, underscores and dots, after an optional domain/.",
)
_is_value = text_format(
    "a value that Kubernetes accepts",
    rf"(?=.{{0,63}}\Z)({_WORD})?",
    "Write text of at most 63 letters, digits, hyphens, underscores and dots.",
)


def _check_taints(taints_at: Argument, taints: Sequence[Taint]) -> None:
    for index, taint in enumerate(taints):
        at = taints_at[index]
        _is_key(at["key"], taint.key)
        _is_value(at["value"], taint.value or "")
        if any((other.key, other.effect) == (taint.key, taint.effect) for other in taints[:index]):
            cause = "an earlier taint has this key and effect"
            at.report(CONFLICTING_ARGUMENTS, "a node cannot have both taints", cause, "Remove one.")
        for name in (name for name in ("extra", "time_added") if getattr(taint, name)):
            cause = "only a pool's taints have it"
            at[name].report(NO_EFFECT, f"{name} has no effect", cause, "Remove it.")


LabelValue = Annotated[str, _is_value]
Taints = Annotated[Sequence[Taint | Mapping[str, Any]], _check_taints]


def taints_in(given: Taints) -> list[Taint]:
    """The taints as `Taint` objects, which `read_props` has already made of any mappings."""
    return [each for each in given if isinstance(each, Taint)]


def tolerations_of(taints: Taints) -> list[dict[str, str]]:
    # Whatever the value: a pod then stays on its node while the taint's value changes.
    return [{"key": t.key, "operator": "Exists", "effect": t.effect} for t in taints_in(taints)]


def _check_labels(at: Argument, given: Mapping[str, str]) -> None:
    for key, value in given.items():
        _is_key(at[key], key)
        _check_kubelet_label(at[key], key)
        if key == labels.NODE_POOL or CONTROLLER_LABEL.get(key, value) != value:
            summary = "the controller would not run on its own nodes"
            cause = "it chooses them by this label"
            at[key].report(CONFLICTING_ARGUMENTS, summary, cause, "Remove it.")


@on_nodes(
    replaces_controller_nodes="size disk_size instance_types ami_type release_version subnet_ids "
    "encrypt_disks",
    none="min_size max_size labels taints additional_policies",
)
@dataclass(frozen=True, kw_only=True)
class ControllerNodes:
    """The on-demand nodes that run Karpenter and CoreDNS."""

    size: Annotated[int, between(1, _LARGEST_GROUP)] = 2
    """The number of nodes. Each replica of the controller needs a node of its own."""
    min_size: Annotated[int, between(0, _LARGEST_GROUP)] | None = None
    """The fewest nodes that the group may be scaled to between applies. By default, `size`."""
    max_size: Annotated[int, between(1, _LARGEST_GROUP + 1)] | None = None
    """The most nodes that the group may be scaled to. By default, one more than `size`."""
    disk_size: Annotated[int, between(20, 16_384)] | None = None
    """GiB of encrypted gp3 for images and pods. By default, the image's own 20 GiB. A change
    replaces the nodes."""
    encrypt_disks: bool = True
    """Encrypt every disk with the account's default EBS key. A change replaces the nodes."""
    instance_types: Distinct[Annotated[str, _is_instance_type]] | None = None
    """Instance types, in order of preference and of one architecture. By default m5.large, or
    m6i.large in a region that has no m5."""
    ami_type: Annotated[str, _is_ami_type] | None = None
    """An AMI type of EKS. By default, Bottlerocket for the types' architecture."""
    release_version: Annotated[str, _is_ami_release] | None = None
    """The AMI's release version. By default, the newest when the group is made or Kubernetes is
    upgraded. Set it to patch the nodes in between. An Amazon Linux release must match
    `kubernetes_version`."""
    labels: Annotated[Known[Mapping[str, LabelValue]], _check_labels] | None = None
    """More labels for the nodes."""
    taints: Taints = ()
    """Keep other pods off the nodes. CoreDNS, the EBS driver and the controller tolerate them.
    Other add-ons need tolerations, or Karpenter's nodes."""
    subnet_ids: SubnetIds | None = None
    """The nodes' subnets. By default, the private subnets as they were at the start."""
    additional_policies: Annotated[Known[Mapping[str, PolicyArn]], distinct_addresses] | None = None
    """The ARNs of more policies for the nodes' role, each under a name."""


def with_node_defaults(
    nodes: ControllerNodes,
    kubernetes: Minor | None,
    ip_family: str,
    region: str | None,
    at: Argument,
) -> ControllerNodes:
    """Check the nodes, and fill in their instance types and their AMI type."""
    if nodes.instance_types is None:
        default = _NEWER_TYPE if region in _REGIONS_WITHOUT_M5 else _DEFAULT_TYPE
        nodes = replace(nodes, instance_types=(default,))
    else:
        check_offered(nodes, region, at["instance_types"])
    _check_sizes(nodes, at)
    ami_type = _ami_type(nodes, ip_family, at)
    if kubernetes:
        _check_image(ami_type, nodes.release_version, kubernetes, at)
    return replace(nodes, ami_type=ami_type)


def _check_sizes(nodes: ControllerNodes, at: Argument) -> None:
    for name, is_wrong, word in (("min_size", gt, "above"), ("max_size", lt, "below")):
        bound = getattr(nodes, name)
        is_known = bound is not None and not is_token(bound) and not is_token(nodes.size)
        if is_known and is_wrong(bound, nodes.size):
            summary, cause = f"{name} is {word} size", f"it is {bound}, and size is {nodes.size}"
            at[name].report(CONFLICTING_ARGUMENTS, summary, cause, "Change one of the two.")
    if nodes.disk_size is not None and is_token(nodes.ami_type):
        summary = "disk_size needs an AMI type that is known before Terraform runs"
        cause = "Bottlerocket and Amazon Linux keep pods on different devices"
        at["ami_type"].report(CONFLICTING_ARGUMENTS, summary, cause, "Write the type itself.")


def volumes_of(nodes: ControllerNodes) -> list[dict[str, Any]]:
    """The launch template's disks, starting with the one for images and pods.

    A disk with no size keeps the size that the AMI gives it.
    """
    root, ami_type = AL2023.ephemeral_device, nodes.ami_type or ""
    may_be_bottlerocket = is_token(ami_type) or ami_type.startswith("BOTTLEROCKET")
    data = BOTTLEROCKET.ephemeral_device if may_be_bottlerocket else root
    # If the image turns out to be Amazon Linux, which has one disk, the second needs a size.
    sizes = {data: nodes.disk_size or (_IMAGES_OWN_GIB if is_token(ami_type) else None)}
    if nodes.encrypt_disks:
        sizes.setdefault(root, None)
    elif nodes.disk_size is None:
        return []
    ebs = {"volume_type": "gp3", "encrypted": "true", "delete_on_termination": "true"}
    return [
        {"device_name": device, "ebs": {**ebs, "volume_size": size} if size else ebs}
        for device, size in sizes.items()
    ]


def check_offered(nodes: ControllerNodes, region: str | None, at: Argument) -> None:
    recorded, catalogue = region_named(region or ""), types_by_value(labels.INSTANCE_TYPE)
    for _, name in known_items(nodes.instance_types, at):
        is_missing = recorded and name in catalogue and not catalogue[name] & recorded.types
        if is_missing or (region in _REGIONS_WITHOUT_M5 and name.startswith("m5")):
            at.report(
                NOT_OFFERED,
                f"the controller's nodes cannot be {name}",
                f"{region} is not known to offer it",
                "Set the instance_types of controller_nodes to types that the region offers.",
            )


def _ami_type(nodes: ControllerNodes, ip_family: str, at: Argument) -> str:
    """The given AMI type, checked against the instance types, or Bottlerocket for those."""
    types, types_at = nodes.instance_types or (), at["instance_types"]
    architectures = {
        name: _check_type(name, ip_family, place) for place, name in known_items(types, types_at)
    }
    if not types:
        summary, remedy = "the nodes have no instance type", "Name one, or leave it out."
        types_at.report(INVALID_ARGUMENT, summary, "it is empty", remedy)
    elif not nodes.ami_type and not architectures and REPORTED not in types:
        summary, cause = "the image cannot follow the instance types", "only Terraform knows them"
        remedy = "Set ami_type, such as BOTTLEROCKET_x86_64."
        at["ami_type"].report(MISSING_ARGUMENT, summary, cause, remedy)

    first = next(iter(architectures.values()), "amd64")
    ami_type = nodes.ami_type or _DEFAULT_AMI_TYPES[first]
    wanted = first if is_token(ami_type) else "arm64" if "ARM_64" in ami_type else "amd64"
    if others := [name for name, found in architectures.items() if found != wanted]:
        types_at.report(
            WRONG_ARCHITECTURE,
            "some of the controller's nodes could not boot",
            f"the image is for {wanted}, unlike {' and '.join(others)}",
            "Use types of one architecture, and an ami_type of the same or none.",
        )
    return ami_type


def _check_image(ami_type: str, release: str | None, kubernetes: Minor, at: Argument) -> None:
    if ami_type.startswith("AL2_") and kubernetes >= _FIRST_WITHOUT_AL2:
        summary = f"Amazon Linux 2 has no image for Kubernetes {kubernetes}"
        cause = f"EKS makes none from {_FIRST_WITHOUT_AL2} on"
        at["ami_type"].report(RETIRED_AMI, summary, cause, "Use Bottlerocket or AL2023.")
    # A release of Amazon Linux begins with its Kubernetes version; Bottlerocket's does not.
    is_tied = ami_type.startswith("AL2") and not is_token(release)
    if release and is_tied and not release.startswith(f"{kubernetes}."):
        summary = f"the AMI's release is not one for Kubernetes {kubernetes}"
        remedy = f"Write one that begins with {kubernetes}, or leave it out."
        at["release_version"].report(CONFLICTING_ARGUMENTS, summary, f"it is {release}", remedy)


def _check_type(name: str, ip_family: str, at: Argument) -> str:
    """Report the problems of an instance type, and return its architecture."""
    catalogue = types_by_value(labels.INSTANCE_TYPE)
    if name not in catalogue:
        remedy = did_you_mean(name, filter(None, catalogue), cutoff=0.8) or "Check its spelling."
        summary = f"{name} is not in the catalogue"
        cause = "it is misspelt, or newer than this library"
        at.report(NOT_IN_CATALOGUE, summary, cause, remedy)
        # AWS marks Graviton with a g after the generation.
        return "arm64" if re.match(r"[a-z]+\d+g", name) else "amd64"
    instance = instance_named(name)
    summary = f"{name} cannot run the controller"
    if instance.memory_mib < _LEAST_MEMORY_MIB:
        cause = f"it has {instance.memory_mib} MiB, and room for too few pods"
        at.report(UNSUITABLE_INSTANCE_TYPE, summary, cause, "Choose one with 2 GiB or more.")
    elif ip_family == "ipv6" and instance.labels.get(labels.HYPERVISOR) == "xen":
        cause = "an IPv6 cluster needs Nitro instances"
        at.report(UNSUITABLE_INSTANCE_TYPE, summary, cause, "Choose a newer generation.")
    return instance.arch


def _check_kubelet_label(at: Argument, key: str) -> None:
    domain = "." + key.rpartition("/")[0]
    is_allowed = key in _ALLOWED or domain.endswith(_ALLOWED_DOMAINS)
    if domain.endswith(_RESTRICTED_DOMAINS) and not is_allowed and not is_token(key):
        at.report(
            RESTRICTED_LABEL,
            "the controller's nodes would never join the cluster",
            f"a kubelet does not start with the label {key}, whose domain Kubernetes reserves",
            "Use a domain of your own, or none, as in role: system.",
        )
