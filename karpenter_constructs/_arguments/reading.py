"""A mapping as a dataclass, with a finding for each mistake in it.

The annotations give each value's type and, through `Annotated`, its checks. A value that
fails is refused, as `scope.py` describes.
"""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from datetime import date
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from karpenter_constructs._arguments.scope import REPORTED, Argument, Scope
from karpenter_constructs._documents import syntax
from karpenter_constructs._documents.source import copied, respelt_text, text_of
from karpenter_constructs._model.documents import Origin
from karpenter_constructs._model.findings import (
    INVALID_ARGUMENT,
    MISSING_ARGUMENT,
    Code,
    ConfigurationError,
    FieldPath,
    errors_in,
)
from karpenter_constructs._model.plain_data import refuse_endless
from karpenter_constructs._model.secrets import is_secret
from karpenter_constructs._model.unknowns import VARIABLE, is_token
from karpenter_constructs._model.wording import did_you_mean, nearest

MISSING_KEY = Code("input/missing-key")
INVALID_VALUE = Code("input/invalid-value")

T = TypeVar("T")

PassedOn = Annotated[T, "passed on"]
"""Marks a value that is only passed to Terraform, so that even a flag or a choice may be a
token."""
Known = Annotated[T, "known"]
"""Marks a value that decides which resources are made, so it may not be a token."""

_WANTED: dict[Any, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    Sequence: "a list",
    Mapping: "a mapping",
}
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "0.0"), False),
}

_MOST_KEYS_LISTED = 20


class Before(NamedTuple):
    """In `Annotated`: what to do to a value before it is read."""

    convert: Callable[[Any], Any]


class Alternative(NamedTuple):
    """One of the types that an annotation allows."""

    kind: Any
    """A class, `Literal` or `Any`."""
    arguments: tuple[Any, ...]
    notes: tuple[Any, ...]
    """The annotation's `Annotated` extras: the marks `PassedOn` and `Known`, and checks to call."""

    @property
    def is_record(self) -> bool:
        return dataclasses.is_dataclass(self.kind)


def alternatives(annotation: Any, notes: tuple[Any, ...] = ()) -> Iterator[Alternative]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from alternatives(arguments[0], (*arguments[1:], *notes))
    elif origin in (Union, UnionType):
        for member in arguments:
            yield from alternatives(member, notes)
    else:
        kind = origin or annotation
        yield Alternative({list: Sequence, dict: Mapping}.get(kind, kind), arguments, notes)


def read_props(
    kind: type[T],
    given: Mapping[str, Any],
    at: Argument,
    *,
    checks: bool = True,
    takes_tokens: bool = False,
    takes_any_choice: bool = False,
) -> T:
    """Read a mapping into a props dataclass, and report its mistakes.

    Args:
        checks: Without them, only the types count.
        takes_tokens: Any value may be a token, of any type.
        takes_any_choice: Any text may stand where the annotation lists choices.
    """
    reader = _Reader(kind, at.scope.in_file, checks, takes_tokens, takes_any_choice)
    props = reader.record(kind, given, at)
    if reader.defaults_assumed:
        Argument(at.scope).refuse()
    return props


def read_value(annotation: Any, value: object, at: Argument) -> Any:
    """One value of a file, as the annotation wants it. None if it is refused."""
    with suppress(_RefusedError):
        return _Reader(annotation, at.scope.in_file).value(annotation, value, at)


def validate(annotation: Any, data: object, origin: Origin) -> Any:
    """Another module's variables, converted as Terraform converts them, wherever they come from.

    Raises:
        ConfigurationError: With a finding for each mistake.
    """
    at = Argument(Scope(origin=origin, is_config=True))
    read = read_value(annotation, copied(data), at)
    if at.scope.findings:
        raise ConfigurationError(at.scope.findings)
    return read


def report_missing(at: Argument, name: str, cause: str) -> None:
    code, place = (MISSING_KEY, at[name]) if at.scope.in_file else (MISSING_ARGUMENT, at)
    place.report(code, f"{name} is missing", cause, f"Add {name}.")


class _RefusedError(Exception):
    """Raised for a value that cannot be used, once its finding has been reported."""


