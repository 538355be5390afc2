"""Cluster."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

from constructs import Construct

from karpenter_constructs._constructs.arguments.forms import (
    CLUSTER_NAME,
    GROUP_ID,
    OIDC_PROVIDER_ARN,
    POLICY_ARN,
    Form,
)
from karpenter_constructs._constructs.arguments.types import check_provider, require_types
from karpenter_constructs._constructs.arguments.values import check_range, entries
from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.cluster import access
from karpenter_constructs._constructs.cluster.addons import Addon, AddonSet, read_addons
from karpenter_constructs._constructs.cluster.control_plane import ControlPlane, LogType
from karpenter_constructs._constructs.cluster.controller_nodes import (
    CONTROLLER_LABEL,
    ControllerGroup,
    ControllerNodes,
)
from karpenter_constructs._constructs.cluster.lookups import Lookups
from karpenter_constructs._constructs.cluster.security_groups import (
    NodeIngress,
    SecurityGroups,
    read_node_ingress,
)
from karpenter_constructs._constructs.cluster.site import ClusterSite
from karpenter_constructs._constructs.cluster.taints import VALUE, read_taints, tolerations_of
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import (
    ITerraformDependable,
    TerraformDataSource,
    TerraformProvider,
    TerraformResource,
)
from karpenter_constructs._constructs.neighbours import in_same_stack
from karpenter_constructs._constructs.network import foreign
from karpenter_constructs._constructs.network.construct import ClusterNetwork, IpFamily
from karpenter_constructs._constructs.tags import by_discovery_tag, check_tags
from karpenter_constructs._model.argument_codes import MISSING_ARGUMENT
from karpenter_constructs._model.objects.scheduling import Taint
from karpenter_constructs._model.releases.eks import UpgradePolicy
from karpenter_constructs._model.releases.versions import Minor, parse_minor

if TYPE_CHECKING:
    from karpenter_constructs._constructs.providers import Providers

_KUBERNETES_VERSION = Form(
    "a Kubernetes version",
    r"1\.[1-9]\d",
    'Write the minor version alone, such as "1.30".',
)


class Cluster(Construct):
    """An EKS cluster with all that Karpenter needs: add-ons, security groups and a few nodes.

    Args:
        name: The cluster's name, and the value of its security group's discovery tag.
        kubernetes_version: Such as "1.35". Raise it by one at a time; the controller's nodes and
            the add-ons follow.
        network: Where it runs.
        controller_nodes: The node group that runs Karpenter and CoreDNS.
        addons: Add-ons by name. vpc-cni, kube-proxy, eks-pod-identity-agent and coredns are
            always there, and an entry changes their version or settings.
        admins: The ARNs of roles and users that administer the cluster.
        creator_admin: Whether whoever first applies it is an admin too.
        endpoint_public_access: Whether the API has a public endpoint beside the private one.
        endpoint_public_access_cidrs: Who may reach the public endpoint. By default, anyone.
        endpoint_private_access_cidrs: Who may reach the private endpoint, besides the nodes.
        node_ingress: More traffic that may reach the nodes, each rule under a name.
        ip_family: The family of pods' and Services' addresses. By default, the network's.
        service_ipv4_cidr: The range of Services' addresses. By default, EKS chooses.
        control_plane_subnet_ids: Where the control plane goes. By default, the network's intra
            subnets as they were at the start.
        scaling_tier: The control plane's capacity: standard, tier-xl, tier-2xl and so on.
        upgrade_policy: What EKS does when the version's standard support ends. `STANDARD` upgrades
            the cluster; `EXTENDED` keeps the version, at six times the price. Left out, the
            cluster keeps its policy, and a new one gets `EXTENDED`.
        encrypt_secrets: Use a KMS key of the account's. It cannot be turned off again.
        kms_key_arn: A key of your own for that. By default, one is made. It cannot be changed.
        log_types: The control plane's logs to send to CloudWatch.
        log_retention_days: How long CloudWatch keeps them; 0 is for ever.
        enable_irsa: Make the IAM OIDC provider that roles for service accounts need.
        deletion_protection: Have EKS refuse to delete the cluster.
        permissions_boundary: A policy's ARN, as the boundary of both roles.
        tags: Tags for every resource.
        provider: The aws provider to use. By default, the network's.
    """

    name: str
    """As it was given. Whatever must wait for the cluster uses `live_name`."""
    live_name: str
    """The name as an attribute of the cluster, so that Terraform orders by it."""
    arn: str
    endpoint: str
    certificate_authority_data: str
    """In base64."""
    kubernetes_version: str
    """As it was given; a token where it is looked up."""
    oidc_issuer_url: str
    ip_family: IpFamily
    isolated: bool
    """Whether nodes have no route to the internet."""
    network: ClusterNetwork | None
    controller_node_selector: Mapping[str, str] | None
    controller_tolerations: list[dict[str, str]]
    """With the selector, what a pod needs in order to run on the controller's nodes."""
    controller_node_role_arn: str | None
    dependencies: list[ITerraformDependable]
    """All that the controller needs in order to work, until it is gone."""
    resources: dict[str, TerraformResource]
    """The raw resources, by Terraform address."""
    provider: TerraformProvider | None
    """The aws provider; None for the stack's default."""
    _providers: "Providers | None" = None
    """The Providers that were connected to it."""
    _lookups: Lookups | None = None
    _controller_node_count: int | None

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        name: str,
        kubernetes_version: str,
        network: ClusterNetwork,
        controller_nodes: ControllerNodes | Mapping[str, Any] | None = None,
        addons: Mapping[str, Addon | Mapping[str, Any]] | None = None,
        admins: Sequence[str] = (),
        creator_admin: bool = True,
        endpoint_public_access: bool = True,
        endpoint_public_access_cidrs: Sequence[str] | None = None,
        endpoint_private_access_cidrs: Sequence[str] = (),
        node_ingress: Mapping[str, NodeIngress | Mapping[str, Any]] | None = None,
        ip_family: IpFamily | None = None,
        service_ipv4_cidr: str | None = None,
        control_plane_subnet_ids: Sequence[str] | None = None,
        scaling_tier: str = "standard",
        upgrade_policy: UpgradePolicy | None = None,
        encrypt_secrets: bool = True,
        kms_key_arn: str | None = None,
        log_types: Sequence[LogType] = ("api", "audit", "authenticator"),
        log_retention_days: int = 90,
        enable_irsa: bool = True,
        deletion_protection: bool = False,
        permissions_boundary: str | None = None,
        tags: Mapping[str, str] | None = None,
        provider: TerraformProvider | None = None,
    ) -> None:
        arguments = dict(locals())
        super().__init__(scope, id)
        faults = Faults(self)
        flags = ("endpoint_public_access", "deletion_protection")
        require_types(faults, Cluster.__init__.__annotations__, arguments, passed_on=flags)
        self._settle_in(faults, name, network, ip_family, provider)
        control_plane = ControlPlane(
            kubernetes_version=kubernetes_version,
            network=network,
            subnet_ids=control_plane_subnet_ids,
            ip_family=self.ip_family,
            service_ipv4_cidr=service_ipv4_cidr,
            public_access=endpoint_public_access,
            public_access_cidrs=endpoint_public_access_cidrs,
            private_access_cidrs=endpoint_private_access_cidrs,
            scaling_tier=scaling_tier,
            upgrade_policy=upgrade_policy,
            encrypt_secrets=encrypt_secrets,
            kms_key_arn=kms_key_arn,
            log_types=log_types,
            log_retention_days=log_retention_days,
            deletion_protection=deletion_protection,
        )
        kubernetes = _read_version(faults, kubernetes_version)
        control_plane.check(faults)
        control_plane.check_support(faults, kubernetes)
        access.check_admins(faults, creator_admin, admins)
        group = ControllerGroup(faults, controller_nodes, kubernetes, self.ip_family)
        self.controller_tolerations = tolerations_of(group.taints)
        every_addon = read_addons(faults, addons, self.controller_tolerations)
        ingress = read_node_ingress(faults, node_ingress)
        POLICY_ARN.check_given(faults, "permissions_boundary", permissions_boundary)
        check_tags(faults, "tags", tags, in_iam=True)
        faults.settle()

        site = ClusterSite(Builder(self, self.provider), name, tags, permissions_boundary)
        groups = SecurityGroups(site, network.vpc_id, self.ip_family)
        cluster = control_plane.build(site, groups.control_plane_id, groups.rules)
        self._read(cluster)
        self.kubernetes_version = kubernetes_version
        self._oidc_provider_arn = (
            access.add_oidc_provider(site, self.oidc_issuer_url) if enable_irsa else None
        )
        admin_access = access.add_admins(site, self.live_name, creator_admin, admins)
        users_rules = groups.add_users_rules(endpoint_private_access_cidrs, ingress)

        addon_set = AddonSet(site, every_addon, self.live_name, kubernetes_version)
        role, grants = group.add_role(site)
        self.controller_node_role_arn = role.arn
        node_group = group.add_group(
            site,
            cluster_name=self.live_name,
            kubernetes_version=cluster.get_string_attribute("version"),
            role_arn=self.controller_node_role_arn,
            subnet_ids=network.private_subnet_ids,
            security_group_id=groups.nodes_id,
            after=[*self.dependencies, *grants, *addon_set.add_before_nodes()],
        )
        addon_set.add_after(node_group)

        self.dependencies += [*groups.rules, *users_rules, *admin_access, *grants, node_group]
        self.dependencies += addon_set.core
        self.controller_node_selector = dict(CONTROLLER_LABEL)
        self._controller_node_count = group.size
        self._security_group_ids: Sequence[str] | None = [groups.nodes_id]
        self.resources = site.builder.resources

    @classmethod
    def existing(
        cls,
        scope: Construct,
        id: str,
        *,
        name: str,
        kubernetes_version: str | None = None,
        network: ClusterNetwork | None = None,
        node_security_group_ids: Sequence[str] | None = None,
        tag_security_groups: bool = False,
        ip_family: IpFamily | None = None,
        oidc_provider_arn: str | None = None,
        controller_node_selector: Mapping[str, str] | None = None,
        controller_taints: Sequence[Taint | Mapping[str, Any]] = (),
        controller_node_count: int | None = None,
        provider: TerraformProvider | None = None,
    ) -> "Cluster":
        """Refer to a cluster that exists. Its name is enough; the rest is looked up.

        Args:
            name: The cluster's name.
            kubernetes_version: Such as "1.35". Without it, synth cannot check Karpenter's release
                and the pools against it.
            network: Where nodes run. By default, the subnets of the cluster's VPC that have its
                discovery tag, else those for internal load balancers, else the cluster's own.
            node_security_group_ids: The groups for Karpenter's nodes. By default, those with the
                cluster's discovery tag, else the nodes' group of terraform-aws-eks, else the
                group that EKS made.
            tag_security_groups: Put the discovery tag on node_security_group_ids.
            ip_family: The cluster's. By default, the network's, else ipv4.
            oidc_provider_arn: The cluster's IAM OIDC provider. By default, looked up for IRSA.
            controller_node_selector: The labels of the nodes that the controller should run on.
            controller_taints: Their taints, for the controller to tolerate.
            controller_node_count: How many they are, to check the controller's replicas against.
            provider: The aws provider to use. By default, the network's.
        """
        arguments = dict(locals())
        self = _ExistingCluster(scope, id)
        faults = Faults(self)
        require_types(faults, Cluster.existing.__annotations__, arguments)
        self._settle_in(faults, name, network, ip_family, provider)
        if kubernetes_version is not None:
            _read_version(faults, kubernetes_version)
        GROUP_ID.check_each(faults, "node_security_group_ids", node_security_group_ids)
        OIDC_PROVIDER_ARN.check_given(faults, "oidc_provider_arn", oidc_provider_arn)
        taints = read_taints(faults, "controller_taints", controller_taints)
        for key, value in entries(faults, "controller_node_selector", controller_node_selector):
            VALUE.check(faults, f"controller_node_selector.{key}", value)
        if controller_node_count is not None:
            check_range(faults, "controller_node_count", controller_node_count, 1, 100_000)
        if tag_security_groups:
            foreign.warn_of_tagging(faults, "tag_security_groups", "security groups")
        if tag_security_groups and not node_security_group_ids:
            summary, cause = "there is no group to tag", "tag_security_groups tags only those named"
            faults.add(MISSING_ARGUMENT, "node_security_group_ids", summary, cause, "Name them.")
        faults.settle()

        builder = Builder(self, self.provider)
        self._lookups = Lookups(builder, name)
        self._read(self._lookups.cluster)
        self.kubernetes_version = kubernetes_version or self._lookups.cluster.version
        self._oidc_provider_arn = oidc_provider_arn
        self._security_group_ids = node_security_group_ids
        if tag_security_groups and node_security_group_ids:
            self.dependencies += foreign.tag_for_discovery(builder, node_security_group_ids, name)
        self.controller_node_selector = controller_node_selector
        self.controller_tolerations = tolerations_of(taints)
        self._controller_node_count = controller_node_count
        self.controller_node_role_arn = None
        self.resources = builder.resources
        return self

    @cached_property
    def oidc_provider_arn(self) -> str | None:
        """None where enable_irsa is off."""
        if self._lookups and not self._oidc_provider_arn:
            return self._lookups.oidc_provider_arn(self.oidc_issuer_url)
        return self._oidc_provider_arn

    @cached_property
    def node_security_group_ids(self) -> Sequence[str]:
        if self._lookups and not self._security_group_ids:
            return self._lookups.node_security_group_ids()
        return self._security_group_ids or ()

    @property
    def _security_group_terms(self) -> list[dict[str, Any]]:
        """How an EC2NodeClass selects the nodes' security groups."""
        if self._lookups:
            return foreign.by_id(self.node_security_group_ids)
        return by_discovery_tag(self.name)

    @cached_property
    def _subnet_terms(self) -> list[dict[str, Any]]:
        """How an EC2NodeClass selects the private subnets."""
        if self.network:
            return self.network._subnet_terms
        return foreign.by_id(self._lookups.private_subnet_ids() if self._lookups else ())

    @cached_property
    def _public_subnet_terms(self) -> list[dict[str, Any]]:
        """How an EC2NodeClass selects the public subnets. Empty in an isolated VPC."""
        if self.network:
            return foreign.by_id(self.network.public_subnet_ids)
        return foreign.by_id(self._lookups.public_subnet_ids() if self._lookups else ())

    def _settle_in(
        self,
        faults: Faults,
        name: str,
        network: ClusterNetwork | None,
        ip_family: IpFamily | None,
        provider: TerraformProvider | None,
    ) -> None:
        """Take the name, and whatever follows from the network."""
        CLUSTER_NAME.check(faults, "name", name)
        check_provider(faults, provider, "aws")
        self.name, self.network = name, network
        self.ip_family = ip_family or (network.ip_family if network else "ipv4")
        faults.choice("ip_family", self.ip_family, get_args(IpFamily))
        self.isolated = network is not None and network.isolated
        near = in_same_stack(self, network)
        self.provider = provider or (near.provider if near else None)
        self.dependencies = list(near.dependencies) if near else []

    def _read(self, cluster: TerraformResource | TerraformDataSource) -> None:
        read = cluster.get_string_attribute
        # The id is the name, but unknown while the cluster is replaced, so its contents follow.
        self.live_name = read("id")
        self.arn = read("arn")
        self.endpoint = read("endpoint")
        self.certificate_authority_data = read("certificate_authority[0].data")
        self.oidc_issuer_url = read("identity[0].oidc[0].issuer")


class _ExistingCluster(Cluster):
    """Starts empty, for `existing` to fill."""

    def __init__(self, scope: Construct, id: str) -> None:
        Construct.__init__(self, scope, id)


def _read_version(faults: Faults, version: str) -> Minor | None:
    known = _KUBERNETES_VERSION.check(faults, "kubernetes_version", version)
    return parse_minor(version) if known else None
