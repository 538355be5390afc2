"""The arguments and the model of ClusterNetwork: its subnets, their zones and their ranges.

A zone's slot fixes its ranges and its Terraform addresses, so adding a zone moves no other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Network
from itertools import combinations
from typing import Annotated, Literal, NamedTuple

from karpenter_constructs._arguments.reading import Known
from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._model.drift import on_nodes
from karpenter_constructs._model.findings import (
    CONFLICTING_ARGUMENTS,
    INVALID_ARGUMENT,
    MISSING_ARGUMENT,
    Code,
)
from karpenter_constructs._model.node_labels import REGION_PATTERN
from karpenter_constructs._model.tags import SelectorTerms, by_discovery_tag, by_id
from karpenter_constructs._model.unknowns import is_token, list_fact
from karpenter_constructs._stack.argument_checks import (
    Cidr,
    ClusterName,
    Distinct,
    IpFamily,
    PolicyArn,
    SharedTags,
    SubnetIds,
    VpcId,
    between,
    check_iam_tags,
    distinct_addresses,
    ipv4_block,
    is_retention,
    known_items,
    text_format,
)
from karpenter_constructs._stack.names import identifier
from karpenter_constructs._stack.providers import claim_roles

TOO_SMALL = Code("network/too-small")
OVERLAP = Code("network/subnets-overlap")
SMALL_SUBNETS = Code("network/small-subnets")
RESTRICTED_RANGE = Code("network/restricted-range")
TAGS_FOREIGN = Code("network/tags-foreign-resource")

NatGateways = Literal["single", "per_zone", "none"]
GatewayService = Literal["s3", "dynamodb", "s3express"]

_ZONE_LETTERS = "abcdef"
_SMALLEST_SUBNET = 28
_DEFAULT_ZONES = 3
_DEFAULT_ZONES_BY_REGION = {"us-west-1": 2}

# Each slot's bits and number in a secondary range. The first three zones get a quarter each.
_SECONDARY_CUTS = ((2, 0), (2, 1), (2, 2), (3, 6), (4, 14), (4, 15))
_SMALLEST_SECONDARY = _SMALLEST_SUBNET - _SECONDARY_CUTS[-1][0]
PRIVATE_RANGES = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")))
# By "IPv4 CIDR block association restrictions" in the VPC user guide.
_ONLY_BESIDE_THEIR_OWN = (*PRIVATE_RANGES, IPv4Network("198.19.0.0/16"))
_NEVER_SECONDARY = tuple(
    map(IPv4Network, ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "172.31.0.0/16", "224.0.0.0/4"))
)
_FIRST_16, _FIRST_15 = IPv4Network("10.0.0.0/16"), IPv4Network("10.0.0.0/15")

_is_zone = text_format(
    "an availability zone",
    f"{REGION_PATTERN}[{_ZONE_LETTERS}]",
    "Write a name such as eu-west-1a. Zone ids and local zones do not work here.",
)
_is_service = text_format(
    "a service's name",
    r"[a-z0-9][a-z0-9.-]*",
    "Write its short name, such as logs, or its full name.",
)
_Block = Annotated[Cidr, ipv4_block(16, _SMALLEST_SUBNET)]
_SecondaryBlock = Annotated[Known[Cidr], ipv4_block(16, _SMALLEST_SECONDARY)]
_Zones = Annotated[int, between(2, len(_ZONE_LETTERS))] | Distinct[Annotated[str, _is_zone]]
_Services = Annotated[Distinct[Annotated[Known[str], _is_service]], distinct_addresses]

Tier = Literal["private", "public", "intra"]

_SMALLEST_FOR_LOAD_BALANCERS = 27


@on_nodes(
    replaces_cluster="cidr ip_family",
    replaces_subnets="zones nat_gateways private_subnet_cidrs public_subnet_cidrs "
    "intra_subnet_cidrs intra_subnets secondary_cidrs",
    through_pools="cluster_name private_subnet_tags public_subnet_tags tags",
    none="endpoints gateway_endpoints flow_logs flow_log_retention_days permissions_boundary",
)
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NetworkProps:
    """A VPC to make."""

    cluster_name: ClusterName
    """Names the VPC's resources, and is the value of the discovery tag."""
    cidr: _Block = "10.0.0.0/16"
    """The VPC's IPv4 range, from /16 to /22, or smaller with subnet ranges of your own."""
    secondary_cidrs: Known[Distinct[_SecondaryBlock]] = ()
    """More IPv4 ranges for nodes and pods, from /16 to /24, such as 100.64.0.0/16. Each gets a
    private subnet in every zone. Adding one to a running cluster replaces nothing."""
    zones: Known[_Zones] | None = None
    """How many availability zones to use, or their names. A count is from 2 to 6. By default 3, or
    2 in us-west-1."""
    nat_gateways: NatGateways = "single"
    """One for the VPC, in the first zone; one in each zone; or none, which makes an isolated VPC
    with no public subnets and the VPC endpoints that Karpenter needs."""
    ip_family: IpFamily = "ipv4"
    """With ipv6, every subnet is dual-stack and the cluster's pods use IPv6."""
    private_subnet_cidrs: Distinct[_Block] | None = None
    """The private subnets' ranges, one for each zone. By default they are cut from `cidr`."""
    public_subnet_cidrs: Distinct[_Block] | None = None
    """The public subnets' ranges, one for each zone. By default they are cut from `cidr`."""
    intra_subnet_cidrs: Distinct[_Block] | None = None
    """The intra subnets' ranges, one for each zone. By default they are cut from `cidr`."""
    intra_subnets: bool = True
    """Whether the control plane has subnets of its own. If not, it uses the private ones."""
    endpoints: Known[_Services] = ()
    """More services to make VPC endpoints for, by short name (logs) or in full. In China, give full
    names, whose prefix differs by service. s3 and dynamodb get gateway endpoints; the rest get
    interface endpoints, which are billed by the hour."""
    gateway_endpoints: Known[Distinct[GatewayService]] = ()
    """Services to make gateway endpoints for, which are free: routes from the private subnets."""
    flow_logs: bool = False
    """Send the VPC's flow logs, of all traffic, to a CloudWatch log group."""
    flow_log_retention_days: Annotated[int, is_retention] = 90
    """How long CloudWatch keeps flow logs; 0 is for ever."""
    permissions_boundary: PolicyArn | None = None
    """A policy's ARN, as the boundary of the role that writes flow logs."""
    private_subnet_tags: SharedTags | None = None
    """More tags for the private subnets."""
    public_subnet_tags: SharedTags | None = None
    """More tags for the public subnets."""
    tags: SharedTags | None = None
    """Tags for every resource. The discovery tag is refused here."""

    @property
    def isolated(self) -> bool:
        return self.nat_gateways == "none"

    @property
    def chosen_zones(self) -> int | Sequence[str]:
        return _DEFAULT_ZONES if self.zones is None else self.zones


