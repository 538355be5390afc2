"""Whether two sides can be compared, and whether the new one still works after an upgrade."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import chain
from operator import getitem
from typing import Any

from karpenter_constructs._checks.engine import check_documents
from karpenter_constructs._checks.rules.references import DUPLICATE_NAME, NO_NAME
from karpenter_constructs._checks.schema.shapes import UNKNOWN_FIELD
from karpenter_constructs._checks.schema.validation import schema_findings, validate
from karpenter_constructs._checks.versions import Versions, check_versions
from karpenter_constructs._diff.answers import Reason, stack_reason
from karpenter_constructs._diff.environments import Environment
from karpenter_constructs._diff.sides import Side
from karpenter_constructs._diff.stack import minor_of
from karpenter_constructs._documents.source import copied
from karpenter_constructs._model.cluster_contents import ClusterContents, DeployedObject, Setting
from karpenter_constructs._model.codes import entry_of
from karpenter_constructs._model.findings import (
    Code,
    ConfigurationError,
    FieldPath,
    Finding,
    Place,
    errors_in,
)
from karpenter_constructs._model.releases.versions import NEWEST, Minor
from karpenter_constructs._model.unknowns import KNOWN_AFTER_APPLY, reference
from karpenter_constructs._terraform.json_syntax.resources import release_not_used

OLD_SIDE_ERROR = Code("diff/old-side-error")

_INVALID = reference("invalid")


class Validation:
    """Collects the errors of both sides. One that only the old side has is a warning."""

    def __init__(self, old: Side, new: Side, karpenter: str | None, kubernetes: str | None) -> None:
        self._old, self._karpenter, self._kubernetes = old, karpenter, kubernetes
        before, after = _errors_of(old, new), _errors_of(new, old)
        self._errors = [*errors_in(check_versions(None, kubernetes).findings), *after]
        self._errors += filter(_stops_comparison, before)
        self._unread = [each for each in before if not _stops_comparison(each)]
        self.warnings = list(map(_as_warning, self._unread))

    def validated(self, environment: Environment) -> Environment:
        """Both sides with their versions filled in, and the old side's invalid fields unknown."""
        sides = [environment.old, environment.new]
        sides = _with_version(sides, "karpenter_version", self._karpenter)
        old, new = _with_version(sides, "kubernetes_version", self._kubernetes)
        release = new.cluster.karpenter_version or old.cluster.karpenter_version
        new = replace(new, cluster=replace(new.cluster, karpenter_version=release))
        before, after = _versions(old.cluster.karpenter_version or release), _versions(release)
        stated = environment.new.cluster.unusable_release or release
        is_used = stated is release and minor_of(release)
        if stated and new.objects and not (is_used or self._karpenter):
            self.warnings.append(release_not_used(stated, after.karpenter))
        self._errors += errors_in([*after.findings, *_name_errors(new)])
        self._errors += (error for each in new.objects for error in _errors(each, after.karpenter))
        faults = errors_in([*before.findings, *_name_errors(old)])
        self._unread += faults
        objects = []
        for each in old.objects:
            faults += (errors := _errors(each, before.karpenter))
            refused = validate(each.document, before.karpenter)[1] if errors else set()
            # An object of a misspelt kind, or with an invalid name, is not found on the new side.
            if any(path[:1] != ("spec",) for path in refused):
                self._unread += errors
            objects.append(_with_unknowns(each, refused, before.karpenter) if errors else each)
        self.warnings += map(_as_warning, faults)
        return environment._replace(old=replace(old, objects=objects), new=new)

    def raise_errors(self) -> None:
        if self._errors:
            errors = (with_files_as(each, self._old) for each in self._errors)
            raise ConfigurationError(dict.fromkeys(errors))

    def doubts(self) -> list[Reason]:
        """A reason if the old side was read only in part, since what is missing may have nodes."""
        if not self._unread:
            return []
        first = with_files_as(self._unread[0], self._old)
        place = Setting(None, Place(file=first.file, line=first.line))
        message = "The old side has an error here, so what runs now is not known."
        return [stack_reason(first.path, place, place, "all", message)]


def with_files_as(finding: Finding, side: Side) -> Finding:
    """The finding with the side's files named as the user knows them."""
    file = finding.file and side.shown_as(finding.file)
    return replace(finding, file=file, cause=side.shown_as(finding.cause))


def _errors_of(side: Side, other: Side) -> list[Finding]:
    """A side's errors. A Terraform file that is the same on both sides need not be understood."""
    changed = (e for text, e in side.unread_source.items() if text not in other.unread_source)
    return errors_in(dict.fromkeys(chain(side.findings, *changed)))


