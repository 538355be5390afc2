"""One mapping laid over another."""

from collections.abc import Mapping
from typing import Any, TypeGuard

from karpenter_constructs._model.unknowns import is_token


def deep_merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings key by key; anything else in `over` wins whole, lists and None included.

    Neither argument changes, though the result may share values with them.
    """
    merged = dict(base)
    for key, value in over.items():
        below = merged.get(key)
        merged[key] = deep_merge(below, value) if _has_keys(below) and _has_keys(value) else value
    return merged


def _has_keys(value: object) -> TypeGuard[Mapping[str, Any]]:
    return isinstance(value, Mapping) and not is_token(value)
