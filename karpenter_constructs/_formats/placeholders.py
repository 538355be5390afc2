"""Variables' markers as the `${NAME}` placeholders that envsubst fills."""

import re
from typing import Any

from karpenter_constructs._formats.conversion import CLUSTER_NAME_PLACEHOLDER, ROLE_PLACEHOLDER
from karpenter_constructs._model.unknowns import VARIABLE


def with_placeholders(data: Any, found: set[str]) -> Any:
    """A copy with no markers. The placeholders that stand in it for them are added to `found`."""
    if isinstance(data, dict):
        return {with_placeholders(k, found): with_placeholders(v, found) for k, v in data.items()}
    if isinstance(data, list):
        return [with_placeholders(item, found) for item in data]
    if not isinstance(data, str) or "{" not in data:
        return data

    def placeholder(marker: re.Match[str]) -> str:
        text = f"${{{marker['name'].upper().replace('-', '_')}}}"
        found.add(text)
        return text

    found.update(own for own in (CLUSTER_NAME_PLACEHOLDER, ROLE_PLACEHOLDER) if own in data)
    return VARIABLE.sub(placeholder, data)