def _stops_comparison(error: Finding) -> bool:
    entry = entry_of(error.code)
    # With no line, it is about the path or the data that was given.
    is_of_the_call = not error.line and (entry.is_about_text or entry.is_about_argument)
    return is_of_the_call or entry.stops_diff


def _as_warning(error: Finding) -> Finding:
    place = Place(file=error.file, line=error.line, construct=error.construct, path=error.path)
    remedy = "To be sure of what runs now, compare a plan or a dump of the cluster."
    return OLD_SIDE_ERROR.at(place, f"on the old side, {error.summary}", error.cause, remedy)


def _with_version(
    sides: list[ClusterContents], key: str, version: str | None
) -> list[ClusterContents]:
    """Fill in a version.

    One that is given as an option never hides an upgrade between the two sides.
    """
    if version is None:
        return sides
    old, new = (getattr(side.cluster, key) for side in sides)
    is_unchanged = old and new and old.value == new.value
    given: dict[str, Any] = {key: Setting(version, Place(path=key))}
    return [
        side if own and not is_unchanged else replace(side, cluster=replace(side.cluster, **given))
        for side, own in zip(sides, (old, new), strict=True)
    ]


def _versions(karpenter: Setting | None) -> Versions:
    stated = karpenter or Setting(None, Place())
    return check_versions(stated.value, karpenter_place=stated.place)


def _name_errors(side: ClusterContents) -> Iterator[Finding]:
    seen: set[str] = set()
    for document in (each.document for each in side.objects):
        if not document.name:
            summary, cause = f"this {document.kind} has no name", "objects are compared by name"
            yield NO_NAME.at(document.place("metadata"), summary, cause, "Give it metadata.name.")
        elif document.title in seen:
            yield DUPLICATE_NAME.at(
                document.place("metadata", "name"),
                f"{document.title} is there twice",
                "objects are compared by name",
                "Compare one cluster's objects at a time.",
            )
        seen.add(document.title)


def _errors(each: DeployedObject, release: Minor) -> list[Finding]:
    """Why the API server would refuse the object."""
    document = each.document
    shown = schema_findings(document, release) if each.is_shown else []
    findings = list(shown)
    if each.clear_spec is not None:
        clear = each.with_spec(each.clear_spec).document
        # Under a sensitive mark even a key may be secret. Free text is hidden with its key shown.
        in_free_text = schema_findings(document.unmasked(), release) if document.clear_body else []
        findings += (
            # The finding's own words quote values.
            replace(
                finding,
                summary=f"{document.title} is not valid",
                cause="the details are not shown, since it holds sensitive values",
                remedy="Run check on its source, or pass --show-values.",
                path=finding.path if finding in in_free_text else document.place("spec").path,
            )
            for finding in schema_findings(clear, release)
            if finding not in shown
        )
    # A construct passes on the fields of `extra`, which may be newer than this library.
    return [
        f for f in errors_in(findings) if not (each.may_have_extra and f.code == UNKNOWN_FIELD.name)
    ]


def _with_unknowns(each: DeployedObject, refused: set[FieldPath], release: Minor) -> DeployedObject:
    """The object with an unknown value for each invalid field, since no cluster holds those."""
    body: Any = copied(each.document.body)
    for path in sorted(refused, key=len, reverse=True):
        with suppress(LookupError, TypeError):
            reduce(getitem, path[:-1], body)[path[-1]] = _INVALID
    mended = each.with_body(body)
    if each.clear_spec is not None or validate(mended.document, release)[0]:
        return each.with_spec(KNOWN_AFTER_APPLY)
    return mended


def upgrade_findings(old: ClusterContents, new: ClusterContents) -> list[Finding]:
    """The errors that objects have under the new versions, and did not have under the old."""
    before, after = (
        (minor_of(side.cluster.karpenter_version), minor_of(side.cluster.kubernetes_version))
        for side in (old, new)
    )
    if not any(one and other and one != other for one, other in zip(before, after, strict=True)):
        return []
    documents = [each.document for each in new.objects if each.is_shown]
    ignore = new.cluster.ignored_codes
    were, are = (
        errors_in(check_documents(documents, karpenter=k or NEWEST, kubernetes=c, ignore=ignore))
        for k, c in (before, after)
    )
    known = {(each.code, each.file, each.line, each.path) for each in were}
    return [each for each in are if (each.code, each.file, each.line, each.path) not in known]
