"""The `--ignore` option."""

import click

from karpenter_constructs._checks.parsed import split_codes
from karpenter_constructs._checks.silencing import why_not_silenceable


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
