"""Hides an object's free text, where any of it may be a secret and no mark says which."""

import re
from functools import cache
from typing import Any

from karpenter_constructs._checks.schema.kinds import shape_at
from karpenter_constructs._checks.schema.shapes import Choice
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.catalogue import types_by_value
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import FieldPath
from karpenter_constructs._model.plain_data import map_scalars
from karpenter_constructs._model.unknowns import SENSITIVE, is_token

# The names of objects, labels and taints. User data is kept too, since no message quotes it.
_KEPT_FIELD = re.compile(
    r"apiVersion|kind|metadata\.(?:name|annotations\.karpenter-constructs/ignore)"
    r"|spec\.template\.spec\.nodeClassRef\.(?:group|kind|name)"
    r"|spec\.(?:template\.spec\.)?(?:requirements|taints|startupTaints)\.key|spec\.userData"
)
# In these, even a number is the user's own text.
_FREE_FIELDS = frozenset({"tags", "labels", "annotations", "value"})

_CRON_FIELD = r"(?:[\d*?/,-]|(?i:sun|mon|tue|wed|thu|fri|sat)){1,40}"
_SETTING = re.compile(
    rf"""
      [+-]? \d{{1,9}} (?:\.\d{{1,4}})? (?: [KMGTP]i? | [mk%] )?     # a number, a quantity, a share
    | (?: \d{{1,6}} [hms] ){{1,3}} | Never                          # a duration
    | {_CRON_FIELD} (?: [ ] {_CRON_FIELD} ){{4}} | @(?:hour|dai|week|month|year)ly
    | [a-z]{{2}} (?:-gov)? - [a-z]{{4,9}} - \d [a-z]?               # a region or a zone
    | (?: ami | cr | pg | sg | snap | subnet ) - [0-9a-f]{{1,17}}
    | (?: al2 | al2023 | bottlerocket | windows\d{{4}} ) @ (?: latest | v? [\d.]{{1,12}} )
    | /dev/ (?: xvd | sd ) [a-z] \d?
    """,
    re.VERBOSE | re.ASCII,
)


def without_free_text(document: Document) -> Document:
    """The document with `SENSITIVE` for each value that is no name, setting or known word."""

    def shown(value: Any, path: FieldPath) -> Any:
        return value if _is_plain(value, document.kind, path) else SENSITIVE

    body = map_scalars(document.body, shown)
    return document if body == document.body else Document(body, document.origin, document.body)


def _is_plain(value: Any, kind: str, path: FieldPath) -> bool:
    names, text = [step for step in path if isinstance(step, str)], str(value)
    if isinstance(value, bool) or is_token(value) or _KEPT_FIELD.fullmatch(".".join(names)):
        return True
    if isinstance(shape := shape_at(kind, path), Choice):
        return text in shape.words
    is_setting = _FREE_FIELDS.isdisjoint(names) and _SETTING.fullmatch(text)
    return bool(is_setting) or text in _words_of_labels()


@cache
def _words_of_labels() -> set[str | None]:
    """The values that Karpenter's own labels take, such as `spot`, `arm64` and `m7g.large`."""
    words = (types_by_value(label) for label in labels.TYPE_LABELS if label not in labels.UNITS)
    return {word for each in (*words, *labels.CLOSED_VALUES.values()) for word in each}
