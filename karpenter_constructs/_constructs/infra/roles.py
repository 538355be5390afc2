"""What the controller's role and the nodes' role have in common."""

from karpenter_constructs._constructs.framework.aws import IamRole, IamRolePolicyAttachment
from karpenter_constructs._constructs.framework.core import (
    TerraformIterator,
    TerraformResourceLifecycle,
    Token,
)
from karpenter_constructs._constructs.infra.options import RoleOptions
from karpenter_constructs._constructs.infra.site import InfraSite, naming


def add_role(
    site: InfraSite,
    label: str,
    options: RoleOptions,
    *,
    name: str,
    trust: str,
    lifecycle: TerraformResourceLifecycle | None = None,
) -> IamRole:
    """A role with the user's policies attached. `label` is its name in the sub-module too."""
    role = site.builder.add(
        IamRole,
        label,
        **naming(name, as_prefix=options.use_name_prefix),
        path=options.path,
        description=options.description,
        assume_role_policy=trust,
        max_session_duration=options.max_session_duration,
        permissions_boundary=options.permissions_boundary,
        force_detach_policies=True,
        tags=site.tags.plus(label, options.tags) or None,
        lifecycle=lifecycle,
    )
    site.adopt(role, f"aws_iam_role.{label}[0]")
    if options.policies:
        policies = site.builder.local(f"{label}_additional_policies", options.policies)
        each = TerraformIterator.from_map(Token.as_string_map(policies.expression))
        attachments = site.builder.add(
            IamRolePolicyAttachment,
            f"{label}_additional",
            for_each=each,
            role=role.name,
            policy_arn=Token.as_string(each.value),
        )
        site.adopt(attachments, f"aws_iam_role_policy_attachment.{label}_additional")
    return role
