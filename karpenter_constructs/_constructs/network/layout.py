"""Which subnets a VPC has: their zones and their address ranges.

A zone's slot fixes its ranges and its Terraform addresses, so adding a zone moves no other.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network
from itertools import combinations, islice
from typing import Literal, NamedTuple

from karpenter_constructs._constructs.arguments.forms import Form
from karpenter_constructs._constructs.arguments.values import (
    check_known,
    check_range,
    items,
    parse_ipv4_cidr,
)
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS, INVALID_ARGUMENT
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.node_labels import REGION_PATTERN
from karpenter_constructs._model.unknowns import is_token

Tier = Literal["private", "public", "intra"]

TOO_SMALL = Code("network/too-small")
OVERLAP = Code("network/subnets-overlap")
SMALL_SUBNETS = Code("network/small-subnets")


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

_ZONE_LETTERS = "abcdef"
_LARGEST, _SMALLEST = 16, 28
_SMALLEST_FOR_LOAD_BALANCERS = 27
_ZONE = Form(
    "an availability zone",
    f"{REGION_PATTERN}[{_ZONE_LETTERS}]",
    "Write a name such as eu-west-1a. Zone ids and local zones do not serve.",
)


@dataclass(frozen=True)
class Layout:
    """The arguments that decide the subnets."""

    cidr: str
    zones: int | Sequence[str]
    given_cidrs: Mapping[Tier, Sequence[str] | None]
    """Each tier that the VPC has, with the user's own ranges if any."""

    @property
    def slots(self) -> list[int]:
        """A named zone's slot is its letter, so the order of the names does not matter."""
        if isinstance(self.zones, int):
            return list(range(self.zones))
        if any(map(is_token, self.zones)):
            return list(range(len(self.zones)))
        return [_ZONE_LETTERS.index(zone[-1]) for zone in self.zones]

    def check(self, faults: Faults) -> None:
        vpc = parse_ipv4_cidr(faults, "cidr", self.cidr, _LARGEST, _SMALLEST)
        if not self._check_zones(faults):
            return
        blocks = list(self._given_blocks(faults, vpc))
        if vpc is not None:
            blocks += self._cut_blocks(faults, vpc)
        for (first_at, first), (second_at, second) in combinations(blocks, 2):
            if first.overlaps(second):
                cause = f"{first} overlaps {second}, from {second_at}"
                remedy = "Give every subnet a range of its own."
                faults.add(OVERLAP, first_at, "two subnets overlap", cause, remedy)

    def _check_zones(self, faults: Faults) -> bool:
        check_known(faults, "zones", self.zones)
        if is_token(self.zones):
            return False
        if not isinstance(self.zones, list | tuple):
            return check_range(faults, "zones", self.zones, 2, len(_ZONE_LETTERS))
        named = _ZONE.check_each(faults, "zones", self.zones)
        if not 2 <= len(self.zones) <= len(_ZONE_LETTERS):
            cause = f"it names {len(self.zones)}"
            remedy = f"Name from 2, which EKS needs, to {len(_ZONE_LETTERS)} zones."
            faults.add(INVALID_ARGUMENT, "zones", "the number of zones is wrong", cause, remedy)
            return False
        if len(regions := sorted({zone[:-1] for zone in named})) > 1:
            cause = f"they are in {' and '.join(regions)}"
            remedy = "Name zones of the provider's region."
            faults.add(INVALID_ARGUMENT, "zones", "a VPC has one region", cause, remedy)
            return False
        return len(named) + sum(map(is_token, self.zones)) == len(self.zones)

    def _given_blocks(
        self, faults: Faults, vpc: IPv4Network | None
    ) -> Iterator[tuple[str, IPv4Network]]:
        for tier, cidrs in self.given_cidrs.items():
            argument = f"{tier}_subnet_cidrs"
            listed = isinstance(cidrs, list | tuple) and not is_token(cidrs)
            if listed and len(cidrs or ()) != len(self.slots):
                cause = f"it has {len(cidrs or ())} ranges for {len(self.slots)} zones"
                remedy = "Give one range for each zone, in the order of zones."
                summary = f"{argument} does not match zones"
                faults.add(CONFLICTING_ARGUMENTS, argument, summary, cause, remedy)
            for at, text in items(faults, argument, cidrs):
                block = parse_ipv4_cidr(faults, at, text, _LARGEST, _SMALLEST)
                if block and vpc and not block.subnet_of(vpc):
                    summary, cause = "a subnet is outside the VPC", f"{block} is not in {vpc}"
                    faults.add(CONFLICTING_ARGUMENTS, at, summary, cause, "Choose a part of cidr.")
                elif block:
                    yield at, block

    def _cut_blocks(self, faults: Faults, vpc: IPv4Network) -> list[tuple[str, IPv4Network]]:
        tiers = [tier for tier, cidrs in self.given_cidrs.items() if cidrs is None]
        sizes = {tier: vpc.prefixlen + _cuts_of(vpc)[tier].bits for tier in tiers}
        if small := [tier for tier in tiers if sizes[tier] > _SMALLEST]:
            faults.add(
                TOO_SMALL,
                "cidr",
                "the VPC is too small to cut into subnets",
                f"{vpc} would give /{sizes[small[0]]} subnets, and AWS's smallest is /{_SMALLEST}",
                f"Use a /22 or larger, or set {' and '.join(f'{t}_subnet_cidrs' for t in small)}.",
            )
            return []
        if sizes.get("public", 0) > _SMALLEST_FOR_LOAD_BALANCERS:
            faults.add(
                SMALL_SUBNETS,
                "cidr",
                "the public subnets are too small for an Application Load Balancer",
                f"{vpc} gives /{sizes['public']} subnets, and it needs a /27",
                "Use a /21 or larger, or set public_subnet_cidrs.",
            )
        return [(f"cidr's {t} tier", cut(vpc, t, slot)) for t in tiers for slot in self.slots]


def cut(vpc: IPv4Network, tier: Tier, slot: int) -> IPv4Network:
    bits, numbers = _cuts_of(vpc)[tier]
    return next(islice(vpc.subnets(bits), numbers[slot], None))


def cut_expression(cidr_token: str, tier: Tier, slot: int) -> str:
    """HCL that gives what `cut` would, once Terraform knows the VPC's range."""
    roomy, compact = (
        f"cidrsubnet({cidr_token}, {cuts[tier].bits}, {cuts[tier].numbers[slot]})"
        for cuts in (ROOMY, COMPACT)
    )
    return f'tonumber(split("/", {cidr_token})[1]) < {COMPACT_FROM} ? {roomy} : {compact}'


def _cuts_of(vpc: IPv4Network) -> dict[Tier, Cut]:
    return ROOMY if vpc.prefixlen < COMPACT_FROM else COMPACT
