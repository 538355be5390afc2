"""The nearest known word to a misspelt one."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """Case, underscores and hyphens do not count, so `node_class_ref` finds `nodeClassRef`."""
    by_letters = {_letters(candidate): candidate for candidate in known}
    matches = get_close_matches(_letters(word), by_letters, n=1, cutoff=cutoff)
    return by_letters[matches[0]] if matches else None


def _letters(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")
