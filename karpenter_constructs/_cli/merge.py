"""The `merge` command."""

import os
from typing import Any

import click

from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.yaml_writer import Unquoted, to_yaml
from karpenter_constructs._inputs.extends import PATH_KEYS, path_from
from karpenter_constructs._model.findings import FieldPath
from karpenter_constructs._model.plain_data import map_scalars
from karpenter_constructs._stack.inputs import read_stack_file


@click.command()
@click.argument("config")
def merge(config: str) -> None:
    """Print a config file merged with the files that it extends.

    Saved beside CONFIG, the output describes the same stack.
    """
    source = read_stack_file(config, None)
    if not isinstance(source, Source):
        raise click.UsageError("CONFIG is an Atmos file, and not a config file.")

    def as_written(value: Any, path: FieldPath) -> Any:
        if isinstance(value, str) and _is_path(path) and not os.path.isabs(value):  # noqa: PTH117
            return os.path.relpath(
                path_from(source.locate(path), value), path_from(source.place(), ".")
            )
        # 1.30 and `on` are text or not, depending on where they stand.
        typed = source.as_typed(*path) if isinstance(value, int | float) else None
        return Unquoted(typed) if typed else value

    # Bytes, so that the file is UTF-8 whatever the locale.
    click.echo(to_yaml(map_scalars(source.data, as_written)).encode(), nl=False)


def _is_path(path: FieldPath) -> bool:
    return any(
        len(key) == len(path)
        and all(step in ("*", own) for step, own in zip(key, path, strict=True))
        for key in PATH_KEYS
    )
