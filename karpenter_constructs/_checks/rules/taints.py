"""Taints that the API server accepts and Karpenter's own validation rejects."""

from collections.abc import Iterator

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.label_forms import NAME_SYNTAX, is_qualified_name
from karpenter_constructs._checks.parsed import ParsedPool
from karpenter_constructs._model.findings import Code, Finding

INVALID = Code("taints/invalid")
DUPLICATE = Code("taints/duplicate")
NOT_AT_STARTUP = Code("taints/meant-for-startup")

# How the agents of Cilium and of the EBS, EFS, FSx and S3 drivers end the taints that they remove.
_STARTUP_SUFFIX = "/agent-not-ready"


def _taints(pool: ParsedPool) -> list[Field]:
    return pool.node_spec["taints"].items() + pool.node_spec["startupTaints"].items()


def invalid_taints(pool: ParsedPool) -> Iterator[Finding]:
    for taint in _taints(pool):
        for part in ("key", "value"):
            if (text := taint[part].text) and not is_qualified_name(text):
                yield INVALID.at(
                    taint[part].place,
                    f"{pool.title} never becomes ready",
                    f'"{text}" is not a valid {part} for a taint',
                    f"Write {NAME_SYNTAX}.",
                )


def repeated_taints(pool: ParsedPool) -> Iterator[Finding]:
    seen = set()
    for taint in _taints(pool):
        key, effect = taint["key"].text, taint["effect"].text
        if key and effect and (key, effect) in seen:
            yield DUPLICATE.at(
                taint.place,
                f"{pool.title} never becomes ready",
                f"{key} with the effect {effect} comes twice among its taints and startup taints",
                "Keep one: a taint if it is to stay, a startup taint if a DaemonSet removes it.",
            )
        seen.add((key, effect))


def meant_for_startup(pool: ParsedPool) -> Iterator[Finding]:
    for taint in pool.node_spec["taints"].items():
        if (key := taint["key"].text) and key.endswith(_STARTUP_SUFFIX):
            at_startup = (other["key"].text for other in pool.node_spec["startupTaints"].items())
            if key not in at_startup:
                yield NOT_AT_STARTUP.at(
                    taint.place,
                    f"{pool.title} launches nothing for ordinary pods",
                    f"Karpenter treats {key} as permanent, although an agent removes it",
                    "Move it to startupTaints.",
                )
