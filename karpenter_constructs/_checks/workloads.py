"""Workloads that keep Karpenter from removing nodes, or that only seem to protect their pods."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from karpenter_constructs._checks.engine import silence
from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import silenced_codes
from karpenter_constructs._checks.rules.disruption import DURATIONS_SINCE, unread_annotations
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.selection import Constraint
from karpenter_constructs._model.wording import listed

NO_EVICTION = Code("workloads/no-eviction")

BUDGET_KIND = "PodDisruptionBudget"
_REPLICATED = ("Deployment", "StatefulSet", "ReplicaSet", "Rollout")
# What says how many pods a budget covers.
REPLICA_KINDS = (*_REPLICATED, "HorizontalPodAutoscaler", "ScaledObject")

_PERCENT = re.compile(r"(\d{1,3})%", re.ASCII)


class _ReplicatedPods(NamedTuple):
    title: str
    labels: dict[str, str]
    replicas: int | None  # the fewest that it runs with; None if that is not known
    is_autoscaled: bool


_ByLabel = dict[tuple[str, ...], list[_ReplicatedPods]]


def annotation_findings(documents: Iterable[Document], karpenter: Minor) -> Iterator[Finding]:
    takes_duration = karpenter >= DURATIONS_SINCE
    for document in documents:
        root = Field.of(document)
        owner = root["spec"]["jobTemplate"] if document.kind == "CronJob" else root
        template = root if document.kind == "Pod" else owner["spec"]["template"]
        if isinstance(template.raw, dict):
            summary = f"an annotation of {document.title} does not protect its pods"
            found = unread_annotations(summary, root, template, takes_duration=takes_duration)
            yield from silence(found, silenced_codes(root))


def budget_findings(budgets: Sequence[Document], others: Sequence[Document]) -> Iterator[Finding]:
    """Findings for PodDisruptionBudgets that keep nodes from being drained.

    `others` are the input's objects of `REPLICA_KINDS`.
    """
    by_label = _workloads_by_label(others)
    first_budget: dict[tuple[int, PurePath], Document] = {}
    for budget in budgets:
        root = Field.of(budget)
        covered = _covered(root, by_label)
        problem = _allows_no_eviction(root["spec"], covered)
        # Budgets in different folders may be for different clusters.
        folder = PurePath(budget.place().file or "").parent
        for workload in covered:
            other = first_budget.setdefault((id(workload), folder), budget)
            if other.name != budget.name and not problem:
                cause = f"{other.title} covers {workload.title} too, and a pod may have only one"
                problem = root["spec"]["selector"], cause, "Remove one, or narrow the selectors."
        if problem:
            field, cause, remedy = problem
            summary = f"{budget.title} allows no eviction, so its pods' nodes are never drained"
            finding = NO_EVICTION.at(field.place, summary, cause, remedy)
            yield from silence([finding], silenced_codes(root))


def _namespace(root: Field) -> str:
    return str(root["metadata"]["namespace"].raw or "default")


def _labels(labels: Field) -> dict[str, str]:
    return {key: str(field.raw) for key, field in labels.entries().items()}


def _workloads_by_label(documents: Sequence[Document]) -> _ByLabel:
    """Index workloads by namespace and by label, so that a budget need not try them all."""
    minimums: dict[tuple[str, str | None, str | None], int | None] = {}
    for document in documents:
        root = Field.of(document)
        if not (target := root["spec"]["scaleTargetRef"]).absent:
            is_keda = document.kind == "ScaledObject"
            least = root["spec"]["minReplicaCount" if is_keda else "minReplicas"]
            scaled = (_namespace(root), target["kind"].text or "Deployment", target["name"].text)
            minimums[scaled] = 1 if least.absent else least.integer
    index = defaultdict(list)
    for document in documents:
        root = Field.of(document)
        if document.kind in _REPLICATED and root["metadata"]["ownerReferences"].absent:
            namespace, replicas = _namespace(root), root["spec"]["replicas"]
            identity = (namespace, document.kind, document.name)
            count = minimums.get(identity, 1 if replicas.absent else replicas.integer)
            labels = _labels(root["spec"]["template"]["metadata"]["labels"])
            workload = _ReplicatedPods(document.title, labels, count, identity in minimums)
            for label in ((), *labels.items()):
                index[namespace, *label].append(workload)
    return dict(index)


def _covered(budget: Field, by_label: _ByLabel) -> list[_ReplicatedPods]:
    selector = budget["spec"]["selector"]
    if not (isinstance(selector.raw, dict) and selector.is_known):
        return []
    labels = _labels(selector["matchLabels"]).items()
    constraints = [Constraint.label(key, value) for key, value in labels]
    for field in selector["matchExpressions"].items():
        if not (constraint := Constraint.read(field.raw)):
            return []
        constraints.append(constraint)
    keys = [(_namespace(budget), *label) for label in labels or [()]]
    return [
        workload
        for workload in min((by_label.get(key, []) for key in keys), key=len)
        if all(each.allowed.has(workload.labels.get(each.key)) for each in constraints)
    ]


def _allows_no_eviction(
    spec: Field, covered: Sequence[_ReplicatedPods]
) -> tuple[Field, str, str] | None:
    most, least = spec["maxUnavailable"], spec["minAvailable"]
    if most.integer == 0 or most.text == "0%":
        return most, f"maxUnavailable is {most.raw}", "Write maxUnavailable: 1."
    if least.text == "100%":
        return least, "minAvailable is 100%", "Write maxUnavailable: 1 in its place."
    if any(workload.replicas is None for workload in covered):
        return None
    pods = sum(workload.replicas or 0 for workload in covered)
    percent = _PERCENT.fullmatch(least.text or "")
    needed = math.ceil(int(percent[1]) * pods / 100) if percent else least.integer
    if not (pods and needed and needed >= pods):
        return None
    cause = (
        f"minAvailable is {least.raw}{f', which rounds up to {needed}' if percent else ''}, and "
        f"{listed(workload.title for workload in covered)} "
        f"{'has' if len(covered) == 1 else 'have'} {pods} {'replicas' if pods > 1 else 'replica'}"
    )
    if any(workload.is_autoscaled for workload in covered):
        cause += " at the autoscaler's minimum"
    return least, cause, "Run more replicas, or write maxUnavailable: 1 in its place."
