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
from karpenter_constructs._constructs.iam import allow_ipv6_cni, document
from karpenter_constructs._constructs.infra.preconditions import Preconditions
from karpenter_constructs._constructs.infra.roles import add_role
from karpenter_constructs._constructs.infra.site import InfraSite, after_last_slash, naming

if TYPE_CHECKING:
    from karpenter_constructs._constructs.framework.aws import IamInstanceProfile


@dataclass
class Nodes:
    role: IamRole | None = None
    role_arn: str | None = None
    role_name: str | None = None
    exact_role_name: str | None = None
    """The role's name where the provider does not generate it."""
    access_entry: EksAccessEntry | None = None
    instance_profile: "IamInstanceProfile | None" = None


def existing_nodes(role_arn: str | None) -> Nodes:
    name = after_last_slash(role_arn) if role_arn else None
    return Nodes(role_arn=role_arn, role_name=name, exact_role_name=name)


def add_nodes(
    site: InfraSite, checks: Preconditions, *, settle_after: TerraformResource | None
) -> Nodes:
    options = site.options.node
    nodes = _add_role(site, checks) if options.role.create else existing_nodes(options.role_arn)
    if options.access_entry and nodes.role_arn:
        nodes.access_entry = site.builder.add(
            EksAccessEntry,
            "node",
            region=site.options.region,
            cluster_name=site.live_cluster_name,
            principal_arn=nodes.role_arn,
            type=options.access_entry_type,
            tags=site.tags.shared,
            # EKS refuses a role that IAM has only just made; the queue's policy takes long enough.
            depends_on=[settle_after] if settle_after else None,
            lifecycle=checks.of_access_entry(nodes.role_name),
        )
        site.adopt(nodes.access_entry, "aws_eks_access_entry.node[0]")
    if options.instance_profile:
        from karpenter_constructs._constructs.framework.aws import IamInstanceProfile

        nodes.instance_profile = site.builder.add(
            IamInstanceProfile,
            "node",
            **naming(site.node_name, as_prefix=options.role.use_name_prefix),
            path=options.role.path,
            role=nodes.role_name,
            tags=site.tags.plus("profile", options.role.tags) or None,
        )
        site.adopt(nodes.instance_profile, "aws_iam_instance_profile.this[0]")
    return nodes


def _add_role(site: InfraSite, checks: Preconditions) -> Nodes:
    options, name = site.options.node, site.node_name
    ec2 = site.builder.add(DataAwsServicePrincipal, "ec2", service_name="ec2")
    statement = {
        "Sid": "EKSNodeAssumeRole",
        "Effect": "Allow",
        "Principal": {"Service": ec2.name},
        "Action": "sts:AssumeRole",
    }
    trust = site.builder.json("node_trust", document([statement]))
    role = add_role(site, "node", options.role, name=name, trust=trust, lifecycle=checks.of_role())
    role_name = role.name
    _attach(site, role_name, "worker", "AmazonEKSWorkerNodePolicy")
    _attach(site, role_name, "registry", "AmazonEC2ContainerRegistryPullOnly")
    if options.attach_cni_policy and options.ip_family == "ipv6":
        _allow_ipv6(site, role_name)
    elif options.attach_cni_policy:
        _attach(site, role_name, "cni", "AmazonEKS_CNI_Policy")
    return Nodes(role, role.arn, role_name, None if options.role.use_name_prefix else name)


def _attach(site: InfraSite, role: str, label: str, policy: str, owner: str = "aws") -> None:
    attachment = site.builder.add(
        IamRolePolicyAttachment,
        f"node_{label}",
        role=role,
        policy_arn=f"arn:{site.partition}:iam::{owner}:policy/{policy}",
    )
    site.adopt(attachment, f'aws_iam_role_policy_attachment.node["{policy}"]')


def _allow_ipv6(site: InfraSite, role: str) -> None:
    allow_ipv6_cni(site.builder, "node_cni_ipv6", role=role, partition=site.partition)
    if site.options.adopt_from:
        # The sub-module attached the account's own policy. It stays until ours is in place.
        _attach(site, role, "cni_ipv6", "AmazonEKS_CNI_IPv6_Policy", owner=site.account)
