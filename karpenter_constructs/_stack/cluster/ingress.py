"""The traffic that the cluster's security groups let in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from karpenter_constructs._arguments.scope import REPORTED, Argument
from karpenter_constructs._model.findings import CONFLICTING_ARGUMENTS, MISSING_ARGUMENT
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._stack.argument_checks import (
    Cidr,
    Distinct,
    between,
    distinct_addresses,
    text_format,
)

_LAST_PORT = 65535
_is_source = text_format(
    "a source of traffic",
    r"|nodes|control_plane|sg-\w+",
    "Write nodes, control_plane, or a security group's id such as sg-0a1b2c3d.",
)


@dataclass(frozen=True, kw_only=True)
class NodeIngress:
    """Traffic that may reach the nodes and their pods, or the API. It has a source or cidrs."""

    source: Annotated[str, _is_source] | None = None
    """Where the traffic comes from: `nodes`, `control_plane`, or a security group's id."""
    cidrs: Distinct[Cidr] = ()
    """The address ranges that the traffic may come from."""
    protocol: Literal["tcp", "udp", "all"] = "tcp"
    """The IP protocol. With `all`, give no port."""
    port: Annotated[int, between(0, _LAST_PORT)] | None = None
    """The port, or the first of a range."""
    to_port: int | None = None
    """The last port of a range."""


BUILT_IN = {
    "https": NodeIngress(source="control_plane", port=443),
    "kubelet": NodeIngress(source="control_plane", port=10250),
    # Where metrics servers and the common admission webhooks listen.
    **{
        f"webhook_{port}": NodeIngress(source="control_plane", port=port)
        for port in (4443, 6443, 8443, 9443, 10251)
    },
    "dns_tcp": NodeIngress(source="nodes", port=53),
    "dns_udp": NodeIngress(source="nodes", port=53, protocol="udp"),
    "high_ports": NodeIngress(source="nodes", port=1025, to_port=_LAST_PORT),
}
OPEN_TRAFFIC = {
    "all": NodeIngress(source="nodes", protocol="all"),
    "all_webhooks": NodeIngress(source="control_plane", port=0, to_port=_LAST_PORT),
}
"""What `open_node_traffic` adds. A user's rule for the same traffic becomes ours."""
API_FROM_NODES = NodeIngress(source="nodes", port=443)


def api_from(cidrs: Sequence[str]) -> NodeIngress:
    return NodeIngress(cidrs=cidrs, port=443)


def ports_of(rule: NodeIngress) -> tuple[int, int]:
    return rule.port or 0, rule.to_port or rule.port or 0


def open_rule_like(rule: NodeIngress) -> str | None:
    """The name of the rule of OPEN_TRAFFIC that admits the same, if any."""
    same = (name for name, ours in OPEN_TRAFFIC.items() if _traffic_of(ours) == _traffic_of(rule))
    return next(same, None)


def check_control_plane_ingress(
    at: Argument, rules: Mapping[str, NodeIngress], private_cidrs: Sequence[str]
) -> None:
    ours = {
        "the rule for nodes": API_FROM_NODES,
        "endpoint_private_access_cidrs": api_from(private_cidrs),
    }
    check_ingress(at, rules, ours)


def check_ingress(
    at: Argument, rules: Mapping[str, NodeIngress], ours: Mapping[str, NodeIngress] = BUILT_IN
) -> None:
    """Check the user's rules for a group that has `ours` too: by default, the nodes' group."""
    distinct_addresses(at, rules)
    earlier = {each: name for name, rule in ours.items() for each in _traffic_of(rule)}
    for name, rule in rules.items():
        _check_source(rule, at[name])
        _check_ports(rule, at[name])
        if other := next(filter(None, map(earlier.get, _traffic_of(rule))), None):
            cause = f"{other} admits the same, and EC2 refuses a duplicate"
            at[name].report(CONFLICTING_ARGUMENTS, "the rule exists already", cause, "Remove it.")
        earlier = dict.fromkeys(_traffic_of(rule), name) | earlier


def _traffic_of(rule: NodeIngress) -> list[object]:
    """The traffic that a rule admits, range by range.

    EC2 keeps a rule for each range, so two rules that share a range collide.
    """
    origins = [rule.source] if rule.source else rule.cidrs
    return [(each, rule.protocol, ports_of(rule)) for each in origins if each != REPORTED]


def _check_source(rule: NodeIngress, at: Argument) -> None:
    if rule.source and rule.cidrs:
        summary, cause = "the rule has two origins", "it has both source and cidrs"
        at.report(CONFLICTING_ARGUMENTS, summary, cause, "Write a rule for each.")
    elif not rule.source and not rule.cidrs:
        summary, cause = "the rule has no origin", "it has neither source nor cidrs"
        at.report(MISSING_ARGUMENT, summary, cause, "Set one of them.")


def _check_ports(rule: NodeIngress, at: Argument) -> None:
    if rule.protocol == "all":
        if rule.port is not None or rule.to_port is not None:
            summary, cause = "the port would be ignored", "protocol all opens every port"
            at["port"].report(CONFLICTING_ARGUMENTS, summary, cause, "Write tcp or udp.")
    elif rule.port is None:
        summary, cause = "the rule has no port", f"{rule.protocol} needs one"
        at["port"].report(MISSING_ARGUMENT, summary, cause, "Set port, or protocol all.")
    elif rule.to_port is not None:
        between(0 if is_token(rule.port) else rule.port, _LAST_PORT)(at["to_port"], rule.to_port)
