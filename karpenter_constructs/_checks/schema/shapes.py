"""The building blocks of the schemas: text, numbers, lists, maps and records."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from karpenter_constructs._checks.schema.faults import Violation
from karpenter_constructs._model.releases.versions import OLDEST, Minor

# A rule stands for one or more of a CRD's CEL rules. It gets the value as the API server holds it,
# with no null fields. Within that, None marks what is there but cannot be checked: a token, a
# placeholder, or a value that has a finding already.
Rule = Callable[[Any, Minor], Iterable[Violation]]

INT64 = 2**63 - 1


class TextFormat(NamedTuple):
    """What a piece of text must look like. `suggest` guesses what a refused value meant."""

    what: str
    accepts: Callable[[str], object]
    advice: str
    suggest: Callable[[str], str | None] | None = None


class Text(NamedTuple):
    form: TextFormat | None = None
    max_length: int | None = None
    may_be_empty: bool = True
    or_whole_number: bool = False
    or_list: bool = False  # The API server lets a list pass for text that has a `format`.
    rules: tuple[Rule, ...] = ()


class Choice(NamedTuple):
    """One of a few words, each with the release that brought it."""

    what: str
    words: Mapping[str, Minor]


class Integer(NamedTuple):
    least: int = -INT64 - 1
    most: int = INT64


class Boolean:
    """True or false."""


class Anything:
    """What the API server fills in itself."""


class ListOf(NamedTuple):
    item: "Shape"
    most: int | None = None
    may_be_empty: bool = True
    rules: tuple[Rule, ...] = ()


class MapOf(NamedTuple):
    """A mapping whose keys the user chooses."""

    value: "Shape"
    most: int | None = None
    rules: tuple[Rule, ...] = ()


class ObjectOf(NamedTuple):
    """A mapping with known keys. A field that the API server defaults is not `required`."""

    fields: Mapping[str, "Shape"]
    required: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()


Shape = Text | Choice | Integer | Boolean | Anything | ListOf | MapOf | ObjectOf

TEXT = Text()
NAME = Text(may_be_empty=False)
BOOLEAN = Boolean()
ANYTHING = Anything()


def one_of(what: str, *words: str) -> Choice:
    """A choice that is the same in every release."""
    return Choice(what, dict.fromkeys(words, OLDEST))
