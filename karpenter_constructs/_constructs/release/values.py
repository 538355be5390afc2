"""The controller chart's values: ours, with the user's merged over them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from karpenter_constructs._model.merging import deep_merge
from karpenter_constructs._model.releases.chart import DEFAULT_TOLERATION
from karpenter_constructs._model.unknowns import is_token

IRSA_ANNOTATION = "eks.amazonaws.com/role-arn"


@dataclass(frozen=True, kw_only=True)
class Home:
    """The nodes that the controller is to run on. Empty where we know of none."""

    labels: Mapping[str, str] = field(default_factory=dict)
    tolerations: Sequence[Mapping[str, str]] = ()
    nodes: int | None = None


@dataclass(frozen=True, kw_only=True)
class Wiring:
    """What the controller must be told, from the other constructs or from plain values."""

    cluster_name: str
    cluster_endpoint: str | None
    queue_name: str | None
    namespace: str
    service_account: str
    irsa_role_arn: str | None
    isolated_vpc: bool
    home: Home


def controller_values(wiring: Wiring, given: Mapping[str, Any]) -> dict[str, Any]:
    annotations = {IRSA_ANNOTATION: wiring.irsa_role_arn} if wiring.irsa_role_arn else None
    ours = _without_empty(
        # The node's resolver: CoreDNS may be waiting for a node that only Karpenter can launch.
        dnsPolicy="Default",
        nodeSelector=wiring.home.labels,
        serviceAccount=_without_empty(name=wiring.service_account, annotations=annotations),
        settings=_without_empty(
            clusterName=wiring.cluster_name,
            clusterEndpoint=wiring.cluster_endpoint,
            interruptionQueue=wiring.queue_name,
            isolatedVPC=wiring.isolated_vpc,
        ),
    )
    values = deep_merge(ours, given)
    # A list replaces the one below it, and without these the controller would never start.
    tolerations = values.get("tolerations", [DEFAULT_TOLERATION]) or []
    if wiring.home.tolerations and not is_token(tolerations):
        missing = [each for each in wiring.home.tolerations if each not in tolerations]
        values["tolerations"] = [*tolerations, *missing]
    return values


def value_at(values: Mapping[str, Any], path: str) -> Any:
    """The value at a dotted path, or None."""
    found: Any = values
    for key in path.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    return found


def _without_empty(**values: object) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
