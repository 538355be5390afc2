"""The ways in which the API server refuses an object, and the words for them."""

from collections.abc import Iterable
from typing import NamedTuple

from karpenter_constructs._checks.wording import listed
from karpenter_constructs._model.findings import Code, FieldPath
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.suggestions import nearest

UNKNOWN_KIND = Code("schema/unknown-kind")
UNKNOWN_FIELD = Code("schema/unknown-field")
MISSING_FIELD = Code("schema/missing-field")
WRONG_TYPE = Code("schema/wrong-type")
INVALID_VALUE = Code("schema/invalid-value")
CONFLICTING_FIELDS = Code("schema/conflicting-fields")
RESTRICTED_KEY = Code("schema/restricted-key")
NEEDS_NEWER_RELEASE = Code("schema/needs-newer-release")

# Each follows the object's title.
SUMMARIES = {
    UNKNOWN_KIND: "is not a kind and version that Karpenter 1.x serves",
    UNKNOWN_FIELD: "has an unknown field",
    MISSING_FIELD: "is incomplete",
    WRONG_TYPE: "has a value of the wrong type",
    INVALID_VALUE: "has an invalid value",
    CONFLICTING_FIELDS: "has settings that do not go together",
    RESTRICTED_KEY: "uses a reserved key",
    NEEDS_NEWER_RELEASE: "needs a newer Karpenter",
}

_LONGEST_QUOTE = 70


class Violation(NamedTuple):
    """A finding without its object yet. `below` is its path within the value that was checked."""

    code: Code
    cause: str
    remedy: str
    below: FieldPath = ()


def too_new(what: str, since: Minor, release: Minor, below: FieldPath = ()) -> Violation:
    return Violation(
        NEEDS_NEWER_RELEASE,
        f"{what} came with Karpenter {since}, and this is for {release}",
        f"Upgrade Karpenter to {since} or later, or do without it.",
        below,
    )


def not_among(word: str, known: Iterable[str], what: str, below: FieldPath = ()) -> Violation:
    choices = list(known)
    either = listed(choices, "or", most=None)
    if meant := nearest(word, choices, cutoff=0.6):
        cause = f"{quoted(word)} is not {what}, which may be {either}"
        return Violation(INVALID_VALUE, cause, f"Did you mean {meant}?", below)
    return Violation(INVALID_VALUE, f"{quoted(word)} is not {what}", f"Use {either}.", below)


def quoted(text: str) -> str:
    return f'"{text[:_LONGEST_QUOTE]}..."' if len(text) > _LONGEST_QUOTE else f'"{text}"'
