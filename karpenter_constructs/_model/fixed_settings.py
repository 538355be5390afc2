"""The settings that a cluster, a VPC or a subnet keeps for life, and the edits that change one.

The aws provider replaces a resource when one of these changes. The list holds each such argument
that the constructs write from a user's settings, by the `ForceNew` marks in the provider's source.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from karpenter_constructs._model.findings import Code, Finding, Place
from karpenter_constructs._model.plain_data import attribute_at
from karpenter_constructs._model.releases.versions import CONTROLLER_CHART
from karpenter_constructs._model.unknowns import is_literal_text

WOULD_REPLACE = Code("vendor/would-replace")

CLUSTER, VPC, SUBNET = "aws_eks_cluster", "aws_vpc", "aws_subnet"
_NOUNS = {CLUSTER: "the cluster", VPC: "the VPC", SUBNET: "a subnet"}

CLUSTER_VPC = "vpc_config[0].vpc_id"
"""Not an argument: a cluster is in the VPC of its subnets and its security group."""
CLUSTER_IP_FAMILY = "kubernetes_network_config[0].ip_family"
SERVICE_RANGE = "kubernetes_network_config[0].service_ipv4_cidr"
ENCRYPTION = "encryption_config"
VPC_IPV6 = "assign_generated_ipv6_cidr_block"

_NAT = "aws_nat_gateway"

_DESTROY_FIRST = "run terraform destroy, which drains the nodes, and then apply"
_MORE_ADDRESSES = "For more addresses, add secondary_cidrs."
WAYS_ON = {
    CLUSTER: f"To get a new cluster, {_DESTROY_FIRST}.",
    VPC: f"{_MORE_ADDRESSES} To get a new VPC, {_DESTROY_FIRST}.",
    SUBNET: f"{_MORE_ADDRESSES} To get a new subnet, apply with -replace=<its address> once "
    f"nothing uses it, or {_DESTROY_FIRST}.",
}


class FixedSetting(NamedTuple):
    resource: str
    attribute: str
    keys: str
    """The keys of a config file that set it. A construct's argument is named by the last part."""
    can_be_turned_on: bool = False
    """Whether only its removal replaces the resource."""

    @property
    def noun(self) -> str:
        return _NOUNS[self.resource]


FIXED_SETTINGS = (
    FixedSetting(CLUSTER, "name", "name"),
    FixedSetting(CLUSTER, "region", "region"),
    FixedSetting(CLUSTER, CLUSTER_VPC, "network.vpc_id"),
    FixedSetting(CLUSTER, CLUSTER_IP_FAMILY, "cluster.ip_family or network.ip_family"),
    FixedSetting(CLUSTER, SERVICE_RANGE, "cluster.service_ipv4_cidr"),
    FixedSetting(CLUSTER, ENCRYPTION, "cluster.encrypt_secrets", can_be_turned_on=True),
    FixedSetting(VPC, "region", "region"),
    FixedSetting(VPC, "cidr_block", "network.cidr"),
    # The VPC would stay, and each of its subnets be replaced.
    FixedSetting(VPC, VPC_IPV6, "network.ip_family", can_be_turned_on=True),
    FixedSetting(SUBNET, "cidr_block", "network.{tier}_subnet_cidrs or network.cidr"),
    FixedSetting(SUBNET, "availability_zone", "network.zones"),
)

_DROPPED_BY = {
    CLUSTER: "cluster.existing is set, or the construct has another id or is gone",
    VPC: "the network is now one that exists, or the construct has another id or is gone",
    SUBNET: "network.zones, secondary_cidrs, intra_subnets or nat_gateways leaves it out",
}
_TIER = re.compile(r"(?:private|public|intra)(?=_\d$)")
_SECURITY_GROUP = re.compile(r"aws_security_group\.([\w-]+)\.id")
_ALLOW = "Nothing was written. Undo the edit, or pass --allow-replace (allow_replace to vendor)."

_Json = Mapping[str, Any]


def replacements(old: _Json, new: _Json, file: str) -> list[Finding]:
    """What going from one Terraform JSON configuration to another is sure to replace or destroy.

    A value that only Terraform knows is left to the plan, which checks the same settings.
    """
    findings: list[Finding] = []
    for kind in _NOUNS:
        # The subnets go with their VPC, which says enough.
        if kind != SUBNET or not any(each.path.startswith(VPC) for each in findings):
            for name, problem in _replacements_of(kind, old, new):
                place = Place(file=file, path=f"{kind}.{name}")
                findings.append(WOULD_REPLACE.at(place, *problem, f"{_ALLOW} {WAYS_ON[kind]}"))
    return findings or _moved_nat_gateways(old, new, file) + _dropped_controllers(old, new, file)