@on_nodes(
    replaces_cluster="vpc_id ip_family",
    may_replace="tag_subnets",
    through_pools="private_subnet_ids public_subnet_ids isolated cluster_name",
    none="intra_subnet_ids",
)
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ExistingNetworkProps:
    """A VPC that exists, by its id, its private subnets' ids, or both."""

    vpc_id: VpcId | None = None
    """The VPC's id. By default, the VPC of the first private subnet."""
    private_subnet_ids: SubnetIds | None = None
    """Where nodes run. By default, the VPC's subnets that have the tag
    kubernetes.io/role/internal-elb."""
    public_subnet_ids: SubnetIds | None = None
    """For pools that ask for public subnets. By default, the VPC's subnets that have the tag
    kubernetes.io/role/elb."""
    intra_subnet_ids: SubnetIds | None = None
    """Where a new cluster's control plane goes. By default, the private subnets."""
    ip_family: IpFamily = "ipv4"
    """With ipv6, the subnets are dual-stack and the cluster's pods use IPv6."""
    isolated: bool = False
    """Whether the private subnets have no route to the internet. This is not looked up, so set it
    for an isolated VPC."""
    tag_subnets: bool = False
    """Put the discovery tag on the private subnets. Unsafe in a shared VPC."""
    cluster_name: ClusterName | None = None
    """The discovery tag's value, for `tag_subnets`."""


class Cut(NamedTuple):
    """The arguments of `cidrsubnet` for a tier: the bits that it adds, and each slot's number."""

    bits: int
    numbers: tuple[int, ...]


ROOMY: dict[Tier, Cut] = {
    "private": Cut(4, (0, 1, 2, 4, 5, 6)),
    "public": Cut(8, (48, 49, 50, 51, 56, 57)),
    "intra": Cut(8, (52, 53, 54, 55, 60, 61)),
}
# From this prefix length on, the roomy cut would leave no room for a load balancer.
COMPACT_FROM = 20
COMPACT: dict[Tier, Cut] = {
    "private": Cut(3, (0, 1, 2, 3, 4, 5)),
    "public": Cut(6, (48, 49, 50, 51, 52, 53)),
    "intra": Cut(6, (56, 57, 58, 59, 60, 61)),
}


