"""Whether two sides can be compared. What was misread would show as a deletion, or as no change."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from karpenter_constructs._checks.rules.references import DUPLICATE_NAME, NO_NAME
from karpenter_constructs._checks.schema import schema_findings
from karpenter_constructs._checks.schema.faults import UNKNOWN_FIELD
from karpenter_constructs._checks.versions import Versions, check_versions
from karpenter_constructs._model.deployment import DeployedObject, Deployment, Setting
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import ConfigurationError, Finding, Place, errors_in


def validated(
    old: Deployment, new: Deployment, karpenter: str | None, kubernetes: str | None
) -> tuple[Deployment, Deployment]:
    """The sides with their versions filled in. Raises ConfigurationError with every error."""
    errors = errors_in(check_versions(None, kubernetes).findings)
    sides = _with_version([old, new], "karpenter_version", karpenter)
    old, new = _with_version(sides, "kubernetes_version", kubernetes)
    for side, other in ((old, new), (new, old)):
        versions = _versions(side.cluster.karpenter_version or other.cluster.karpenter_version)
        errors += errors_in([*side.findings, *versions.findings, *_check(side, versions)])
    if errors:
        raise ConfigurationError(dict.fromkeys(errors))
    if new.cluster.karpenter_version is None:
        new = replace(
            new, cluster=replace(new.cluster, karpenter_version=old.cluster.karpenter_version)
        )
    return old, new


def _with_version(sides: list[Deployment], key: str, version: str | None) -> list[Deployment]:
    """A version that is given never hides an upgrade between the two sides."""
    if version is None:
        return sides
    old, new = (getattr(side.cluster, key) for side in sides)
    given = Setting(version, Place(path=key))
    chosen = (
        (given, given) if old and new and old.value == new.value else (old or given, new or given)
    )
    changes: list[dict[str, Any]] = [{key: setting} for setting in chosen]
    return [
        replace(side, cluster=replace(side.cluster, **change))
        for side, change in zip(sides, changes, strict=True)
    ]


def _versions(karpenter: Setting | None) -> Versions:
    if karpenter is None:
        return check_versions(None)
    return check_versions(karpenter.value, karpenter_place=karpenter.place)


def _check(side: Deployment, versions: Versions) -> Iterator[Finding]:
    seen: set[tuple[str, str]] = set()
    for each in side.objects:
        document = each.document
        findings = schema_findings(document, versions.karpenter) if each.is_shown else []
        if each.clear_spec is not None:
            findings += _check_sensitive(each, versions)
        # A construct passes on the fields of `extra`, which may be newer than this library.
        yield from (found for found in findings if not (each.may_have_extra and _is_extra(found)))
        if not document.name:
            summary, cause = f"this {document.kind} has no name", "objects are compared by name"
            yield NO_NAME.at(document.place("metadata"), summary, cause, "Give it metadata.name.")
        elif (document.kind, document.name) in seen:
            yield DUPLICATE_NAME.at(
                document.place("metadata", "name"),
                f"{document.title} is there twice",
                "objects are compared by name",
                "Compare one cluster's objects at a time.",
            )
        seen.add((document.kind, document.name))


def _is_extra(finding: Finding) -> bool:
    return finding.code == UNKNOWN_FIELD.name


def _check_sensitive(each: DeployedObject, versions: Versions) -> list[Finding]:
    """Without the findings' own words, which quote values."""
    document = each.document
    clear = Document({**document.body, "spec": each.clear_spec}, document.origin)
    return [
        replace(
            finding,
            summary=f"{document.title} is not valid",
            cause="the details are not shown, since it holds sensitive values",
            remedy="Run check on its source.",
            path=document.place("spec").path,
        )
        for finding in schema_findings(clear, versions.karpenter)
    ]
