"""The label keys that Karpenter keeps from pools and overlays."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from karpenter_constructs._checks.schema.faults import RESTRICTED_KEY, Violation, quoted, too_new
from karpenter_constructs._model.node_labels import (
    ALIASES,
    ARCH,
    CAPACITY_TYPE,
    HOSTNAME,
    INSTANCE_TYPE,
    NODE_POOL,
    OS,
    REGION,
    ZONE,
)
from karpenter_constructs._model.releases import crds
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.suggestions import nearest

_CURRENT = (ARCH, OS, INSTANCE_TYPE, REGION, ZONE)
_DEPRECATED = [alias for alias in ALIASES if "beta.kubernetes.io/" in alias]
_ALWAYS_ALLOWED = frozenset({CAPACITY_TYPE, *_CURRENT, *_DEPRECATED})
# The CRDs compare the end of the domain, with no regard for dots.
_KUBERNETES_DOMAINS = ("kubernetes.io", "k8s.io")
_OPEN_DOMAINS = ("node.kubernetes.io", "node-restriction.kubernetes.io", "kops.k8s.io")
_OWN_DOMAIN = "Use a key in a domain of your own, such as example.com/team."


class LabelPolicy(NamedTuple):
    aws_labels: Mapping[str, Minor]
    reserved: tuple[str, ...]

    def key(self, key: str, release: Minor) -> Iterator[Violation]:
        domain, _, name = key.partition("/")
        if key in self.reserved:
            yield Violation(RESTRICTED_KEY, f"{key} is set on each node for you", "Leave it out.")
        elif key in _ALWAYS_ALLOWED or key == NODE_POOL:
            return
        elif domain == crds.CLASS_GROUP and name in self.aws_labels:
            if release < self.aws_labels[name]:
                yield too_new(f"the label {key}", self.aws_labels[name], release)
        elif domain.endswith((crds.CLASS_GROUP, "karpenter.sh")):
            cause = f"{quoted(key)} is in Karpenter's domain, but is no label that it allows here"
            yield Violation(RESTRICTED_KEY, cause, self._suggest(name) or _OWN_DOMAIN)
        elif release < crds.KUBERNETES_LABELS_SINCE and _is_kubernetes(domain):
            since = crds.KUBERNETES_LABELS_SINCE
            cause = f"{quoted(key)} is in a domain of Kubernetes, closed before Karpenter {since}"
            yield Violation(RESTRICTED_KEY, cause, self._suggest(name) or _OWN_DOMAIN)

    def keys(self, labels: dict[str, Any], release: Minor) -> Iterator[Violation]:
        return (fault._replace(below=(key,)) for key in labels for fault in self.key(key, release))

    def _suggest(self, name: str) -> str | None:
        known = (
            CAPACITY_TYPE,
            *_CURRENT,
            *(f"{crds.CLASS_GROUP}/{label}" for label in self.aws_labels),
        )
        by_name = {key.partition("/")[2]: key for key in known}
        meant = nearest(name, by_name, cutoff=0.8)
        return f"Did you mean {by_name[meant]}?" if meant else None


def _is_kubernetes(domain: str) -> bool:
    return domain.endswith(_KUBERNETES_DOMAINS) and not domain.endswith(_OPEN_DOMAINS)


POOL_LABELS = LabelPolicy(crds.POOL_AWS_LABELS, reserved=(HOSTNAME, NODE_POOL))
OVERLAY_LABELS = LabelPolicy(crds.OVERLAY_AWS_LABELS, reserved=(HOSTNAME,))