@dataclasses.dataclass(eq=False, repr=False)
class _Reader:
    root: type
    in_file: bool
    runs_checks: bool = True
    takes_tokens: bool = False
    takes_any_choice: bool = False
    defaults_assumed: int = 0
    """How many times a default was used where the user may have meant something else."""
    _alternatives: dict[int, list[Alternative]] = dataclasses.field(default_factory=dict)

    def record(self, kind: type[T], given: Mapping[str, Any], at: Argument) -> T:
        fields, values = _fields_of(kind), {}
        unknown = [str(key) for key in given if key not in fields]
        for key in unknown:
            self._unknown_key(key, at)
        misspelt = {nearest(key, fields, cutoff=0.8) for key in unknown}
        for name, field in fields.items():
            is_required = field.default is field.default_factory is dataclasses.MISSING
            # In a file, a key with no value takes its default.
            if name in given and not (self.in_file and given[name] is None):
                try:
                    values[name] = self.value(field.type, given[name], at[name])
                    continue
                except _RefusedError:
                    self.defaults_assumed += 1
            elif is_required and name not in misspelt:
                report_missing(at, name, "it has no default")
            if is_required:
                values[name] = at[name].refuse()
        return kind(**values)

    def value(self, annotation: Any, value: Any, at: Argument, *, is_item: bool = False) -> Any:
        if value == REPORTED:  # A broken reference, which is reported where references are read.
            at.refuse()
        if self.takes_tokens and is_token(value):
            return value
        allowed = self._allowed(annotation)
        for note in allowed[0].notes:
            value = note.convert(value) if isinstance(note, Before) else value
        try:
            chosen, value = self._choose(allowed, value, at, is_item)
            if is_token(value):
                value = at.scope.convert(value, chosen.kind)
            assumed = self.defaults_assumed
            value = self._within(chosen, value, at)
            return self._checked(chosen, value, at) if self.defaults_assumed == assumed else value
        except _RefusedError:
            at.refuse()
            if allowed[0].kind in (str, int):
                return REPORTED
            raise

    def _allowed(self, annotation: Any) -> list[Alternative]:
        # By identity, since unions that differ only in order are equal.
        if id(annotation) not in self._alternatives:
            self._alternatives[id(annotation)] = list(alternatives(annotation))
        return self._alternatives[id(annotation)]

    def _choose(
        self, allowed: list[Alternative], value: Any, at: Argument, is_item: bool
    ) -> tuple[Alternative, Any]:
        if allowed[0].kind is str and self.in_file:
            value = respelt_text(value, at.scope.origin, at.path) or value
        for each in allowed:
            is_open = self.takes_any_choice and each.kind is Literal and isinstance(value, str)
            if is_open or _is_instance(value, each):
                return each, value
        for each in allowed:
            if is_token(value) and _takes_token(each, value, self.in_file):
                return each, value
            if self.in_file:
                with suppress(LookupError, ValueError, OverflowError):
                    return each, _converted(value, each, at)
            elif is_item and each.kind is str and "known" not in each.notes:
                # Terraform makes text of these, and the item's own checks refuse what it cannot.
                if isinstance(value, int | float) or is_token(value):
                    return each, value
            elif each.kind is int and isinstance(value, float):
                return each, value
            elif each.kind is NoneType and allowed[0].kind is Literal and value == "":
                return each, None
        raise self._wrong_type(allowed, value, at)

    def _within(self, chosen: Alternative, value: Any, at: Argument) -> Any:
        """Read the items or the fields of a value."""
        holds_records = chosen.kind in (Sequence, Mapping) and any(
            each.is_record for each in self._allowed(chosen.arguments[-1])
        )
        if "known" in chosen.notes or holds_records or chosen.is_record:
            keys = value if isinstance(value, Mapping) else ()
            if is_token(value) or ("passed on" not in chosen.notes and any(map(is_token, keys))):
                raise self._not_known(at)
            if chosen.kind is Mapping and not all(isinstance(key, str) for key in keys):
                cause, remedy = f"it is {value!r}", "Give each entry a name, as text."
                at.report(INVALID_ARGUMENT, f"{at.name} is not a mapping by name", cause, remedy)
                raise _RefusedError
        if chosen.is_record:
            if not isinstance(value, Mapping):
                value = {name: getattr(value, name) for name in _fields_of(chosen.kind)}
            return self.record(chosen.kind, value, at)
        if chosen.kind not in (Sequence, Mapping) or is_token(value):
            return value
        if chosen.arguments[-1] is Any and not self.in_file:
            refuse_endless(value, at.place)
        if chosen.kind is Mapping:
            return self._items(chosen, value, at)
        if not self.in_file and any(item is None for item in value):
            summary = f"{at.name} has the wrong type"
            at.report(INVALID_ARGUMENT, summary, "an item is None", "Leave that item out.")
            raise _RefusedError
        return list(self._items(chosen, dict(enumerate(value)), at).values())

    def _items(self, chosen: Alternative, items: Mapping[Any, Any], at: Argument) -> dict[Any, Any]:
        read = {}
        for step, item in items.items():
            with suppress(_RefusedError):
                read[step] = self.value(chosen.arguments[-1], item, at[step], is_item=True)
        if len(read) < len(items):
            raise _RefusedError
        return read

    def _checked(self, chosen: Alternative, value: Any, at: Argument) -> Any:
        if self.runs_checks and value is not None and not is_token(value):
            for check in filter(callable, chosen.notes):
                so_far = len(at.scope.findings)
                check(at, value)
                if chosen.kind in (str, int) and errors_in(at.scope.findings[so_far:]):
                    raise _RefusedError
        return value

    def _unknown_key(self, key: str, at: Argument) -> None:
        self.defaults_assumed += 1
        code = syntax.UNKNOWN_KEY if self.in_file else INVALID_ARGUMENT
        summary = f'the key "{syntax.excerpt(key)}" is unknown'
        remedy = _remedy_for_key(key, self.root, at.path, at.scope.given_elsewhere)
        at[key].report(code, summary, "it would have no effect", remedy)

    def _not_known(self, at: Argument) -> _RefusedError:
        at.report(
            syntax.NOT_EVALUABLE if self.in_file else INVALID_ARGUMENT,
            f"{_key_of(at)} has to be known before Terraform runs",
            "it decides what is written, and only Terraform has its value",
            "Write the value itself.",
        )
        return _RefusedError()

    def _wrong_type(self, allowed: list[Alternative], value: Any, at: Argument) -> _RefusedError:
        first = allowed[0]
        if is_token(value) and (self.in_file or first.kind in (bool, Literal)):
            return self._not_known(at)
        wants_keys = at.place.file and (first.is_record or first.kind is Mapping)
        if wants_keys and isinstance(value, str) and (hcl := syntax.hcl_in_yaml(at.place, value)):
            at.add([hcl])
            return _RefusedError()
        words = [word for each in allowed if each.kind is Literal for word in each.arguments]
        if hint := did_you_mean(str(value), map(str, words)):
            remedy = f"{hint} The choices are {', '.join(words)}." if len(words) > 2 else hint
        else:
            kinds = (Mapping if each.is_record else each.kind for each in allowed)
            wanted = [*words, *(_WANTED[kind] for kind in kinds if kind in _WANTED)]
            remedy = f"Write {' or '.join(dict.fromkeys(wanted))}."
        if is_token(value):
            cause, remedy = "it is a token of another type", f"{remedy} Token.as_* converts one."
        elif is_secret(at.path):
            cause = "it is of another type"
        else:
            cause = described(value) if self.in_file else f"it is {syntax.excerpt(repr(value))}"
        code = INVALID_VALUE if self.in_file else INVALID_ARGUMENT
        at.report(code, f"{_key_of(at)} cannot take this value", cause, remedy)
        return _RefusedError()


