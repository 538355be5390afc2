"""The `check` command."""

import sys
from collections.abc import Collection, Iterable
from dataclasses import replace

import click

from karpenter_constructs._checks import workloads
from karpenter_constructs._checks.engine import check_documents, silence
from karpenter_constructs._checks.parsed import Target
from karpenter_constructs._checks.rules.references import DUPLICATE_NAME, MISSING_CLASS
from karpenter_constructs._checks.versions import Versions
from karpenter_constructs._cli.options import (
    files_argument,
    ignore_option,
    karpenter_version_option,
    kubernetes_version_option,
)
from karpenter_constructs._cli.report import (
    FORMATS,
    counted,
    coverage_lines,
    hint_for,
    report,
    tally,
)
from karpenter_constructs._documents.manifests import is_karpenters
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.text import STANDARD_INPUT, absolute_path
from karpenter_constructs._inputs.cluster_sets import cluster_sets
from karpenter_constructs._inputs.inputs import Inputs, read_inputs
from karpenter_constructs._inputs.readers import Trait
from karpenter_constructs._model.codes import entry_of
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Finding, errors_in, printable
from karpenter_constructs._stack.inputs import Loaded, load

_REMEDY = (
    "If this comes from a variable's empty default, check the module with its caller or its tfvars."
)


@click.command()
@files_argument
@karpenter_version_option
@kubernetes_version_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(FORMATS),
    default="text",
    show_default=True,
    help="How to print the findings.",
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@ignore_option
def check(
    files: tuple[str, ...],
    karpenter_version: str | None,
    kubernetes_version: str | None,
    output_format: str,
    strict: bool,
    ignore: list[str],
) -> None:
    """Find mistakes in config files, node pools and classes, offline.

    A FILE may be a folder, or - for standard input. Pools are read from YAML, Terraform, Helm
    charts, templates and the output of `kubectl get -o yaml`, and are checked together, as one
    cluster's. Folders that repeat a name count as separate clusters. A config file gets the
    findings of `synth`. To skip files, list them in .karpenter-constructs-ignore, as in .gitignore.
    Exits with 1 if there are errors.
    """
    loaded = load(files, ignore=ignore, karpenter=karpenter_version, kubernetes=kubernetes_version)
    inputs = loaded.everything()
    versions = loaded.versions(karpenter_version, kubernetes_version)
    ignore += loaded.ignored_codes
    loose = _loose_findings(loaded, files, versions, ignore)
    if (
        loaded.loose.files_with(Trait.EMPTY_DEFAULT)
        and errors_in(loose)
        and STANDARD_INPUT not in files
    ):
        again = loaded._replace(loose=read_inputs(files, skips_empty_defaults=True))
        loose = _softened(loose, _loose_findings(again, files, versions, ignore))
    # A stack has checked its own versions.
    if karpenter_version or kubernetes_version or not loaded.stacks:
        loose = silence(versions.findings, ignore) + loose
    if output_format == "text":  # Errors first, or a repository's many warnings bury them.
        loose.sort(key=lambda finding: finding.severity != "error")
    of_stacks = (finding for stack in loaded.stacks for finding in stack.findings)
    # Each once, though several config files may extend one file, or several calls use one module.
    findings = list(dict.fromkeys((*of_stacks, *loose)))
    report(findings, output_format, objects=inputs.documents)
    outcome = _outcome(inputs, findings, str(versions.karpenter), files, len(loaded.stacks))
    click.echo("\n".join([outcome, *map(printable, coverage_lines(inputs))]), err=True)
    if findings and sys.stderr.isatty():
        click.echo(f"For more on a code: karpenter-constructs code {findings[0].code}", err=True)
    if errors_in(findings) or (strict and findings):
        raise click.exceptions.Exit(1)


def _loose_findings(
    loaded: Loaded, files: tuple[str, ...], versions: Versions, ignore: list[str]
) -> list[Finding]:
    """The findings for the objects that no config file deploys."""
    others = _check_other_objects(loaded.everything(), versions)
    findings = silence([*loaded.loose.findings, *others], ignore)
    if loaded.loose.documents or not loaded.stacks:
        findings += _check_clusters(loaded, files, versions, ignore)
    return findings


