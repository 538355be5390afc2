"""Terraform's values, each with the line that it was written on, and the limits on making them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

from karpenter_constructs._documents import syntax
from karpenter_constructs._documents.source import Position, Source
from karpenter_constructs._model.findings import FieldPath, Finding, Place
from karpenter_constructs._model.unknowns import is_token, variable

# With these limits, a small file cannot ask for minutes of work or all the memory.
MAX_CHARACTERS = 16 * 2**20
MAX_VALUES = 100_000
_STEPS = 50_000
# A value that repeats another costs nothing to make, and little to walk.
_VALUES_A_STEP = 10


class Line(int):
    """A line number that knows its file, since one value can be built from several files."""

    file: str

    def __new__(cls, number: int, file: str) -> Self:
        line = super().__new__(cls, number)
        line.file = file
        return line

    def __getnewargs__(self) -> tuple[int, str]:  # type: ignore[override]
        return int(self), self.file

    @property
    def place(self) -> Place:
        return Place(file=self.file, line=int(self))

    def plus(self, lines: int) -> "Line":
        return Line(self + lines, self.file)


class InvalidError(Exception):
    """Terraform would fail here too, so `try` moves on to its next argument."""


class UnknownError(Exception):
    """Terraform may have a value here, but we cannot be sure which."""


class TooLargeError(Exception):
    """Evaluation is past a limit. Nothing in the input can catch this."""


class StepLimit:
    """The steps that evaluation may still take. Longer input is allowed more of them."""

    def __init__(self) -> None:
        self._allowed = _STEPS
        self._spent = 0
        self._texts: set[str] = set()

    def allow_for(self, text: str) -> None:
        if text not in self._texts:
            self._texts.add(text)
            self._allowed += len(text) // 3

    def spend(self, steps: int) -> None:
        self._spent += steps
        if self._spent > self._allowed:
            raise TooLargeError(f"the input expands to more than {self._allowed:,} steps of work")

    def check_size(self, size: int) -> None:
        if size > (most := self._allowed * _VALUES_A_STEP):
            raise TooLargeError(f"the input expands to more than {most:,} values")


def check_length(characters: int) -> None:
    """Refuse text past the limit.

    Call this before building text that can be much longer than its parts.
    """
    if characters > MAX_CHARACTERS:
        raise TooLargeError(f"it expands to more than {MAX_CHARACTERS // 2**20} MiB of text")


def check_count(items: int) -> None:
    """Refuse a list past the limit.

    Call this before building a list that can be much longer than its parts.
    """
    if items > MAX_VALUES:
        raise TooLargeError(f"it expands to more than {MAX_VALUES:,} values")


@dataclass(frozen=True, slots=True)
class Type:
    """`kind` is Terraform's keyword. A tuple's `members` are keyed by position."""

    kind: str
    element: "Type | None" = None
    members: Mapping[Any, "Type"] = field(default_factory=dict)
    # An object's optional attributes, each with its default.
    optional: Mapping[str, "Value"] = field(default_factory=dict, compare=False)

    @property
    def parts(self) -> Iterable["Type"]:
        return [self.element] if self.element else self.members.values()


ANY, STRING, NUMBER, BOOL = Type("any"), Type("string"), Type("number"), Type("bool")


@dataclass(frozen=True, slots=True)
class Unknown:
    """Stands for a value that we do not have. `name` is that of its placeholder."""

    name: str
    is_reference: bool = False


@dataclass(slots=True, eq=False)
class Value:
    """`data` is None, a bool, a number, text, an `Unknown`, or a list or dict of values.

    Text holds a variable's marker for each part of it that is unknown.
    """

    data: Any
    line: Line
    # Set for lists, sets, maps and typed nulls. Other types follow from the data.
    type: Type | None = None
    # Why this is not exactly Terraform's value.
    problem: Finding | None = None
    # For text that spans lines of a file: where each of its lines was written.
    lines: tuple[Line, ...] = ()
    # For the result of yamlencode or jsonencode: what was encoded.
    encoded: "Value | None" = None
    is_known: bool = field(init=False)
    has_problems: bool = field(init=False)
    size: int = field(init=False)
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.is_known, self.size, self.depth = not isinstance(self.data, Unknown), 1, 0
        self.has_problems = self.problem is not None
        if isinstance(self.data, str):
            self.is_known = not is_token(self.data)
            self.size += len(self.data) // syntax.CHARACTERS_A_VALUE + len(self.lines) // 8
        for child in self.children():
            self.is_known &= child.is_known
            self.has_problems |= child.has_problems
            self.size += child.size
            self.depth = max(self.depth, child.depth + 1)
        if isinstance(self.data, dict):
            self.is_known &= not any(map(is_token, self.data))
            self.size += sum(map(len, self.data)) // syntax.CHARACTERS_A_VALUE

    @property
    def is_unknown(self) -> bool:
        """Whether nothing is known of it, not even its shape."""
        return isinstance(self.data, Unknown)

    @property
    def kind(self) -> str:
        return self.type.kind if self.type else _KINDS.get(type(self.data), "any")

    def children(self) -> Iterable["Value"]:
        if isinstance(self.data, dict):
            return self.data.values()
        return self.data if isinstance(self.data, list) else ()

    def map_children(self, change: Callable[["Value"], Any]) -> Any:
        """The data with `change` applied to each item. A scalar's data stays as it is."""
        if isinstance(self.data, dict):
            return {key: change(item) for key, item in self.data.items()}
        return list(map(change, self.data)) if isinstance(self.data, list) else self.data

    def problems(self) -> Iterator[Finding]:
        if self.problem:
            yield self.problem
        for child in self.children() if self.has_problems else ():
            yield from child.problems()

    def line_of(self, index: int) -> Line:
        """Where the line of this text with that index was written."""
        return self.lines[min(index, len(self.lines) - 1)] if self.lines else self.line


