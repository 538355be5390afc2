"""The arguments of Cluster."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from karpenter_constructs._arguments.reading import Known, PassedOn
from karpenter_constructs._model.drift import on_nodes
from karpenter_constructs._model.releases.versions import UpgradePolicy
from karpenter_constructs._stack.argument_checks import (
    Cidr,
    ClusterName,
    Distinct,
    GroupId,
    IpFamily,
    OidcProviderArn,
    PolicyArn,
    SharedTags,
    SubnetIds,
    between,
    check_iam_tags,
    ipv4_block,
    is_retention,
    text_format,
)
from karpenter_constructs._stack.cluster.access import AccessEntry, Principal
from karpenter_constructs._stack.cluster.addons import Addon
from karpenter_constructs._stack.cluster.controller_nodes import ControllerNodes, LabelValue, Taints
from karpenter_constructs._stack.cluster.ingress import NodeIngress, check_ingress

LogType = Literal["api", "audit", "authenticator", "controllerManager", "scheduler"]

_is_version = text_format(
    "a Kubernetes version", r"1\.[1-9]\d", 'Write the minor version alone, such as "1.35".'
)
_is_tier = text_format(
    "a scaling tier",
    r"standard|tier-\d*xl",
    "Write standard, or a tier such as tier-xl or tier-2xl.",
)
_is_key_arn = text_format(
    "a KMS key's ARN",
    r"arn:[\w-]+:kms:[\w-]+:\d{12}:key/[\w-]+",
    "Write arn:<partition>:kms:<region>:<account>:key/<id>.",
)


@on_nodes(
    replaces_cluster="name ip_family service_ipv4_cidr encrypt_secrets",
    upgrades="kubernetes_version",
    replaces_controller_nodes="fargate tags",
    by_field="controller_nodes",
    through_pools="windows prefix_delegation",
    none="addons admins creator_admin access_entries endpoint_public_access "
    "endpoint_public_access_cidrs endpoint_private_access_cidrs node_ingress "
    "control_plane_ingress control_plane_subnet_ids scaling_tier upgrade_policy kms_key_arn "
    "log_types log_retention_days enable_irsa deletion_protection permissions_boundary "
    "open_node_traffic zonal_shift",
)
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClusterProps:
    """An EKS cluster to make."""

    name: ClusterName
    """The cluster's name, and the value of its security group's discovery tag."""
    kubernetes_version: Annotated[str, _is_version]
    """The Kubernetes version, such as "1.35". Raise it by one minor version at a time; the
    controller's nodes and the add-ons follow."""
    controller_nodes: ControllerNodes | None = None
    """The node group that runs Karpenter and CoreDNS."""
    fargate: bool = False
    """Run Karpenter and CoreDNS on Fargate, with no node group. The controller then uses IRSA."""
    windows: bool = False
    """Set up all that Windows pools need, with a node role of their own for Windows classes."""
    prefix_delegation: bool = False
    """Give nodes addresses in blocks of 16, so that small ones hold more pods. It sets the VPC CNI,
    and `maxPods` to 98 in each Linux class that has none. A change replaces those nodes."""
    zonal_shift: bool | None = None
    """Let ARC shift traffic away from an impaired zone, and Karpenter 1.12 or later launch no node
    there. To turn it off again, write false."""
    addons: Mapping[str, Addon | None] | None = None
    """Add-ons by name. vpc-cni, kube-proxy, eks-pod-identity-agent and coredns are always there,
    and an entry changes their version or settings."""
    admins: Distinct[Principal] = ()
    """The ARNs of roles and users that administer the cluster."""
    creator_admin: bool = True
    """Whether whoever first applies the stack is an admin too."""
    access_entries: Mapping[str, AccessEntry] | None = None
    """Roles and users that are not admins, each under a name."""
    endpoint_public_access: PassedOn[bool] = True
    """Whether the API has a public endpoint beside the private one."""
    endpoint_public_access_cidrs: Distinct[Cidr] | None = None
    """Who may reach the public endpoint. By default, anyone."""
    endpoint_private_access_cidrs: Distinct[Cidr] = ()
    """Who may reach the private endpoint, besides the nodes. Terraform needs this with no public
    endpoint, and also when it runs inside the VPC."""
    open_node_traffic: bool = True
    """Pods reach each other on every port, and the control plane reaches them on every TCP port.
    If false, only DNS and TCP above 1024 pass between nodes, and only the common webhooks work."""
    node_ingress: Annotated[Mapping[str, NodeIngress], check_ingress] | None = None
    """More traffic that may reach the nodes, each rule under a name."""
    control_plane_ingress: Mapping[str, NodeIngress] | None = None
    """More traffic that may reach the private endpoint, such as a bastion's security group."""
    ip_family: IpFamily | None = None
    """The family of pods' and Services' addresses. By default, the network's."""
    service_ipv4_cidr: Annotated[Cidr, ipv4_block(12, 24)] | None = None
    """The range of Services' addresses. By default, EKS chooses."""
    control_plane_subnet_ids: SubnetIds | None = None
    """Where the control plane goes. By default, the network's intra subnets as they were at the
    start. EKS lets you change the subnets, but not their zones."""
    scaling_tier: Annotated[str, _is_tier] = "standard"
    """The control plane's capacity: standard, tier-xl, tier-2xl and so on."""
    upgrade_policy: PassedOn[UpgradePolicy] | None = None
    """What EKS does when the version's standard support ends. `STANDARD` upgrades the cluster;
    `EXTENDED` keeps the version, at six times the price. Left out, the cluster keeps its policy,
    and a new one gets `EXTENDED`. After EKS upgrades it, raise `kubernetes_version` to match."""
    encrypt_secrets: bool = True
    """Encrypt Secrets with a KMS key of the account's. It cannot be turned off again."""
    kms_key_arn: Annotated[str, _is_key_arn] | None = None
    """A KMS key of your own for Secrets. By default, one is made. It cannot be changed."""
    log_types: Distinct[PassedOn[LogType]] = ("api", "audit", "authenticator")
    """The control plane's logs to send to CloudWatch. An empty list turns them off."""
    log_retention_days: Annotated[int, is_retention] = 90
    """How long CloudWatch keeps the control plane's logs; 0 is for ever."""
    enable_irsa: bool = True
    """Make the IAM OIDC provider that roles for service accounts need."""
    deletion_protection: PassedOn[bool] = False
    """Have EKS refuse to delete the cluster. A destroy still removes all that runs on it."""
    permissions_boundary: PolicyArn | None = None
    """A policy's ARN, as the boundary of the cluster's roles."""
    tags: Annotated[SharedTags, check_iam_tags] | None = None
    """Tags for every resource. A change rolls the controller's nodes. The discovery tag is refused
    here."""


