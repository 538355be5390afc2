"""PodRole: an IAM role for a workload's service account."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from constructs import Construct

from karpenter_constructs._constructs.arguments import Call
from karpenter_constructs._constructs.builder import Builder, ResourceTags
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.expressions import with_tokens
from karpenter_constructs._constructs.framework.aws import (
    EksPodIdentityAssociation,
    IamRole,
    IamRolePolicy,
)
from karpenter_constructs._constructs.framework.core import Fn, TerraformProvider, TerraformResource
from karpenter_constructs._constructs.iam import POD_IDENTITY_TRUST, irsa_trust, role_with_policies
from karpenter_constructs._constructs.neighbours import Stage, add_to_stage
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._stack import names
from karpenter_constructs._stack.infra.props import Role
from karpenter_constructs._stack.names import identifier
from karpenter_constructs._stack.roles import (
    PodRoleModel,
    PodRoleProps,
    new_pod_role,
)
from karpenter_constructs._stack.statements import PolicyStatement, document


class PodRole(Construct):
    """An IAM role for the pods of one service account, through Pod Identity or IRSA.

    The cluster's add-ons, charts and pools in its stack are made after it, and destroyed before it.

    Args:
        cluster: The cluster that the pods run in. An existing cluster must have the add-on
            eks-pod-identity-agent, or an OIDC provider for `irsa`.
        provider: The aws provider: by default the cluster's, else the stack's.
    """

    arn: str
    name: str
    namespace: str
    service_account: str
    role: IamRole
    resources: dict[str, TerraformResource]
    """The raw resources, by Terraform address."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        cluster: Cluster,
        namespace: str,
        service_account: str,
        policies: Mapping[str, str] | None = None,
        statements: Sequence[PolicyStatement | Mapping[str, Any]] | None = None,
        policy_file: str | os.PathLike[str] | None = None,
        irsa: bool = False,
        name: str | None = None,
        path: str = "/",
        permissions_boundary: str | None = None,
        tags: Mapping[str, str] | None = None,
        provider: TerraformProvider | None = None,
        _model: PodRoleModel | None = None,
    ) -> None:
        super().__init__(scope, id)
        call = Call(self, locals())
        call.require_types(cluster=Cluster, provider="aws")
        provider = call.use_aws_provider(cluster)
        model = _model or new_pod_role(call.read(PodRoleProps), cluster._model, call.at)
        call.finish()

        builder = Builder(self, provider)
        props = with_tokens(builder.record.stack, model.props)
        self.namespace, self.service_account = props.namespace, props.service_account
        self.role = self._add_role(builder, props, cluster, model.purpose or id)
        self.resources = builder.resources
        self.arn, self.name = self.role.arn, self.role.name
        for key, policy in with_tokens(builder.record.stack, model.inline_policies).items():
            builder.add(
                IamRolePolicy, key, name=key, role=self.name, policy=builder.json(key, policy)
            )
        if model.has_association:
            builder.add(
                EksPodIdentityAssociation,
                "",
                cluster_name=cluster.live_name,
                namespace=props.namespace,
                service_account=props.service_account,
                role_arn=self.arn,
                tags=props.tags or None,
            )
        add_to_stage(builder, cluster._model.name, Stage.ROLES)

    def _add_role(
        self, builder: Builder, props: PodRoleProps, cluster: Cluster, purpose: str
    ) -> IamRole:
        trust = (
            irsa_trust(cluster.oidc_provider_arn or "", props.namespace, props.service_account)
            if props.irsa
            else POD_IDENTITY_TRUST
        )
        given = Role(
            name=props.name,
            use_name_prefix=props.name is None,
            path=props.path,
            description=f"For the service account {props.namespace}/{props.service_account}",
            max_session_duration=None,
            tags={},
            permissions_boundary=props.permissions_boundary,
            policies=props.policies or {},
        )
        role, _ = role_with_policies(
            builder,
            "",
            given,
            name=props.name or self._name_prefix(cluster.name, purpose),
            trust=builder.json("trust", document([trust])),
            tags=ResourceTags(builder, props.tags),
        )
        return role

    def _name_prefix(self, cluster_name: str, purpose: str) -> str:
        """The prefix of the role's name.

        A long prefix is simply cut, since the provider's suffix makes the name unique.
        """
        name = f"{cluster_name}-{identifier(purpose).replace('_', '-')}"
        room = names.room(names.ROLE_NAME, as_prefix=True)
        return Fn.substr(name, 0, room) if is_token(name) else name[:room]
