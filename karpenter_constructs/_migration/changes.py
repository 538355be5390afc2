"""What changes on the way to v1 for any older input: images, kubelet settings, tags and labels."""

from typing import Any, NamedTuple

from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._documents.source import text_of
from karpenter_constructs._migration.conversion import (
    NO_EQUIVALENT,
    TRANSLATED,
    ClusterFacts,
    node_class,
    origin_of,
    present,
)
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.node_labels import UNREGISTERED
from karpenter_constructs._model.tags import is_reserved_tag
from karpenter_constructs._model.unknowns import TEMPLATE_OUTPUT, is_token, is_unknown

OLDER_API = Code("convert/older-api")
FORCEFUL_EXPIRY = Code("convert/forceful-expiry")
UNREGISTERED_TAINT = Code("convert/unregistered-taint")

# What nodes had with no metadataOptions. v1 allows one hop, which shuts pods out.
OLD_METADATA_OPTIONS = {
    "httpEndpoint": "enabled",
    "httpProtocolIPv6": "disabled",
    "httpPutResponseHopLimit": 2,
    "httpTokens": "required",
}

UBUNTU = Code("convert/ubuntu")
AMI_FAMILY = Code("convert/ami-family")

_ALIASED = ("AL2", "AL2023", "Bottlerocket", "Windows2019", "Windows2022", "Windows2025")
_UBUNTU_DISK = {
    "deviceName": "/dev/sda1",
    "rootVolume": True,
    "ebs": {"encrypted": True, "volumeType": "gp3", "volumeSize": "20Gi"},
}

_MAPS_OF_TEXT = (
    "systemReserved",
    "kubeReserved",
    "evictionHard",
    "evictionSoft",
    "evictionSoftGracePeriod",
)


class Kubelet(NamedTuple):
    """A pool's kubelet settings, which v1 keeps on the class, and where they were written."""

    settings: dict[str, Any]
    at: Argument


class Upgraded(NamedTuple):
    """A v1 document and, for a pool, any kubelet settings that have yet to reach its class."""

    document: Document
    kubelet: Kubelet | None = None


def note_expiry(expire_after: Any, at: Argument) -> None:
    if expire_after != "Never":
        at.report(
            FORCEFUL_EXPIRY,
            f"nodes that expire after {expire_after} are now drained at once",
            "v1 waits for neither a replacement node nor the disruption budgets",
            "Give workloads PodDisruptionBudgets, or turn expiry off.",
        )


def upgraded_class(
    metadata: Any, spec: dict[str, Any], at: Argument, facts: ClusterFacts
) -> list[Upgraded]:
    """The class with what v1 demands, or nothing if it cannot have that. `at` is the result's."""
    needed = {
        "role": None if spec.get("instanceProfile") else facts.role,
        "subnetSelectorTerms": facts.private_subnets,
        "securityGroupSelectorTerms": facts.security_groups,
    }
    spec = spec | present({key: value for key, value in needed.items() if key not in spec})
    _drop_reserved_tags(spec, at["spec"]["tags"])
    if spec.get("amiFamily") == "Custom" and UNREGISTERED not in str(spec.get("userData")):
        at["spec"]["userData"].report(
            UNREGISTERED_TAINT,
            "nodes of the Custom family now have to register with a taint",
            "without it, pods can land on a node before its labels and taints do",
            f"Pass --register-with-taints={UNREGISTERED}:NoExecute to the kubelet.",
        )
    completed = with_selected_ami(spec, at["spec"]["amiFamily"])
    return [Upgraded(node_class(metadata, completed, at))] if completed else []


def _drop_reserved_tags(spec: dict[str, Any], at: Argument) -> None:
    tags = spec.get("tags")
    if not isinstance(tags, dict) or not (reserved := list(filter(is_reserved_tag, tags))):
        return
    for key in reserved:
        cause = "v1 refuses it, since Karpenter tags instances with their cluster and pool itself"
        at[key].report(NO_EQUIVALENT, f"the tag {key} is left out", cause, "Remove it.")
    spec["tags"] = {key: value for key, value in tags.items() if key not in reserved}
    if not spec["tags"]:
        del spec["tags"]


def with_selected_ami(spec: dict[str, Any], at: Argument) -> dict[str, Any] | None:
    """A class's spec with the same images selected; None, and an error, if v1 cannot."""
    family, terms = spec.get("amiFamily"), spec.get("amiSelectorTerms")
    if family == "Ubuntu":
        return _ubuntu(spec, at)
    if not terms and is_unknown(family):  # The family picks the image, so that is unknown too.
        return {**spec, "amiSelectorTerms": TEMPLATE_OUTPUT}
    if terms or family not in _ALIASED:
        return spec
    alias = f"{family.lower()}@latest"
    at.report(
        TRANSLATED,
        f"the AMI family {family} became the alias {alias}",
        "v1 needs a selector, and this one picks the images that the family did",
        "Pin a version when you are ready.",
    )
    return present({**spec, "amiFamily": None, "amiSelectorTerms": [{"alias": alias}]})


def _ubuntu(spec: dict[str, Any], at: Argument) -> dict[str, Any] | None:
    if not spec.get("amiSelectorTerms"):
        at.report(
            UBUNTU,
            "Karpenter 1.x has no Ubuntu family",
            "nothing says which image to launch, and no other system is chosen for you",
            "Select an Ubuntu EKS image by id or name, or change the family to AL2023 or "
            "Bottlerocket.",
        )
        return None
    at.report(
        AMI_FAMILY,
        "the AMI family Ubuntu became AL2, with your Ubuntu images",
        "v1 has no Ubuntu family, and AL2's user data starts those images in the same way",
        "Try a node. If it does not join, use the family Custom with your own user data.",
    )
    disks = spec.get("blockDeviceMappings") or [_UBUNTU_DISK]
    return {**spec, "amiFamily": "AL2", "blockDeviceMappings": disks}


def v1_kubelet(kubelet: dict[str, Any], at: Argument) -> dict[str, Any]:
    """Without nulls, and with text for quantities: `cpu: 1` was allowed, and v1 wants "1"."""
    settings = present(kubelet)
    for name in _MAPS_OF_TEXT:
        if isinstance(mapping := settings.get(name), dict):
            settings[name] = mapping | {
                key: text_of(value, origin_of(at), (name, key))
                for key, value in mapping.items()
                if isinstance(value, int | float) and not is_token(value)
            }
    return settings
