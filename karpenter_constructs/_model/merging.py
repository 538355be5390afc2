"""One mapping laid over another."""

from collections.abc import Mapping
from typing import Any

from karpenter_constructs._model.unknowns import is_known_mapping


def deep_merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings key by key; anything else in `over` wins whole, lists and None included.

    Neither argument changes, though the result may share values with them.
    """
    merged = dict(base)
    for key, value in over.items():
        below = merged.get(key)
        if is_known_mapping(below) and is_known_mapping(value):
            merged[key] = deep_merge(below, value)
        else:
            merged[key] = value
    return merged
