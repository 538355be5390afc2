"""What Karpenter's IAM, its release and its pools can know of their cluster."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from ipaddress import IPv4Network, ip_network
from typing import NamedTuple

from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._checks.versions import why_out_of_support
from karpenter_constructs._documents.source import is_left_blank
from karpenter_constructs._model.findings import (
    CONFLICTING_ARGUMENTS,
    INVALID_ARGUMENT,
    MISSING_ARGUMENT,
    Code,
)
from karpenter_constructs._model.releases.versions import parse_minor
from karpenter_constructs._model.tags import SelectorTerms, by_discovery_tag, by_id
from karpenter_constructs._model.unknowns import fact, is_token, list_fact
from karpenter_constructs._stack.argument_checks import IpFamily, known_block, known_items
from karpenter_constructs._stack.cluster.access import check_access
from karpenter_constructs._stack.cluster.addons import (
    EBS_DRIVER,
    ROLES,
    Addon,
    all_addons,
    check_windows,
    with_setting,
)
from karpenter_constructs._stack.cluster.controller_nodes import (
    CONTROLLER_LABEL,
    ControllerNodes,
    check_offered,
    tolerations_of,
    with_node_defaults,
)
from karpenter_constructs._stack.cluster.fargate import addons_on_fargate, check_fargate
from karpenter_constructs._stack.cluster.ingress import check_control_plane_ingress
from karpenter_constructs._stack.cluster.props import ClusterProps, ExistingClusterProps
from karpenter_constructs._stack.network import (
    PRIVATE_RANGES,
    ExistingNetworkProps,
    NetworkModel,
    NetworkProps,
    warn_of_tagging,
)
from karpenter_constructs._stack.providers import claim_roles

ADDON_WITHOUT_ROLE = Code("cluster/addon-without-role")
UNREACHABLE = Code("cluster/endpoint-unreachable")
TOO_FEW_SUBNETS = Code("cluster/too-few-subnets")
ZONAL_SHIFT_NOT_FOLLOWED = Code("cluster/zonal-shift-not-followed")

_SERVICE_ACCOUNT = "service account"
_ZONAL_SHIFT_SERVICE = "arc-zonal-shift"


class ControllerPlacement(NamedTuple):
    """The nodes that the controller is to run on."""

    selector: Mapping[str, str] | None
    tolerations: list[dict[str, str]]
    node_count: int | None
    on_fargate: bool = False


class ClusterModel(NamedTuple):
    props: ClusterProps | ExistingClusterProps
    """The cluster's arguments, with defaults filled in, such as the controller nodes' AMI type."""
    network: NetworkModel | None
    ip_family: IpFamily
    addons: Mapping[str, Addon]
    """Every add-on that the stack installs."""
    controller: ControllerPlacement
    controller_role_address: str | None
    """The role of the controller's nodes, or of Fargate's, in Terraform, if it is made here."""
    oidc_provider_arn: str | None
    security_group_terms: SelectorTerms
    """How an EC2NodeClass selects the nodes' security groups."""
    provider_alias: str | None
    region: str | None = None
    """The region that its defaults were chosen for, if that was known."""

    @property
    def name(self) -> str:
        return self.props.name

    @property
    def made(self) -> ClusterProps | None:
        """The arguments, if the stack makes the cluster."""
        return self.props if isinstance(self.props, ClusterProps) else None

    @property
    def made_network(self) -> NetworkProps | None:
        return self.network.made if self.network else None

    @property
    def isolated(self) -> bool:
        """Whether nodes have no route to the internet."""
        return self.network is not None and self.network.props.isolated

    @property
    def subnet_terms(self) -> SelectorTerms:
        return self.network.subnet_terms if self.network else list_fact("subnet_terms")

    @property
    def public_subnet_terms(self) -> SelectorTerms:
        network = self.network
        return network.public_subnet_terms if network else list_fact("public_subnet_terms")


def new_cluster(
    props: ClusterProps, network: NetworkModel, at: Argument, region: str | None = None
) -> ClusterModel:
    ip_family = props.ip_family or network.props.ip_family
    kubernetes = parse_minor(props.kubernetes_version)
    props = replace(props, ip_family=ip_family)
    _check_control_plane(props, network, at)
    claim_roles(at)
    if props.fargate:
        check_fargate(props, region, at)
        placement = ControllerPlacement(None, [], None, on_fargate=True)
    else:
        given = props.controller_nodes or ControllerNodes()
        nodes = with_node_defaults(given, kubernetes, ip_family, region, at["controller_nodes"])
        props = replace(props, controller_nodes=nodes)
        tolerations = tolerations_of(nodes.taints)
        placement = ControllerPlacement(dict(CONTROLLER_LABEL), tolerations, nodes.size)
    addons = _addons(props, placement, network, at)
    at.scope.late_rules.append(partial(_check_addons_have_roles, addons, props.name))
    role = "fargate" if props.fargate else "controller_nodes"
    return ClusterModel(
        props=props,
        network=network,
        ip_family=ip_family,
        addons=addons,
        controller=placement,
        controller_role_address=f"aws_iam_role.{at.scope.prefix}_{role}",
        oidc_provider_arn=fact("oidc_provider_arn") if props.enable_irsa else None,
        security_group_terms=by_discovery_tag(props.name),
        provider_alias=at.scope.provider_alias,
        region=region,
    )