def slots_of(zones: int | Sequence[str]) -> list[int]:
    """The slot of each zone.

    A named zone's slot is its letter, so the order of the names does not matter.
    """
    if isinstance(zones, int):
        return list(range(zones))
    if any(map(is_token, zones)):
        return list(range(len(zones)))
    return [_ZONE_LETTERS.index(zone[-1]) for zone in zones]


def given_cidrs(props: NetworkProps) -> dict[Tier, Sequence[str] | None]:
    """Each tier that the VPC has, with the user's own ranges if any."""
    return {
        "private": props.private_subnet_cidrs,
        **({} if props.isolated else {"public": props.public_subnet_cidrs}),
        **({"intra": props.intra_subnet_cidrs} if props.intra_subnets else {}),
    }


def _check_layout(props: NetworkProps, at: Argument) -> None:
    if not _has_usable_zones(props.chosen_zones, at["zones"]):
        return
    vpc = None if is_token(props.cidr) else IPv4Network(props.cidr)
    blocks = list(_given_blocks(props, vpc, at))
    if vpc is not None:
        blocks += _cut_blocks(props, vpc, at["cidr"])
    for (first_at, first), (second_at, second) in combinations(blocks, 2):
        if first.overlaps(second):
            cause = f"{first} overlaps {second}, from {second_at.name}"
            remedy = "Give every subnet a range of its own."
            first_at.report(OVERLAP, "two subnets overlap", cause, remedy)


def _has_usable_zones(zones: int | Sequence[str], at: Argument) -> bool:
    if isinstance(zones, int) or is_token(zones):
        return not is_token(zones)
    regions = sorted({zone[:-1] for _, zone in known_items(zones, at)})
    if not 2 <= len(zones) <= len(_ZONE_LETTERS):
        remedy = f"Name from 2, which EKS needs, to {len(_ZONE_LETTERS)} zones."
        cause = f"it names {len(zones)}"
        at.report(INVALID_ARGUMENT, "the number of zones is wrong", cause, remedy)
    elif len(regions) > 1:
        cause, remedy = f"they are in {' and '.join(regions)}", "Name zones of the stack's region."
        at.report(INVALID_ARGUMENT, "a VPC has one region", cause, remedy)
    else:
        return len(set(zones)) == len(zones)
    return False


def _known_blocks(cidrs: Sequence[str] | None, at: Argument) -> dict[IPv4Network, Argument]:
    """Each range once, with its place. One that repeats has been reported."""
    return {IPv4Network(text): place for place, text in known_items(cidrs, at)}


def _given_blocks(
    props: NetworkProps, vpc: IPv4Network | None, arguments: Argument
) -> Iterator[tuple[Argument, IPv4Network]]:
    zones = len(slots_of(props.chosen_zones))
    for tier, cidrs in given_cidrs(props).items():
        at = arguments[f"{tier}_subnet_cidrs"]
        if cidrs is not None and not is_token(cidrs) and len(cidrs) != zones:
            cause = f"it has {len(cidrs)} ranges for {zones} zones"
            remedy = "Give one range for each zone, in the order of zones."
            at.report(CONFLICTING_ARGUMENTS, f"{at.name} does not match zones", cause, remedy)
        for block, place in _known_blocks(cidrs, at).items():
            if vpc and not block.subnet_of(vpc):
                summary, cause = "a subnet is outside the VPC", f"{block} is not in {vpc}"
                place.report(CONFLICTING_ARGUMENTS, summary, cause, "Choose a part of cidr.")
            else:
                yield place, block


def _cut_blocks(
    props: NetworkProps, vpc: IPv4Network, at: Argument
) -> list[tuple[Argument, IPv4Network]]:
    tiers = [tier for tier, cidrs in given_cidrs(props).items() if cidrs is None]
    sizes = {tier: vpc.prefixlen + _cuts_of(vpc)[tier].bits for tier in tiers}
    if small := [tier for tier in tiers if sizes[tier] > _SMALLEST_SUBNET]:
        at.report(
            TOO_SMALL,
            "the VPC is too small to cut into subnets",
            f"{vpc} would give /{sizes[small[0]]} subnets, and the smallest is /{_SMALLEST_SUBNET}",
            f"Use a /22 or larger, or set {' and '.join(f'{t}_subnet_cidrs' for t in small)}.",
        )
        return []
    if sizes.get("public", 0) > _SMALLEST_FOR_LOAD_BALANCERS:
        at.report(
            SMALL_SUBNETS,
            "the public subnets are too small for an Application Load Balancer",
            f"{vpc} gives /{sizes['public']} subnets, and it needs a /27",
            "Use a /21 or larger, or set public_subnet_cidrs.",
        )
    return [(at, cut(vpc, tier, slot)) for tier in tiers for slot in slots_of(props.chosen_zones)]