def _moved_nat_gateways(old: _Json, new: _Json, file: str) -> list[Finding]:
    """The NAT gateways of each VPC that has some in both configurations, and keeps none."""
    findings = []
    for vpc in _blocks(old, VPC):
        own = re.compile(rf"{re.escape(vpc)}_\d")
        before, after = ({*filter(own.fullmatch, _blocks(each, _NAT))} for each in (old, new))
        if before and after and before.isdisjoint(after):
            place = Place(file=file, path=f"{_NAT}.{min(before)}")
            summary = "this edit would replace the NAT gateway, and its public address"
            cause = "it is in the first zone of network.zones, and another zone is first now"
            findings.append(WOULD_REPLACE.at(place, summary, cause, _ALLOW))
    return findings


def _dropped_controllers(old: _Json, new: _Json, file: str) -> list[Finding]:
    """No plan sees this: the wait for the nodes leaves the configuration with the controller."""
    if _controllers(new):
        return []
    return [
        WOULD_REPLACE.at(
            Place(file=file, path=address),
            "this edit would remove Karpenter's controller, and not wait for its nodes",
            "release.existing is set, or KarpenterRelease is gone",
            f"{_ALLOW} Before that, retire the pools, or move the controller and the nodes' role "
            "out of this state.",
        )
        for address in sorted(_controllers(old) - _forgotten(new))
    ]


def _controllers(configuration: _Json) -> set[str]:
    releases = _blocks(configuration, "helm_release")
    ours = (name for name in releases if attribute_at(releases[name], "chart") == CONTROLLER_CHART)
    return {f"helm_release.{name}" for name in ours}


def _forgotten(configuration: _Json) -> set[str]:
    return {each["from"] for each in configuration.get("removed", ())}


def _replacements_of(kind: str, old: _Json, new: _Json) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each resource's name, with a summary and a cause."""
    moves = {each["from"]: each["to"] for each in new.get("moved", ())}
    forgotten = _forgotten(new)
    for name, before in _blocks(old, kind).items():
        address = moves.get(f"{kind}.{name}", f"{kind}.{name}")
        if address in forgotten or not address.startswith(kind):
            continue
        if (after := _blocks(new, kind).get(address.partition(".")[2])) is None:
            yield name, (f"this edit would destroy {_NOUNS[kind]}", _DROPPED_BY[kind])
            continue
        for setting in (each for each in FIXED_SETTINGS if each.resource == kind):
            values = _value(old, before, setting.attribute), _value(new, after, setting.attribute)
            if change := _change(setting, *values):
                keys = setting.keys.format(tier=next(iter(_TIER.findall(name)), "*"))
                yield name, (f"a change of {keys} would replace {setting.noun}", change)


def _change(setting: FixedSetting, before: object, after: object) -> str | None:
    if setting.can_be_turned_on:
        return f"{setting.attribute} cannot be turned off" if before and not after else None
    if is_literal_text(before) and is_literal_text(after) and before != after:
        return f"{setting.attribute} is {before}, and would be {after}"
    return None


def _blocks(configuration: _Json, kind: str) -> _Json:
    # This raises for any other shape, so that a damaged file is not taken for an empty stack.
    blocks: _Json = configuration.get("resource", {}).get(kind, {})
    return blocks


def _value(configuration: _Json, block: Any, attribute: str) -> Any:
    if attribute == "region":
        return attribute_at(block, attribute) or providers_region(
            configuration, attribute_at(block, "provider")
        )
    if attribute == CLUSTER_VPC:
        groups = _SECURITY_GROUP.findall(str(attribute_at(block, "vpc_config.security_group_ids")))
        return groups and attribute_at(
            _blocks(configuration, "aws_security_group").get(groups[0]), "vpc_id"
        )
    return attribute_at(block, attribute.replace("[0]", ""))


def providers_region(configuration: _Json, provider: str | None = None) -> Any:
    """The region of an aws provider such as `aws.east`, or of the default one."""
    alias = (provider or "").partition(".")[2] or None
    given = (configuration.get("provider") or {}).get("aws") or []
    blocks = given if isinstance(given, list) else [given]
    return next((each.get("region") for each in blocks if each.get("alias") == alias), None)
