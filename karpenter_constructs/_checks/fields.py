"""A manifest's fields as rules may read them: only what is known offline and well formed."""

from collections.abc import Collection
from fractions import Fraction
from typing import Any

from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import FieldPath, Place
from karpenter_constructs._model.quantities import parse_quantity
from karpenter_constructs._model.unknowns import is_token, is_unknown

_UNREADABLE = object()


class Field:
    """One place in a manifest, written or not.

    Its readers give None, or nothing, for a token, a placeholder, a value of another type and a
    value that the schema refused. So a rule cannot crash on these, nor repeat the schema's finding.
    """

    __slots__ = ("_document", "_refused", "path", "raw")

    def __init__(
        self, document: Document, refused: Collection[FieldPath], path: FieldPath, raw: Any
    ) -> None:
        self._document, self._refused, self.path, self.raw = document, refused, path, raw

    def _child(self, step: str | int, raw: object) -> "Field":
        return Field(self._document, self._refused, (*self.path, step), raw)

    def __getitem__(self, key: str) -> "Field":
        if not isinstance(self.raw, dict):
            return self._child(key, None if self.raw is None else _UNREADABLE)
        raw = self.raw.get(key)
        if raw is None and (is_token(self.raw) or self._has_refused_child()):
            raw = _UNREADABLE  # It may be there, inside the token or under a misspelt name.
        return self._child(key, raw)

    def _has_refused_child(self) -> bool:
        return bool(self._refused) and any((*self.path, key) in self._refused for key in self.raw)

    @property
    def place(self) -> Place:
        return self._document.place(*self.path)

    @property
    def absent(self) -> bool:
        """Whether the user certainly left this out."""
        return self.raw is None

    @property
    def refused(self) -> bool:
        """Whether the schema found fault with this field or with something in it."""
        depth = len(self.path)
        return bool(self._refused) and any(path[:depth] == self.path for path in self._refused)

    @property
    def _readable(self) -> bool:
        return self.path not in self._refused and not is_unknown(self.raw)

    @property
    def text(self) -> str | None:
        return self.raw if isinstance(self.raw, str) and self._readable else None

    @property
    def integer(self) -> int | None:
        return self.raw if type(self.raw) is int and self._readable else None

    @property
    def quantity(self) -> Fraction | None:
        return parse_quantity(self.raw) if self.raw is not None and self._readable else None

    @property
    def is_known(self) -> bool:
        """Whether the schema accepts this field, and nothing in it is a token or a placeholder."""
        return self.absent or not (self.refused or _holds_unknown(self.raw))

    def items(self) -> list["Field"]:
        if not isinstance(self.raw, list) or is_token(self.raw):
            return []
        return [self._child(index, raw) for index, raw in enumerate(self.raw)]

    def entries(self) -> dict[str, "Field"]:
        """A map's fields, but for those whose keys are not known."""
        if not isinstance(self.raw, dict):
            return {}
        return {
            key: self._child(key, raw)
            for key, raw in self.raw.items()
            if isinstance(key, str) and not is_unknown(key)
        }


def _holds_unknown(raw: object) -> bool:
    if raw is _UNREADABLE or is_unknown(raw):
        return True
    if isinstance(raw, dict):
        return any(map(_holds_unknown, (*raw, *raw.values())))
    return isinstance(raw, list) and any(map(_holds_unknown, raw))
