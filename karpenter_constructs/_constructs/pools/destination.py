"""What is known of the cluster that the objects go to, from a release or from plain values."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.infra import KarpenterInfra
from karpenter_constructs._constructs.names import DISCOVERY_TAG
from karpenter_constructs._formats.defaults import IDENTITY, SECURITY_GROUPS, SUBNETS, Defaults
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.unknowns import is_unknown

ROLE_NOT_PASSABLE = Code("pools/role-not-passable", "warning")
ROLE_WITHOUT_IAM = Code("pools/role-in-isolated-vpc", "warning")


@dataclass(frozen=True, kw_only=True)
class Destination:
    cluster: Cluster | None
    cluster_name: str | None
    infra: KarpenterInfra | None
    node_role: str | None
    isolated: bool

    def defaults(self) -> Defaults:
        """Asked lazily: on a cluster that exists, each is a lookup that may find nothing."""
        return {
            IDENTITY: cache(self._identity),
            SUBNETS: cache(lambda: self._terms(SUBNETS, "_subnet_terms")),
            SECURITY_GROUPS: cache(
                lambda: self._terms(SECURITY_GROUPS, "_security_group_terms")
            ),
        }

    def public_subnets(self) -> list[dict[str, Any]]:
        return self.cluster._public_subnet_terms if self.cluster else []

    def _identity(self) -> dict[str, str]:
        if self.node_role:
            return {"role": self.node_role}
        # With a role, the controller makes a profile itself, which needs a route to IAM.
        if self.isolated and self.infra and (profile := self.infra.instance_profile_name):
            return {"instanceProfile": profile}
        role = self.infra.node_iam_role_name if self.infra else None
        return {"role": role} if role else {}

    def _terms(self, field: str, attribute: str) -> dict[str, Any]:
        if self.cluster:
            return {field: getattr(self.cluster, attribute)}
        return {field: [{"tags": {DISCOVERY_TAG: self.cluster_name}}]} if self.cluster_name else {}

    def judge_role(self, document: Document) -> Iterator[Finding]:
        spec = document.body.get("spec")
        role = spec.get("role") if isinstance(spec, dict) else None
        if not isinstance(role, str) or document.kind != "EC2NodeClass":
            return
        if self.isolated:
            yield ROLE_WITHOUT_IAM.at(
                document.place("spec", "role"),
                f"{document.title} names a role, in an isolated VPC",
                "the controller has no route to IAM, to make an instance profile for it",
                "Name an instance profile, or let KarpenterInfra make one and name neither.",
            )
        if self.infra and not is_unknown(role) and (ours := _if_other(self.infra, role)):
            yield ROLE_NOT_PASSABLE.at(
                document.place("spec", "role"),
                f"{document.title} names a role that the controller may not pass",
                f"it is {role}, and the nodes' role is {ours}",
                "Leave the role out, or give it to KarpenterInfra as node_iam_role_arn.",
            )


def _if_other(infra: KarpenterInfra, role: str) -> str | None:
    """How to call the nodes' role, if it is certainly not this one."""
    if exact := infra._known_node_iam_role_name:
        return None if role == exact else exact
    prefix = infra.node_iam_role.name_prefix_input if infra.node_iam_role else None
    if not prefix or is_unknown(prefix) or (role.startswith(prefix) and role != prefix):
        return None
    return f"{prefix} followed by digits"
