"""Pools against the IPv4 addresses that the VPC CNI has on a node, and that the subnets have."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from karpenter_constructs._checks.parsed import ParsedClass, ParsedPool, ParsedSet, SetFindings
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.allocatable import CPU, MEMORY, NODES, PODS, NodeSettings, capacity
from karpenter_constructs._model.catalogue import TypeSet, iter_types, region_named, types_by_value
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.plain_data import mapping_at, value_at
from karpenter_constructs._model.units import MI
from karpenter_constructs._model.unknowns import is_unknown
from karpenter_constructs._stack.network import node_subnet_ranges
from karpenter_constructs._stack.release.model import Destination

TOO_FEW_ADDRESSES = Code("pools/too-few-addresses")
NO_RESERVED_INTERFACE = Code("pools/no-reserved-eni")
PREFIXES_UNUSED = Code("pools/prefixes-without-max-pods")
ABOVE_SUBNETS = Code("pools/limits-above-addresses")


_PREFIXES, _CUSTOM = "ENABLE_PREFIX_DELEGATION", "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"
_TRUNK = "ENABLE_POD_ENI"
_WARM_TARGETS = ("WARM_IP_TARGET", "MINIMUM_IP_TARGET", "WARM_ENI_TARGET", "WARM_PREFIX_TARGET")
_ADDRESSES_PER_PREFIX = 16
_PODS_ON_HOST_NETWORK = 2  # aws-node and kube-proxy
_RESERVED_IN_A_SUBNET, _SMALLEST_SUBNET = 5, 16


class _Cni(NamedTuple):
    """The settings of the stack's VPC CNI that bear on addresses."""

    has_prefixes: bool
    is_custom: bool
    has_trunk: bool
    keeps_default_spares: bool


def _cni_of(stack: Destination) -> _Cni | None:
    """The CNI's settings; None unless the stack installs it for IPv4 and they are known."""
    addon = stack.cluster.addons.get("vpc-cni") if stack.cluster else None
    if not (addon and stack.cluster and stack.cluster.ip_family == "ipv4"):
        return None
    env: Mapping[str, Any] = mapping_at(addon.configuration, "env")
    flags = [env.get(name) for name in (_PREFIXES, _CUSTOM, _TRUNK)]
    written = (addon.configuration, mapping_at(addon.configuration).get("env"), *flags)
    if any(map(is_unknown, written)):
        return None
    has_prefixes, is_custom, has_trunk = (str(flag).lower() == "true" for flag in flags)
    return _Cni(has_prefixes, is_custom, has_trunk, env.keys().isdisjoint(_WARM_TARGETS))


def _types_in_region(pool: ParsedPool, stack: Destination) -> TypeSet:
    region = region_named(stack.region or "")
    return pool.candidates & region.types if region else pool.candidates


def default_max_pods(stack: Destination, node_class: ParsedClass) -> Iterator[Finding]:
    """Check a class that has no `maxPods` against the VPC CNI's settings.

    Without `maxPods`, Karpenter counts pods as if the CNI had its default settings.
    """
    field, family = node_class.spec["kubelet"]["maxPods"], node_class.family
    if not (field.absent and family and family.pods_limited_by_interfaces):
        return
    if (cni := _cni_of(stack)) and cni.has_prefixes:
        yield PREFIXES_UNUSED.at(
            field.place,
            f"prefix delegation puts no more pods on the nodes of {node_class.title}",
            "the class has no maxPods, so Karpenter counts one address for each pod",
            "Set prefix_delegation on the cluster, which sets both, or set maxPods.",
        )
    elif cni and (cni.is_custom or cni.has_trunk) and _reserves_no_interface(stack.values):
        feature = "custom networking" if cni.is_custom else "security groups for pods"
        yield NO_RESERVED_INTERFACE.at(
            field.place,
            f"the last pods on each node of {node_class.title} get no IP address",
            f"with {feature}, one interface gives pods no address, and Karpenter counts it",
            "Set settings.reservedENIs to 1 in the release's values.",
        )


def _reserves_no_interface(values: Mapping[str, Any]) -> bool:
    reserved = value_at(values, "settings", "reservedENIs")
    return bool(values) and str(reserved or 0) == "0" and "RESERVED_ENIS" not in str(values)


def too_few_addresses(stack: Destination, pool: ParsedPool) -> Iterator[Finding]:
    node_class = pool.node_class
    if not (node_class and (settings := node_class.settings) and settings.max_pods):
        return
    if settings.family.os == "windows" or not (cni := _cni_of(stack)):
        return
    if short := _short_of_addresses(_types_in_region(pool, stack), settings, cni):
        addresses, name = short[0]
        more = f", and too few on {len(short) - 1} more of its types" if short[1:] else ""
        remedy = "Leave maxPods out, or allow only larger types."
        if cni.has_prefixes:
            remedy += f" Only Nitro types get prefixes, so require {labels.HYPERVISOR} nitro."
        else:
            remedy += " Or set prefix_delegation on the cluster."
        yield TOO_FEW_ADDRESSES.at(
            node_class.spec["kubelet"]["maxPods"].place,
            f"pods on {pool.title} may get no IP address",
            f"maxPods is {settings.max_pods}, but the VPC CNI has addresses for {addresses} "
            f"pods on {name}{more}",
            remedy,
        )


