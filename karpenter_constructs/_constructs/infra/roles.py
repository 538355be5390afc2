"""What the controller's role and the nodes' role have in common."""

from karpenter_constructs._constructs.framework.aws import IamRole, IamRolePolicyAttachment
from karpenter_constructs._constructs.framework.core import (
    TerraformIterator,
    TerraformResourceLifecycle,
    Token,
)
from karpenter_constructs._constructs.infra.context import InfraContext, naming
from karpenter_constructs._stack.infra.props import Role


def add_role(
    context: InfraContext,
    label: str,
    given: Role,
    *,
    name: str,
    trust: str,
    lifecycle: TerraformResourceLifecycle | None = None,
) -> IamRole:
    """A role with the user's policies attached. `label` is its name in the sub-module too."""
    role = context.builder.add(
        IamRole,
        label,
        **naming(name, as_prefix=given.use_name_prefix),
        path=given.path,
        description=given.description,
        assume_role_policy=trust,
        max_session_duration=given.max_session_duration,
        permissions_boundary=given.permissions_boundary,
        force_detach_policies=True,
        tags=context.tags.plus(label, given.tags) or None,
        lifecycle=lifecycle,
    )
    context.adopt(role, f"aws_iam_role.{label}[0]")
    if given.policies:
        policies = context.builder.local(f"{label}_additional_policies", given.policies)
        each = TerraformIterator.from_map(Token.as_string_map(policies.expression))
        attachments = context.builder.add(
            IamRolePolicyAttachment,
            f"{label}_additional",
            for_each=each,
            role=role.name,
            policy_arn=Token.as_string(each.value),
        )
        context.adopt(attachments, f"aws_iam_role_policy_attachment.{label}_additional")
    return role
