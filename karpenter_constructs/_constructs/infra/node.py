"""The nodes' role, its access to the cluster, and its instance profile."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from karpenter_constructs._constructs.framework.aws import (
    DataAwsServicePrincipal,
    EksAccessEntry,
    IamRole,
    IamRolePolicyAttachment,
)
from karpenter_constructs._constructs.framework.core import TerraformResource
from karpenter_constructs._constructs.iam import allow_ipv6_cni, naming
from karpenter_constructs._constructs.infra.context import InfraContext, after_last_slash
from karpenter_constructs._constructs.infra.preconditions import Preconditions
from karpenter_constructs._constructs.infra.roles import add_role
from karpenter_constructs._stack.statements import document

if TYPE_CHECKING:
    from karpenter_constructs._constructs.framework.aws import IamInstanceProfile


@dataclass
class Nodes:
    role: IamRole | None = None
    role_arn: str | None = None
    role_name: str | None = None
    access_entry: EksAccessEntry | None = None
    instance_profile: "IamInstanceProfile | None" = None


def existing_nodes(role_arn: str | None) -> Nodes:
    name = after_last_slash(role_arn) if role_arn else None
    return Nodes(role_arn=role_arn, role_name=name)


def add_nodes(
    context: InfraContext, checks: Preconditions, *, settle_after: TerraformResource | None
) -> Nodes:
    props = context.props
    nodes = (
        _add_role(context, checks)
        if props.create_node_iam_role
        else existing_nodes(props.node_iam_role_arn)
    )
    if props.create_access_entry and nodes.role_arn:
        nodes.access_entry = context.builder.add(
            EksAccessEntry,
            "node",
            region=context.props.region,
            cluster_name=context.live_cluster_name,
            principal_arn=nodes.role_arn,
            type=props.access_entry_type,
            tags=context.tags.shared,
            # EKS refuses a role that IAM has only just made; the queue's policy takes long enough.
            depends_on=[settle_after] if settle_after else None,
            lifecycle=checks.of_access_entry(nodes.role_name),
        )
        context.adopt(nodes.access_entry, "aws_eks_access_entry.node[0]")
    if props.create_instance_profile:
        from karpenter_constructs._constructs.framework.aws import IamInstanceProfile

        nodes.instance_profile = context.builder.add(
            IamInstanceProfile,
            "node",
            **naming(context.node_name, as_prefix=props.node_iam_role_use_name_prefix),
            path=props.node_iam_role_path,
            role=nodes.role_name,
            tags=context.tags.plus("profile", props.node_iam_role_tags) or None,
        )
        context.adopt(nodes.instance_profile, "aws_iam_instance_profile.this[0]")
    return nodes


def _add_role(context: InfraContext, checks: Preconditions) -> Nodes:
    props, name = context.props, context.node_name
    ec2 = context.builder.add(DataAwsServicePrincipal, "ec2", service_name="ec2")
    statement = {
        "Sid": "EKSNodeAssumeRole",
        "Effect": "Allow",
        "Principal": {"Service": ec2.name},
        "Action": "sts:AssumeRole",
    }
    trust = context.builder.json("node_trust", document([statement]))
    role = add_role(
        context, "node", props.node_role, name=name, trust=trust, lifecycle=checks.of_role()
    )
    role_name = role.name
    _attach(context, role_name, "worker", "AmazonEKSWorkerNodePolicy")
    _attach(context, role_name, "registry", "AmazonEC2ContainerRegistryPullOnly")
    if props.node_iam_role_attach_cni_policy and props.cluster_ip_family == "ipv6":
        _allow_ipv6(context, role_name)
    elif props.node_iam_role_attach_cni_policy:
        _attach(context, role_name, "cni", "AmazonEKS_CNI_Policy")
    return Nodes(role, role.arn, role_name)


def _attach(context: InfraContext, role: str, label: str, policy: str, owner: str = "aws") -> None:
    attachment = context.builder.add(
        IamRolePolicyAttachment,
        f"node_{label}",
        role=role,
        policy_arn=f"arn:{context.partition}:iam::{owner}:policy/{policy}",
    )
    context.adopt(attachment, f'aws_iam_role_policy_attachment.node["{policy}"]')


def _allow_ipv6(context: InfraContext, role: str) -> None:
    allow_ipv6_cni(context.builder, "node_cni_ipv6", role=role, partition=context.partition)
    if context.props.adopt_from:
        # The sub-module attached the account's own policy. It stays until ours is in place.
        _attach(context, role, "cni_ipv6", "AmazonEKS_CNI_IPv6_Policy", owner=context.account)
