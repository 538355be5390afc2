"""A config file laid over those that it `extends`. Each value keeps its own file and line."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.text import STANDARD_INPUT
from karpenter_constructs._documents.yaml_text import read_yaml, refuse_tags
from karpenter_constructs._inputs.classify import why_not_a_config
from karpenter_constructs._model.findings import Code, ConfigurationError, FieldPath, Place
from karpenter_constructs._model.secrets import is_in_helm_values
from karpenter_constructs._model.wording import did_you_mean

INVALID_EXTENDS = Code("config/invalid-extends")
NOTHING_TO_REMOVE = Code("config/nothing-to-remove")

PATH_KEYS: tuple[FieldPath, ...] = (
    ("manifests", "*"),
    ("objects", "*"),
    ("objects", "*", "manifests", "*"),
    ("roles", "*", "policy_file"),
    ("charts", "*", "path"),
    ("charts", "*", "values_files", "*"),
    ("load_balancer_controller", "policy_file"),
)
"""The values that are paths, each relative to the file that holds it."""

_MOST_FILES = 50
_ADDONS = ("cluster", "addons")
_NAMED_ENTRIES = {(key,) for key in ("pools", "classes", "roles", "charts", "outputs")} | {_ADDONS}


class Layered(NamedTuple):
    source: Source
    bases: list[str]
    """The files that the config file extends."""


def with_bases(source: Source) -> Layered:
    """Merge a config file over the files that it extends.

    Mappings merge, lists replace, and a written null removes.

    A key with nothing after it changes nothing. A file that two bases share counts once.

    Raises:
        ConfigurationError: A file cannot be read, extends itself, or removes what is not there.
    """
    layers: dict[str, Source] = {}
    _collect(source, (), layers)
    *bases, _ = layers.values()
    merged = reduce(_laid_over, layers.values())
    data = {key: value for key, value in merged.data.items() if key != "extends"}
    return Layered(replace(merged, data=data), [base.file or "" for base in bases])


def path_from(place: Place, path: str) -> str:
    """A path that was written at this place, as seen from the working directory."""
    joined = str(Path(place.file or "").parent / path)
    return f"./{joined}" if joined == STANDARD_INPUT else joined


def _collect(source: Source, above: tuple[str, ...], layers: dict[str, Source]) -> None:
    """Add a file's bases to `layers`, lowest first, and then the file."""
    refuse_tags(source)
    chain = (*above, os.path.realpath(source.file or ""))
    for place, file in _base_files(source):
        if (real := os.path.realpath(file)) in chain:
            cycle = " extends ".join(
                Path(each).name for each in (*chain[chain.index(real) :], real)
            )
            raise _invalid(place, cycle, "Move what they share to a file that extends neither.")
        if len(chain) + len(layers) >= _MOST_FILES:
            raise _invalid(place, f"it takes more than {_MOST_FILES} files", "Join some of them.")
        if real not in layers:
            _collect(_read_base(file, place), chain, layers)
    layers[chain[-1]] = source


def _base_files(source: Source) -> Iterator[tuple[Place, str]]:
    given = source.child("extends")
    many = isinstance(given.data, list)
    for each in (given.child(n) for n in range(len(given.data))) if many else [given]:
        if isinstance(each.data, str) and each.data.isprintable():
            yield each.place(), path_from(each.place(), each.data)
        elif each.data is not None:
            remedy = "Write the path of a config file, or a list of such paths."
            raise _invalid(each.place(), "it is not a path", remedy)


def _read_base(file: str, place: Place) -> Source:
    if not os.path.isfile(file):  # noqa: PTH113 - never raises
        remedy = "Write its path relative to this file. It cannot hold a variable."
        raise _invalid(place, f"there is no file {file}", remedy)
    # The shorter name, unless a link along the way makes it another file.
    short = os.path.normpath(file)
    file = short if os.path.realpath(short) == os.path.realpath(file) else file
    if not why_not_a_config(documents := read_yaml(file, keep_tags=True)):
        return documents[0]
    remedy = "Extend a config file. Files of manifests go under manifests."
    raise _invalid(place, f"{file} is not one mapping of config keys", remedy)


def _invalid(place: Place, cause: str, remedy: str) -> ConfigurationError:
    summary = "the file that this one extends cannot be used"
    return ConfigurationError([INVALID_EXTENDS.at(place, summary, cause, remedy)])


def _laid_over(base: Source, over: Source) -> Source:
    if not (isinstance(base.data, dict) and isinstance(over.data, dict)):
        return over
    if {"$stack", "$tf"} & {*base.data, *over.data}:
        return over  # A reference is one value.
    parts = {key: base.child(key) for key in base.data}
    for key, value in over.data.items():
        if value is None and over.as_typed(key) == "":
            parts.setdefault(key, over.child(key))
        elif key not in parts:
            if value is None:
                _check_removal(key, base, over)
            parts[key] = over.child(key)
        elif value is None and _is_removable(parts[key]):
            del parts[key]
        else:
            parts[key] = _laid_over(parts[key], over.child(key))
    positions: dict[str, Any] = {
        k: (*p.position[:2], p.file) for k, p in parts.items() if p.position
    }
    data = {key: part.data for key, part in parts.items()}
    return replace(over, data=data, position=(over.position[0] if over.position else 1, positions))


def _is_removable(part: Source) -> bool:
    """Whether a null removes the key at this path.

    A top-level key stays, empty: without `pools`, the default pool would appear.
    So does a null among Helm values, where it removes the chart's own default.
    """
    return len(part.prefix) > 1 and not is_in_helm_values(part.prefix[:-1])


def _check_removal(name: str, base: Source, over: Source) -> None:
    """Refuse a null for an entry that no base file has.

    Such a null would add the entry. For an add-on, that may be what the user means.
    """
    if over.prefix not in _NAMED_ENTRIES:
        return
    hint = did_you_mean(name, base.data, cutoff=0.95 if over.prefix == _ADDONS else 0.7)
    if hint or over.prefix != _ADDONS:
        summary = f"there is no {name} to remove"
        cause = "null removes an entry, and the files that this one extends have none of this name"
        remedy = hint or "Delete it, or give it a value."
        raise ConfigurationError([NOTHING_TO_REMOVE.at(over.place(name), summary, cause, remedy)])