def _addons(
    props: ClusterProps, placement: ControllerPlacement, network: NetworkModel, at: Argument
) -> dict[str, Addon]:
    """The add-ons, with the settings that the cluster's other arguments need."""
    addons = all_addons(props.addons or {}, placement.tolerations, network, at["addons"])
    if props.fargate:
        addons = addons_on_fargate(addons, at["addons"])
    cni, cni_at = addons["vpc-cni"], at["addons"]["vpc-cni"]
    if props.windows:
        check_windows(props.ip_family, at["windows"], cluster_exists=False)
        # Windows runs no aws-node. With this setting, the control plane gives its pods addresses.
        cni = with_setting(cni, "enableWindowsIpam", "true", "windows", cni_at)
    if props.prefix_delegation:
        cni = with_setting(cni, "env.ENABLE_PREFIX_DELEGATION", "true", "prefix_delegation", cni_at)
    return addons | {"vpc-cni": cni}


def existing_cluster(
    props: ExistingClusterProps, network: NetworkModel | None, at: Argument
) -> ClusterModel:
    groups = props.node_security_group_ids
    if props.tag_security_groups:
        warn_of_tagging(at["tag_security_groups"], "security groups")
    if props.tag_security_groups and not groups:
        summary = "there is no group to tag"
        cause = "tag_security_groups tags only the groups in node_security_group_ids"
        at["node_security_group_ids"].report(MISSING_ARGUMENT, summary, cause, "Name them.")
    ip_family = props.ip_family or (network.props.ip_family if network else "ipv4")
    if props.windows:
        check_windows(ip_family, at["windows"], cluster_exists=True)
    return ClusterModel(
        props=props,
        network=network,
        ip_family=ip_family,
        addons={},
        controller=ControllerPlacement(
            props.controller_node_selector,
            tolerations_of(props.controller_taints),
            props.controller_node_count,
        ),
        controller_role_address=None,
        oidc_provider_arn=props.oidc_provider_arn or fact("oidc_provider_arn"),
        security_group_terms=by_id(groups) if groups else list_fact("security_group_terms"),
        provider_alias=at.scope.provider_alias,
    )


def check_late_region(cluster: ClusterModel, region: str, at: Argument) -> None:
    """Check the region of a cluster that was made before its provider, and so could not know it."""
    if cluster.made and cluster.made.controller_nodes and cluster.region is None:
        check_offered(cluster.made.controller_nodes, region, at)


def claim_service_account(namespace: str, name: str, cluster: ClusterModel, at: Argument) -> None:
    """Claim a service account, since EKS takes only one Pod Identity association for each."""
    if not is_token(namespace) and not is_token(name):
        remedy = "A service account has one role: give all the permissions to one of the two."
        # The account is the cluster's, whichever provider makes the role.
        in_cluster = at["service_account"].for_provider(cluster.provider_alias)
        in_cluster.claim((_SERVICE_ACCOUNT, cluster.name), f"{namespace}/{name}", remedy)


def _check_addons_have_roles(addons: Mapping[str, Addon], cluster_name: str, at: Argument) -> None:
    """Warn of each add-on that has no role of its own, and whose service account has no PodRole."""
    for name, addon in addons.items():
        has_own = addon.create_role or addon.pod_identity or addon.service_account_role_arn
        if has_own or not (needs := ROLES.get(name)):
            continue
        account = f"{needs.namespace}/{needs.service_account}"
        if not at.owner_of((_SERVICE_ACCOUNT, cluster_name), account):
            outcome = "never become ready" if name == EBS_DRIVER else "be refused by AWS"
            at["addons"][name].report(
                ADDON_WITHOUT_ROLE,
                f"{name} would {outcome}",
                "it has no role, and pods cannot borrow that of their node",
                "Set create_role to true.",
            )


