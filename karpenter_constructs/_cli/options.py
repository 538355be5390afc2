"""Arguments and options that commands share."""

import click

from karpenter_constructs._model.releases.versions import NEWEST, parse_minor


def _version(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    """Keeps the text, since a patch can matter: `check_versions` turns it into a release."""
    if text is not None and parse_minor(text) is None:
        raise click.BadParameter(f"{text!r} is not a version such as 1.30 or v1.14.1.")
    return text


# Not click.Path(exists=True): a missing file is a finding, in the format that was asked for.
files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True)

karpenter_version_option = click.option(
    "--karpenter-version",
    metavar="V",
    callback=_version,
    help=f"Karpenter's version. Default: the config file's, else {NEWEST}.",
)

kubernetes_version_option = click.option(
    "--kubernetes-version",
    metavar="V",
    callback=_version,
    help="The cluster's version. Default: the config file's, else the newest that Karpenter "
    "supports.",
)
