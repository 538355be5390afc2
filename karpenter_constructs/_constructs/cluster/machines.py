"""Whether the controller's instance types, image and Kubernetes version go together."""

import re
from collections.abc import Sequence

from karpenter_constructs._constructs.arguments.forms import Form
from karpenter_constructs._constructs.arguments.values import items
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._model import node_labels
from karpenter_constructs._model.argument_codes import (
    CONFLICTING_ARGUMENTS,
    INVALID_ARGUMENT,
    MISSING_ARGUMENT,
)
from karpenter_constructs._model.catalogue import types_by_value
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.suggestions import nearest
from karpenter_constructs._model.unknowns import is_token

WRONG_ARCHITECTURE = Code("cluster/wrong-architecture")
NOT_IN_CATALOGUE = Code("cluster/not-in-catalogue")
UNSUITABLE_INSTANCE_TYPE = Code("cluster/unsuitable-instance-type")
RETIRED_AMI = Code("cluster/retired-ami")

_TYPES = "controller_nodes.instance_types"
_AMI = "controller_nodes.ami_type"

_DEFAULT_AMI_TYPES = {"amd64": "BOTTLEROCKET_x86_64", "arm64": "BOTTLEROCKET_ARM_64"}
_FIRST_WITHOUT_AL2 = Minor(1, 33)
# The controller, CoreDNS and the three DaemonSets do not fit in less.
_LEAST_MEMORY_MIB = 2048
_AMI_TYPE = Form(
    "a Linux AMI type that EKS supplies",
    r"(BOTTLEROCKET|AL2)_(x86_64|ARM_64)(_[A-Z]+)*|AL2023_(x86_64|ARM_64)(_[A-Z]+)+",
    "Write one such as BOTTLEROCKET_x86_64, BOTTLEROCKET_ARM_64 or AL2023_x86_64_STANDARD.",
)
_AMI_RELEASE = Form(
    "an AMI's release",
    r"\d+\.\d+\.\d+-\w+",
    "Write one such as 1.42.0-5ed15786 for Bottlerocket, or 1.33.0-20250704 for AL2023.",
)
_INSTANCE_TYPE = Form("an instance type", r"[a-z0-9-]+\.[a-z0-9-]+", "Write one such as m7g.large.")


def choose_ami_type(
    faults: Faults,
    instance_types: Sequence[str],
    ami_type: str | None,
    kubernetes: Minor | None,
    ip_family: str,
) -> str:
    """The AMI type that was given, checked; or Bottlerocket for the types' architecture."""
    architectures = {
        name: _check_type(faults, at, name, ip_family)
        for at, name in items(faults, _TYPES, instance_types)
        if _INSTANCE_TYPE.check(faults, at, name)
    }
    if not instance_types:
        summary, remedy = "the nodes have no instance type", "Name one, or leave it out."
        faults.add(INVALID_ARGUMENT, _TYPES, summary, "it is empty", remedy)
    elif ami_type is None and (is_token(instance_types) or all(map(is_token, instance_types))):
        summary, cause = "the image cannot follow the instance types", "they are tokens"
        faults.add(MISSING_ARGUMENT, _AMI, summary, cause, "Set it, such as BOTTLEROCKET_x86_64.")

    first = next(iter(architectures.values()), "amd64")
    chosen = ami_type or _DEFAULT_AMI_TYPES[first]
    known = _AMI_TYPE.check(faults, _AMI, chosen)
    wanted = ("arm64" if "ARM_64" in chosen else "amd64") if known else first
    if others := [name for name, found in architectures.items() if found != wanted]:
        faults.add(
            WRONG_ARCHITECTURE,
            _TYPES,
            "some of the controller's nodes could not boot",
            f"the image is for {wanted}, unlike {' and '.join(others)}",
            "Use types of one architecture, and an ami_type of the same or none.",
        )
    if known and chosen.startswith("AL2_") and kubernetes and kubernetes >= _FIRST_WITHOUT_AL2:
        summary = f"Amazon Linux 2 has no image for Kubernetes {kubernetes}"
        cause = f"EKS makes none from {_FIRST_WITHOUT_AL2} on"
        faults.add(RETIRED_AMI, _AMI, summary, cause, "Use Bottlerocket or AL2023.")
    return chosen


def check_release(
    faults: Faults, release: str | None, ami_type: str, kubernetes: Minor | None
) -> None:
    """A release of Amazon Linux begins with its Kubernetes version; Bottlerocket's does not."""
    at = "controller_nodes.release_version"
    is_plain = _AMI_RELEASE.check_given(faults, at, release)
    is_tied = is_plain and kubernetes and ami_type.startswith("AL2")
    if is_tied and not str(release).startswith(f"{kubernetes}."):
        summary = f"the AMI's release is not one for Kubernetes {kubernetes}"
        remedy = f"Write one that begins with {kubernetes}, or leave it out."
        faults.add(CONFLICTING_ARGUMENTS, at, summary, f"it is {release}", remedy)


def _check_type(faults: Faults, at: str, name: str, ip_family: str) -> str:
    """Report what speaks against a type, and return its architecture."""
    catalogue = types_by_value(node_labels.INSTANCE_TYPE)
    if name not in catalogue:
        guess = nearest(name, filter(None, catalogue), cutoff=0.8)
        remedy = f"Check its spelling{f' (the nearest is {guess})' if guess else ''}."
        summary, cause = f"{name} is not in the catalogue", "it is misspelt, or newer"
        faults.add(NOT_IN_CATALOGUE, at, summary, cause, remedy)
        # AWS marks Graviton with a g after the generation.
        return "arm64" if re.match(r"[a-z]+\d+g", name) else "amd64"

    def label(key: str) -> str:
        return next(str(v) for v, types in types_by_value(key).items() if types & catalogue[name])

    summary = f"{name} cannot run the controller"
    if int(label(node_labels.MEMORY)) < _LEAST_MEMORY_MIB:
        cause = f"it has {label(node_labels.MEMORY)} MiB, and room for too few pods"
        faults.add(UNSUITABLE_INSTANCE_TYPE, at, summary, cause, "Choose one with 2 GiB or more.")
    elif ip_family == "ipv6" and label(node_labels.HYPERVISOR) == "xen":
        cause = "an IPv6 cluster needs Nitro instances"
        faults.add(UNSUITABLE_INSTANCE_TYPE, at, summary, cause, "Choose a newer generation.")
    return label(node_labels.ARCH)
