"""Every rule, on one cluster's set of documents."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from karpenter_constructs._checks import rules
from karpenter_constructs._checks.rules.references import link_classes
from karpenter_constructs._checks.schema import schema_findings
from karpenter_constructs._checks.silencing import judge_codes, read_annotation, silence
from karpenter_constructs._checks.subjects import NodeClass, Overlay, Pool, Subject, Target
from karpenter_constructs._checks.versions import known_release
from karpenter_constructs._model.documents import Document, Origin
from karpenter_constructs._model.findings import FieldPath, Finding, Place, by_line
from karpenter_constructs._model.releases.versions import NEWEST, Minor

S = TypeVar("S", bound=Subject)

_SUBJECTS: dict[str, type[Subject]] = {
    "NodePool": Pool,
    "EC2NodeClass": NodeClass,
    "NodeOverlay": Overlay,
}


def judge(
    documents: Iterable[Document],
    *,
    karpenter: Minor = NEWEST,
    kubernetes: Minor | None = None,
    ignore: Collection[str] = (),
    deploying: bool = False,
) -> list[Finding]:
    """All that is wrong with the documents, in their order.

    Args:
        documents: The pools, classes and overlays of one cluster.
        karpenter: The release to judge for.
        kubernetes: The cluster's version; if None, the newest that the release supports.
        ignore: Codes to silence for every object.
        deploying: Whether the documents go to the cluster as they stand, with no envsubst between.
    """
    target = Target(known_release(karpenter), kubernetes, deploying)
    found = dict(_admit(document, target) for document in documents)
    pools, classes, overlays = _only(Pool, found), _only(NodeClass, found), _only(Overlay, found)
    link_classes(pools, classes)

    for pool in pools:
        found[pool] += rules.judge_pool(pool)
    for node_class in classes:
        found[node_class] += rules.judge_class(node_class)
    for overlay in overlays:
        found[overlay] += rules.judge_overlay(overlay)
    for subject, finding in rules.judge_set(pools, classes, overlays):
        found[subject].append(finding)

    findings = list(judge_codes(ignore, Place(path="ignore")))
    for subject, its_findings in found.items():
        findings += silence(by_line(its_findings), subject.silenced)
    return silence(findings, ignore)


@dataclass(frozen=True, slots=True)
class _NotingOrigin:
    """Notes the fields that the schema complains of, since a finding has only the user's path."""

    origin: Origin
    paths: set[FieldPath] = field(default_factory=set)

    def locate(self, path: FieldPath) -> Place:
        self.paths.add(path)
        return self.origin.locate(path)


def _admit(document: Document, target: Target) -> tuple[Subject, list[Finding]]:
    noting = _NotingOrigin(document.origin)
    findings = schema_findings(Document(document.body, noting), target.karpenter)
    subject = _SUBJECTS.get(document.kind, Subject)(document, noting.paths, target)
    return subject, [*findings, *read_annotation(subject)]


def _only(kind: type[S], subjects: Iterable[Subject]) -> list[S]:
    return [subject for subject in subjects if isinstance(subject, kind)]