_KINDS = {str: "string", int: "number", float: "number", bool: "bool"}
_KINDS |= {list: "tuple", dict: "object"}
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
_LARGEST_NUMBER = 2**63
_QUOTED = re.compile(r'"(?:[^"\\]|\\.?)*+"?')


def not_evaluable(written: str, line: Line, why: str) -> Finding:
    # Text in quotes and the arguments of a function may be user data or a password.
    outline = _QUOTED.sub('"..."', written[:200].partition("\n")[0].strip())
    outline = re.sub(r"(?<=\w)\((?!\)).*", "(...)", outline)
    summary = f"{syntax.excerpt(outline)} cannot be evaluated"
    remedy = "Write the value itself; `terraform console` prints it."
    return syntax.NOT_EVALUABLE.at(line.place, summary, why, remedy)


def parse_number(text: str) -> int | float:
    """Parse a number, or raise UnknownError if Python would not hold it exactly."""
    if not _NUMBER.fullmatch(text):
        could_be_one = re.fullmatch(r"(?i)[-+]?(inf|[0-9.]+[ep][-+]?[0-9]+)", text)
        raise (UnknownError if could_be_one else InvalidError)("it needs a number")
    exact = Decimal(text)
    if abs(exact) < _LARGEST_NUMBER and not (exact.is_zero() and exact.is_signed()):
        if exact == int(exact):
            return int(exact)
        if Decimal(repr(float(exact))) == exact:
            return float(exact)
    raise UnknownError("Terraform keeps more digits of this number than we do")


def as_text(value: Value) -> str:
    """The value as Terraform converts it to a string, with a marker if it is unknown."""
    data = value.data
    if isinstance(data, Unknown):
        return variable(data.name)
    if isinstance(data, bool):
        return str(data).lower()
    if isinstance(data, int | float):
        return format(Decimal(repr(data)), "f")
    if not isinstance(data, str):
        raise InvalidError(f"it needs text, not {_described(value)}")
    return data


def as_number(value: Value) -> int | float:
    data = known(value).data
    if isinstance(data, str):
        return parse_number(data)
    if isinstance(data, bool) or not isinstance(data, int | float):
        raise InvalidError(f"it needs a number, not {_described(value)}")
    return data


