"""Walks over plain data: mappings, lists and scalars, as YAML and JSON hold them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from operator import eq
from typing import Any

from karpenter_constructs._model.findings import Code, ConfigurationError, FieldPath, Finding, Place
from karpenter_constructs._model.unknowns import is_known_mapping, is_token

TOO_DEEP = Code("input/too-deep")
MAX_DEPTH = 100


def too_deep(place: Place) -> Finding:
    cause = f"it has more than {MAX_DEPTH} levels, or contains itself"
    return TOO_DEEP.at(place, "the input is nested too deeply", cause, "Flatten it.")


def refuse_endless(data: Any, place: Place, depth: int = 0) -> None:
    """Raise ConfigurationError for data from Python that no walk would get to the end of."""
    if isinstance(data, str) or not isinstance(data, Mapping | list | tuple):
        return
    if depth > MAX_DEPTH:
        raise ConfigurationError([too_deep(place)])
    for item in data.values() if isinstance(data, Mapping) else data:
        refuse_endless(item, place, depth + 1)


def value_at(data: object, *keys: str) -> Any:
    """The value under these keys; None if there is none."""
    for key in keys:
        data = data.get(key) if isinstance(data, Mapping) else None
    return data


def mapping_at(data: object, *keys: str) -> Mapping[str, Any]:
    """The mapping under these keys; an empty one if there is none."""
    found = value_at(data, *keys)
    return found if isinstance(found, Mapping) else {}


def field_at(data: Any, *keys: str) -> Any:
    """Like `value_at`, but a parent that is unknown stands for all its fields."""
    for key in keys:
        if not isinstance(data, Mapping):
            break
        data = data.get(key)
    return data


def attribute_at(data: Any, path: str) -> Any:
    """A Terraform resource's value at a dotted path.

    A plan has a nested block as a list of one, and a configuration as a mapping.
    """
    for step in path.split("."):
        if isinstance(data, list) and not is_token(data):
            data = data[0] if data else None
        if is_known_mapping(data):
            data = data.get(step)
        elif not is_token(data):
            return None
    return data


def put(data: dict[str, Any], keys: Sequence[str], value: object) -> None:
    """Set the value under these keys, and make the mappings that lead there."""
    for key in keys[:-1]:
        data = data.setdefault(key, {})
    data[keys[-1]] = value


def without_entries(data: Any, is_dropped: Callable[[Any, Any], bool]) -> Any:
    """A copy without the entries, at any depth, whose key and value pass the test."""
    if isinstance(data, Mapping):
        kept = (entry for entry in data.items() if not is_dropped(*entry))
        return {key: without_entries(item, is_dropped) for key, item in kept}
    return [without_entries(item, is_dropped) for item in data] if isinstance(data, list) else data


def map_texts(data: Any, change: Callable[[str], Any]) -> Any:
    """A copy in which every string, keys included, has been through `change`."""
    if isinstance(data, str):
        return change(data)
    if isinstance(data, Mapping):
        return {map_texts(key, change): map_texts(item, change) for key, item in data.items()}
    return [map_texts(item, change) for item in data] if isinstance(data, list | tuple) else data


def map_scalars(
    data: Any,
    change: Callable[[Any, FieldPath], Any],
    path: FieldPath = (),
    is_whole: Callable[[Any, FieldPath], object] | None = None,
) -> Any:
    """A copy in which every scalar has been through `change`, with its path. Keys stay.

    `is_whole` picks the mappings and lists that count as scalars too.
    """
    if not isinstance(data, dict | list) or (is_whole and is_whole(data, path)):
        return change(data, path)
    if isinstance(data, list):
        return [map_scalars(item, change, (*path, n), is_whole) for n, item in enumerate(data)]
    return {key: map_scalars(item, change, (*path, key), is_whole) for key, item in data.items()}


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


def outermost(
    data: Any,
    is_wanted: Callable[[Any, FieldPath], object],
    is_skipped: Callable[[FieldPath], object],
    path: FieldPath = (),
) -> Iterator[FieldPath]:
    """The paths of the wanted values. Neither those nor skipped ones are searched any further."""
    if is_wanted(data, path):
        yield path
    elif isinstance(data, dict | list):
        for step, item in data.items() if isinstance(data, dict) else enumerate(data):
            if not is_skipped(below := (*path, step)):
                yield from outermost(item, is_wanted, is_skipped, below)


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    """How many leading items two sequences have in common."""
    return sum(takewhile(bool, map(eq, one, other)))


def deep_merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings key by key; anything else in `over` wins whole, lists and None included.

    Neither argument changes, though the result may share values with them.
    """
    merged = dict(base)
    for key, value in over.items():
        below = merged.get(key)
        if is_known_mapping(below) and is_known_mapping(value):
            merged[key] = deep_merge(below, value)
        else:
            merged[key] = value
    return merged