def _outcome(
    inputs: Inputs, findings: list[Finding], version: str, files: tuple[str, ...], stacks: int
) -> str:
    if inputs.documents:
        objects = counted(len(inputs.documents), "object")
        return f"Checked {objects} for Karpenter {version}: {tally(findings)}."
    if errors_in(inputs.findings):
        return f"Checked nothing, since the input cannot be read: {tally(findings)}."
    hint = hint_for(files, inputs.findings)
    if inputs.unread_files:
        unread = counted(len(inputs.unread_files), "file")
        return f"Checked nothing, and did not read {unread}: {tally(findings)}.{hint}"
    if stacks:
        return f"Checked {counted(stacks, 'config file')} with no pool or class: {tally(findings)}."
    if findings or any(each.data.get("kind") == "NodeClaim" for each in inputs.of(Source)):
        return f"Found no pool or class, and checked the other objects: {tally(findings)}."
    return f"Found nothing to check: no NodePool, EC2NodeClass or NodeOverlay was read.{hint}"


def _check_clusters(
    loaded: Loaded, named_files: Collection[str], versions: Versions, ignore: Collection[str]
) -> list[Finding]:
    """Check the objects that no config file deploys. They may use the classes of one that does.

    What rests on a guess at which objects a cluster has is only a warning.
    """
    inputs = loaded.loose
    deployed = loaded.stacks[0].pools.assembly.checked if len(loaded.stacks) == 1 else []
    sets, notices = cluster_sets(inputs.documents, named_files)
    findings = [
        finding
        for documents in sets
        for finding in check_documents(
            documents,
            other_sets=deployed,
            karpenter=versions.karpenter,
            kubernetes=versions.kubernetes,
            ignore=ignore,
        )
    ]
    unsure = {MISSING_CLASS.name} if inputs.unread_files else set()
    if len(sets) > 1:
        unsure = {MISSING_CLASS.name, DUPLICATE_NAME.name}

    conditional = inputs.files_with(Trait.CONDITION)

    def is_a_guess(finding: Finding) -> bool:
        is_duplicate = finding.code == DUPLICATE_NAME.name
        may_be_off = is_duplicate and absolute_path(finding.file or "") in conditional
        return may_be_off or finding.code in unsure

    return silence(notices, ignore) + [
        replace(finding, severity="warning") if is_a_guess(finding) else finding
        for finding in findings
    ]


def _softened(findings: Iterable[Finding], without_defaults: Iterable[Finding]) -> list[Finding]:
    """Turn an error into a warning if it goes away once empty defaults count as unknown."""
    remaining = set(map(_identity, without_defaults))
    return [
        replace(each, severity="warning", remedy=f"{each.remedy} {_REMEDY}")
        if each.severity == "error"
        and not entry_of(each.code).holds_for_any_value
        and _identity(each) not in remaining
        else each
        for each in findings
    ]


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.file, finding.line, finding.path


def _check_other_objects(inputs: Inputs, versions: Versions) -> list[Finding]:
    findings = []
    parsed = _documents(each for each in inputs.of(Source) if not is_karpenters(each.data))
    if live := _documents(inputs.live_objects) + [
        each for each in parsed if each.kind == "NodeClaim"
    ]:
        from karpenter_constructs._checks.status import status_findings  # Most runs have none.

        findings += status_findings(live, Target(versions.karpenter, versions.kubernetes))
    findings += workloads.annotation_findings(parsed, versions.karpenter)
    if budgets := _documents(inputs.objects_of_kind(workloads.BUDGET_KIND)):
        replicated = _documents(inputs.objects_of_kind(*workloads.REPLICA_KINDS))
        findings += workloads.budget_findings(budgets, replicated)
    return findings


def _documents(sources: Iterable[Source]) -> list[Document]:
    return [Document(source.data, source) for source in sources]
