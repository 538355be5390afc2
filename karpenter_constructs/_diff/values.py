"""Where two values differ, given that parts of either may be unknown until apply."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from karpenter_constructs._model.cluster_contents import (
    ClusterContents,
    ClusterSettings,
    Setting,
    Settings,
)
from karpenter_constructs._model.drift import identity
from karpenter_constructs._model.findings import FieldPath, Place
from karpenter_constructs._model.plain_data import map_texts
from karpenter_constructs._model.units import parse_quantity
from karpenter_constructs._model.unknowns import (
    ANY_MARKER,
    KNOWN_AFTER_APPLY,
    NAMED_MARKER,
    PLACEHOLDER,
    SENSITIVE,
    TOKEN,
    VARIABLE,
    expression_of_marker,
    expressions_in,
    is_reference_to,
    is_token,
    is_unknown,
    reference,
)

SENSITIVE_IN_WORDS = "(sensitive)"
_WORDS = {KNOWN_AFTER_APPLY: "(known after apply)", SENSITIVE: SENSITIVE_IN_WORDS}

_ADDRESS = re.compile(r"(?:data\.)?\w++\.[\w-]++")
_BLOCK = re.compile(r"(?<![\w.])\w++\.[\w-]++")
_OWN_NAME = re.compile(r"(?P<parent>.*[./]|)(?P<name>\w+\.[\w-]+)")
# Tells apart two values of one expression, as in two modules. People need not see it.
_DIGEST = re.compile(r"#-?\d+(?=, redefined|$)")

REDEFINED = re.compile(r", redefined (\d+)")
"""In the marker of an unknown value whose definition changed, with the number of that change."""


class Difference(NamedTuple):
    """A value is None where it is absent. It is not `certain` if the two may turn out equal."""

    path: FieldPath
    before: Any
    after: Any
    certain: bool = True


def differences(before: Any, after: Any, path: FieldPath) -> Iterator[Difference]:
    """The innermost fields that differ. The order of a list does not count."""
    if before == after:
        return
    inner: list[Difference] = []
    if _is_open(before, dict) and _is_open(after, dict):
        old, new = before or {}, after or {}
        if not _has_unknown_key(old | new):
            for key in old | new:
                inner += differences(old.get(key), new.get(key), (*path, key))
            if not inner and before is not None and after is not None:
                return
    elif before and after and _is_open(before, list) and _is_open(after, list):
        removed, added = only_in(before, after), only_in(after, before)
        if not removed and not added:
            return
        if len(removed) == len(added) == 1 and isinstance(added[0], dict):
            inner += differences(removed[0], added[0], (*path, after.index(added[0])))
    yield from inner or [Difference(path, before, after, not may_be_equal(before, after, path))]


def only_in(items: list[Any], others: list[Any]) -> list[Any]:
    known = set(map(identity, others))
    return [item for item in items if identity(item) not in known]


def may_be_equal(one: Any, other: Any, path: FieldPath = ()) -> bool:
    """Whether the two could be the same once all that is unknown is filled in."""
    if isinstance(one, str) and isinstance(other, str):
        is_script = path[-1:] == ("userData",)
        return _may_be_same_text(_split(one, is_script), _split(other, is_script))
    if _is_wholly_unknown(one) or _is_wholly_unknown(other):
        return True
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        if _has_unknown_key(one) or _has_unknown_key(other):
            return len(one) == len(other) and one.keys() != other.keys()
        keys = one.keys() | other.keys()
        return all(may_be_equal(one.get(key), other.get(key), (key,)) for key in keys)
    if isinstance(one, list) and isinstance(other, list):
        removed, added = only_in(one, other), only_in(other, one)
        return len(one) == len(other) and all(
            any(may_be_equal(old, new) for new in added) for old in removed
        )
    return bool(one == other)


def is_same_quantity(one: Any, other: Any) -> bool:
    amount = parse_quantity(one)
    return amount is not None and amount == parse_quantity(other)


def for_people(data: Any) -> Any:
    """A copy in which each marker of an unknown value is written as in Terraform."""

    def readable(marker: re.Match[str]) -> str:
        prefix = "var." if marker["kind"] == "Variable" else ""
        if is_reference_to(marker[0], "sensitive"):
            return SENSITIVE_IN_WORDS
        return _WORDS.get(marker[0], f"${{{prefix}{_DIGEST.sub('', marker['name'])}}}")

    if is_token(data) and not isinstance(data, str | list | Mapping):
        return _WORDS[KNOWN_AFTER_APPLY]
    return map_texts(data, lambda text: ANY_MARKER.sub(readable, text))


def _is_open(value: Any, kind: type) -> bool:
    return value is None or (isinstance(value, kind) and not is_token(value))


def _has_unknown_key(fields: Mapping[str, Any]) -> bool:
    return any(map(is_unknown, fields))


def _is_wholly_unknown(value: Any) -> bool:
    """Whether nothing is known of a value, which may then turn out to be of any type, or null."""
    if isinstance(value, str):
        return _split(value, is_script=False).literals == ["", ""]
    return is_token(value)


class _SplitText(NamedTuple):
    literals: list[str]  # one more than there are unknowns
    unknowns: list[str]


def _split(text: str, is_script: bool) -> _SplitText:
    """Split text at its unknown parts.

    In a script only `${NAME}` is filled in, and `$NAME` or `<tag>` is the script's own.
    """
    placeholders = (found for found in PLACEHOLDER.finditer(text) if found["name"] or not is_script)
    found = (*TOKEN.finditer(text), *VARIABLE.finditer(text), *placeholders)
    split, position = _SplitText([], []), 0
    for start, end in sorted(each.span() for each in found):
        if start >= position:
            split.literals.append(text[position:start])
            split.unknowns.append(text[start:end])
            position = end
    split.literals.append(text[position:])
    return split


def _may_be_same_text(one: _SplitText, other: _SplitText) -> bool:
    if one.unknowns == other.unknowns:
        return one.literals == other.literals
    if not one.unknowns:
        return _fits(one.literals[0], other.literals)
    if not other.unknowns:
        return _fits(other.literals[0], one.literals)
    starts = sorted((one.literals[0], other.literals[0]), key=len)
    ends = sorted((one.literals[-1], other.literals[-1]), key=len)
    return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])


def _fits(text: str, literals: list[str]) -> bool:
    """Whether the text is these pieces in order, with anything between them."""
    first, *middle, last = literals
    position = len(first)
    for piece in middle:
        if (found := text.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return text.startswith(first) and text[position:].endswith(last)


class Redefinitions:
    """Makes an unknown value equal on both sides only if all that decides it is unchanged."""

    def __init__(self, old: ClusterSettings, new: ClusterSettings) -> None:
        self._renames = _Renames(old, new)
        self._old, self._new = self._renames.definitions(), new.definitions
        self.changes: list[Place] = []
        """Where definitions changed. `REDEFINED` finds their numbers in the new markers."""
        self._numbers: dict[str, int | None] = {}

    def add(self, address: str, place: Place) -> None:
        """Count all the attributes of a resource as changed."""
        self._numbers = {key: found for key, found in self._numbers.items() if found is not None}
        self._numbers[address] = len(self.changes)
        self.changes.append(replace(place, path=place.path or address))

    def applied_to(self, side: ClusterContents, *, is_new: bool) -> ClusterContents:
        """The side with each variable as one marker, whatever its type."""
        if not (self._old or self._new or self.changes):
            return side

        def marker(found: re.Match[str]) -> str:
            expression = expression_of_marker(found)
            if not is_new:
                return reference(self._renames.expression(expression))
            number = self._change_behind(expression)
            if number is None or REDEFINED.search(expression):
                return reference(expression)
            return reference(f"{expression}, redefined {number}")

        return _mapped(side, lambda data: _with_markers(data, marker))

    def _change_behind(self, expression: str) -> int | None:
        # An expression that was traced has all that it reaches as its own definition.
        is_traced = expression in self._new and _DIGEST.search(expression)
        for name in [expression] if is_traced else [expression, *_ADDRESS.findall(expression)]:
            if name not in self._numbers:
                self._numbers[name] = None  # This ends a cycle of definitions.
                self._numbers[name] = self._change_of(name)
            if self._numbers[name] is not None:
                return self._numbers[name]
        return None

    def _change_of(self, name: str) -> int | None:
        old, new = self._old.get(name, {}), self._new.get(name, {})
        for key, setting in new.items():
            if not self._renames.is_same(old.get(key, setting), setting):
                return self._changed_at(setting.place)
            for inner in sorted(expressions_in(str(setting.value))):
                if (number := self._change_behind(inner)) is not None:
                    return number
        # Code may read the same after a rename, and yet reach a block that was not moved.
        added = [setting for key, setting in new.items() if key not in old]
        return self._changed_at(added[0].place) if self._renames.moves and old and added else None

    def _changed_at(self, place: Place) -> int:
        self.changes.append(place)
        return len(self.changes) - 1


class _Renames:
    """The module calls and resources that a new `moved` block renames within their module.

    Code names a block without its module, so a name in code may be a namesake's. What an
    expression reaches is kept by whole address, and that tells the two apart.
    """

    def __init__(self, old: ClusterSettings, new: ClusterSettings) -> None:
        self._old, self._new = old.definitions, new.definitions
        self.moves: dict[str, str] = {}
        self._names: dict[str, str] = {}
        for before, after in new.moves.items() if new.form == "Terraform source" else ():
            was, now = _OWN_NAME.fullmatch(before), _OWN_NAME.fullmatch(after or "")
            # Terraform moves nothing to an address that is taken, and destroys the source instead.
            is_new = before not in old.moves and after not in old.traced_blocks
            if was and now and was["parent"] == now["parent"] and is_new:
                self.moves[before], self._names[was["name"]] = now[0], now["name"]

    def definitions(self) -> Mapping[str, Settings]:
        """The old side's, under the new side's expressions and addresses."""
        if not self.moves:
            return self._old
        return {
            self.expression(name): {self._address(key): each for key, each in reached.items()}
            for name, reached in self._old.items()
        }

    def expression(self, name: str) -> str:
        """What the new side calls an unknown value of the old side."""
        renamed = self._code(name)
        return renamed if renamed in self._new and name not in self._new else name

    def is_same(self, old: Setting, new: Setting) -> bool:
        """Whether a definition is the same, but for renames. A file's content has no line."""
        is_code = old.place.line and isinstance(old.value, str)
        return bool(old.value == new.value or (is_code and self._code(old.value) == new.value))

    def _code(self, text: str) -> str:
        return _BLOCK.sub(lambda found: self._names.get(found[0], found[0]), text)

    def _address(self, key: str) -> str:
        for before in sorted(self.moves, key=len):  # A module first, and then what is in it.
            if key.startswith((f"{before}.", f"{before} ")):
                key = self.moves[before] + key.removeprefix(before)
        return key


