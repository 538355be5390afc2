"""The `karpenter-constructs` program."""

from importlib import import_module
from typing import Any

import click

from karpenter_constructs._cli.process import own_process
from karpenter_constructs._model.findings import ConfigurationError

_COMMANDS = ("synth", "check", "convert", "explain", "diff", "merge", "code")


class _Commands(click.Group):
    """Imports a command only when it is called, so that each pays for itself alone."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__package__}.{cmd_name}"), cmd_name)
        return command

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Only the installed program comes this way: callers of `main` keep their process."""
        with own_process():
            return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ConfigurationError as error:
            click.echo(str(error), err=True)
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="karpenter-constructs", prog_name="karpenter-constructs")
def main() -> None:
    """Write the Terraform for Karpenter on EKS, and find mistakes before the apply.

    Results go to standard output, and messages to standard error. The exit status is 0 with no
    errors, 1 if the input has errors or the output cannot be written, 2 for a wrong call, and 130
    after Ctrl-C. Colour is used only on a terminal, and not where NO_COLOR is set.

    `karpenter-constructs code CODE` explains the code that a finding has in brackets.
    """