@lru_cache(maxsize=1024)
def _short_of_addresses(types: TypeSet, settings: NodeSettings, cni: _Cni) -> list[tuple[int, str]]:
    """The types that take more pods than they have addresses for, with the fewest first."""
    short = []
    for instance in iter_types(types):
        # With custom networking, pods get no address of the primary interface.
        interfaces = instance.card_interfaces[0] - cni.is_custom
        addresses = interfaces * (instance.addresses_per_interface - 1)
        if cni.has_prefixes and instance.labels[labels.HYPERVISOR] != "xen":
            addresses *= _ADDRESSES_PER_PREFIX
        if (pods := addresses + _PODS_ON_HOST_NETWORK) < capacity(instance, settings)[PODS]:
            short.append((pods, instance.name))
    return sorted(short)


def subnet_addresses(stack: Destination) -> int | None:
    """The IPv4 addresses of the nodes' subnets, where the stack makes them from known ranges."""
    ranges = stack.made_network and node_subnet_ranges(stack.made_network)
    # A range that AWS would refuse has its own finding.
    if not ranges or any(each.num_addresses < _SMALLEST_SUBNET for each in ranges):
        return None
    return sum(each.num_addresses - _RESERVED_IN_A_SUBNET for each in ranges)


def addresses_by_pool(
    stack: Destination, pools: Iterable[ParsedPool]
) -> dict[ParsedPool, int | None]:
    """`_addresses_at_limits` for each pool whose class selects the stack's own subnets."""
    terms = stack.cluster and stack.cluster.subnet_terms
    return {
        pool: _addresses_at_limits(pool, stack)
        for pool in pools
        if terms and pool.node_class and pool.node_class.spec["subnetSelectorTerms"].raw == terms
    }


def _addresses_at_limits(pool: ParsedPool, stack: Destination) -> int | None:
    """The fewest IPv4 addresses that a pool takes from its subnets once it is at a limit.

    That is with the instance type that needs fewest, and with one pod a node beyond the DaemonSets.
    None for a pool with no known limit on CPU, memory or nodes, and no replicas.
    """
    limits = pool.spec["limits"]
    amounts = {name: limits[name].quantity for name in (CPU, MEMORY, NODES)}
    if not pool.spec["replicas"].absent:
        amounts = {NODES: pool.spec["replicas"].quantity}
    known = tuple(
        (name, max(int(amount), 0)) for name, amount in amounts.items() if amount is not None
    )
    cni = None if pool.family and pool.family.os == "windows" else _cni_of(stack)
    return _fewest_addresses(_types_in_region(pool, stack), known, cni) if pool.on_ec2 else None


@lru_cache(maxsize=4096)
def _fewest_addresses(
    types: TypeSet, limits: tuple[tuple[str, int], ...], cni: _Cni | None
) -> int | None:
    totals = []
    for per_interface, alike in types_by_value("addresses-per-interface").items():
        for resource, limit in limits if types & alike else ():
            nodes = max(limit // _largest(resource, types & alike), min(limit, 1))
            totals.append(nodes * _addresses_of_node(int(per_interface or 0), cni))
    return min(totals, default=None)


@lru_cache(maxsize=4096)
def _largest(resource: str, types: TypeSet) -> int:
    """How much of a limit the largest of the types takes."""
    if resource == NODES:
        return 1
    label, unit = (labels.CPU, 1) if resource == CPU else (labels.MEMORY, MI)
    return unit * max(int(size or 0) for size, its in types_by_value(label).items() if its & types)


def _addresses_of_node(per_interface: int, cni: _Cni | None) -> int:
    """The IPv4 addresses that one node takes.

    By default the CNI keeps one whole interface, or one prefix, spare beside the one in use.
    """
    if cni is None or cni.is_custom:
        return 1  # Its own. Its pods' addresses are not known, or come from elsewhere.
    copies = 2 if cni.keeps_default_spares else 1
    if cni.has_prefixes:
        return 1 + copies * _ADDRESSES_PER_PREFIX
    return copies * per_interface if cni.keeps_default_spares else 2


def limits_above_addresses(stack: Destination, objects: ParsedSet) -> SetFindings:
    """Warn if the pools together need more addresses than the subnets have.

    The warning is placed at the largest pool.
    """
    if not (available := subnet_addresses(stack)):
        return
    needs = {pool: count or 0 for pool, count in addresses_by_pool(stack, objects.pools).items()}
    if (total := sum(needs.values())) > available:
        pool = max(needs, key=needs.__getitem__)
        who = "it needs" if total == needs[pool] else f"the {len(needs):,} pools together need"
        finding = ABOVE_SUBNETS.at(
            pool.spec["limits" if pool.spec["replicas"].absent else "replicas"].place,
            f"{pool.title} runs out of IP addresses before it reaches its limits",
            f"{who} at least {total:,} addresses, and the nodes' subnets have {available:,}",
            "Add a range under the network's secondary_cidrs, or lower the limits.",
        )
        yield pool, finding
