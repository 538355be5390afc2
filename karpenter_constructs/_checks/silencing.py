"""Codes that a user has silenced, for every object or for one."""

from collections.abc import Collection, Iterable, Iterator
from inspect import getmembers, ismodule

from karpenter_constructs._checks import rules, versions
from karpenter_constructs._checks.rules.references import NO_NAME
from karpenter_constructs._model.findings import Code, Finding, Place
from karpenter_constructs._model.suggestions import nearest

CANNOT_SILENCE = Code("ignore/invalid-code")

CODES = frozenset(
    value.name
    for module in (versions, *(topic for _, topic in getmembers(rules, ismodule)))
    for value in vars(module).values()
    if isinstance(value, Code)
) | {CANNOT_SILENCE.name}

# The areas of the readers and the constructs, whose codes this layer cannot import.
OTHER_AREAS = frozenset(
    {
        "argument",
        "cluster",
        "config",
        "construct",
        "convert",
        "delivery",
        "input",
        "karpenter",
        "network",
        "pod",
        "pools",
        "providers",
        "setup",
        "vendor",
    }
)


def silence(findings: Iterable[Finding], codes: Collection[str]) -> list[Finding]:
    """The findings that are left. Those under `schema/` always are, and a missing name."""
    return [
        finding
        for finding in findings
        if finding.code not in codes
        or finding.code.startswith("schema/")
        # An object is delivered under its name.
        or finding.code == NO_NAME.name
    ]


def why_not_silenceable(code: str) -> tuple[str, str] | None:
    """The cause and the remedy, if naming this code silences nothing."""
    area, _, name = code.partition("/")
    if area == "schema":
        return f"{code} means that the API server refuses the object", "Mend the object instead."
    if code in CODES or (name and area in OTHER_AREAS):
        return None
    guess = nearest(code, CODES)
    remedy = f"Write {guess}." if guess else "Copy the code from the brackets in the finding."
    return f'no finding has the code "{code}"', remedy


def judge_codes(codes: Iterable[str], place: Place) -> Iterator[Finding]:
    for code in codes:
        if objection := why_not_silenceable(code):
            yield CANNOT_SILENCE.at(place, "a code cannot be silenced", *objection)