def _key_of(at: Argument) -> str:
    keys = (step for step in reversed(at.path) if isinstance(step, str))
    return next(keys, at.name.rpartition(".")[2] or "the input")


def _fields_of(kind: Any) -> dict[str, "dataclasses.Field[Any]"]:
    return {field.name: field for field in dataclasses.fields(kind)}


def _is_instance(value: object, wanted: Alternative) -> bool:
    if wanted.kind is Any or wanted.kind is Literal:
        return wanted.kind is Any or value in wanted.arguments
    if wanted.kind is Sequence and isinstance(value, str | bytes):
        return False
    if wanted.kind is int and isinstance(value, bool):
        return False
    return isinstance(value, wanted.kind) or (wanted.is_record and isinstance(value, Mapping))


def _takes_token(wanted: Alternative, token: object, in_file: bool) -> bool:
    is_passed_on = "passed on" in wanted.notes
    if wanted.kind in (Sequence, Mapping):
        return is_passed_on and not isinstance(token, str | float)
    if isinstance(token, list | tuple | Mapping) or wanted.kind is NoneType:
        return False
    # Text with a variable inside it stays text.
    is_mixed = isinstance(token, str) and VARIABLE.search(token) and not VARIABLE.fullmatch(token)
    if is_mixed and wanted.kind in (int, bool):
        return False
    # The bindings refuse text for a flag. A file's variables get their type later.
    is_text_for_flag = wanted.kind is bool and isinstance(token, str) and not in_file
    return wanted.kind is int or (is_passed_on and not is_text_for_flag)