def _with_markers(data: Any, marker: Callable[[re.Match[str]], str]) -> Any:
    if isinstance(data, str):
        return NAMED_MARKER.sub(marker, data) if is_token(data) else data
    if isinstance(data, dict):
        return {_with_markers(k, marker): _with_markers(v, marker) for k, v in data.items()}
    if not isinstance(data, list | tuple):
        return data
    if is_token(data) and VARIABLE.fullmatch(str(data[0])):
        return _with_markers(data[0], marker)
    return [_with_markers(item, marker) for item in data]


def _mapped(side: ClusterContents, change: Callable[[Any], Any]) -> ClusterContents:
    def changed(setting: Setting) -> Setting:
        return Setting(change(setting.value), setting.place)

    def all_changed(settings: Settings) -> Settings:
        return {name: changed(setting) for name, setting in settings.items()}

    objects = [
        replace(
            each.with_body(change(each.document.body)),
            owner=change(each.owner),
            unproven=all_changed(each.unproven),
        )
        for each in side.objects
    ]
    cluster = side.cluster
    resources = {
        address: replace(
            each,
            id=change(each.id),
            name=change(each.name),
            tags=change(each.tags),
            fixed=all_changed(each.fixed),
            rolling=all_changed(each.rolling),
            unproven=all_changed(each.unproven),
        )
        for address, each in cluster.resources.items()
    }
    cluster = replace(
        cluster,
        kubernetes_version=cluster.kubernetes_version and changed(cluster.kubernetes_version),
        karpenter_version=cluster.karpenter_version and changed(cluster.karpenter_version),
        resources=resources,
        unproven=all_changed(cluster.unproven),
    )
    return replace(side, objects=objects, cluster=cluster)
