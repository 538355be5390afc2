"""Keyed input, checked against Python types by pydantic, with its errors as findings."""

from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from karpenter_constructs._formats import syntax
from karpenter_constructs._formats.keys import (
    INVALID_VALUE,
    MISSING_KEY,
    described,
    keys_at,
    remedy_for_key,
)
from karpenter_constructs._formats.source import copied, text_of
from karpenter_constructs._model.documents import Origin
from karpenter_constructs._model.findings import ConfigurationError, FieldPath, Finding
from karpenter_constructs._model.unknowns import is_token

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
        fixed = [_fix(root, path, found, annotation, origin) for path, found in errors.items()]
        if not any(fixed):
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


def _fix(
    root: list[Any], path: FieldPath, errors: list[ErrorDetails], annotation: Any, origin: Origin
) -> bool:
    if errors[0]["type"] == "missing":
        return False
    steps = (0, *path)
    parent: Any = root
    for step in steps[:-1]:
        parent = parent[step]
    value = parent[steps[-1]]
    if value is None and path and path[-1] in keys_at(annotation, path[:-1]):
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
        return syntax.unknown_key(place, name, remedy_for_key(name, annotation, path[:-1]))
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
    return INVALID_VALUE.at(place, f"{name} cannot take this value", described(value), remedy)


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
