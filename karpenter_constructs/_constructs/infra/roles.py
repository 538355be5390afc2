"""What the controller's role and the nodes' role have in common."""

from karpenter_constructs._constructs.framework.aws import IamRole
from karpenter_constructs._constructs.framework.core import (
    TerraformResourceLifecycle,
)
from karpenter_constructs._constructs.iam import role_with_policies
from karpenter_constructs._constructs.infra.context import InfraContext
from karpenter_constructs._stack.infra.props import Role


def add_role(
    context: InfraContext,
    label: str,
    given: Role,
    *,
    name: str,
    trust: str,
    lifecycle: TerraformResourceLifecycle | None = None,
    adopts: bool = True,
) -> IamRole:
    """A role with the user's policies attached. `label` is its name in the sub-module too."""
    role, attachments = role_with_policies(
        context.builder,
        label,
        given,
        name=name,
        trust=trust,
        tags=context.tags,
        lifecycle=lifecycle,
    )
    if adopts:
        context.adopt(role, f"aws_iam_role.{label}[0]")
    if attachments and adopts:
        context.adopt(attachments, f"aws_iam_role_policy_attachment.{label}_additional")
    return role
