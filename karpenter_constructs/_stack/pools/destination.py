"""What is known of the cluster that the objects go to, and what it gives their classes."""

from functools import cache
from typing import NamedTuple

from karpenter_constructs._formats.conversion import NO_SUBNETS
from karpenter_constructs._model.ami_families import is_windows
from karpenter_constructs._model.argument_codes import MISSING_ARGUMENT
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.unknowns import fact
from karpenter_constructs._stack.arguments.scope import REPORTED, Argument
from karpenter_constructs._stack.cluster.model import ClusterModel
from karpenter_constructs._stack.infra.model import InfraModel
from karpenter_constructs._stack.network.model import Terms, by_discovery_tag
from karpenter_constructs._stack.pools.defaults import IDENTITY, SECURITY_GROUPS, SUBNETS, Defaults
from karpenter_constructs._stack.release.model import ReleaseModel


class Destination(NamedTuple):
    cluster: ClusterModel | None = None
    release: ReleaseModel | None = None
    region: str | None = None
    cluster_name: str | None = None
    node_role: str | None = None
    """The role that the user named for classes that have none."""

    @property
    def infra(self) -> InfraModel | None:
        return self.release.infra if self.release else None

    @property
    def isolated(self) -> bool:
        if self.release:
            return bool(self.release.props.isolated_vpc)
        return self.cluster is not None and self.cluster.isolated

    def defaults(self, at: Argument) -> Defaults:
        """Asked lazily, since what no class needs may be missing."""
        cluster, discovered = self.cluster, cache(lambda: self._discovered(at))
        linux, windows = cache(lambda: self._identity(at)), self._windows_identity()
        return {
            IDENTITY: lambda spec: windows if windows and is_windows(spec) else linux(),
            SUBNETS: lambda _: {SUBNETS: cluster.subnet_terms if cluster else discovered()},
            SECURITY_GROUPS: lambda _: {
                SECURITY_GROUPS: cluster.security_group_terms if cluster else discovered()
            },
        }

    def public_subnets(self, node_class: Document, at: Argument) -> Terms:
        if terms := self.cluster.public_subnet_terms if self.cluster else []:
            return terms
        cause, remedy = (
            ("the cluster's network has none", "Give it some")
            if self.cluster
            else ("there is no cluster or release to find them by", "Pass one of those")
        )
        place = node_class.place("spec", SUBNETS)
        summary, remedy = "the pool asks for public subnets", f"{remedy}, or use private ones."
        at.add([NO_SUBNETS.at(place, summary, cause, remedy)])
        return [{"id": REPORTED}]

    def _windows_identity(self) -> dict[str, str] | None:
        if not (self.infra and self.infra.windows_role_address):
            return None
        if self.isolated and self.infra.has_instance_profile:
            return {"instanceProfile": fact("windows_instance_profile_name")}
        return {"role": fact("windows_node_role")}

    def _identity(self, at: Argument) -> dict[str, str]:
        if self.node_role:
            return {"role": self.node_role}
        # With a role, the controller makes a profile itself, which needs a route to IAM.
        if self.isolated and self.infra and self.infra.has_instance_profile:
            return {"instanceProfile": fact("instance_profile_name")}
        if role := self.infra.node_role if self.infra else None:
            return {"role": role}
        argument, cause, remedy = (
            ("release", "its KarpenterInfra has none to give", "Let it create one")
            if self.infra
            else ("node_role", "it is not given", "Give it the name of the nodes' role")
        )
        remedy += ", or give each class a role of its own."
        at[argument].report(MISSING_ARGUMENT, "a class has no role", cause, remedy)
        return {"role": REPORTED}

    def _discovered(self, at: Argument) -> Terms:
        if not self.cluster_name:
            summary, cause = "a class has no subnets or security groups", "there is no cluster"
            remedy = "Pass release, cluster or cluster_name, or give each class its selectors."
            at["cluster_name"].report(MISSING_ARGUMENT, summary, cause, remedy)
        return by_discovery_tag(self.cluster_name or REPORTED)
