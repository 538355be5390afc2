"""What AWS's names, ids and address ranges look like. Tokens are never judged."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import TypeVar

from karpenter_constructs._constructs.faults import INVALID_ARGUMENT, Faults
from karpenter_constructs._model.unknowns import is_token

T = TypeVar("T")


@dataclass(frozen=True)
class Shape:
    """A kind of text, and how to write it."""

    noun: str
    pattern: str
    remedy: str

    def check(self, faults: Faults, argument: str, value: object) -> bool:
        """Report a value of another shape. True for a plain value that fits."""
        if is_token(value):
            return False
        if isinstance(value, str) and re.fullmatch(self.pattern, value, re.ASCII):
            return True
        summary = f"{argument} is not {self.noun}"
        faults.add(INVALID_ARGUMENT, argument, summary, f"it is {value!r}", self.remedy)
        return False

    def check_given(self, faults: Faults, argument: str, value: object) -> bool:
        return value is not None and self.check(faults, argument, value)

    def check_each(self, faults: Faults, argument: str, values: Sequence[str] | None) -> list[str]:
        """Check a list, and return those of its items that are plain and fit."""
        return [
            item for at, item in items(faults, argument, values) if self.check(faults, at, item)
        ]


CLUSTER_NAME = Shape(
    "a cluster's name",
    r"[0-9A-Za-z][\w-]{0,99}",
    "Use at most 100 letters, digits, hyphens and underscores, and start with a letter or digit.",
)
REGION = Shape("a region", r"[a-z]+(-[a-z]+)+-\d+", "Write one such as eu-west-1.")
VPC_ID = Shape("a VPC's id", r"vpc-\w+", "Write an id such as vpc-0a1b2c3d.")
SUBNET_ID = Shape("a subnet's id", r"subnet-\w+", "Write an id such as subnet-0a1b2c3d.")
GROUP_ID = Shape("a security group's id", r"sg-\w+", "Write an id such as sg-0a1b2c3d.")
ROLE_ARN = Shape(
    "a role's ARN",
    r"arn:[\w-]+:iam::\d{12}:role/[\w+=,.@/-]+",
    "Write arn:<partition>:iam::<account>:role/<name>.",
)
POLICY_ARN = Shape(
    "a policy's ARN",
    r"arn:[\w-]+:iam::(\d{12}|aws):policy/[\w+=,.@/-]+",
    "Write arn:<partition>:iam::<account or aws>:policy/<name>.",
)
OIDC_PROVIDER_ARN = Shape(
    "an OIDC provider's ARN",
    r"arn:[\w-]+:iam::\d{12}:oidc-provider/\S+",
    "Write arn:<partition>:iam::<account>:oidc-provider/<issuer without https://>.",
)


def items(faults: Faults, argument: str, values: Sequence[T] | None) -> Iterator[tuple[str, T]]:
    """Each item of a list with its path. Reports repeats."""
    if values is None or is_token(values):
        return
    for index, item in enumerate(values):
        at = f"{argument}[{index}]"
        if item in values[:index]:
            summary = f"{argument} repeats an item"
            faults.add(INVALID_ARGUMENT, at, summary, f"{item!r} came before", "Remove one.")
        else:
            yield at, item


def entries(faults: Faults, argument: str, given: Mapping[str, T] | None) -> list[tuple[str, T]]:
    """The entries of a mapping whose keys name resources. Reports keys that cannot."""
    check_known(faults, argument, given)
    if given is None or is_token(given):
        return []
    if all(isinstance(key, str) and not is_token(key) for key in given):
        return list(given.items())
    summary, remedy = f"{argument} is not a mapping by name", "Give each entry a plain name."
    faults.add(INVALID_ARGUMENT, argument, summary, f"it is {given!r}", remedy)
    return []


def check_known(faults: Faults, argument: str, value: object) -> None:
    """Refuse a token where the value decides which resources there are."""
    if is_token(value):
        faults.add(
            INVALID_ARGUMENT,
            argument,
            f"{argument} must be known at synth",
            "it is a token, and it decides which resources there are",
            "Pass a plain value. A plain list may hold tokens.",
        )


def check_range(faults: Faults, argument: str, value: object, low: int, high: int) -> bool:
    """Report what is not a whole number in a range. True for a plain number that is."""
    if is_token(value):
        return False
    if type(value) is int and low <= value <= high:
        return True
    remedy = f"Write a whole number from {low} to {high}."
    faults.add(
        INVALID_ARGUMENT, argument, f"{argument} is out of range", f"it is {value!r}", remedy
    )
    return False


def parse_cidr(faults: Faults, argument: str, text: object) -> IPv4Network | IPv6Network | None:
    """An address range. None for a token, and for a mistake, which is reported."""
    if is_token(text):
        return None
    try:
        block = ip_network(str(text), strict=False)
    except ValueError:
        remedy = "Write an address and a prefix length, such as 10.0.0.0/16."
    else:
        if str(block) == text:
            return block
        remedy = f"Write {block}."
    summary = f"{argument} is not a CIDR block"
    faults.add(INVALID_ARGUMENT, argument, summary, f"it is {text!r}", remedy)
    return None


def parse_ipv4_cidr(
    faults: Faults, argument: str, text: object, largest: int, smallest: int
) -> IPv4Network | None:
    """An IPv4 range whose prefix length AWS accepts in this place."""
    block = parse_cidr(faults, argument, text)
    if block is None:
        return None
    if isinstance(block, IPv4Network) and largest <= block.prefixlen <= smallest:
        return block
    remedy = f"Write an IPv4 block from /{largest} to /{smallest}."
    faults.add(INVALID_ARGUMENT, argument, f"AWS refuses this {argument}", f"it is {block}", remedy)
    return None
