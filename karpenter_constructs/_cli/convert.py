"""The `convert` command."""

from collections.abc import Iterator

import click

from karpenter_constructs._arguments.scope import REPORTED
from karpenter_constructs._checks.engine import check_documents, silence
from karpenter_constructs._cli.options import (
    files_argument,
    karpenter_version_option,
    kubernetes_version_option,
)
from karpenter_constructs._cli.report import counted, coverage_lines, report, tally
from karpenter_constructs._documents.unread import not_read, unread_as_errors
from karpenter_constructs._documents.yaml_writer import to_yaml_stream
from karpenter_constructs._migration.conversion import ClusterFacts, with_placeholders
from karpenter_constructs._model.ami_families import HELD_VERSION
from karpenter_constructs._model.codes import entry_of
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Finding, errors_in, printable
from karpenter_constructs._model.plain_data import map_texts, texts_in
from karpenter_constructs._model.unknowns import TEMPLATE_OUTPUT, variable
from karpenter_constructs._stack.inputs import load
from karpenter_constructs._stack.markers import Facts, with_facts

_HELD_AS_LATEST = (
    "Karpenter takes no alias without a version, so this has @latest. Pin a version, or remove "
    "@latest again in a file that you list under manifests."
)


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
    loaded = load(
        files, cluster_name=cluster_name, role=role, substitute=substitute, shows_values=True
    )
    inputs = loaded.one_cluster()
    inputs.documents = [each.unmasked() for each in inputs.documents]
    inputs.findings += unread_as_errors(_left_to_templates(inputs.documents))
    if loaded.stack and any(map(_has_refused_value, inputs.documents)):
        inputs.findings += (f for f in errors_in(loaded.stack.findings) if f not in inputs.findings)
    versions = loaded.versions(karpenter_version, kubernetes_version)
    checked = check_documents(
        inputs.documents, karpenter=versions.karpenter, kubernetes=versions.kubernetes
    )
    findings = [*inputs.findings, *silence([*versions.findings, *checked], loaded.ignored_codes)]
    report(findings, err=True)
    is_refused = any(entry_of(each.code).is_refused_by_server for each in errors_in(checked))
    if errors_in(inputs.findings) or is_refused:
        click.echo(f"Converted nothing: {tally(findings)}.", err=True)
        raise click.exceptions.Exit(1)

    placeholders: set[str] = set()
    bodies = [document.body for document in inputs.documents]
    if loaded.stack:
        bodies = with_facts(bodies, _by_discovery(loaded.stack.settings.name, role))
    if any(HELD_VERSION in text for _, text in texts_in(bodies)):
        bodies = map_texts(bodies, lambda text: text.replace(HELD_VERSION, "latest"))
        click.echo(_HELD_AS_LATEST, err=True)
    bodies = with_placeholders(bodies, placeholders)
    # Bytes, so that the manifests are UTF-8 whatever the locale.
    click.echo(to_yaml_stream(bodies).encode(), nl=False)
    if placeholders:
        names = ", ".join(sorted(placeholders))
        click.echo(f"Fill in {names} before applying; see --cluster-name and --role.", err=True)
    for line in coverage_lines(inputs):
        click.echo(printable(line), err=True)
    if bodies:
        click.echo(f"Converted {counted(len(bodies), 'object')}: {tally(findings)}.", err=True)
    else:
        click.echo("Found nothing to convert: no pool or class was read.", err=True)


def _by_discovery(cluster_name: str, role: str | None) -> Facts:
    """Select by the discovery tag, in place of what a stack would take from its resources."""
    cluster = ClusterFacts.by_discovery(cluster_name, role or variable("karpenter_node_role"))
    return {
        "node_iam_role_name": lambda: cluster.role,
        "instance_profile_name": lambda: variable("karpenter_instance_profile"),
        "windows_node_iam_role_name": lambda: variable("karpenter_windows_node_role"),
        "windows_instance_profile_name": lambda: variable("karpenter_windows_instance_profile"),
        "subnet_terms": lambda: cluster.private_subnets,
        "public_subnet_terms": lambda: cluster.public_subnets,
        "security_group_terms": lambda: cluster.security_groups,
    }


def _has_refused_value(document: Document) -> bool:
    """Whether a stand-in for a value that the config file got wrong would be printed."""
    return any(REPORTED in text for _, text in texts_in(document.body))


def _left_to_templates(documents: list[Document]) -> Iterator[Finding]:
    """Errors for the values that a template writes.

    `check` can pass over such a value, but printing the object would lose it.
    """
    for document in documents:
        for path, text in texts_in(document.body):
            if TEMPLATE_OUTPUT in text:
                remedy = "Convert the rendered file, such as the output of `helm template`."
                yield not_read(document.place(*path), "a template writes this value", remedy)
