"""The `convert` command."""

import sys
from collections.abc import Iterator

import click

from karpenter_constructs._checks.engine import check_documents
from karpenter_constructs._checks.silencing import silence
from karpenter_constructs._cli.coverage import coverage_lines
from karpenter_constructs._cli.options import (
    files_argument,
    karpenter_version_option,
    kubernetes_version_option,
)
from karpenter_constructs._cli.report import counted, report, tally
from karpenter_constructs._cli.versions import versions_of
from karpenter_constructs._formats.inputs import read_inputs
from karpenter_constructs._formats.placeholders import with_placeholders
from karpenter_constructs._formats.templates import UNKNOWN_VALUE
from karpenter_constructs._formats.unread import not_read, unread_as_errors
from karpenter_constructs._formats.yaml_writer import to_yaml_stream
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Finding, errors_in, printable
from karpenter_constructs._model.plain_data import texts_in


@click.command()
@files_argument
@click.option(
    "--cluster-name",
    metavar="N",
    help="The cluster's name, where the input lacks it. Also fills ${CLUSTER_NAME}.",
)
@click.option("--role", metavar="R", help="The name of the nodes' role, where the input has none.")
@karpenter_version_option
@kubernetes_version_option
def convert(
    files: tuple[str, ...],
    cluster_name: str | None,
    role: str | None,
    karpenter_version: str | None,
    kubernetes_version: str | None,
) -> None:
    """Print Cloud Posse, sak, v1alpha5 and v1beta1 pools as v1 manifests.

    What changed goes to standard error. A FILE may be a folder, or - for standard input. Exits
    with 1, and prints no manifest, if an input cannot be converted or the API server would
    refuse the result.
    """
    substitute = {"CLUSTER_NAME": cluster_name} if cluster_name else {}
    inputs = read_inputs(files, cluster_name=cluster_name, role=role, substitute=substitute)
    inputs.findings += unread_as_errors(_left_to_templates(inputs.documents))
    versions = versions_of(inputs, karpenter_version, kubernetes_version)
    checked = check_documents(
        inputs.documents, karpenter=versions.karpenter, kubernetes=versions.kubernetes
    )
    findings = [*inputs.findings, *silence([*versions.findings, *checked], inputs.ignored_codes)]
    report(findings, err=True)
    if errors_in(inputs.findings) or any(f.code.startswith("schema/") for f in errors_in(checked)):
        click.echo(f"Converted nothing: {tally(findings)}.", err=True)
        raise click.exceptions.Exit(1)

    placeholders: set[str] = set()
    bodies = [with_placeholders(document.body, placeholders) for document in inputs.documents]
    # Bytes, so that the manifests are UTF-8 whatever the locale.
    sys.stdout.buffer.write(to_yaml_stream(bodies).encode())
    sys.stdout.flush()
    if placeholders:
        names = ", ".join(sorted(placeholders))
        click.echo(f"Fill in {names} before applying; see --cluster-name and --role.", err=True)
    for line in coverage_lines(inputs):
        click.echo(printable(line), err=True)
    if bodies:
        click.echo(f"Converted {counted(len(bodies), 'object')}: {tally(findings)}.", err=True)
    else:
        click.echo("Found nothing to convert: no pool or class was read.", err=True)


def _left_to_templates(documents: list[Document]) -> Iterator[Finding]:
    """`check` can pass over a value that a template writes, but printing would lose it."""
    for document in documents:
        for path, text in texts_in(document.body):
            if UNKNOWN_VALUE in text:
                remedy = "Convert the rendered file, such as the output of `helm template`."
                yield not_read(document.place(*path), "a template writes this value", remedy)
