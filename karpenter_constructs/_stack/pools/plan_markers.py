"""What a pool's marker holds: the values whose change replaces every node of the pool.

These are in users' state, so their form is frozen: another one would replace every marker.
"""

from collections.abc import Mapping
from typing import Any

from karpenter_constructs._model.drift import (
    alias_of,
    hashed_class,
    hashed_pool,
    identity,
    sorted_lists,
)
from karpenter_constructs._model.selection import Constraint
from karpenter_constructs._model.unknowns import is_token

_KARPENTERS_DOMAINS = ("karpenter.sh", "karpenter.k8s.aws", "kubernetes.io", "k8s.io", "k8s.aws")


def pool_triggers(spec: Mapping[str, Any]) -> Any:
    triggers = hashed_pool(spec)
    if required := _required_own_labels(spec.get("template"), triggers["template"]):
        triggers["requiredLabels"] = required
    return sorted_lists(triggers)


def class_triggers(spec: Mapping[str, Any], kubernetes_version: str | None) -> Any:
    """`kubernetes_version` is that of a cluster which the stack itself upgrades."""
    triggers, alias = hashed_class(spec), alias_of(spec)
    for field in ("amiSelectorTerms", "securityGroupSelectorTerms"):
        triggers[field] = _distinct(spec.get(field))
    if alias and not is_token(triggers["amiSelectorTerms"]):
        triggers["amiSelectorTerms"] = [{"alias": alias}]
    if alias and kubernetes_version:
        triggers["kubernetesVersion"] = kubernetes_version
    return sorted_lists(triggers)


def _distinct(terms: Any) -> Any:
    if not isinstance(terms, list) or is_token(terms):
        return terms
    return list({identity(term): term for term in terms}.values())


def _required_own_labels(template: Any, hashed: Any) -> list[str]:
    """No running node has a label of the user's own that its pool did not require before."""
    match template:
        case {"spec": {"requirements": list(requirements)}}:
            constraints = filter(None, map(Constraint.read, requirements))
        case _:
            return []
    metadata = hashed.get("metadata")
    labels = metadata.get("labels") if isinstance(metadata, Mapping) else None
    keys = {
        each.key
        for each in constraints
        if not each.allowed.absent and not each.key.partition("/")[0].endswith(_KARPENTERS_DOMAINS)
    }
    return sorted(keys - set(labels if isinstance(labels, Mapping) else ()))
