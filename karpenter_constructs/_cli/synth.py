"""The `synth` command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from karpenter_constructs._cli.ignoring import ignore_option
from karpenter_constructs._cli.options import karpenter_version_option, kubernetes_version_option
from karpenter_constructs._cli.report import report
from karpenter_constructs._model.findings import printable
from karpenter_constructs._model.releases.versions import NEWEST

if TYPE_CHECKING:
    from karpenter_constructs._constructs.framework.core import App, TerraformStack
    from karpenter_constructs._formats.cloudposse.component import Component
    from karpenter_constructs._formats.config import Config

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
@ignore_option
def synth(
    config: str,
    out: Path | None,
    module: bool,
    check: bool,
    component: str | None,
    take_over: bool,
    karpenter_version: str | None,
    kubernetes_version: str | None,
    ignore: list[str],
) -> None:
    """Write the Terraform for a config file, or for the pools of an Atmos stack file."""
    if out is None and (module or check):
        raise click.UsageError("--module and --check go with --out DIR.")
    from karpenter_constructs._formats.config import Config
    from karpenter_constructs._formats.stack_files import read_stack_file

    given = read_stack_file(config, component)
    if isinstance(given, Config):
        if component or take_over or karpenter_version or kubernetes_version:
            raise click.UsageError("A config file gives its versions and take_over itself.")
        ignore += given.settings.ignore
    # Only now, since it starts Node: a mistake in the file should not wait for that.
    from karpenter_constructs._constructs.from_files.stack import app_for

    with app_for(config, ignore) as app:
        if isinstance(given, Config):
            stack = _of_config(app, given)
        else:
            stack = _of_component(app, given, karpenter_version, kubernetes_version, take_over)
        _write(stack, out, module=module, check=check)


def _of_config(app: "App", config: "Config") -> "TerraformStack":
    from karpenter_constructs._constructs.from_files.config import stack_of_config

    stack = stack_of_config(app, config)
    if config.has_default_pool:
        click.echo(_DEFAULT_POOL, err=True)
    return stack


def _of_component(
    app: "App",
    component: "Component",
    karpenter_version: str | None,
    kubernetes_version: str | None,
    take_over: bool,
) -> "TerraformStack":
    from karpenter_constructs._constructs.from_files.component import stack_of_component

    if not component.enabled:
        report(component.conversion.findings, err=True)
    return stack_of_component(
        app,
        component,
        karpenter_version=karpenter_version or str(NEWEST),
        kubernetes_version=kubernetes_version,
        take_over=take_over,
    )


def _write(stack: "TerraformStack", out: Path | None, *, module: bool, check: bool) -> None:
    from karpenter_constructs._constructs.stacks import record_of
    from karpenter_constructs._constructs.vendoring import stale_lines, write_vendored
    from karpenter_constructs._constructs.vendoring.app_folder import publish_app

    report(record_of(stack).warnings, err=True)
    if out is None:
        click.echo(f"Wrote {publish_app(stack)}.", err=True)
    elif not check:
        write_vendored(stack, out, module)
        click.echo(f"Wrote {out}.", err=True)
    elif lines := stale_lines(stack, out, module):
        click.echo("\n".join(map(printable, lines)))
        click.echo(f"{out} is stale. Run the same command without --check.", err=True)
        raise click.exceptions.Exit(1)
    else:
        click.echo(f"{out} is current.", err=True)
