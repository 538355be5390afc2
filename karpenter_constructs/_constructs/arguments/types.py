"""Whether an argument is of the type that its annotation names."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

from constructs import Construct

from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import ITerraformDependable, TerraformProvider
from karpenter_constructs._model.argument_codes import INVALID_ARGUMENT, MISSING_ARGUMENT
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.suggestions import nearest
from karpenter_constructs._model.unknowns import is_token

T = TypeVar("T")
_REMEDIES: dict[type, str] = {
    bool: "Write True or False.",
    str: "Put it in quotes. Token.as_string makes text of a token.",
    Sequence: "Give a list. Token.as_list makes one of a token.",
    Mapping: "Give a mapping. Token.as_string_map makes one of a token.",
}


def require_types(
    faults: Faults,
    annotations: Mapping[str, Any],
    given: Mapping[str, Any],
    *,
    within: str = "",
    passed_on: Collection[str] = (),
) -> None:
    """Raise for flags, texts, lists, maps and constructs that are something else.

    Python would take a token or "false" for True, and a string for a list of its letters. An
    argument that is only `passed_on` to Terraform may be a token of any type.
    """
    flaws = {}
    for argument, annotation in annotations.items():
        value = given.get(argument)
        is_exempt = argument in passed_on and is_token(value) and not isinstance(value, str)
        if not is_exempt and (flaw := _flaw_of(value, annotation)):
            flaws[argument] = flaw
    for argument, flaw in flaws.items():
        faults.add(INVALID_ARGUMENT, within + argument, f"{argument} has the wrong type", *flaw)
    if flaws:
        faults.settle()


def read_structure(
    faults: Faults,
    kind: type[T],
    given: T | Mapping[str, Any],
    argument: str,
    passed_on: Collection[str] = (),
) -> T:
    """A dataclass, from itself or from a mapping, with the types of its fields checked."""
    part = as_dataclass(faults, kind, given, argument)
    fields = kind.__annotations__
    require_types(faults, fields, vars(part), within=f"{argument}.", passed_on=passed_on)
    return part


def as_dataclass(faults: Faults, kind: type[T], given: T | Mapping[str, Any], argument: str) -> T:
    """A dataclass, from itself or from a mapping of its fields. Raises if it cannot be one."""
    if isinstance(given, kind):
        return given
    flaws = list(_flaws_of_keys(kind, given, argument))
    for code, at, cause, remedy in flaws:
        faults.add(code, at, f"{argument} is not a {kind.__name__}", cause, remedy)
    if flaws:
        faults.settle()
    return kind(**cast(Mapping[str, Any], given))


def _flaws_of_keys(kind: Any, given: object, argument: str) -> Iterator[tuple[Code, str, str, str]]:
    """The code, the argument, the cause and the remedy of each."""
    if not isinstance(given, Mapping):
        remedy = f"Pass a {kind.__name__}, or a mapping of its fields."
        yield INVALID_ARGUMENT, argument, f"it is {given!r}", remedy
        return
    fields = {field.name: field for field in dataclasses.fields(kind)}
    for key in given:
        if key not in fields:
            guess = nearest(str(key), fields)
            remedy = f"Write {guess}." if guess else f"Its keys are {', '.join(fields)}."
            yield INVALID_ARGUMENT, f"{argument}.{key}", "no such key", remedy
    for name, field in fields.items():
        if name not in given and field.default is field.default_factory is dataclasses.MISSING:
            yield MISSING_ARGUMENT, argument, f"it lacks {name}", f"Add {name}."


def _flaw_of(value: object, annotation: Any) -> tuple[str, str] | None:
    """The cause and the remedy. Numbers, choices and dataclasses have checks of their own."""
    allowed = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    kinds = [get_origin(each) or each for each in allowed if each is not NoneType]
    if not all(map(_is_checked, kinds)) or (value is None and NoneType in allowed):
        return None
    if Sequence in kinds and isinstance(value, Sequence) and not isinstance(value, str):
        return _flaw_among(value, are_resources=get_args(allowed[0]) == (ITerraformDependable,))
    if any(isinstance(value, kind) for kind in kinds if kind is not Sequence):
        return None
    remedy = _REMEDIES.get(kinds[0], f"Pass a {kinds[0].__name__}.")
    if isinstance(value, Construct):
        return f"it is a {type(value).__name__}", remedy
    if not is_token(value):
        return f"it is {value!r}", remedy
    if kinds[0] is bool:
        return "it is a token, and it decides what is written", remedy
    return "it is a token of another type", remedy


def _flaw_among(items: Sequence[object], *, are_resources: bool) -> tuple[str, str] | None:
    for item in items:
        if item is None:
            return "an item is None", "Leave that item out."
        if are_resources and not hasattr(type(item), "fqn"):
            remedy = "List resources or modules. For a construct, list its resources.values()."
            return f"an item is a {type(item).__name__}", remedy
    return None


def _is_checked(kind: Any) -> bool:
    return kind in _REMEDIES or (isinstance(kind, type) and issubclass(kind, Construct))


def check_provider(faults: Faults, provider: TerraformProvider | None, kind: str) -> None:
    if provider and (found := provider.terraform_resource_type) != kind:
        summary, remedy = f"provider is not for {kind}", f"Pass one such as providers.{kind}."
        faults.add(INVALID_ARGUMENT, "provider", summary, f"it is for {found}", remedy)
