"""Compare applied resources with those of terraform-aws-eks's Karpenter example."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping

import jmespath
import yaml

from tests.reference import REFERENCE, ROOT

_NODE_GROUP = 'module.eks.module.eks_managed_node_group["karpenter"]'

# The example's resources that only their purpose tells apart, and ours for that purpose.
_BY_PURPOSE = {
    "helm_release.karpenter": "helm_release.release_controller",
    "module.eks.aws_iam_policy.cluster_encryption[0]": "aws_iam_policy.cluster_encryption",
    "module.eks.aws_iam_role.this[0]": "aws_iam_role.cluster_control_plane",
    "module.eks.aws_security_group.cluster[0]": "aws_security_group.cluster_control_plane",
    "module.eks.aws_security_group.node[0]": "aws_security_group.cluster_nodes",
    f"{_NODE_GROUP}.aws_iam_role.this[0]": "aws_iam_role.cluster_controller_nodes",
    "module.karpenter.aws_iam_policy.controller[0]": "aws_iam_policy.karpenter_controller",
    "module.karpenter.aws_iam_role.controller[0]": "aws_iam_role.karpenter_controller",
    "module.karpenter.aws_iam_role.node[0]": "aws_iam_role.karpenter_node",
    "module.vpc.aws_route_table.intra[0]": "aws_route_table.network_intra",
    "module.vpc.aws_route_table.private[0]": "aws_route_table.network_private_0",
    "module.vpc.aws_route_table.public[0]": "aws_route_table.network_public",
}
# What tells the others apart. There is only one of each type that is not here.
_IDENTITY = {
    "aws_cloudwatch_event_rule": ("event_pattern",),
    "aws_cloudwatch_event_target": ("rule",),
    "aws_ec2_tag": ("key",),
    "aws_eks_access_entry": ("principal_arn",),
    "aws_eks_addon": ("addon_name",),
    "aws_iam_role_policy_attachment": ("role", "policy_arn"),
    "aws_route": ("route_table_id",),
    "aws_route_table_association": ("subnet_id",),
    "aws_security_group_rule": ("security_group_id", "type", "protocol", "from_port", "to_port"),
    "aws_subnet": ("cidr_block",),
}
_REFERENCE = re.compile(
    r"\$\{((?:module\.[^}]*?)\[(?:\d+|\"[^\"]+\")\])\.([a-z_]+(?:\[0\]\.\w+)*)\}"
)
_CHARTS = "oci://public.ecr.aws/karpenter"
# Prose, and how long Terraform waits: neither changes what a resource does.
_WORDING = frozenset({"description", "Sid", "timeouts"})


class Comparison:
    """Pairs each of the example's resources with ours, and reads its references as ours.

    Args:
        ours: The attributes in the state, by address.
        config: The configuration that made them.
    """

    def __init__(self, ours: Mapping[str, dict], config: dict) -> None:
        listed = json.loads((REFERENCE / "upstream" / "example-resources.json").read_bytes())
        self._theirs = {resource["address"]: resource for resource in listed}
        self._ours, self._config = ours, config

    def differences(self) -> dict[str, str]:
        """What differs, under the address of a resource or the path of an argument."""
        found, paired = {}, set()
        for address, resource in self._theirs.items():
            if (partner := self._partner(address)) is None:
                found[address] = "only in the example"
                continue
            paired.add(partner)
            theirs = self._resolve(resource["attributes"])
            ours = self._arguments(partner, also=theirs)
            found.update(_compare(_plain(theirs), _plain(ours), partner))
        return found | dict.fromkeys(self._ours.keys() - paired, "only here")

    def _arguments(self, address: str, also: Iterable[str]) -> dict:
        """What we configure and what the example lists, which leaves out ids and ARNs."""
        kind, name = address.partition("[")[0].split(".")
        written = self._config["resource"][kind][name]
        arguments = {key: self._ours[address].get(key) for key in {*written, *also}}
        return arguments | {key: written[key] for key in ("repository",) if key in written}

    def _partner(self, address: str) -> str | None:
        if address in _BY_PURPOSE:
            return _BY_PURPOSE[address]
        kind, attributes = (self._theirs[address][key] for key in ("type", "attributes"))
        identity = {key: _plain(self._resolve(attributes[key])) for key in _IDENTITY.get(kind, ())}
        candidates = [
            ours
            for ours, values in self._ours.items()
            if ours.startswith(f"{kind}.")
            and all(_plain(values[key]) == value for key, value in identity.items())
        ]
        assert len(candidates) <= 1, f"{address} could be any of {candidates}"
        return candidates[0] if candidates else None

    def _resolve(self, value):
        if isinstance(value, dict):
            return {key: self._resolve(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._resolve(item) for item in value]
        if isinstance(value, str):
            return _REFERENCE.sub(self._our_value, value.replace("${chart repository}", _CHARTS))
        return value

    def _our_value(self, reference: re.Match) -> str:
        address, attribute = reference.groups()
        partner = self._partner(address)
        return jmespath.search(attribute, self._ours[partner]) if partner else reference[0]


def documented_differences() -> list[str]:
    """The patterns in the first column of docs/differences.md, each with a reason beside it."""
    page = (ROOT / "docs" / "differences.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.+?) \| \S.* \|$", page, re.MULTILINE)
    return [pattern for first_cell in rows for pattern in re.findall(r"`(.+?)`", first_cell)]


def matches(pattern: str, difference: str) -> bool:
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), difference))


def _compare(theirs, ours, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in theirs.keys() | ours.keys():
            yield from _compare(theirs.get(key), ours.get(key), f"{path}.{key}")
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        for their_item, our_item in zip(theirs, ours, strict=True):
            yield from _compare(their_item, our_item, path)
    elif theirs != ours:
        yield path, f"{theirs!r} in the example, {ours!r} here"


def _plain(value):
    """Without what means nothing: order, empty values, data as text, a list around one item."""
    if isinstance(value, str) and (value.startswith("{") or "\n" in value):
        return _plain(yaml.safe_load(value))
    if isinstance(value, dict):
        items = {key: _plain(item) for key, item in value.items() if key not in _WORDING}
        return {key: item for key, item in items.items() if item is not None} or None
    if isinstance(value, list):
        items = sorted(map(_plain, value), key=lambda item: json.dumps(item, sort_keys=True))
        return items[0] if len(items) == 1 else items or None
    if isinstance(value, str):
        # The provider stores an OIDC provider's URL without its scheme.
        return value.removeprefix("https://") or None
    return value
