"""Lists, maps, numbers and address ranges, and values that two constructs must agree on."""

from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import TypeVar

from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS, INVALID_ARGUMENT
from karpenter_constructs._model.unknowns import is_token

T = TypeVar("T")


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


def agreed(
    faults: Faults, argument: str, given: str | None, source: str, theirs: str | None
) -> str | None:
    """A value that another construct may supply too. Refuses two that are known to differ."""
    if given and theirs and given != theirs and not is_token(given) and not is_token(theirs):
        summary = f"{argument} differs from that of {source}"
        cause = f"one is {given!r}, the other {theirs!r}"
        remedy = f"Leave {argument} out here, and give it to {source} alone."
        faults.add(CONFLICTING_ARGUMENTS, argument, summary, cause, remedy)
    return given or theirs
