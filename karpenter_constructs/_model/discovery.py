"""How a class finds its cluster's subnets and security groups."""

from collections.abc import Sequence
from typing import Any

from karpenter_constructs._model.unknowns import is_token

DISCOVERY_TAG = "karpenter.sh/discovery"
SelectorTerms = list[dict[str, Any]]


def by_discovery_tag(cluster_name: str) -> SelectorTerms:
    """For what we made and tagged."""
    return [{"tags": {DISCOVERY_TAG: cluster_name}}]


def by_id(ids: Sequence[str]) -> SelectorTerms:
    """A list that only Terraform knows stays whole, in one term."""
    return [{"id": ids}] if is_token(ids) else [{"id": each} for each in ids]
