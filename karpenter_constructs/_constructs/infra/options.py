"""KarpenterInfra's flat arguments, gathered by the resource that they describe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from karpenter_constructs._constructs.iam import Statement
from karpenter_constructs._model.releases.versions import Minor


@dataclass(frozen=True, kw_only=True)
class RoleOptions:
    """The controller's role or the nodes'. `argument` is how its arguments' names begin."""

    argument: str
    create: bool
    name: str | None
    use_name_prefix: bool
    path: str
    description: str | None
    max_session_duration: int | None
    permissions_boundary: str | None
    tags: Mapping[str, str]
    policies: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class PolicyOptions:
    """What the controller may do, and the policies that say so."""

    release: Minor | None
    inline: bool
    name: str
    use_name_prefix: bool
    path: str
    description: str
    statements: Sequence[Statement]
    image_parameters: Sequence[str]
    volume_keys: Sequence[str]
    spot_role: bool


@dataclass(frozen=True, kw_only=True)
class TrustOptions:
    """How the controller's pods come by their role."""

    namespace: str
    service_account: str
    pod_identity: bool
    irsa: bool
    oidc_provider_arn: str | None
    source_documents: Sequence[str]
    override_documents: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class NodeOptions:
    role: RoleOptions
    role_arn: str | None
    ip_family: str
    attach_cni_policy: bool
    access_entry: bool
    access_entry_type: str
    instance_profile: bool


@dataclass(frozen=True, kw_only=True)
class QueueOptions:
    create: bool
    name: str | None
    managed_encryption: bool
    key: str | None
    key_reuse_seconds: int | None
    statements: Sequence[Statement]
    rule_name_prefix: str


@dataclass(frozen=True, kw_only=True)
class Options:
    cluster_name: str
    region: str | None
    tags: Mapping[str, str]
    adopt_from: str | None
    controller: RoleOptions
    policy: PolicyOptions
    trust: TrustOptions
    node: NodeOptions
    queue: QueueOptions

    @property
    def default_name(self) -> str:
        return f"Karpenter-{self.cluster_name}"