def _converted(value: object, wanted: Alternative, at: Argument) -> object:
    """Convert a value as Terraform does. A number keeps its digits as typed, so 1.30 is not 1.3."""
    if wanted.kind is Sequence and isinstance(value, Set):
        return sorted(value, key=repr)
    if not isinstance(value, str | int | float):
        raise ValueError
    text = value if isinstance(value, str) else text_of(value, at.scope.origin, at.path)
    if wanted.kind is str or (wanted.kind is Literal and text in wanted.arguments):
        return text
    if wanted.kind is bool:
        return _FLAGS[text.lower()]
    if wanted.kind is int and not isinstance(value, bool) and float(value).is_integer():
        return int(value) if text.isdecimal() else int(float(value))
    if wanted.kind is float:
        return float(value)
    raise ValueError


def _remedy_for_key(key: str, annotation: Any, parent: FieldPath, refused: Collection[str]) -> str:
    """The remedy for an unknown key.

    `refused` are the annotation's own fields that the user may not write here.
    """
    known = [each for each in keys_at(annotation, parent) if parent or each not in refused]
    if key.strip() in known:
        return "Remove the space around it."
    if hint := did_you_mean(key, known, cutoff=0.8):
        return hint
    for below in known:
        if key in keys_at(annotation, (*parent, below)):
            return f"Move it under {below}."
    if parent and key in keys_at(annotation, parent[:-1]):
        return f"Move it out of {parent[-1]}, one level up."
    if "extra" in known:
        newer = "If it is a field that is newer than this library, write it under extra."
        return f"Check its spelling against the reference. {newer}"
    if hint := did_you_mean(key, known, cutoff=0.6):
        return f"{hint} If not, remove it."
    if 0 < len(known) <= _MOST_KEYS_LISTED:
        return f"The keys here are {', '.join(known)}."
    return "Remove it."


def described(value: Any) -> str:
    if isinstance(value, dict | list):
        return "it is a mapping" if isinstance(value, dict) else "it is a list"
    if isinstance(value, str):
        return f'it is "{syntax.excerpt(value)}"'
    if isinstance(value, int | float | date):
        return f"it is {syntax.excerpt(str(value).lower())}"
    return "it is empty" if value is None else f"it is a {type(value).__name__}"


def keys_at(annotation: Any, path: FieldPath) -> list[str]:
    """The field names of the records that `annotation` allows at `path`."""
    records = (each.kind for each in alternatives_at(annotation, path) if each.is_record)
    return list({key: None for record in records for key in _fields_of(record)})


def alternatives_at(annotation: Any, path: FieldPath) -> Iterator[Alternative]:
    """Each type that `annotation` allows at `path`."""
    for each in alternatives(annotation):
        if not path or each.kind is Any:
            yield each
        elif each.is_record and (field := _fields_of(each.kind).get(str(path[0]))):
            yield from alternatives_at(field.type, path[1:])
        elif each.kind in (Sequence, Mapping):
            yield from alternatives_at(each.arguments[-1], path[1:])
