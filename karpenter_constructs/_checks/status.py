"""What the status in a dump of a live cluster says is wrong, root cause first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from karpenter_constructs._checks.candidates import candidates_or_all
from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedObject, ParsedPool, ParsedSet, Target
from karpenter_constructs._checks.silencing import silence
from karpenter_constructs._checks.status_reasons import (
    NOT_RECONCILED,
    READ_THE_LOG,
    REASONS,
    STAYS_UNKNOWN,
)
from karpenter_constructs._checks.wording import listed
from karpenter_constructs._model.allocatable import NodeSettings, amount, share_of_limits
from karpenter_constructs._model.catalogue import iter_types
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.node_labels import NODE_POOL

NOT_READY = Code("status/not-ready")
AT_LIMIT = Code("status/at-limit")
STUCK_CLAIM = Code("status/stuck-claim")

_NO_REASON_YET = "AwaitingReconciliation"
_FOLLOWS_ANOTHER = ("DependenciesNotReady", "UnhealthyDependents", "ReconcilingDependents")
_CLASS_IS_GONE = ("NodeClassNotFound", "NodeClassTerminating")
_LONGEST_MESSAGE = 300

# A claim's steps in order, each with what has not happened while it is not true.
_STARTING = {
    "Launched": "not launched",
    "Registered": "not registered",
    "Initialized": "not initialized",
    "ConsistentStateFound": "a smaller node than expected",
}
_ENDING = dict.fromkeys(("Drained", "VolumesDetached"), "not finished terminating")


class _Condition(NamedTuple):
    field: Field
    type: str
    status: str
    reason: str
    is_stale: bool  # reported for an earlier spec


def status_findings(live: Iterable[Document], target: Target) -> list[Finding]:
    """Findings for pools, classes, overlays and NodeClaims that still have their `status`."""
    documents = list(live)
    parsed = ParsedSet((each for each in documents if each.kind != "NodeClaim"), target)
    findings: list[Finding] = []
    failing_classes = set()
    for node_class in parsed.classes:
        if found := list(_class_findings(node_class, parsed.pools)):
            failing_classes.add(node_class.name)
            findings += silence(found, node_class.silenced)
    stuck = _stuck_claims(each for each in documents if each.kind == "NodeClaim")
    for pool in parsed.pools:
        has_stuck_claims = any(step in ("Launched", "Registered") for step, _ in stuck[pool.name])
        found = [
            _finding(NOT_READY, condition, f"{pool.title} launches no working node")
            for condition in _failed(pool)
            if not _is_explained(condition, pool, failing_classes, has_stuck_claims)
        ]
        found += (*_at_limit(pool), *_claim_findings(pool.name, stuck.pop(pool.name)))
        findings += silence(found, pool.silenced)
    for name, claims in stuck.items():
        findings += _claim_findings(name, claims)
    for overlay in parsed.overlays:
        summary = f"Karpenter does not apply {overlay.title}"
        found = [_finding(NOT_READY, condition, summary) for condition in _failed(overlay)]
        findings += silence(found, overlay.silenced)
    return findings


def _conditions(document: Document) -> list[_Condition]:
    root = Field.of(document)
    generation = root["metadata"]["generation"].integer or 0
    return [
        _Condition(
            field,
            field["type"].text or "",
            str(field["status"].raw),
            field["reason"].text or "",
            is_stale=(field["observedGeneration"].integer or generation) < generation,
        )
        for field in root["status"]["conditions"].items()
        if field["type"].text
    ]


def _failed(parsed: ParsedObject) -> list[_Condition]:
    """The false conditions, without those that only repeat another."""
    failed = [each for each in _conditions(parsed.document) if each.status == "False"]
    specific = [each for each in failed if each.type != "Ready"]
    causes = [c for c in specific if c.type == "NodeClassReady" or c.reason not in _FOLLOWS_ANOTHER]
    return causes or specific or failed


def _finding(
    code: Code, condition: _Condition, summary: str, meaning: tuple[str, str] | None = None
) -> Finding:
    cause, remedy = meaning or REASONS.get(condition.reason, ("", READ_THE_LOG))
    reported = f"{condition.type} is {condition.status}"
    reported += f" ({condition.reason})" if condition.reason else ""
    if since := condition.field["lastTransitionTime"].raw:
        reported += f" since {since}"
    cause = f"{reported}: {cause}" if cause else reported
    if isinstance(message := condition.field["message"].raw, str) and message != condition.reason:
        cause += f'. Karpenter says "{message[:_LONGEST_MESSAGE]}"' if message else ""
    if condition.is_stale:
        remedy = f"The spec has changed since, so dump it again first. {remedy}"
    return code.at(condition.field.place, summary, cause, remedy)


def _class_findings(node_class: ParsedObject, pools: Sequence[ParsedPool]) -> Iterator[Finding]:
    failed = _failed(node_class)
    pending = [each for each in _conditions(node_class.document) if each.status == "Unknown"]
    unknown = [each for each in pending if each.type not in ("Ready", "ValidationSucceeded")]
    if not (failed or unknown):  # Validation waits for the others, so it counts only by itself.
        unknown = [each for each in pending if each.type == "ValidationSucceeded"]
    if not (failed or unknown):
        return
    summary = f"{node_class.title} is not ready"
    if users := [f'"{pool.name}"' for pool in pools if pool.node_class is node_class]:
        summary += f", which stops the NodePool{'s' * (len(users) > 1)} {listed(users)}"
    for condition in failed:
        meaning = ("", READ_THE_LOG) if condition.reason in _FOLLOWS_ANOTHER else None
        yield _finding(NOT_READY, condition, summary, meaning)
    if all(each.type in STAYS_UNKNOWN for each in unknown):
        yield from (_finding(NOT_READY, c, summary, STAYS_UNKNOWN[c.type]) for c in unknown)
    elif not failed:
        yield _finding(NOT_READY, unknown[0], summary, NOT_RECONCILED)


def _is_explained(
    condition: _Condition, pool: ParsedPool, failing_classes: set[str], has_stuck_claims: bool
) -> bool:
    """Whether the finding on the pool's class, or on its claims, gives the cause of this."""
    if condition.type == "NodeClassReady" and condition.reason not in _CLASS_IS_GONE:
        return pool.class_ref["name"].text in failing_classes
    return condition.type == "NodeRegistrationHealthy" and has_stuck_claims


