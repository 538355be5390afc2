"""What is known of the cluster that the objects go to, from a release or from plain values."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.infra import KarpenterInfra
from karpenter_constructs._formats.conversion import NO_SUBNETS, Terms
from karpenter_constructs._formats.defaults import IDENTITY, SECURITY_GROUPS, SUBNETS, Defaults
from karpenter_constructs._model.argument_codes import MISSING_ARGUMENT
from karpenter_constructs._model.discovery import DISCOVERY_TAG
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.unknowns import VARIABLE, is_unknown, variable

ROLE_NOT_PASSABLE = Code("pools/role-not-passable")
ROLE_WITHOUT_IAM = Code("pools/role-in-isolated-vpc")
OTHER_DISCOVERY_TAG = Code("pools/other-discovery-tag")

# Fills a gap that has been reported, so that the rules do not report it again for every class.
_REPORTED = variable("missing")


@dataclass(frozen=True, kw_only=True)
class Destination:
    cluster: Cluster | None
    cluster_name: str | None
    infra: KarpenterInfra | None
    node_role: str | None
    isolated: bool

    def defaults(self, faults: Faults) -> Defaults:
        """Asked lazily: on a cluster that exists, each is a lookup that may find nothing."""
        cluster = self.cluster
        discovered = cache(lambda: self._discovered(faults))
        return {
            IDENTITY: cache(lambda: self._identity(faults)),
            SUBNETS: cache(lambda: {SUBNETS: cluster._subnet_terms if cluster else discovered()}),
            SECURITY_GROUPS: cache(
                lambda: {
                    SECURITY_GROUPS: cluster._security_group_terms if cluster else discovered()
                }
            ),
        }

    def public_subnets(self, faults: Faults, node_class: Document) -> Terms:
        if terms := self.cluster._public_subnet_terms if self.cluster else []:
            return terms
        cause, remedy = (
            ("the cluster's network has none", "Give it some")
            if self.cluster
            else ("there is no cluster or release to find them by", "Pass one of those")
        )
        place = node_class.place("spec", SUBNETS)
        summary, remedy = "the pool asks for public subnets", f"{remedy}, or use private ones."
        faults.extend([NO_SUBNETS.at(place, summary, cause, remedy)])
        return [{"id": _REPORTED}]

    def _identity(self, faults: Faults) -> dict[str, str]:
        if self.node_role:
            return {"role": self.node_role}
        # With a role, the controller makes a profile itself, which needs a route to IAM.
        if self.isolated and self.infra and (profile := self.infra.instance_profile_name):
            return {"instanceProfile": profile}
        if role := self.infra.node_iam_role_name if self.infra else None:
            return {"role": role}
        argument, cause, remedy = (
            ("release", "its KarpenterInfra has none to give", "Let it create one")
            if self.infra
            else ("node_role", "it is not given", "Give it the name of the nodes' role")
        )
        remedy += ", or give each class a role of its own."
        faults.add(MISSING_ARGUMENT, argument, "a class has no role", cause, remedy)
        return {"role": _REPORTED}

    def _discovered(self, faults: Faults) -> Terms:
        if not self.cluster_name:
            summary, cause = "a class has no subnets or security groups", "there is no cluster"
            remedy = "Pass release, cluster or cluster_name, or give each class its selectors."
            faults.add(MISSING_ARGUMENT, "cluster_name", summary, cause, remedy)
        return [{"tags": {DISCOVERY_TAG: self.cluster_name or _REPORTED}}]

    def judge(self, document: Document) -> Iterator[Finding]:
        spec = document.body.get("spec")
        if document.kind == "EC2NodeClass" and isinstance(spec, dict):
            yield from self._judge_subnets(document, spec.get(SUBNETS))
            if isinstance(role := spec.get("role"), str) and role != _REPORTED:
                yield from self._judge_role(document, role)

    def _judge_subnets(self, document: Document, terms: object) -> Iterator[Finding]:
        """Only a network that we make has a CIDR block, and tags that we know."""
        network = self.cluster.network if self.cluster else None
        if not (network and network.cidr) or is_unknown(self.cluster_name):
            return
        match terms:
            case [{"tags": {"karpenter.sh/discovery": str(value)}}] if not (
                is_unknown(value) or fnmatchcase(self.cluster_name or "", value)
            ):
                yield OTHER_DISCOVERY_TAG.at(
                    document.place("spec", SUBNETS),
                    f"{document.title} finds none of this network's subnets",
                    f'it wants {DISCOVERY_TAG} to be "{value}", and theirs is the cluster\'s name',
                    f'Select by "{self.cluster_name}".',
                )

    def _judge_role(self, document: Document, role: str) -> Iterator[Finding]:
        if self.isolated:
            yield ROLE_WITHOUT_IAM.at(
                document.place("spec", "role"),
                f"{document.title} names a role, in an isolated VPC",
                "the controller has no route to IAM, to make an instance profile for it",
                "Name an instance profile, or let KarpenterInfra make one and name neither.",
            )
        if self.infra and (ours := _if_other(self.infra, role)):
            theirs = "looked up elsewhere" if is_unknown(role) else role
            yield ROLE_NOT_PASSABLE.at(
                document.place("spec", "role"),
                f"{document.title} names a role that the controller may not pass",
                f"it is {theirs}, and the nodes' role is {ours}",
                "Leave the role out, or give it to KarpenterInfra as node_iam_role_arn.",
            )


def _if_other(infra: KarpenterInfra, role: str) -> str | None:
    """How to call the nodes' role, if it is certainly not this one."""
    if exact := infra._known_node_iam_role_name:
        return None if role == exact or is_unknown(role) else exact
    # A token may be this very role. What a file looks up cannot be one that is yet to be named.
    if is_unknown(role) and not VARIABLE.fullmatch(role):
        return None
    prefix = infra.node_iam_role.name_prefix_input if infra.node_iam_role else None
    if not prefix or is_unknown(prefix) or (role.startswith(prefix) and role != prefix):
        return None
    return f"{prefix} followed by digits"
