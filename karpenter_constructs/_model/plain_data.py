"""Walks over plain data: mappings, lists and scalars, as YAML and JSON hold them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from karpenter_constructs._model.findings import FieldPath


def map_texts(data: Any, change: Callable[[str], Any]) -> Any:
    """A copy in which every string, keys included, has been through `change`."""
    if isinstance(data, str):
        return change(data)
    if isinstance(data, Mapping):
        return {map_texts(key, change): map_texts(item, change) for key, item in data.items()}
    return [map_texts(item, change) for item in data] if isinstance(data, list | tuple) else data


def map_scalars(data: Any, change: Callable[[Any, FieldPath], Any], path: FieldPath = ()) -> Any:
    """A copy in which every scalar has been through `change`, with its path. Keys stay."""
    if isinstance(data, dict):
        return {key: map_scalars(item, change, (*path, key)) for key, item in data.items()}
    if isinstance(data, list):
        return [map_scalars(item, change, (*path, index)) for index, item in enumerate(data)]
    return change(data, path)


def texts_in(data: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, str]]:
    """Every string, keys included, with its path."""
    if isinstance(data, str):
        yield path, data
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from texts_in(item, (*path, index))
    elif isinstance(data, dict):
        for key, item in data.items():
            yield from texts_in(key, (*path, key))
            yield from texts_in(item, (*path, key))
