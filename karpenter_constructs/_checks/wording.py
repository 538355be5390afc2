"""Lists and requirements as words in a message."""

from collections.abc import Iterable

from karpenter_constructs._model.selection import Constraint

_VERBS = {
    "In": "is",
    "NotIn": "is not",
    "Exists": "is set",
    "DoesNotExist": "is not set",
    "Gt": "is above",
    "Gte": "is at least",
    "Lt": "is below",
    "Lte": "is at most",
}


def listed(words: Iterable[str], conjunction: str = "and", most: int | None = 6) -> str:
    """As in `a, b and c`, or `a, b and 40 more`."""
    shown = [word or '""' for word in words]
    if most and len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return f" {conjunction} ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def in_words(constraint: Constraint) -> str:
    """As in `kubernetes.io/arch is arm64`."""
    values = listed(constraint.values, "or")
    return f"{constraint.key} {_VERBS[constraint.operator]} {values}".rstrip()
