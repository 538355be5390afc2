"""Keyed input, checked against Python types by pydantic, with its errors as findings."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from karpenter_constructs._formats import syntax
from karpenter_constructs._formats.source import copied, text_of
from karpenter_constructs._model.documents import Origin
from karpenter_constructs._model.findings import Code, ConfigurationError, FieldPath, Finding
from karpenter_constructs._model.suggestions import nearest
from karpenter_constructs._model.unknowns import is_token

MISSING_KEY = Code("input/missing-key")
INVALID_VALUE = Code("input/invalid-value")

# What was wanted, by the first word of pydantic's name for the error.
_WANTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    **dict.fromkeys(("list", "tuple", "sequence", "set", "frozen"), "a list"),
    **dict.fromkeys(("dict", "mapping", "model", "dataclass"), "a mapping"),
}
_UNKNOWN_KEY_ERRORS = ("extra_forbidden", "unexpected_keyword_argument")
_TEXT_ERRORS = ("string_type", "literal_error", "enum")
_MOST_KEYS_LISTED = 12


def validate(annotation: Any, data: Any, origin: Origin) -> Any:
    """`data` as an instance of `annotation`, any type that pydantic takes.

    Unknown keys are refused, in dataclasses and TypedDicts too. As in Terraform, a number or a
    boolean where text is wanted becomes text (as typed, if `origin` is a parsed file), and a
    field that is null takes its default.

    Raises:
        ConfigurationError: With a finding for each mistake, placed by `origin`.
    """
    root = [copied(data)]
    while True:
        try:
            return _adapter(annotation).validate_python(root)[0]
        except ValidationError as failure:
            errors = _by_path(failure.errors(include_url=False), root[0])
        mended = [_mend(root, path, found, annotation, origin) for path, found in errors.items()]
        if not any(mended):
            findings = [_finding(path, found, annotation, origin) for path, found in errors.items()]
            raise ConfigurationError(findings)


@cache
def _adapter(annotation: Any) -> TypeAdapter[list[Any]]:
    # Inside a list, dataclasses and TypedDicts take this configuration as their own.
    config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    return TypeAdapter(list[annotation], config=config)


def _by_path(errors: list[ErrorDetails], data: Any) -> dict[FieldPath, list[ErrorDetails]]:
    """Of a union's errors, those of the member that fitted furthest are the ones that help."""
    by_path: dict[FieldPath, list[ErrorDetails]] = {}
    for error in errors:
        by_path.setdefault(_path_of(error, data), []).append(error)
    parents = {path[:length] for path in by_path for length in range(len(path))}
    return {path: found for path, found in by_path.items() if path not in parents}


def _path_of(error: ErrorDetails, data: Any) -> FieldPath:
    """Pydantic's location, less the names of unions' members."""
    steps = error["loc"][1:]
    missing = steps[-1:] if error["type"] == "missing" else ()
    path = []
    for step in steps[: len(steps) - len(missing)]:
        if (isinstance(data, dict) and step in data) or (
            isinstance(data, list) and isinstance(step, int)
        ):
            path.append(step)
            data = data[step]  # type: ignore[index]
    return (*path, *missing)


def _mend(
    root: list[Any], path: FieldPath, errors: list[ErrorDetails], annotation: Any, origin: Origin
) -> bool:
    if errors[0]["type"] == "missing":
        return False
    steps = (0, *path)
    parent: Any = root
    for step in steps[:-1]:
        parent = parent[step]
    value = parent[steps[-1]]
    if value is None and path and path[-1] in _keys_at(annotation, path[:-1]):
        del parent[path[-1]]
        return True
    if isinstance(value, int | float) and any(e["type"] in _TEXT_ERRORS for e in errors):
        parent[steps[-1]] = text_of(value, origin, path)
        return True
    return False


