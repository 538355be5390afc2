"""KarpenterInfra: the terraform-aws-eks `karpenter` sub-module's inputs, outputs and resources."""

from collections.abc import Mapping, Sequence
from typing import Literal

from constructs import Construct

from karpenter_constructs._checks.versions import check_versions
from karpenter_constructs._constructs.arguments.types import check_provider, require_types
from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import TerraformProvider, TerraformResource
from karpenter_constructs._constructs.infra.combinations import check_combinations
from karpenter_constructs._constructs.infra.controller import add_controller
from karpenter_constructs._constructs.infra.node import add_nodes, existing_nodes
from karpenter_constructs._constructs.infra.options import (
    NodeOptions,
    Options,
    PolicyOptions,
    QueueOptions,
    RoleOptions,
    TrustOptions,
)
from karpenter_constructs._constructs.infra.outputs import Outputs
from karpenter_constructs._constructs.infra.preconditions import Preconditions
from karpenter_constructs._constructs.infra.queue import add_interruptions
from karpenter_constructs._constructs.infra.single_arguments import check_single_arguments
from karpenter_constructs._constructs.infra.site import InfraSite
from karpenter_constructs._constructs.infra.statements import (
    GivenStatement,
    queue_statements,
    role_statements,
)
from karpenter_constructs._constructs.infra.wiring import (
    check_access_entry,
    claim_names,
    wire_to_cluster,
)
from karpenter_constructs._constructs.neighbours import in_same_stack
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS
from karpenter_constructs._model.unknowns import is_token


