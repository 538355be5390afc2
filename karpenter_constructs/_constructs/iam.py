"""What the roles of Cluster and of KarpenterInfra have in common."""

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.framework.core import TerraformResource
from karpenter_constructs._stack.statements import Statement, document

_IPV6_CNI_ACTIONS = (
    "ec2:AssignIpv6Addresses",
    "ec2:DescribeInstances",
    "ec2:DescribeInstanceTypes",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeSubnets",
    "ec2:DescribeTags",
)


def allow_ipv6_cni(builder: Builder, name: str, *, role: str, partition: str) -> TerraformResource:
    """AWS manages no CNI policy for IPv6. Inline, ours cannot collide with another cluster's."""
    from karpenter_constructs._constructs.framework.aws import IamRolePolicy

    interfaces = f"arn:{partition}:ec2:*:*:network-interface/*"
    statements: list[Statement] = [
        {"Effect": "Allow", "Action": _IPV6_CNI_ACTIONS, "Resource": "*"},
        {"Effect": "Allow", "Action": "ec2:CreateTags", "Resource": interfaces},
    ]
    policy = builder.json(name, document(statements))
    return builder.add(IamRolePolicy, name, name="CniIpv6", role=role, policy=policy)