def _finding(
    path: FieldPath, errors: list[ErrorDetails], annotation: Any, origin: Origin
) -> Finding:
    place, value, kind = origin.locate(path), errors[0]["input"], errors[0]["type"]
    whole = origin.locate(()).path.rpartition(".")[2] or "the input"
    name = next((step for step in reversed(path) if isinstance(step, str)), whole)
    if kind == "missing":
        return MISSING_KEY.at(place, f"{name} is missing", "it has no default", f"Add {name}.")
    if kind in _UNKNOWN_KEY_ERRORS:
        return syntax.unknown_key(place, name, _remedy_for_key(name, annotation, path[:-1]))
    if is_token(value):
        return syntax.NOT_EVALUABLE.at(
            place,
            f"{name} has to be known before Terraform runs",
            "it refers to a value that only Terraform has",
            "Write the value itself.",
        )
    if isinstance(value, str) and kind.startswith(("dict", "model", "dataclass")):
        finding = syntax.hcl_in_yaml(place, value) if place.file else None
        if finding:
            return finding
    remedy = _remedy_for_value(errors)
    return INVALID_VALUE.at(place, f"{name} cannot take this value", _described(value), remedy)


def _remedy_for_key(key: str, annotation: Any, parent: FieldPath) -> str:
    known = _keys_at(annotation, parent)
    if guess := nearest(key, known, cutoff=0.8):
        return f"Write {guess}."
    for below in known:
        if key in _keys_at(annotation, (*parent, below)):
            return f"Move it under {below}."
    if parent and key in _keys_at(annotation, parent[:-1]):
        return f"Move it out of {parent[-1]}, one level up."
    if guess := nearest(key, known, cutoff=0.6):
        return f"Remove it, or write {guess}, the nearest known key."
    if 0 < len(known) <= _MOST_KEYS_LISTED:
        return f"The keys here are {', '.join(known)}."
    return "Remove it."


def _remedy_for_value(errors: list[ErrorDetails]) -> str:
    wanted = []
    for error in errors:
        context, kind = error.get("ctx", {}), error["type"]
        if "error" in context and kind == "value_error":
            return str(context["error"])
        word, _, rest = kind.partition("_")
        if word in _WANTED and rest.endswith(("type", "parsing", "float", "str")):
            wanted.append(_WANTED[word])
        elif "expected" in context:
            wanted.append(str(context["expected"]).replace("'", ""))
    return f"Write {' or '.join(dict.fromkeys(wanted))}." if wanted else f"{errors[0]['msg']}."


def _described(value: Any) -> str:
    if isinstance(value, dict | list):
        return "it is a mapping" if isinstance(value, dict) else "it is a list"
    if isinstance(value, str):
        return f'it is "{syntax.excerpt(value)}"'
    return "it is empty" if value is None else f"it is {syntax.excerpt(str(value).lower())}"


def _keys_at(annotation: Any, path: FieldPath) -> list[str]:
    """The field names of the records that `annotation` allows at `path`."""
    return list({key: None for member in types_at(annotation, path) for key in _fields(member)})


def types_at(annotation: Any, path: FieldPath) -> Iterator[Any]:
    """Each type that `annotation` allows at `path`."""
    for member in _members(annotation):
        container, arguments = get_origin(member), get_args(member)
        if not path or member is Any:
            yield member
        elif path[0] in _fields(member):
            yield from types_at(_fields(member)[str(path[0])], path[1:])
        elif isinstance(container, type) and issubclass(container, Mapping | Sequence):
            yield from types_at(arguments[issubclass(container, Mapping)], path[1:])


def _members(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _members(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _members(member)
    else:
        yield annotation


@cache
def _fields(record: Any) -> dict[str, Any]:
    if get_origin(record) is None and isinstance(record, type):
        if issubclass(record, BaseModel):
            return {field.alias or k: field.annotation for k, field in record.model_fields.items()}
        if dataclasses.is_dataclass(record) or hasattr(record, "__required_keys__"):
            return get_type_hints(record)
    return {}
