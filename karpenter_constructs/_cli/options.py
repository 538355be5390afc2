"""Arguments and options that commands share."""

import click

from karpenter_constructs._checks.engine import why_not_silenceable
from karpenter_constructs._checks.parsed import split_codes
from karpenter_constructs._model.releases.versions import NEWEST, parse_minor


def _version(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    """Check a version option. The text is kept whole, since the patch number can matter."""
    if text is not None and parse_minor(text) is None:
        raise click.BadParameter(f"{text!r} is not a version such as 1.30 or v1.14.1.")
    return text


# Not click.Path(exists=True): a missing file is a finding, in the format that was asked for.
files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True)

karpenter_version_option = click.option(
    "--karpenter-version",
    metavar="V",
    callback=_version,
    help=f"Karpenter's version. Default: the config file's or the Helm release's, else {NEWEST}.",
)

kubernetes_version_option = click.option(
    "--kubernetes-version",
    metavar="V",
    callback=_version,
    help="The cluster's version. Default: the config file's, else the newest that Karpenter "
    "supports.",
)


def _codes(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    codes = split_codes(",".join(given))
    for code in codes:
        if objection := why_not_silenceable(code):
            raise click.BadParameter(". ".join(objection))
    return codes


ignore_option = click.option(
    "--ignore",
    metavar="CODE",
    multiple=True,
    callback=_codes,
    help="Silence a code for every object. May be repeated.",
)
