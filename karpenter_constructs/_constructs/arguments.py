"""Checks of single arguments that several constructs share."""

from collections.abc import Mapping, Sequence
from types import UnionType
from typing import Any, cast, get_args, get_origin

from constructs import Construct

from karpenter_constructs._constructs.faults import CONFLICTING_ARGUMENTS, INVALID_ARGUMENT, Faults
from karpenter_constructs._constructs.shapes import Shape, check_known
from karpenter_constructs._model.unknowns import is_token

NAMESPACE = Shape(
    "a namespace",
    r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?",
    "Use at most 63 lower-case letters, digits and hyphens.",
)
SERVICE_ACCOUNT = Shape(
    "a service account's name",
    r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?",
    "Use lower-case letters, digits, hyphens and dots.",
)
QUEUE_NAME = Shape("a queue's name", r"[\w-]+", "Use letters, digits, hyphens and underscores.")

_NAME = r'[A-Za-z_][\w-]*(\[(\d+|"[^"\\{]*")\])?'
_REMEDIES: dict[type, str] = {
    bool: "Write True or False: it decides what is written, so it cannot be a token.",
    str: "Give text; Token.as_string makes that of a token.",
    Sequence: "Give a list; Token.as_list makes one of a token.",
    Mapping: "Give a mapping; Token.as_string_map makes one of a token.",
}


def require_types(
    faults: Faults, annotations: Mapping[str, Any], given: Mapping[str, Any], within: str = ""
) -> None:
    """Raise for flags, texts, lists, maps and constructs that are something else.

    Python would take a token or "false" for True, and a string for a list of its letters.
    """
    for argument, annotation in annotations.items():
        allowed = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
        kind, value = get_origin(allowed[0]) or allowed[0], given.get(argument)
        is_construct = isinstance(kind, type) and issubclass(kind, Construct)
        if not (kind in _REMEDIES or is_construct) or (value is None and type(None) in allowed):
            continue
        if not isinstance(value, kind) or (kind is Sequence and isinstance(value, str)):
            cause = f"it is a {type(value).__name__}" if is_token(value) else f"it is {value!r}"
            remedy = _REMEDIES.get(kind, f"Pass a {kind.__name__}.")
            summary = f"{argument} has the wrong type"
            faults.add(INVALID_ARGUMENT, within + argument, summary, cause, remedy)
        elif kind is Sequence and any(item is None for item in cast(Sequence[object], value)):
            summary, cause = f"{argument} has a gap", "an item is None"
            faults.add(INVALID_ARGUMENT, within + argument, summary, cause, "Leave that item out.")
    faults.settle()


def check_address(faults: Faults, argument: str, address: str | None, kind: str) -> None:
    """Refuse what is not the address of a `module` or a `helm_release`."""
    pattern = rf"(module\.{_NAME}\.)*{kind}\.{_NAME}"
    remedy = f"Write it as `terraform state list` does, such as {kind}.karpenter."
    check_known(faults, argument, address)
    Shape(f"a {kind}'s address", pattern, remedy).check_given(faults, argument, address)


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
