"""Between IAM and the cluster: who administers it, and how IAM trusts its service accounts."""

from karpenter_constructs._constructs.cluster.context import ClusterContext
from karpenter_constructs._constructs.framework.aws import (
    DataAwsCallerIdentity,
    DataAwsIamSessionContext,
    EksAccessEntry,
    EksAccessPolicyAssociation,
    IamOpenidConnectProvider,
)
from karpenter_constructs._constructs.framework.core import (
    Op,
    Precondition,
    TerraformIterator,
    TerraformResource,
    TerraformResourceLifecycle,
    Token,
)
from karpenter_constructs._constructs.neighbours import expression_of
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._stack.names import principal_name

_CREATOR_REPEATED = (
    "One of admins is the cluster's creator, and EKS takes one access entry for a principal. "
    "Leave it out of admins or, before the first apply, set creator_admin to false."
)


def add_admins(context: ClusterContext, cluster_name: str) -> list[TerraformResource]:
    admins = context.props.admins
    made: list[TerraformResource] = []

    def admit(
        name: str,
        principal: str,
        lifecycle: TerraformResourceLifecycle | None,
        each: TerraformIterator | None = None,
    ) -> str:
        entry = context.builder.add(
            EksAccessEntry,
            name,
            cluster_name=cluster_name,
            principal_arn=principal,
            tags=context.tags.shared,
            for_each=each,
            lifecycle=lifecycle,
        )
        admitted = principal if each else entry.principal_arn
        association = context.builder.add(
            EksAccessPolicyAssociation,
            name,
            cluster_name=cluster_name,
            principal_arn=admitted,
            policy_arn=(
                f"arn:{context.partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
            ),
            access_scope={"type": "cluster"},
            for_each=each,
            depends_on=[entry] if each else None,
        )
        made.extend((entry, association))
        return admitted

    creator = None
    if context.props.creator_admin:
        # Frozen, or the entry would follow whoever runs Terraform next.
        frozen = TerraformResourceLifecycle(ignore_changes=["principal_arn"])
        creator = admit("creator", _caller(context), frozen)
    if is_token(admins):
        each = TerraformIterator.from_list(admins)
        principal = Token.as_string(each.value)
        admit("admins", principal, _unless_creator(principal, creator), each)
    else:
        for arn in admins:
            admit(f"admin_{_name_of(context, arn)}", arn, _unless_creator(arn, creator))
    return made


def add_oidc_provider(context: ClusterContext, issuer_url: str) -> str:
    # With no thumbprint, IAM checks the issuer against the authorities that it trusts.
    return context.builder.add(
        IamOpenidConnectProvider,
        "",
        url=issuer_url,
        client_id_list=["sts.amazonaws.com"],
        tags=context.tags.shared,
    ).arn


def _caller(context: ClusterContext) -> str:
    """The user who runs Terraform, or the role behind the session, with its path."""

    identity = context.builder.add(DataAwsCallerIdentity, "")
    return context.builder.add(DataAwsIamSessionContext, "", arn=identity.arn).issuer_arn


def _unless_creator(principal: str, creator: str | None) -> TerraformResourceLifecycle | None:
    if creator is None:
        return None
    condition = Token.as_string(Op.neq(creator, principal))
    return TerraformResourceLifecycle(
        precondition=[Precondition(condition=condition, error_message=_CREATOR_REPEATED)]
    )


def _name_of(context: ClusterContext, arn: str) -> str:
    return (
        expression_of(context.builder.record.stack, arn) if is_token(arn) else principal_name(arn)
    )