def cut(vpc: IPv4Network, tier: Tier, slot: int) -> IPv4Network:
    bits, numbers = _cuts_of(vpc)[tier]
    size = vpc.num_addresses >> bits
    return IPv4Network((vpc[numbers[slot] * size], vpc.prefixlen + bits))


def cut_expression(cidr_token: str, tier: Tier, slot: int) -> str:
    """HCL that gives what `cut` would, once Terraform knows the VPC's range."""
    roomy, compact = (
        f"cidrsubnet({cidr_token}, {cuts[tier].bits}, {cuts[tier].numbers[slot]})"
        for cuts in (ROOMY, COMPACT)
    )
    return f'tonumber(split("/", {cidr_token})[1]) < {COMPACT_FROM} ? {roomy} : {compact}'


def _cuts_of(vpc: IPv4Network) -> dict[Tier, Cut]:
    return ROOMY if vpc.prefixlen < COMPACT_FROM else COMPACT


def secondary_cut(secondary: str, slot: int) -> IPv4Network:
    bits, number = _SECONDARY_CUTS[slot]
    return list(IPv4Network(secondary).subnets(bits))[number]


class SubnetLayout(NamedTuple):
    """One subnet of a VPC that is made."""

    name: str
    """The end of its Terraform address, such as `private_0`."""
    tier: Tier | Literal["secondary"]
    zone: str | None
    """None where the zones are looked up."""
    cidr: str
    """The argument that decides it, where only Terraform knows the range."""


def subnets_of(props: NetworkProps) -> list[SubnetLayout]:
    """Every subnet, in the order of the ids that the construct gives."""
    zones = props.chosen_zones
    slots = [] if is_token(zones) else slots_of(zones)
    subnets = []
    for tier, given in given_cidrs(props).items():
        for index, slot in sorted(enumerate(slots), key=lambda pair: pair[1]):
            cidr: object = props.cidr
            if given:
                cidr = given[index] if len(given) == len(slots) else given
            elif not is_token(props.cidr):
                cidr = cut(IPv4Network(props.cidr), tier, slot)
            zone = None if isinstance(zones, int) else zones[index]
            subnets.append(SubnetLayout(f"{tier}_{slot}", tier, zone, str(cidr)))
    private = dict(zip(sorted(slots), subnets, strict=False))
    for block in props.secondary_cidrs:
        for slot, each in private.items():
            name, cidr = f"secondary_{identifier(block)}_{slot}", secondary_cut(block, slot)
            subnets.append(SubnetLayout(name, "secondary", each.zone, str(cidr)))
    return subnets


def node_subnet_ranges(props: NetworkProps) -> list[IPv4Network] | None:
    """The ranges of all subnets that classes select. None if only Terraform knows some."""
    given, zones = props.private_subnet_cidrs, props.chosen_zones
    if any(map(is_token, (zones, given, *(given or [props.cidr]), *props.secondary_cidrs))):
        return None
    slots = slots_of(zones)
    primary = (
        [IPv4Network(each) for each in given]
        if given
        else [cut(IPv4Network(props.cidr), "private", slot) for slot in slots]
    )
    return primary + [secondary_cut(each, slot) for each in props.secondary_cidrs for slot in slots]


def _check_secondary_ranges(props: NetworkProps, at: Argument) -> None:
    if props.secondary_cidrs and props.ip_family == "ipv6":
        summary, cause = "a dual-stack VPC takes no secondary range", "its pods use IPv6"
        at.report(CONFLICTING_ARGUMENTS, summary, cause, "Remove one of the two.")
    primary = None if is_token(props.cidr) else IPv4Network(props.cidr)
    earlier = [primary] if primary else []
    for block, place in _known_blocks(props.secondary_cidrs, at).items():
        if other := next((each for each in earlier if each.overlaps(block)), None):
            remedy = "Choose a range of its own, such as a part of 100.64.0.0/10."
            place.report(OVERLAP, "two ranges overlap", f"{block} overlaps {other}", remedy)
        elif reason := _restriction(block, primary, earlier):
            summary = f"AWS does not add {block} to this VPC"
            place.report(RESTRICTED_RANGE, summary, reason, "Choose a part of 100.64.0.0/10.")
        earlier.append(block)


