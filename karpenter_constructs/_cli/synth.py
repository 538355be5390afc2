"""The `synth` command."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from karpenter_constructs._cli.options import karpenter_version_option, kubernetes_version_option
from karpenter_constructs._cli.report import report
from karpenter_constructs._model.findings import printable
from karpenter_constructs._model.releases.versions import NEWEST

if TYPE_CHECKING:
    from cdktf import TerraformStack

_DEFAULT_POOL = (
    'The file has no pools, so the cluster gets one named "default". It goes once the file has '
    "node_pools, provisioners or manifests; docs/config.md shows how to keep it."
)


@click.command()
@click.argument("config")
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Write files for a plain Terraform repository. Default: a CDKTF app, in $CDKTF_OUTDIR "
    "or cdktf.out.",
)
@click.option("--module", is_flag=True, help="Write a child module, with no providers.")
@click.option(
    "--check", is_flag=True, help="Write nothing; exit with 1 and a diff if DIR is stale."
)
@click.option("--component", metavar="NAME", help="Atmos files only: which component to write.")
@click.option("--take-over", is_flag=True, help="Atmos files only: take over pools that exist.")
@karpenter_version_option
@kubernetes_version_option
def synth(
    config: str,
    out: Path | None,
    module: bool,
    check: bool,
    component: str | None,
    take_over: bool,
    karpenter_version: str | None,
    kubernetes_version: str | None,
) -> None:
    """Write the Terraform for a config file, or for the pools of an Atmos stack file."""
    if out is None and (module or check):
        raise click.UsageError("--module and --check go with --out DIR.")
    # An App makes its folder at once, and with --out that must not be cdktf.out.
    with tempfile.TemporaryDirectory() as scratch:
        outdir = scratch if out else None
        stack = _build(config, outdir, component, take_over, karpenter_version, kubernetes_version)
        _write(stack, out, module=module, check=check)


def _build(
    path: str,
    outdir: str | None,
    component: str | None,
    take_over: bool,
    karpenter_version: str | None,
    kubernetes_version: str | None,
) -> "TerraformStack":
    from karpenter_constructs._formats.config import Config
    from karpenter_constructs._formats.stack_files import read_stack_file

    given = read_stack_file(path, component)
    if not isinstance(given, Config):
        from karpenter_constructs._constructs.from_files.component import stack_of_component

        if not given.enabled:
            report(given.conversion.findings, err=True)
        return stack_of_component(
            given,
            outdir,
            karpenter_version=karpenter_version or str(NEWEST),
            kubernetes_version=kubernetes_version,
            take_over=take_over,
        )
    if component or take_over or karpenter_version or kubernetes_version:
        raise click.UsageError("A config file gives its versions and take_over itself.")
    from karpenter_constructs._constructs.from_files.config import stack_of_config

    stack = stack_of_config(given, outdir)
    if given.has_default_pool:
        click.echo(_DEFAULT_POOL, err=True)
    return stack


def _write(stack: "TerraformStack", out: Path | None, *, module: bool, check: bool) -> None:
    from karpenter_constructs._constructs.rendering import write_app
    from karpenter_constructs._constructs.stacks import record_of
    from karpenter_constructs._constructs.vendoring import stale_lines, vendor

    report(record_of(stack).warnings, err=True)
    if out is None:
        click.echo(f"Wrote {write_app(stack)}.", err=True)
    elif not check:
        vendor(stack, out, module)
        click.echo(f"Wrote {out}.", err=True)
    elif lines := stale_lines(stack, out, module):
        click.echo("\n".join(map(printable, lines)))
        click.echo(f"{out} is stale. Run the same command without --check.", err=True)
        raise click.exceptions.Exit(1)
    else:
        click.echo(f"{out} is current.", err=True)