def as_integer(value: Value) -> int:
    if not isinstance(number := as_number(value), int):
        raise InvalidError("it needs a whole number")
    return number


def as_bool(value: Value) -> bool:
    data = known(value).data
    if not isinstance(data, bool) and data not in ("true", "false", "1", "0"):
        raise InvalidError(f"it needs true or false, not {_described(value)}")
    return data in (True, "true", "1")


def as_list(value: Value) -> list[Value]:
    if not isinstance(value.data, list):
        raise InvalidError(f"it needs a list, not {_described(known(value))}")
    if value.kind == "set":
        known(value)  # Unknown items may be equal, and have no order yet.
    return value.data


def as_dict(value: Value) -> dict[str, Value]:
    if not isinstance(value.data, dict):
        raise InvalidError(f"it needs a map, not {_described(known(value))}")
    if not value.is_known and any(map(is_token, value.data)):
        raise UnknownError("only Terraform knows its keys")
    return value.data


def known(value: Value) -> Value:
    """The value, if all of it is known."""
    if not value.is_known:
        raise UnknownError("only Terraform knows a part of it")
    return value


def partly_known(value: Value) -> Value:
    """The value, if at least its shape is known."""
    return known(value) if value.is_unknown else value


def entries(value: Value) -> list[tuple[Value, Value]]:
    """The keys and items of a collection, in the order of a `for`."""
    if isinstance(value.data, dict):
        return [(Value(key, item.line), item) for key, item in sorted(as_dict(value).items())]
    if value.kind == "set":
        return [(item, item) for item in as_list(value)]
    return [(Value(index, item.line), item) for index, item in enumerate(as_list(value))]


def _described(value: Value) -> str:
    return "null" if value.data is None else f"this {value.kind}"


def at_line(value: Value, line: Line) -> Value:
    """The value as an entry of a mapping, whose line is that of its key."""
    is_same = value.line == line and value.line.file == line.file
    return value if is_same else replace(value, line=line)


def plain(value: Value) -> Any:
    """The value as plain data, with a marker for whatever is unknown."""
    return as_text(value) if value.is_unknown else value.map_children(plain)


@dataclass(frozen=True, eq=False)
class Unevaluated:
    """An expression whose value is not known, with all that is needed to trace what decides it."""

    written: str
    module: tuple[str, ...]
    """The root module's folder, and then the calls that lead from there."""
    names: Mapping[str, Value]
    """The values of `each`, `count` and the names of `for` expressions and templates."""


@dataclass(frozen=True, eq=False)
class Use:
    """One block's use of an object, in one instance of its module."""

    expression: Unevaluated
    unknowns: Mapping[str, Mapping[Any, Unevaluated]]
    """The expressions that gave each unknown value of the root module, by the value's name."""
    resource: str | None = None
    """The type, name and key of the resource that applies the object, if one does."""
    repeats: Unevaluated | None = None
    """The block's `count` or `for_each`, if that is not known."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """Those of the module call that the object is converted from, as plain data."""


@dataclass(frozen=True)
class TerraformSource(Source):
    """A source whose positions hold a `Line`, so that each value leads to its own file.

    `instance` tells apart the objects that one block gives for different clusters: it is the root
    module's folder, and then the calls that lead from there.
    """

    instance: tuple[str, ...] = ()
    uses: Sequence[Use] = field(default=(), compare=False, repr=False)
    """One for each instance of a module that has this very object."""

    def locate(self, path: FieldPath) -> Place:
        place = super().locate(path)
        if isinstance(place.line, Line):
            return replace(place, file=place.line.file, line=int(place.line))
        return place


def to_source(
    value: Value, instance: tuple[str, ...] = (), uses: Sequence[Use] = ()
) -> TerraformSource:
    data, position = plain(value), _position(value)
    return TerraformSource(data, value.line.file, position, instance=instance, uses=uses)


def _position(value: Value) -> Position:
    if isinstance(value.data, dict | list):
        return value.line, value.map_children(_position)
    return value.line, as_text(value) if type(value.data) in (int, float) else None
