"""What the API server takes as an EC2NodeClass."""

from collections.abc import Iterator
from typing import Any

from karpenter_constructs._checks.schema import machine, selectors
from karpenter_constructs._checks.schema.faults import (
    CONFLICTING_FIELDS,
    MISSING_FIELD,
    RESTRICTED_KEY,
    Violation,
    quoted,
)
from karpenter_constructs._checks.schema.field_rules import any_of, excludes
from karpenter_constructs._checks.schema.kubelet import KUBELET
from karpenter_constructs._checks.schema.metadata import kubernetes_object
from karpenter_constructs._checks.schema.shapes import (
    BOOLEAN,
    NAME,
    TEXT,
    Choice,
    Integer,
    MapOf,
    ObjectOf,
    one_of,
)
from karpenter_constructs._model.releases import crds
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.reserved_tags import is_reserved_tag


def _tags_are_not_karpenters(tags: dict[str, Any], _: Minor) -> Iterator[Violation]:
    for key in tags:
        if is_reserved_tag(key):
            cause = f"the tag {quoted(key)} is one that Karpenter sets itself"
            yield Violation(RESTRICTED_KEY, cause, "Leave it out.", (key,))


def _family_is_known(spec: dict[str, Any], _: Minor) -> Iterator[Violation]:
    terms = spec.get("amiSelectorTerms")
    if terms and "amiFamily" not in spec and all(term and "alias" not in term for term in terms):
        cause = "with no alias, Karpenter cannot tell the image's family"
        remedy = "Set amiFamily to the family that the image was built from, or to Custom."
        yield Violation(MISSING_FIELD, cause, remedy, ("amiSelectorTerms",))


def _family_agrees_with_alias(spec: dict[str, Any], _: Minor) -> Iterator[Violation]:
    family = spec.get("amiFamily")
    for term in spec.get("amiSelectorTerms") or ():
        alias = (term or {}).get("alias") or ""
        implied = selectors.FAMILY_OF_ALIAS.get(alias.partition("@")[0])
        if implied and family not in (None, "Custom", implied):
            cause = f"amiFamily is {family}, but the alias {alias} is {implied}"
            remedy = "Remove amiFamily, or change the alias."
            yield Violation(CONFLICTING_FIELDS, cause, remedy, ("amiFamily",))


_SPEC = ObjectOf(
    {
        "amiSelectorTerms": selectors.AMI_TERMS,
        "amiFamily": Choice("an AMI family", crds.AMI_FAMILIES),
        "role": NAME,
        "instanceProfile": NAME,
        "subnetSelectorTerms": selectors.SUBNET_TERMS,
        "securityGroupSelectorTerms": selectors.SECURITY_GROUP_TERMS,
        "capacityReservationSelectorTerms": selectors.RESERVATION_TERMS,
        "placementGroupSelector": selectors.PLACEMENT_GROUP,
        "userData": TEXT,
        "kubelet": KUBELET,
        "blockDeviceMappings": machine.BLOCK_DEVICES,
        "instanceStorePolicy": one_of("an instance store policy", "RAID0"),
        "metadataOptions": machine.METADATA_OPTIONS,
        "associatePublicIPAddress": BOOLEAN,
        "ipPrefixCount": Integer(0),
        "networkInterfaces": machine.NETWORK_INTERFACES,
        "connectionTracking": machine.CONNECTION_TRACKING,
        "cpuOptions": ObjectOf({"nestedVirtualization": machine.SWITCH}),
        "detailedMonitoring": BOOLEAN,
        "tags": MapOf(TEXT, rules=(selectors.no_empty_key, _tags_are_not_karpenters)),
        "context": TEXT,
    },
    required=("amiSelectorTerms", "subnetSelectorTerms", "securityGroupSelectorTerms"),
    rules=(
        any_of("role", "instanceProfile"),
        excludes("role", "instanceProfile"),
        _family_is_known,
        _family_agrees_with_alias,
    ),
)

NODE_CLASS = kubernetes_object(_SPEC, needs_spec=False)