def _check_control_plane(props: ClusterProps, network: NetworkModel, at: Argument) -> None:
    _check_network(props, network, at)
    _check_service_range(props, network, at["service_ipv4_cidr"])
    _check_endpoint(props, at)
    _check_zonal_shift(props, network, at["zonal_shift"])
    if props.kms_key_arn and not props.encrypt_secrets:
        summary, cause = "the key would encrypt nothing", "encrypt_secrets is off"
        at["kms_key_arn"].report(CONFLICTING_ARGUMENTS, summary, cause, "Remove one of the two.")
    if problem := why_out_of_support(props.kubernetes_version, props.upgrade_policy):
        at["kubernetes_version"].report(*problem)
    check_access(props.admins, props.access_entries or {}, props.creator_admin, at)
    check_control_plane_ingress(
        at["control_plane_ingress"],
        props.control_plane_ingress or {},
        props.endpoint_private_access_cidrs,
    )


def _check_zonal_shift(props: ClusterProps, network: NetworkModel, at: Argument) -> None:
    if props.zonal_shift and network.missing_endpoints(_ZONAL_SHIFT_SERVICE):
        at.report(
            ZONAL_SHIFT_NOT_FOLLOWED,
            "the controller cannot ask AWS about zonal shifts",
            f"the VPC is isolated, and has no endpoint for {_ZONAL_SHIFT_SERVICE}",
            "Add it to the network's endpoints.",
        )


def _is_private(block: object) -> bool:
    return isinstance(block, IPv4Network) and any(map(block.subnet_of, PRIVATE_RANGES))


def _check_network(props: ClusterProps, network: NetworkModel, at: Argument) -> None:
    own = subnets = props.control_plane_subnet_ids
    if not own and isinstance(network.props, ExistingNetworkProps):
        subnets = network.props.intra_subnet_ids or network.props.private_subnet_ids
    if subnets and len(subnets) == 1 and not is_token(subnets):
        at["control_plane_subnet_ids" if own else "network"].report(
            TOO_FEW_SUBNETS,
            "the control plane has one subnet",
            "EKS needs subnets in at least two zones",
            "Add a subnet in another zone.",
        )
    if props.ip_family == "ipv6" and network.props.ip_family != "ipv6":
        summary, cause = "an IPv6 cluster needs an IPv6 network", "the network's is ipv4"
        remedy = "Set ip_family on the network; the cluster follows it."
        at["ip_family"].report_mismatch(CONFLICTING_ARGUMENTS, summary, cause, remedy)


def _check_service_range(props: ClusterProps, network: NetworkModel, at: Argument) -> None:
    summary, block = "EKS refuses this range for Services", known_block(props.service_ipv4_cidr)
    ranges = (network.made.cidr, *network.made.secondary_cidrs) if network.made else ()
    known = filter(None, map(known_block, ranges))
    vpc = next((each for each in known if block and each.overlaps(block)), None)
    if props.service_ipv4_cidr and props.ip_family == "ipv6":
        at.report(CONFLICTING_ARGUMENTS, summary, "ip_family is ipv6", "Remove it.")
    elif block and not _is_private(block):
        remedy = f"Choose a part of {' or '.join(map(str, PRIVATE_RANGES))}."
        at.report(INVALID_ARGUMENT, summary, f"{block} is not private", remedy)
    elif vpc:
        cause, remedy = f"{block} overlaps the VPC's {vpc}", "Choose a range outside the VPC."
        at.report_mismatch(CONFLICTING_ARGUMENTS, summary, cause, remedy)


def _check_endpoint(props: ClusterProps, arguments: Argument) -> None:
    cidrs, at = props.endpoint_public_access_cidrs, arguments["endpoint_public_access_cidrs"]
    for place, text in known_items(cidrs, at):
        if _is_private(block := ip_network(text)):
            summary = "a private range cannot reach the public endpoint"
            remedy = "Move it to endpoint_private_access_cidrs."
            place.report(INVALID_ARGUMENT, summary, f"EKS refuses {block}", remedy)
        elif block.version == 6 and props.ip_family != "ipv6":
            summary, cause = "the public endpoint has no IPv6 address", "ip_family is ipv4"
            place.report(CONFLICTING_ARGUMENTS, summary, cause, "Write an IPv4 range.")
    if props.endpoint_public_access:
        if cidrs == [] or (cidrs is None and is_left_blank(at.scope.origin, at.path)):
            summary = "no range may reach the public endpoint"
            cause = "given no range, EKS would admit every address"
            remedy = "Name a range, 0.0.0.0/0 to admit all, or set endpoint_public_access to false."
            at.report(INVALID_ARGUMENT, summary, cause, remedy)
        return
    if cidrs:
        summary, cause = "there is no public endpoint to limit", "endpoint_public_access is off"
        at.report(CONFLICTING_ARGUMENTS, summary, cause, "Remove one of the two.")
    if not props.endpoint_private_access_cidrs:
        arguments["endpoint_public_access"].report(
            UNREACHABLE,
            "Terraform may not reach the cluster to install Karpenter",
            "there is no public endpoint, and the private one admits only nodes",
            "Put the range that Terraform runs in into endpoint_private_access_cidrs.",
        )
