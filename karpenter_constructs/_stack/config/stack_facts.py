"""What `{$stack: NAME}` can name."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from karpenter_constructs._stack.cluster.model import ClusterModel
from karpenter_constructs._stack.infra.model import InfraModel


class Parts(NamedTuple):
    """The models that decide which facts a stack has."""

    cluster: ClusterModel
    infra: InfraModel | None


class Needs(NamedTuple):
    is_met: Callable[[Parts], object]
    cause: str
    """What to say where it is not."""


class StackFact(NamedTuple):
    description: str
    needs: Needs | None = None


_NEW_CLUSTER = Needs(lambda s: s.cluster.controller_role_address, "the cluster exists already")
_NODE_GROUP = Needs(
    lambda s: s.cluster.controller_role_address and not s.cluster.controller.on_fargate,
    "the cluster exists already, or has fargate",
)
_FARGATE = Needs(lambda s: s.cluster.controller.on_fargate, "cluster.fargate is off")
_OIDC = Needs(lambda s: s.cluster.oidc_provider_arn, "cluster.enable_irsa is false")
_PUBLIC = Needs(lambda s: s.cluster.public_subnet_terms, "the network has no public subnets")
_CONTROLLER = Needs(
    lambda s: s.infra and s.infra.has_controller_role, "this stack makes no role for Karpenter"
)
_QUEUE = Needs(lambda s: s.infra and s.infra.has_queue, "this stack makes no interruption queue")
_NODE_ROLE = Needs(lambda s: s.infra and s.infra.node_role, "this stack has no role for the nodes")
_PROFILE = Needs(
    lambda s: s.infra and s.infra.has_instance_profile, "this stack makes no instance profile"
)
_WINDOWS = Needs(
    lambda s: s.infra and s.infra.windows_role_address, "this stack makes no role for Windows nodes"
)
_WINDOWS_PROFILE = Needs(
    lambda s: _WINDOWS.is_met(s) and _PROFILE.is_met(s),
    "this stack makes no instance profile for Windows nodes",
)

STACK_FACTS = {
    "region": StackFact("The AWS region"),
    "vpc_id": StackFact("The cluster's VPC"),
    "private_subnet_ids": StackFact("The subnets that nodes run in"),
    "public_subnet_ids": StackFact("The subnets for internet-facing load balancers", _PUBLIC),
    "cluster_name": StackFact("The cluster's name"),
    "cluster_arn": StackFact("The cluster's ARN"),
    "cluster_endpoint": StackFact("The address of the cluster's API"),
    "cluster_certificate_authority_data": StackFact(
        "The cluster's certificate authority, in base64"
    ),
    "cluster_security_group_id": StackFact("The security group that EKS made for the cluster"),
    "control_plane_security_group_id": StackFact("The API's security group", _NEW_CLUSTER),
    "node_security_group_id": StackFact("The nodes' security group", _NEW_CLUSTER),
    "node_security_group_ids": StackFact("The nodes' security groups, in any cluster"),
    "oidc_issuer_url": StackFact("The cluster's OIDC issuer"),
    "oidc_provider_arn": StackFact("The IAM OIDC provider, for IRSA", _OIDC),
    "controller_node_role_arn": StackFact("The role of the controller's nodes", _NODE_GROUP),
    "fargate_role_arn": StackFact("Fargate's pod execution role", _FARGATE),
    "iam_role_arn": StackFact("The controller's role", _CONTROLLER),
    "iam_role_name": StackFact("The name of the controller's role", _CONTROLLER),
    "queue_name": StackFact("The interruption queue", _QUEUE),
    "queue_arn": StackFact("The ARN of the interruption queue", _QUEUE),
    "node_iam_role_name": StackFact("The nodes' role", _NODE_ROLE),
    "node_iam_role_arn": StackFact("The ARN of the nodes' role", _NODE_ROLE),
    "instance_profile_name": StackFact("The nodes' instance profile", _PROFILE),
    "windows_node_iam_role_name": StackFact("The Windows nodes' role", _WINDOWS),
    "windows_node_iam_role_arn": StackFact("The ARN of the Windows nodes' role", _WINDOWS),
    "windows_instance_profile_name": StackFact("The Windows nodes' profile", _WINDOWS_PROFILE),
}
_ROLE_FACTS = {"arn": StackFact("The ARN of a pod's role"), "name": StackFact("That role's name")}


def facts_with(roles: Iterable[str]) -> dict[str, StackFact]:
    """The facts of a stack whose `roles` has these keys."""
    of_roles = {f"roles.{key}.{name}": fact for key in roles for name, fact in _ROLE_FACTS.items()}
    return STACK_FACTS | of_roles


def is_list(fact: str) -> bool:
    return fact.endswith("_ids")
