"""The page of commands: what `--help` prints."""

import inspect
from collections.abc import Iterator

import click

from karpenter_constructs._cli.main import main
from scripts.reference.markdown import table


def page() -> Iterator[str]:
    program = click.Context(main, info_name="karpenter-constructs")
    yield "# Commands"
    yield _help_of(main)
    for name in main.list_commands(program):
        command = main.get_command(program, name)
        assert command is not None
        context = click.Context(command, program, info_name=name)
        yield f"## {name}"
        yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`"
        yield _help_of(command)
        flags = (each for each in command.params if isinstance(each, click.Option))
        options = filter(None, (each.get_help_record(context) for each in flags))
        yield table(("Option", "Effect"), ((f"`{flag}`", text) for flag, text in options))


def _help_of(command: click.Command) -> str:
    return inspect.cleandoc(command.help or "").replace("\b\n", "")