@on_nodes(
    replaces_cluster="name",
    upgrades="kubernetes_version",
    may_replace="tag_security_groups",
    through_pools="node_security_group_ids ip_family windows",
    none="oidc_provider_arn controller_node_selector controller_taints controller_node_count "
    "zonal_shift",
)
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ExistingClusterProps:
    """A cluster that exists. Its name is enough; the rest is looked up."""

    name: ClusterName
    """The cluster's name."""
    kubernetes_version: Annotated[str, _is_version] | None = None
    """The cluster's Kubernetes version, such as "1.35". If it is left out, Karpenter's release and
    the pools are not checked against the cluster's version."""
    node_security_group_ids: Distinct[GroupId] | None = None
    """The groups for Karpenter's nodes. By default, those with the cluster's discovery tag, else
    the nodes' group of terraform-aws-eks, else the group that EKS made."""
    tag_security_groups: bool = False
    """Put the discovery tag on `node_security_group_ids`."""
    ip_family: IpFamily | None = None
    """The cluster's IP family. By default, the network's, else ipv4."""
    oidc_provider_arn: OidcProviderArn | None = None
    """The cluster's IAM OIDC provider. By default, looked up for IRSA."""
    controller_node_selector: Known[Mapping[str, LabelValue]] | None = None
    """The labels of the nodes that the controller should run on."""
    controller_taints: Taints = ()
    """The taints of the controller's nodes, for the controller to tolerate."""
    controller_node_count: Annotated[int, between(1, 100_000)] | None = None
    """How many nodes the controller can run on, to check its replicas against."""
    windows: bool = False
    """Give Windows classes a node role of their own. The cluster's role and its CNI must be set up
    for Windows where the cluster is managed."""
    zonal_shift: bool | None = None
    """Whether the cluster has zonal shift turned on, so that Karpenter should follow a shift."""
