"""The control plane's security group, the nodes', and what each lets in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from karpenter_constructs._constructs.arguments.forms import GROUP_ID
from karpenter_constructs._constructs.arguments.types import read_structure
from karpenter_constructs._constructs.arguments.values import (
    check_range,
    entries,
    items,
    parse_cidr,
)
from karpenter_constructs._constructs.cluster.site import ClusterSite
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.aws import SecurityGroup, SecurityGroupRule
from karpenter_constructs._constructs.framework.core import (
    TerraformResource,
    TerraformResourceLifecycle,
    Token,
)
from karpenter_constructs._constructs.names import identifier
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS, MISSING_ARGUMENT
from karpenter_constructs._model.discovery import DISCOVERY_TAG
from karpenter_constructs._model.unknowns import is_token

Protocol = Literal["tcp", "udp", "all"]


@dataclass(frozen=True, kw_only=True)
class NodeIngress:
    """Traffic that may reach the nodes, and so their pods. It has a source or cidrs.

    Args:
        source: `nodes`, `control_plane`, or a security group's id.
        cidrs: The address ranges that it may come from.
        protocol: With `all`, there is no port.
        port: The port, or the first of a range.
        to_port: The last port of a range.
    """

    source: str | None = None
    cidrs: Sequence[str] = ()
    protocol: Protocol = "tcp"
    port: int | None = None
    to_port: int | None = None

    @property
    def _ports(self) -> tuple[int, int]:
        return self.port or 0, self.to_port or self.port or 0

    @property
    def _identity(self) -> object:
        return self.source, self.cidrs or None, self.protocol, self._ports


_BUILT_IN = {
    "https": NodeIngress(source="control_plane", port=443),
    "kubelet": NodeIngress(source="control_plane", port=10250),
    # Where metrics servers and the common admission webhooks listen.
    **{
        f"webhook_{port}": NodeIngress(source="control_plane", port=port)
        for port in (4443, 6443, 8443, 9443, 10251)
    },
    "dns_tcp": NodeIngress(source="nodes", port=53),
    "dns_udp": NodeIngress(source="nodes", port=53, protocol="udp"),
    "high_ports": NodeIngress(source="nodes", port=1025, to_port=65535),
}


def read_node_ingress(
    faults: Faults, given: Mapping[str, NodeIngress | Mapping[str, Any]] | None
) -> dict[str, NodeIngress]:
    rules: dict[str, NodeIngress] = {}
    for name, value in entries(faults, "node_ingress", given):
        at = f"node_ingress.{name}"
        rule = read_structure(faults, NodeIngress, value, at)
        _check_source(faults, at, rule)
        _check_ports(faults, at, rule)
        for other_name, other in (*_BUILT_IN.items(), *rules.items()):
            if other._identity == rule._identity:
                cause = f"{other_name} admits the same, and EC2 refuses a duplicate"
                faults.add(
                    CONFLICTING_ARGUMENTS, at, "the rule exists already", cause, "Remove it."
                )
        rules[name] = rule
    return rules


def _check_source(faults: Faults, at: str, rule: NodeIngress) -> None:
    if rule.source and rule.cidrs:
        summary, cause = "the rule has two origins", "it has both source and cidrs"
        faults.add(CONFLICTING_ARGUMENTS, at, summary, cause, "Write a rule for each.")
    elif not rule.source and not rule.cidrs:
        summary, cause = "the rule has no origin", "it has neither source nor cidrs"
        faults.add(MISSING_ARGUMENT, at, summary, cause, "Set one of them.")
    if rule.source and not is_token(rule.source):
        if rule.source.startswith("sg-"):
            GROUP_ID.check(faults, f"{at}.source", rule.source)
        else:
            faults.choice(f"{at}.source", rule.source, ("nodes", "control_plane", "sg-<id>"))
    for place, text in items(faults, f"{at}.cidrs", rule.cidrs):
        parse_cidr(faults, place, text)


def _check_ports(faults: Faults, at: str, rule: NodeIngress) -> None:
    faults.choice(f"{at}.protocol", rule.protocol, get_args(Protocol))
    if rule.protocol == "all":
        if rule.port is not None or rule.to_port is not None:
            summary, cause = "the port would be ignored", "protocol all opens every port"
            faults.add(CONFLICTING_ARGUMENTS, f"{at}.port", summary, cause, "Write tcp or udp.")
    elif rule.port is None:
        summary, cause = "the rule has no port", f"{rule.protocol} needs one"
        faults.add(MISSING_ARGUMENT, f"{at}.port", summary, cause, "Set port, or protocol all.")
    else:
        lowest = rule.port if check_range(faults, f"{at}.port", rule.port, 0, 65535) else 0
        if rule.to_port is not None:
            check_range(faults, f"{at}.to_port", rule.to_port, lowest, 65535)


class SecurityGroups:
    """Both groups. Only the nodes' carries the discovery tag."""

    def __init__(self, site: ClusterSite, vpc_id: str, ip_family: str) -> None:
        self._site, self._vpc_id = site, vpc_id
        self.control_plane_id = self._add_group("control_plane", "cluster", {})
        # Load balancer controllers edit the one group of a node that has the second tag.
        own = {DISCOVERY_TAG: site.name, f"kubernetes.io/cluster/{site.name}": "owned"}
        self.nodes_id = self._add_group("nodes", "node", own)

        api = NodeIngress(source="nodes", port=443)
        self.rules = [self._admit("api_from_nodes", self.control_plane_id, api)]
        """What nodes need in order to join."""
        self.rules += [
            self._admit(f"nodes_{name}", self.nodes_id, rule) for name, rule in _BUILT_IN.items()
        ]
        anywhere = ["0.0.0.0/0", "::/0"] if ip_family == "ipv6" else ["0.0.0.0/0"]
        egress = NodeIngress(cidrs=anywhere, protocol="all")
        self.rules.append(self._admit("nodes_egress", self.nodes_id, egress, "egress"))

    def add_users_rules(
        self, api_cidrs: Sequence[str], node_ingress: Mapping[str, NodeIngress]
    ) -> list[TerraformResource]:
        """Apart from `rules`: whatever the node group waits for is replaced by making the new one
        first, and EC2 refuses a rule that repeats a range of another."""
        made = [
            self._admit(f"ingress_{name}", self.nodes_id, rule)
            for name, rule in node_ingress.items()
        ]
        if api_cidrs:
            rule = NodeIngress(cidrs=api_cidrs, port=443)
            made.append(self._admit("api_from_cidrs", self.control_plane_id, rule))
        return made

    def _add_group(self, name: str, purpose: str, tags: Mapping[str, str]) -> str:

        site = self._site
        return site.builder.add(
            SecurityGroup,
            name,
            # The purpose comes first, because EC2 refuses a name that starts with "sg-".
            name_prefix=f"eks-{purpose}-{site.name}-",
            description=f"EKS {name.replace('_', ' ')}",
            vpc_id=self._vpc_id,
            tags=site.tags.plus(name, {"Name": f"{site.name}-{purpose}", **tags}),
            lifecycle=TerraformResourceLifecycle(create_before_destroy=True),
        ).id

    def _admit(
        self, name: str, group_id: str, rule: NodeIngress, direction: str = "ingress"
    ) -> TerraformResource:

        known = {"nodes": self.nodes_id, "control_plane": self.control_plane_id}
        source = rule.source and known.get(rule.source, rule.source)
        ipv4, ipv6 = self._by_family(name, rule.cidrs)
        return self._site.builder.add(
            SecurityGroupRule,
            name,
            description=identifier(name).replace("_", " "),
            security_group_id=group_id,
            type=direction,
            protocol="-1" if rule.protocol == "all" else rule.protocol,
            from_port=rule._ports[0],
            to_port=rule._ports[1],
            self_attribute=source == group_id or None,
            source_security_group_id=None if source == group_id else source,
            cidr_blocks=ipv4 or None,
            ipv6_cidr_blocks=ipv6 or None,
        )

    def _by_family(self, name: str, cidrs: Sequence[str]) -> tuple[list[str], list[str]]:
        if not is_token(cidrs) and not any(map(is_token, cidrs)):
            return [c for c in cidrs if ":" not in c], [c for c in cidrs if ":" in c]
        builder = self._site.builder
        every = Token.as_string(builder.local(f"{name}_cidrs", cidrs).expression)
        ipv4, ipv6 = (
            builder.compute(
                f"{name}_{family}", f'[for c in {every} : c if {no}strcontains(c, ":")]'
            )
            for family, no in (("ipv4", "!"), ("ipv6", ""))
        )
        return ipv4.as_list, ipv6.as_list
