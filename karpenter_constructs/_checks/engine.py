"""Runs the schema and every rule on one cluster's documents, less the codes that are silenced."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from karpenter_constructs._checks import rules
from karpenter_constructs._checks.parsed import CLASS_KIND, IGNORE_ANNOTATION, ParsedSet, Target
from karpenter_constructs._model.codes import all_entries, entry_of
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, FieldPath, Finding, Place, by_line
from karpenter_constructs._model.releases.versions import NEWEST, OLDEST, Minor
from karpenter_constructs._model.wording import did_you_mean

CANNOT_SILENCE = Code("ignore/invalid-code")


def check_documents(
    documents: Iterable[Document],
    *,
    other_sets: Iterable[Document] = (),
    karpenter: Minor = NEWEST,
    kubernetes: Minor | None = None,
    ignore: Collection[str] = (),
    deploying: bool = False,
    extra_rules: Iterable[rules.SetRule] = (),
) -> list[Finding]:
    """All that is wrong with the documents, in their order.

    Args:
        documents: The pools, classes and overlays of one cluster.
        other_sets: Objects that are checked elsewhere, and whose classes the pools may use.
        karpenter: The release to check for.
        kubernetes: The cluster's version; if None, the newest that the release supports.
        ignore: Codes to silence for every object.
        deploying: Whether the documents go to the cluster as they are, with no envsubst in between.
        extra_rules: Rules that know more than the documents, such as the stack's network.
    """
    documents = list(documents)
    own = {each.name for each in documents if each.kind == CLASS_KIND}
    borrowed = (each for each in other_sets if each.kind == CLASS_KIND and each.name not in own)
    documents += (Document(each.body, _OtherSet()) for each in borrowed)
    target = Target(max(karpenter, OLDEST), kubernetes, deploying)
    set_rules = (*rules.SET_RULES, *extra_rules)
    findings = _findings(ParsedSet(documents, target), set_rules, ignore)
    if not any(each.clear_body for each in documents):
        return findings
    # Hidden text is checked too. A finding that is the same without that text cannot quote it.
    clear = [each.unmasked() for each in documents]
    in_full, harmless = _findings(ParsedSet(clear, target), set_rules, ignore), set(findings)
    return list(dict.fromkeys(e if e in harmless else _without_details(e) for e in in_full))


def _without_details(finding: Finding) -> Finding:
    return replace(
        finding,
        summary="an object has a fault whose details are not shown",
        cause="Terraform marks the manifest as sensitive, and the details may quote a secret",
        remedy=f"Run check on its source, or see `karpenter-constructs code {finding.code}`.",
    )


def _findings(
    parsed: ParsedSet, set_rules: Sequence[rules.SetRule], ignore: Collection[str]
) -> list[Finding]:
    found = {each: list(each.schema_findings) for each in parsed.objects}
    for each in parsed.objects:
        if each.silenced:
            annotation = each.metadata["annotations"][IGNORE_ANNOTATION]
            found[each] += check_codes(each.silenced, annotation.place)
        found[each] += (finding for rule in rules.rules_for(each) for finding in rule(each))
    for set_rule in set_rules:
        for each, finding in set_rule(parsed):
            found[each].append(finding)

    findings = list(check_codes(ignore, Place(path="ignore")))
    for each, its_findings in found.items():
        findings += silence(by_line(its_findings), each.silenced)
    return silence((f for f in findings if f.construct != _OtherSet.PLACE.construct), ignore)


class _OtherSet:
    """The origin of a class that belongs to another set, which has reported its faults."""

    PLACE = Place(construct="<another set>")

    def locate(self, path: FieldPath) -> Place:
        return self.PLACE


def silence(findings: Iterable[Finding], codes: Collection[str]) -> list[Finding]:
    """The findings without the silenced ones.

    A finding that an object was not read, or is refused, cannot be silenced.
    """
    return [each for each in findings if each.code not in codes or _is_unsilenceable(each)]


def _is_unsilenceable(finding: Finding) -> bool:
    entry = entry_of(finding.code)
    is_unread = entry.is_about_reading and finding.severity == "error"
    return is_unread or entry.is_refused_by_server or entry.is_unsilenceable


def why_not_silenceable(code: str) -> tuple[str, str] | None:
    """The cause and the remedy, if naming this code silences nothing."""
    if code not in all_entries():
        remedy = did_you_mean(code, all_entries()) or "Copy the code from its finding's brackets."
        return f'no finding has the code "{code}"', remedy
    if entry_of(code).is_refused_by_server:
        return f"{code} means that the API server refuses the object", "Fix the object instead."
    return None


def check_codes(codes: Iterable[str], place: Place) -> Iterator[Finding]:
    for code in codes:
        if objection := why_not_silenceable(str(code)):
            yield CANNOT_SILENCE.at(place, "a code cannot be silenced", *objection)
