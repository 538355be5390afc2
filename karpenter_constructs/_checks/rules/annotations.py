"""Annotations that are meant to prevent disruption, and that Karpenter does not read."""

from collections.abc import Iterator

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedPool
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.durations import parse_duration
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.releases.versions import Minor

NO_EFFECT = Code("disruption/annotation-no-effect")

_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_REMOVED = ("karpenter.sh/do-not-evict", "karpenter.sh/do-not-consolidate")
_PLAIN_VALUES = ("true", "false", None)
_DURATIONS_SINCE = Minor(1, 12)


def in_pool(pool: ParsedPool) -> Iterator[Finding]:
    summary = f"an annotation of {pool.title} does not protect its nodes"
    yield from _unread(summary, pool.metadata, pool.spec["template"], takes_duration=False)


def in_workload(document: Document, karpenter: Minor) -> Iterator[Finding]:
    root = Field.of(document)
    owner = root["spec"]["jobTemplate"] if document.kind == "CronJob" else root
    template = root if document.kind == "Pod" else owner["spec"]["template"]
    if isinstance(template.raw, dict):
        summary = f"an annotation of {document.title} does not protect its pods"
        takes_duration = karpenter >= _DURATIONS_SINCE
        yield from _unread(summary, root["metadata"], template, takes_duration=takes_duration)


def _unread(
    summary: str, metadata: Field, template: Field, *, takes_duration: bool
) -> Iterator[Finding]:
    annotations = template["metadata"]["annotations"]
    if (value := annotations[_DO_NOT_DISRUPT]).absent:
        for key in _REMOVED:
            if str(annotations[key].raw).lower() == "true":
                cause, remedy = f"Karpenter 1.x does not read {key}", f"Write {_DO_NOT_DISRUPT}."
                yield NO_EFFECT.at(annotations[key].place, summary, cause, remedy)
        if (misplaced := metadata["annotations"][_DO_NOT_DISRUPT]).text not in (None, "false"):
            cause = "Karpenter reads it only on pods and nodes, which do not inherit it from here"
            remedy = "Move it to the template's metadata.annotations."
            yield NO_EFFECT.at(misplaced.place, summary, cause, remedy)
    elif not (takes_duration and parse_duration(value.text)) and value.text not in _PLAIN_VALUES:
        cause = f'Karpenter does not read "{value.text}" as true'
        remedy = f'Write "true". On a pod, {_DURATIONS_SINCE} and later take a duration too.'
        yield NO_EFFECT.at(value.place, summary, cause, remedy)