def _at_limit(pool: ParsedPool) -> Iterator[Finding]:
    """Karpenter launches a type only if a whole node of it fits under every limit."""
    in_use = Field.of(pool.document)["status"]["resources"]
    limits = pool.spec["limits"].entries()
    left = {
        name: limit - used
        for name, field in limits.items()
        if (used := amount(name, in_use[name].raw)) and (limit := amount(name, field.raw))
    }
    if not left:
        return
    if pool.on_ec2:
        settings = pool.node_class.estimated_settings if pool.node_class else NodeSettings()
        sizes = [
            share_of_limits(instance, settings) for instance in iter_types(candidates_or_all(pool))
        ]
    else:
        sizes = [dict.fromkeys(left, 1)]
    if any(all(size.get(name, 0) <= room for name, room in left.items()) for size in sizes):
        return
    full = [name for name in left if all(size.get(name, 0) > left[name] for size in sizes)]
    usage = (f"{in_use[name].raw} of {limits[name].raw} {name}" for name in full or left)
    yield AT_LIMIT.at(
        limits[next(iter(full or left))].place,
        f"{pool.title} is at its limit, and launches no more nodes",
        f"it uses {listed(usage)}, which leaves no room for its smallest instance type",
        "Raise the limit, or let another pool take the pending pods.",
    )


# One pool's claims by step and reason, each with its name and its condition.
_StuckClaims = dict[tuple[str, str], list[tuple[str, _Condition]]]


def _stuck_claims(claims: Iterable[Document]) -> dict[str, _StuckClaims]:
    by_pool: dict[str, _StuckClaims] = defaultdict(lambda: defaultdict(list))
    for claim in claims:
        metadata = Field.of(claim)["metadata"]
        steps = _STARTING if metadata["deletionTimestamp"].absent else _ENDING
        pending = {each.type: each for each in _conditions(claim) if each.status != "True"}
        first = next((pending[step] for step in steps if step in pending), None)
        if first and first.reason != _NO_REASON_YET:
            pool = metadata["labels"][NODE_POOL].text or ""
            by_pool[pool][first.type, first.reason].append((claim.name, first))
    return by_pool


def _claim_findings(pool: str, stuck: _StuckClaims) -> Iterator[Finding]:
    for step, outcome in (_STARTING | _ENDING).items():
        for claims in (claims for (its_step, _), claims in stuck.items() if its_step == step):
            names = listed((f'"{name}"' for name, _ in claims), most=3)
            owner = f' of NodePool "{pool}"' if pool else ""
            plural, verb = ("s", "have") if len(claims) > 1 else ("", "has")
            summary = f"NodeClaim{plural} {names}{owner} {verb} {outcome}"
            condition = claims[0][1]
            cause, remedy = REASONS.get(condition.reason, ("", READ_THE_LOG))
            if step != "Launched" and condition.status == "Unknown":
                remedy = f"This is normal for a few minutes. {remedy}"
            yield _finding(STUCK_CLAIM, condition, summary, (cause, remedy))