def _restriction(
    block: IPv4Network, primary: IPv4Network | None, earlier: Sequence[IPv4Network]
) -> str | None:
    if reserved := next(filter(block.subnet_of, _NEVER_SECONDARY), None):
        return f"{reserved} is reserved"
    family = next(filter(block.subnet_of, _ONLY_BESIDE_THEIR_OWN), None)
    if family and primary and not primary.subnet_of(family):
        return f"a part of {family} goes only beside a first range in it, and cidr is {primary}"
    if block.subnet_of(_FIRST_16) and any(each.subnet_of(_FIRST_15) for each in earlier):
        return f"a VPC with a range in {_FIRST_15} takes none from {_FIRST_16}"
    return None


class NetworkModel(NamedTuple):
    props: NetworkProps | ExistingNetworkProps
    subnet_terms: SelectorTerms
    """How an EC2NodeClass selects the private subnets."""
    public_subnet_terms: SelectorTerms
    """How an EC2NodeClass selects the public subnets. Empty where there are none."""

    @property
    def made(self) -> NetworkProps | None:
        """The arguments, if the stack makes the VPC. Only then are its ranges and zones known."""
        return self.props if isinstance(self.props, NetworkProps) else None

    def missing_endpoints(self, *services: str) -> list[str]:
        """Those of the services that a VPC which is made and isolated has no endpoint for."""
        if not (self.made and self.made.isolated):
            return []
        present = {each.rpartition(".")[2] for each in self.made.endpoints}
        return [service for service in services if service not in present]


def new_network(props: NetworkProps, at: Argument, region: str | None = None) -> NetworkModel:
    if props.zones is None:
        props = replace(props, zones=_DEFAULT_ZONES_BY_REGION.get(region or "", _DEFAULT_ZONES))
    _check_layout(props, at)
    _check_secondary_ranges(props, at["secondary_cidrs"])
    if props.intra_subnet_cidrs and not props.intra_subnets:
        summary, cause = "the VPC has no intra subnets", "intra_subnets is off"
        remedy = "Remove one of the two."
        at["intra_subnet_cidrs"].report(CONFLICTING_ARGUMENTS, summary, cause, remedy)
    if props.flow_logs:
        check_iam_tags(at["tags"], props.tags)
        claim_roles(at)
    for name in ("public_subnet_cidrs", "public_subnet_tags"):
        if props.isolated and getattr(props, name):
            summary, cause = "an isolated VPC has no public subnets", "nat_gateways is none"
            remedy = f"Remove {name}, or ask for a NAT gateway."
            at[name].report(CONFLICTING_ARGUMENTS, summary, cause, remedy)
    public = [] if props.isolated else list_fact("public_subnet_terms")
    return NetworkModel(props, by_discovery_tag(props.cluster_name), public)


def existing_network(props: ExistingNetworkProps, at: Argument) -> NetworkModel:
    if not props.vpc_id and not props.private_subnet_ids:
        summary, remedy = "the existing VPC is not named", "Set vpc_id, private_subnet_ids or both."
        at["vpc_id"].report(MISSING_ARGUMENT, summary, "it is not set", remedy)
    if props.tag_subnets:
        warn_of_tagging(at["tag_subnets"], "subnets")
    if props.tag_subnets and not props.cluster_name:
        summary, cause = "the discovery tag has no value", "tag_subnets needs it"
        at["cluster_name"].report(MISSING_ARGUMENT, summary, cause, "Set cluster_name.")
    private, public = props.private_subnet_ids, props.public_subnet_ids
    return NetworkModel(
        props,
        by_id(private) if private else list_fact("subnet_terms"),
        list_fact("public_subnet_terms") if public is None else by_id(public),
    )


def warn_of_tagging(at: Argument, noun: str) -> None:
    at.report(
        TAGS_FOREIGN,
        f"{noun} that this stack does not own get the discovery tag",
        "the tag holds one value, so any other cluster that finds them by it loses them, "
        "and their owner's next apply may remove it",
        f"Leave {at.name} off unless your own classes select by the tag: ours select by id.",
    )
