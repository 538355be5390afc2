"""Checks of single arguments that several props share: names, ids, ranges, tags and Helm values."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Any, Literal, TypeVar

from karpenter_constructs._arguments.reading import Known
from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._model.findings import INVALID_ARGUMENT, Code
from karpenter_constructs._model.node_labels import REGION_PATTERN
from karpenter_constructs._model.tags import DISCOVERY_TAG, IAM_TAG_REMEDY, why_iam_refuses
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._stack.names import identifier

DUPLICATE_ADDRESS = Code("construct/duplicate-address")
SHARED_DISCOVERY_TAG = Code("network/shared-discovery-tag")
SAME_TAG_KEY = Code("argument/same-tag-key")
ROUNDED_NUMBER = Code("argument/rounded-number")

T = TypeVar("T")
Check = Callable[[Argument, Any], None]

_KEY_LIMIT = 128
_VALUE_LIMIT = 256
_RETENTION_DAYS = (
    *(0, 1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180),
    *(365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653),
)

_LARGEST_EXACT = 2**53
UNUSABLE = "the Helm values cannot be used"


def text_format(noun: str, pattern: str, remedy: str) -> Check:
    """A check that text is of one kind. Tokens pass."""

    def check(at: Argument, value: object) -> None:
        fits = isinstance(value, str) and re.fullmatch(pattern, value, re.ASCII)
        if not fits and not is_token(value):
            at.report(INVALID_ARGUMENT, f"{at.name} is not {noun}", f"it is {value!r}", remedy)

    return check


def between(low: int, high: int) -> Check:
    """A check that a number is whole and in a range. Tokens pass."""

    def check(at: Argument, value: object) -> None:
        if not is_token(value) and not (type(value) is int and low <= value <= high):
            remedy = f"Write a whole number from {low} to {high}."
            at.report(INVALID_ARGUMENT, f"{at.name} is out of range", f"it is {value!r}", remedy)

    return check


def is_retention(at: Argument, days: int) -> None:
    if days not in _RETENTION_DAYS:
        summary = "CloudWatch does not offer this retention"
        remedy = f"Write 0 for ever, or one of {', '.join(map(str, _RETENTION_DAYS[1:]))}."
        at.report(INVALID_ARGUMENT, summary, f"it is {days!r}", remedy)


def address_of(kind: str) -> Check:
    """A check for the Terraform address of a `module` or of a kind of resource."""
    name = r'[A-Za-z_][\w-]*(\[(\d+|"[^"\\{]*")\])?'
    remedy = f"Write it as `terraform state list` does, such as {kind}.karpenter."
    return text_format(f"a {kind}'s address", rf"(module\.{name}\.)*{kind}\.{name}", remedy)


def ipv4_block(largest: int, smallest: int) -> Check:
    """A check for an IPv4 range whose prefix length AWS accepts in this place."""

    def check(at: Argument, text: str) -> None:
        block = ip_network(text)
        if block.version != 4 or not largest <= block.prefixlen <= smallest:
            remedy = f"Write an IPv4 block from /{largest} to /{smallest}."
            at.report(INVALID_ARGUMENT, f"AWS refuses this {at.name}", f"it is {block}", remedy)

    return check


def known_block(text: str | None) -> IPv4Network | IPv6Network | None:
    """A checked `Cidr` as a range, unless it is a token."""
    return None if text is None or is_token(text) else ip_network(text)


def known_items(values: Sequence[T] | None, at: Argument) -> list[tuple[Argument, T]]:
    """The items that are known offline, each with its place."""
    listed = enumerate(() if values is None or is_token(values) else values)
    return [(at[index], item) for index, item in listed if not is_token(item)]


def distinct_addresses(
    at: Argument, names: Iterable[str], key: Callable[[str], str] = identifier
) -> None:
    """Refuse two names that give one Terraform address."""
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(key(name), name)) != name:
            at.report(
                DUPLICATE_ADDRESS,
                f"{other} and {name} would have the same Terraform address",
                "case and punctuation do not count",
                "Give one of them another name.",
            )


def _no_repeats(at: Argument, values: Sequence[object]) -> None:
    for index, item in enumerate(values):
        if item in values[:index]:
            summary, cause = f"{at.name} repeats an item", f"{item!r} came before"
            at[index].report(INVALID_ARGUMENT, summary, cause, "Remove one.")


def _is_cidr(at: Argument, text: object) -> None:
    try:
        block = str(ip_network(str(text), strict=False))
        remedy = f"Write {block}."
    except ValueError:
        block, remedy = None, "Write an address and a prefix length, such as 10.0.0.0/16."
    if block != text:
        at.report(INVALID_ARGUMENT, f"{at.name} is not a CIDR block", f"it is {text!r}", remedy)


is_cluster_name = text_format(
    "a cluster's name",
    r"[0-9A-Za-z][\w-]{0,99}",
    "Use at most 100 letters, digits, hyphens and underscores, and start with a letter or digit.",
)
is_group_id = text_format("a security group's id", r"sg-\w+", "Write an id such as sg-0a1b2c3d.")
is_namespace = text_format(
    "a namespace",
    r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?",
    "Use at most 63 lower-case letters, digits and hyphens.",
)
_is_region = text_format("a region", REGION_PATTERN, "Write one such as eu-west-1.")
_is_vpc_id = text_format("a VPC's id", r"vpc-\w+", "Write an id such as vpc-0a1b2c3d.")
_is_subnet_id = text_format("a subnet's id", r"subnet-\w+", "Write an id such as subnet-0a1b2c3d.")
_is_queue_name = text_format(
    "a queue's name", r"[\w-]+", "Use letters, digits, hyphens and underscores."
)
_is_iam_name = text_format(
    "a name in IAM", r"[\w+=,.@-]+", "Use letters, digits and + = , . @ _ - only."
)
_is_iam_path = text_format("a path in IAM", r"/([!-~]{1,510}/)?", "Begin and end it with a slash.")
_is_role_arn = text_format(
    "a role's ARN",
    r"arn:[\w-]+:iam::\d{12}:role/[\w+=,.@/-]+",
    "Write arn:<partition>:iam::<account>:role/<name>.",
)
_is_policy_arn = text_format(
    "a policy's ARN",
    r"arn:[\w-]+:iam::(\d{12}|aws):policy/[\w+=,.@/-]+",
    "Write arn:<partition>:iam::<account or aws>:policy/<name>.",
)
_is_oidc_provider_arn = text_format(
    "an OIDC provider's ARN",
    r"arn:[\w-]+:iam::\d{12}:oidc-provider/\S+",
    "Write arn:<partition>:iam::<account>:oidc-provider/<issuer without https://>.",
)
_is_service_account = text_format(
    "a service account's name",
    r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?",
    "Use lower-case letters, digits, hyphens and dots.",
)

Distinct = Annotated[Sequence[T], _no_repeats]
"""A list in which no item repeats."""
HelmTimeout = Annotated[int, between(1, 86_400)]
IpFamily = Literal["ipv4", "ipv6"]
Cidr = Annotated[str, _is_cidr]
ClusterName = Annotated[str, is_cluster_name]
GroupId = Annotated[str, is_group_id]
IamName = Annotated[str, _is_iam_name]
IamPath = Annotated[str, _is_iam_path]
Namespace = Annotated[str, is_namespace]
OidcProviderArn = Annotated[str, _is_oidc_provider_arn]
PolicyArn = Annotated[str, _is_policy_arn]
QueueName = Annotated[str, _is_queue_name]
RegionName = Annotated[str, _is_region]
RoleArn = Annotated[str, _is_role_arn]
ServiceAccount = Annotated[str, _is_service_account]
SubnetIds = Distinct[Annotated[str, _is_subnet_id]]
VpcId = Annotated[str, _is_vpc_id]
ModuleAddress = Annotated[Known[str], address_of("module")]
ReleaseAddress = Annotated[Known[str], address_of("helm_release")]


def _check_tags(at: Argument, tags: Mapping[str, str]) -> None:
    for key, value in tags.items():
        if flaw := _flaw_of(key, value):
            at[key].report(INVALID_ARGUMENT, "AWS refuses this tag", *flaw)


def _flaw_of(key: object, value: object) -> tuple[str, str] | None:
    if not isinstance(key, str) or not isinstance(value, str):
        return f"{key!r}: {value!r} is not text", "Put it in quotes."
    if key.lower().startswith("aws:"):
        return "keys that start with aws: are reserved", "Choose another key."
    if not is_token(key) and not 0 < len(key) <= _KEY_LIMIT:
        return f"its key has {len(key)} characters", f"Use 1 to {_KEY_LIMIT}."
    if not is_token(value) and len(value) > _VALUE_LIMIT:
        return f"its value has {len(value)} characters", f"Use at most {_VALUE_LIMIT}."
    return None


def _has_no_discovery_tag(at: Argument, tags: Mapping[str, str]) -> None:
    if DISCOVERY_TAG in tags:
        at[DISCOVERY_TAG].report(
            SHARED_DISCOVERY_TAG,
            "the discovery tag would be on too many subnets or security groups",
            "nodes would launch in every tagged subnet, with every tagged security group",
            "Remove it: the private subnets and the nodes' security group get it already.",
        )


def refused_by_iam(at: Argument, tags: Mapping[str, str] | None) -> Iterator[tuple[Argument, str]]:
    """The place and the cause of each tag that EC2 takes and IAM does not."""
    for key, value in () if tags is None or is_token(tags) else tags.items():
        if not _flaw_of(key, value) and (cause := why_iam_refuses(key, value)):
            yield at[key], cause


def check_iam_tags(at: Argument, tags: Mapping[str, str] | None) -> None:
    """For tags that land on a role, a policy or an instance profile."""
    for place, cause in refused_by_iam(at, tags):
        place.report(INVALID_ARGUMENT, "IAM refuses this tag", cause, IAM_TAG_REMEDY)
    first_keys: dict[str, str] = {}
    for key in () if tags is None or is_token(tags) else map(str, tags):
        if (first := first_keys.setdefault(key.lower(), key)) != key:
            at[key].report(
                SAME_TAG_KEY,
                f"IAM takes {first} and {key} for the same tag",
                "it ignores case in a role's tag keys, and refuses to create a role with both",
                "Keep one of the two.",
            )


Tags = Annotated[Mapping[str, str], _check_tags]
IamTags = Annotated[Tags, check_iam_tags]
SharedTags = Annotated[Tags, _has_no_discovery_tag]
"""Tags that may land on subnets or security groups, where Karpenter looks."""


def check_values(at: Argument, values: object, summary: str = UNUSABLE) -> bool:
    """Report each part of `values` that is neither plain data nor a token. True if none is."""
    flaws = list(_not_data(at, values))
    for place, cause in flaws:
        remedy = "Use mappings with text keys, lists, text, numbers, booleans, None and tokens."
        place.report(INVALID_ARGUMENT, summary, cause, remedy)
    return not flaws


def _not_data(at: Argument, value: object) -> Iterator[tuple[Argument, str]]:
    """The place and the cause of each value that is not data. Also warns of huge numbers."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            if isinstance(key, str):
                yield from _not_data(at[key], item)
            else:
                yield at, f"it has the key {key!r}"
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _not_data(at[index], item)
    elif isinstance(value, float) and not math.isfinite(value):
        yield at, f"it is {value}"
    elif isinstance(value, int) and abs(value) > _LARGEST_EXACT:
        summary = "a number may lose its last digits"
        cause = "CDKTF and Helm hold numbers as floating point"
        at.report(ROUNDED_NUMBER, summary, cause, "Write it as text, in quotes.")
    elif not (value is None or isinstance(value, str | int | float) or is_token(value)):
        yield at, f"it is a {type(value).__name__}"