class KarpenterInfra(Construct, Outputs):
    """What Karpenter needs in AWS: two roles, their policies and access, and a queue of events.

    Args:
        cluster: The cluster. Without one, pass `cluster_name`.
        karpenter_version: The release to grant for, such as `1.14.1`. With none, the grants cover
            every known release, and the KarpenterRelease must be given a version.
        provider: The aws provider: by default the cluster's, else the stack's.
        adopt_from: The address of a `karpenter` sub-module in this state, such as
            `module.karpenter`, whose resources become this construct's.
        create: False makes nothing.
        tags: Tags for every resource.
        cluster_name: The name of the EKS cluster.
        region: The region of the queue, the rules and the cluster, if not the provider's.
        create_iam_role: Whether to make the controller's role, its policies and its Pod Identity.
        enable_inline_policy: Put the grants in one inline policy instead of managed ones.
        iam_role_name: The name of the controller's role.
        iam_role_use_name_prefix: Whether that name is a prefix, which the provider completes.
        iam_role_path: The IAM path of the controller's role.
        iam_role_description: The description of the controller's role.
        iam_role_max_session_duration: Its longest session, from 3,600 to 43,200 seconds.
        iam_role_permissions_boundary_arn: The policy that bounds the controller's role.
        iam_role_tags: More tags for the controller's role.
        iam_policy_name: The name of the controller's main policy; the others add a word to it.
        iam_policy_use_name_prefix: Whether those names are prefixes.
        iam_policy_path: The IAM path of the controller's policies.
        iam_policy_description: Their description. IAM cannot change it without replacing them.
        iam_role_override_assume_policy_documents: JSON trust policies whose statements replace
            ours of the same sid, or join them.
        iam_role_source_assume_policy_documents: JSON trust policies whose statements join ours.
        iam_policy_statements: More statements for the controller, in a policy of their own.
        iam_role_policies: ARNs of more policies for the controller, under names of your choice.
        ami_id_ssm_parameter_arns: The SSM parameters that the controller may read, in place of
            AWS's public ones.
        ebs_kms_key_arns: Your KMS keys that nodes' volumes are encrypted with.
        allow_spot_service_linked_role: Let the first Spot launch make the account's
            service-linked role. It does no harm where the role exists.
        create_pod_identity_association: Whether to bind the role to the service account.
        enable_irsa: Also trust the service account through the cluster's OIDC provider, as a
            controller on Fargate needs.
        irsa_oidc_provider_arn: That provider, if the cluster does not supply it.
        namespace: The controller's namespace.
        service_account: The controller's service account.
        enable_spot_termination: Whether to make the interruption queue and its rules.
        queue_name: The queue's name; by default `Karpenter-<cluster>`.
        queue_managed_sse_enabled: Encrypt the queue with SQS's own key.
        queue_kms_master_key_id: Encrypt it with this key instead: an id, an alias or an ARN.
        queue_kms_data_key_reuse_period_seconds: How long SQS reuses a data key, from 60 to 86,400.
        queue_policy_statements: More statements for the queue's policy, by sid.
        create_node_iam_role: Whether to make the nodes' role. If not, pass `node_iam_role_arn`.
        cluster_ip_family: Picks the nodes' CNI policy. A cluster that is IPv6 says so itself.
        node_iam_role_arn: A role that exists, for the nodes.
        node_iam_role_name: The name of the nodes' role and instance profile; by default
            `Karpenter-<cluster>`.
        node_iam_role_use_name_prefix: Whether that name is a prefix.
        node_iam_role_path: The IAM path of the nodes' role and instance profile.
        node_iam_role_description: The description of the nodes' role.
        node_iam_role_max_session_duration: Its longest session, from 3,600 to 43,200 seconds.
        node_iam_role_permissions_boundary: The policy that bounds the nodes' role.
        node_iam_role_attach_cni_policy: False if the CNI gets its permissions elsewhere.
        node_iam_role_additional_policies: ARNs of more policies for the nodes, under names of
            your choice.
        node_iam_role_tags: More tags for the nodes' role and instance profile.
        create_access_entry: Whether to admit the nodes' role to the cluster.
        access_entry_type: `EC2_LINUX`, `EC2_WINDOWS` or `FARGATE_LINUX`.
        create_instance_profile: Make an instance profile, for a controller that cannot reach IAM.
            A cluster in an isolated VPC always gets one.
        rule_name_prefix: How the event rules' names begin.
    """

    cluster: Cluster | None
    cluster_name: str
    karpenter_version: str | None
    namespace: str
    service_account: str
    resources: dict[str, TerraformResource]
    """The raw resources, by Terraform address. The controller needs them all."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        cluster: Cluster | None = None,
        karpenter_version: str | None = None,
        provider: TerraformProvider | None = None,
        adopt_from: str | None = None,
        create: bool = True,
        tags: Mapping[str, str] | None = {},
        cluster_name: str = "",
        region: str | None = None,
        create_iam_role: bool = True,
        enable_inline_policy: bool = False,
        iam_role_name: str = "KarpenterController",
        iam_role_use_name_prefix: bool = True,
        iam_role_path: str = "/",
        iam_role_description: str = "Karpenter controller IAM role",
        iam_role_max_session_duration: int | None = None,
        iam_role_permissions_boundary_arn: str | None = None,
        iam_role_tags: Mapping[str, str] = {},
        iam_policy_name: str = "KarpenterController",
        iam_policy_use_name_prefix: bool = True,
        iam_policy_path: str = "/",
        iam_policy_description: str = "Karpenter controller IAM policy",
        iam_role_override_assume_policy_documents: Sequence[str] = (),
        iam_role_source_assume_policy_documents: Sequence[str] = (),
        iam_policy_statements: Sequence[GivenStatement] | None = None,
        iam_role_policies: Mapping[str, str] = {},
        ami_id_ssm_parameter_arns: Sequence[str] = (),
        ebs_kms_key_arns: Sequence[str] = (),
        allow_spot_service_linked_role: bool = False,
        create_pod_identity_association: bool = True,
        enable_irsa: bool = False,
        irsa_oidc_provider_arn: str | None = None,
        namespace: str = "kube-system",
        service_account: str = "karpenter",
        enable_spot_termination: bool = True,
        queue_name: str | None = None,
        queue_managed_sse_enabled: bool = True,
        queue_kms_master_key_id: str | None = None,
        queue_kms_data_key_reuse_period_seconds: int | None = None,
        queue_policy_statements: Mapping[str, GivenStatement] | None = None,
        create_node_iam_role: bool = True,
        cluster_ip_family: Literal["ipv4", "ipv6"] = "ipv4",
        node_iam_role_arn: str | None = None,
        node_iam_role_name: str | None = None,
        node_iam_role_use_name_prefix: bool = True,
        node_iam_role_path: str = "/",
        node_iam_role_description: str | None = None,
        node_iam_role_max_session_duration: int | None = None,
        node_iam_role_permissions_boundary: str | None = None,
        node_iam_role_attach_cni_policy: bool = True,
        node_iam_role_additional_policies: Mapping[str, str] = {},
        node_iam_role_tags: Mapping[str, str] = {},
        create_access_entry: bool = True,
        access_entry_type: str = "EC2_LINUX",
        create_instance_profile: bool = False,
        rule_name_prefix: str = "Karpenter",
    ) -> None:
        arguments = dict(locals())
        super().__init__(scope, id)
        faults = Faults(self)
        require_types(faults, KarpenterInfra.__init__.__annotations__, arguments)
        versions = check_versions(
            karpenter_version,
            cluster.kubernetes_version if cluster and karpenter_version else None,
            karpenter_place=faults.place("karpenter_version"),
            kubernetes_place=faults.place("karpenter_version"),
        )
        faults.extend(versions.findings)
        has_release = karpenter_version and not is_token(karpenter_version)
        options = Options(
            cluster_name=cluster_name,
            region=region,
            tags=tags or {},
            adopt_from=adopt_from,
            controller=RoleOptions(
                argument="iam_role",
                create=create_iam_role,
                name=iam_role_name,
                use_name_prefix=iam_role_use_name_prefix,
                path=iam_role_path,
                description=iam_role_description,
                max_session_duration=iam_role_max_session_duration,
                permissions_boundary=iam_role_permissions_boundary_arn,
                tags=iam_role_tags,
                policies=iam_role_policies,
            ),
            policy=PolicyOptions(
                release=versions.karpenter if has_release else None,
                inline=enable_inline_policy,
                name=iam_policy_name,
                use_name_prefix=iam_policy_use_name_prefix,
                path=iam_policy_path,
                description=iam_policy_description,
                statements=role_statements(faults, iam_policy_statements or ()),
                image_parameters=ami_id_ssm_parameter_arns,
                volume_keys=ebs_kms_key_arns,
                spot_role=allow_spot_service_linked_role,
            ),
            trust=TrustOptions(
                namespace=namespace,
                service_account=service_account,
                pod_identity=create_pod_identity_association,
                irsa=enable_irsa,
                oidc_provider_arn=irsa_oidc_provider_arn,
                source_documents=iam_role_source_assume_policy_documents,
                override_documents=iam_role_override_assume_policy_documents,
            ),
            node=NodeOptions(
                role=RoleOptions(
                    argument="node_iam_role",
                    create=create_node_iam_role,
                    name=node_iam_role_name,
                    use_name_prefix=node_iam_role_use_name_prefix,
                    path=node_iam_role_path,
                    description=node_iam_role_description,
                    max_session_duration=node_iam_role_max_session_duration,
                    permissions_boundary=node_iam_role_permissions_boundary,
                    tags=node_iam_role_tags,
                    policies=node_iam_role_additional_policies,
                ),
                role_arn=node_iam_role_arn,
                ip_family=cluster_ip_family,
                attach_cni_policy=node_iam_role_attach_cni_policy,
                access_entry=create_access_entry,
                access_entry_type=access_entry_type,
                instance_profile=create_instance_profile,
            ),
            queue=QueueOptions(
                create=enable_spot_termination,
                name=queue_name,
                managed_encryption=queue_managed_sse_enabled,
                key=queue_kms_master_key_id or None,
                key_reuse_seconds=queue_kms_data_key_reuse_period_seconds,
                statements=queue_statements(faults, queue_policy_statements or {}),
                rule_name_prefix=rule_name_prefix,
            ),
        )
        if cluster and create:
            options = wire_to_cluster(faults, options, cluster)
        self.cluster, self.cluster_name = cluster, options.cluster_name
        self.karpenter_version = karpenter_version
        self.namespace, self.service_account = namespace, service_account
        self._uses_irsa = create and create_iam_role and enable_irsa
        self.resources = {}
        self._nodes = existing_nodes(node_iam_role_arn)
        if create:
            self._build(faults, options, provider)
        elif adopt_from:
            summary, cause = "there is nothing to adopt into", "create is False"
            faults.add(CONFLICTING_ARGUMENTS, "adopt_from", summary, cause, "Leave one out.")
        faults.settle()

    def _build(self, faults: Faults, options: Options, provider: TerraformProvider | None) -> None:
        if provider is None and (near := in_same_stack(self, self.cluster)):
            provider = near.provider
        builder = Builder(self, provider)
        check_single_arguments(faults, options)
        check_provider(faults, provider, "aws")
        check_combinations(faults, options)
        check_access_entry(faults, self, options, self.cluster)
        faults.settle()
        claim_names(faults, builder, options, provider and provider.alias)
        faults.settle()

        site = InfraSite(
            builder, options, self.cluster.live_name if self.cluster else self.cluster_name
        )
        self._interruptions = events = add_interruptions(site) if options.queue.create else None
        checks = Preconditions(options, self.cluster, faults.ignored_codes())
        self._nodes = add_nodes(site, checks, settle_after=events.policy if events else None)
        if options.controller.create and self._nodes.role_arn:
            self._controller_role = add_controller(
                site, node_role_arn=self._nodes.role_arn, queue_arn=events.arn if events else None
            )
        if site.moves:
            builder.moved(site.moves)
        self.resources = builder.resources
