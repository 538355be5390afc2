"""The Fargate profiles that run the controller and CoreDNS, in place of a node group."""

from collections.abc import Sequence

from karpenter_constructs._constructs.cluster.context import ClusterContext
from karpenter_constructs._constructs.framework.aws import IamRole
from karpenter_constructs._constructs.framework.core import (
    Fn,
    ITerraformDependable,
    TerraformResource,
    TerraformResourceLifecycle,
)
from karpenter_constructs._stack.cluster.fargate import Profile

_NAME = "fargate"


def add_execution_role(
    context: ClusterContext, cluster_arn: str
) -> tuple[IamRole, list[TerraformResource]]:
    """The role by which Fargate pulls images and joins the cluster, and its policies."""
    profiles = f"{Fn.replace(cluster_arn, ':cluster/', ':fargateprofile/')}/*"
    trust = {
        "Action": "sts:AssumeRole",
        "Principal": {"Service": "eks-fargate-pods.amazonaws.com"},
        "Condition": {"ArnLike": {"aws:SourceArn": profiles}},
    }
    role = context.add_role_trusting(_NAME, _NAME, trust)
    policy = context.aws_policy("AmazonEKSFargatePodExecutionRolePolicy")
    attached = [context.attach(_NAME, role, policy)]
    if context.props.ip_family == "ipv6":
        attached.append(context.attach_ipv6_cni(_NAME, role))
    return role, attached


def add_profile(
    context: ClusterContext,
    profile: Profile,
    *,
    cluster_name: str,
    role_arn: str,
    subnet_ids: Sequence[str],
    after: list[ITerraformDependable],
) -> TerraformResource:
    """EKS gives the role its access entry."""
    from karpenter_constructs._constructs.framework.aws import (
        EksFargateProfile,
        EksFargateProfileSelector,
    )

    return context.builder.add(
        EksFargateProfile,
        profile.name,
        cluster_name=cluster_name,
        fargate_profile_name=profile.name,
        pod_execution_role_arn=role_arn,
        subnet_ids=subnet_ids,
        selector=[
            EksFargateProfileSelector(namespace=namespace, labels=labels)
            for namespace, labels in profile.selectors
        ],
        tags=context.tags.shared,
        depends_on=after,
        # A new zone would replace the profile, which stops its pods.
        lifecycle=TerraformResourceLifecycle(ignore_changes=["subnet_ids"]),
    )
