"""ClusterNetwork."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, get_args

from constructs import Construct

from karpenter_constructs._constructs.arguments.forms import CLUSTER_NAME, SUBNET_ID, VPC_ID, Form
from karpenter_constructs._constructs.arguments.types import check_provider, require_types
from karpenter_constructs._constructs.arguments.values import check_known, items
from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import (
    Fn,
    ITerraformDependable,
    TerraformProvider,
    TerraformResource,
)
from karpenter_constructs._constructs.neighbours import detached
from karpenter_constructs._constructs.network import foreign
from karpenter_constructs._constructs.network.layout import Layout, Tier
from karpenter_constructs._constructs.network.vpc import VpcResources
from karpenter_constructs._constructs.tags import Tags, by_discovery_tag, check_tags
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS, MISSING_ARGUMENT
from karpenter_constructs._model.discovery import DISCOVERY_TAG
from karpenter_constructs._model.unknowns import is_token

IpFamily = Literal["ipv4", "ipv6"]
NatGateways = Literal["single", "per_zone", "none"]

# What nodes need to join and pull images, and the controller to get credentials and launch.
_ISOLATED_ENDPOINTS = ("ec2", "ecr.api", "ecr.dkr", "eks", "eks-auth", "s3", "sqs", "ssm", "sts")
_SERVICE = Form(
    "a service's name",
    r"[a-z0-9][a-z0-9.-]*",
    "Write its short name, such as logs, or its full name.",
)


class ClusterNetwork(Construct):
    """A VPC for one cluster, with private, public and intra subnets in each zone.

    Nodes run in the private subnets, internet-facing load balancers in the public ones, and the
    control plane's network interfaces in the intra ones, which have no route out.

    Args:
        cluster_name: Names the VPC's resources, and is the value of the discovery tag.
        cidr: The VPC's IPv4 range, from /16 to /22, or smaller with ranges of your own.
        zones: How many availability zones to use, or their names.
        nat_gateways: One for the VPC, in the first zone; one in each zone; or none, which makes
            an isolated VPC with no public subnets and the endpoints that Karpenter needs.
        ip_family: With ipv6, every subnet is dual-stack and the cluster's pods use IPv6.
        private_subnet_cidrs: Ranges in place of those cut from cidr, one for each zone.
        public_subnet_cidrs: The same for the public subnets.
        intra_subnet_cidrs: The same for the intra subnets.
        endpoints: More services to make VPC endpoints for, by short name (logs) or in full.
        private_subnet_tags: More tags for the private subnets.
        public_subnet_tags: More tags for the public subnets.
        tags: Tags for every resource.
        provider: The aws provider to use. By default, the stack's.
    """

    vpc_id: str
    cidr: str | None
    """None for a VPC that exists."""
    private_subnet_ids: Sequence[str]
    intra_subnet_ids: Sequence[str]
    """Where the control plane goes."""
    ip_family: IpFamily
    isolated: bool
    """Whether nodes have no route to the internet."""
    _subnet_terms: list[dict[str, Any]]
    """How an EC2NodeClass selects the private subnets."""
    dependencies: list[ITerraformDependable]
    """The routes and endpoints that must stay while any node runs."""
    resources: dict[str, TerraformResource]
    """The raw resources, by Terraform address."""
    provider: TerraformProvider | None

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        cluster_name: str,
        cidr: str = "10.0.0.0/16",
        zones: int | Sequence[str] = 3,
        nat_gateways: NatGateways = "single",
        ip_family: IpFamily = "ipv4",
        private_subnet_cidrs: Sequence[str] | None = None,
        public_subnet_cidrs: Sequence[str] | None = None,
        intra_subnet_cidrs: Sequence[str] | None = None,
        endpoints: Sequence[str] = (),
        private_subnet_tags: Mapping[str, str] | None = None,
        public_subnet_tags: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        provider: TerraformProvider | None = None,
    ) -> None:
        arguments = dict(locals())
        super().__init__(scope, id)
        faults = Faults(self)
        require_types(faults, ClusterNetwork.__init__.__annotations__, arguments)
        self.provider, self.ip_family, self.isolated = provider, ip_family, nat_gateways == "none"
        cidrs: dict[Tier, Sequence[str] | None] = {
            "private": private_subnet_cidrs,
            **({} if self.isolated else {"public": public_subnet_cidrs}),
            "intra": intra_subnet_cidrs,
        }
        layout = Layout(cidr, zones, cidrs)
        CLUSTER_NAME.check(faults, "cluster_name", cluster_name)
        faults.choice("nat_gateways", nat_gateways, get_args(NatGateways))
        faults.choice("ip_family", ip_family, get_args(IpFamily))
        check_provider(faults, provider, "aws")
        layout.check(faults)
        _check_endpoints(faults, endpoints)
        check_tags(faults, "tags", tags)
        check_tags(faults, "private_subnet_tags", private_subnet_tags)
        check_tags(faults, "public_subnet_tags", public_subnet_tags)
        if self.isolated:
            _refuse_public(faults, "public_subnet_cidrs", public_subnet_cidrs)
            _refuse_public(faults, "public_subnet_tags", public_subnet_tags)
        faults.settle()

        self._builder = Builder(self, provider)
        shared = Tags(self._builder, tags)
        vpc = VpcResources(self._builder, shared, cluster_name, layout, ip_family == "ipv6")
        if not self.isolated:
            vpc.add_subnets("public", foreign.PUBLIC_ROLE, public_subnet_tags)
            vpc.route_public()
        discovery = {DISCOVERY_TAG: cluster_name}
        vpc.add_subnets("private", foreign.PRIVATE_ROLE, private_subnet_tags, discovery)
        vpc.route_private(nat_gateways)
        vpc.add_subnets("intra")
        vpc.route_intra()
        self.dependencies = [*vpc.routing]
        if services := sorted({*endpoints, *(_ISOLATED_ENDPOINTS if self.isolated else ())}):
            from karpenter_constructs._constructs.network.endpoints import add_endpoints

            self.dependencies += add_endpoints(
                self._builder, shared, cluster_name, cidr, vpc, services
            )

        self.vpc_id = vpc.id
        self.private_subnet_ids = vpc.subnet_ids("private")
        self.intra_subnet_ids = vpc.subnet_ids("intra")
        self._public_subnet_ids: Sequence[str] | None = vpc.subnet_ids("public")
        self._subnet_terms = by_discovery_tag(cluster_name)
        self.resources = self._builder.resources
        self.cidr = cidr

    @classmethod
    def existing(
        cls,
        scope: Construct,
        id: str,
        *,
        vpc_id: str | None = None,
        private_subnet_ids: Sequence[str] | None = None,
        public_subnet_ids: Sequence[str] | None = None,
        intra_subnet_ids: Sequence[str] | None = None,
        ip_family: IpFamily = "ipv4",
        isolated: bool = False,
        tag_subnets: bool = False,
        cluster_name: str | None = None,
        provider: TerraformProvider | None = None,
        depends_on: Sequence[ITerraformDependable] = (),
    ) -> "ClusterNetwork":
        """Refer to a VPC that exists, by its id, its private subnets' ids, or both.

        Args:
            vpc_id: The VPC. By default, that of the first private subnet.
            private_subnet_ids: Where nodes run. By default, the VPC's subnets that have the tag
                kubernetes.io/role/internal-elb.
            public_subnet_ids: For pools that ask for public subnets. By default, the VPC's
                subnets that have the tag kubernetes.io/role/elb.
            intra_subnet_ids: Where a new cluster's control plane goes. By default, the private
                subnets.
            ip_family: With ipv6, the subnets are dual-stack and the cluster's pods use IPv6.
            isolated: Whether the private subnets have no route to the internet.
            tag_subnets: Put the discovery tag on the private subnets. Unsafe in a shared VPC.
            cluster_name: The discovery tag's value, for tag_subnets.
            provider: The aws provider to use. By default, the stack's.
            depends_on: Routes and endpoints of your own in this stack, which nodes need until they
                are gone.
        """
        arguments = dict(locals())
        self = _ExistingNetwork(scope, id)
        faults = Faults(self)
        require_types(faults, ClusterNetwork.existing.__annotations__, arguments)
        VPC_ID.check_given(faults, "vpc_id", vpc_id)
        SUBNET_ID.check_each(faults, "private_subnet_ids", private_subnet_ids)
        SUBNET_ID.check_each(faults, "public_subnet_ids", public_subnet_ids)
        SUBNET_ID.check_each(faults, "intra_subnet_ids", intra_subnet_ids)
        CLUSTER_NAME.check_given(faults, "cluster_name", cluster_name)
        faults.choice("ip_family", ip_family, get_args(IpFamily))
        check_provider(faults, provider, "aws")
        if not vpc_id and not private_subnet_ids:
            summary, remedy = "nothing says which VPC", "Set vpc_id, private_subnet_ids or both."
            faults.add(MISSING_ARGUMENT, "vpc_id", summary, "it is not set", remedy)
        if tag_subnets:
            foreign.warn_of_tagging(faults, "tag_subnets", "subnets")
        if tag_subnets and not cluster_name:
            summary, cause = "the discovery tag has no value", "tag_subnets needs it"
            faults.add(MISSING_ARGUMENT, "cluster_name", summary, cause, "Set cluster_name.")
        faults.settle()

        builder = self._builder = Builder(self, provider)
        self.provider, self.ip_family, self.isolated = provider, ip_family, isolated
        self.vpc_id = vpc_id or _vpc_of(builder, private_subnet_ids or ())
        self.private_subnet_ids = private_subnet_ids or foreign.find_subnets(
            builder, "private", self.vpc_id, foreign.PRIVATE_ROLE, "Set private_subnet_ids."
        )
        self.intra_subnet_ids = intra_subnet_ids or self.private_subnet_ids
        self._public_subnet_ids = public_subnet_ids
        self._subnet_terms = foreign.by_id(self.private_subnet_ids)
        self.dependencies = list(depends_on)
        if tag_subnets and cluster_name:
            self.dependencies += foreign.tag_for_discovery(
                builder, self.private_subnet_ids, cluster_name
            )
        self.resources = builder.resources
        self.cidr = None
        return self

    @cached_property
    def public_subnet_ids(self) -> Sequence[str]:
        """Empty in an isolated VPC. In one that exists, looked up only when asked for."""
        if self._public_subnet_ids is not None:
            return self._public_subnet_ids
        return foreign.find_subnets(
            self._builder, "public", self.vpc_id, foreign.PUBLIC_ROLE, "Set public_subnet_ids."
        )


class _ExistingNetwork(ClusterNetwork):
    """Starts empty, for `existing` to fill."""

    def __init__(self, scope: Construct, id: str) -> None:
        Construct.__init__(self, scope, id)


def _check_endpoints(faults: Faults, endpoints: Sequence[str]) -> None:
    check_known(faults, "endpoints", endpoints)
    for at, service in items(faults, "endpoints", endpoints):
        check_known(faults, at, service)
        _SERVICE.check(faults, at, service)


def _refuse_public(faults: Faults, argument: str, value: object) -> None:
    if value:
        summary, cause = "an isolated VPC has no public subnets", "nat_gateways is none"
        remedy = f"Remove {argument}, or ask for a NAT gateway."
        faults.add(CONFLICTING_ARGUMENTS, argument, summary, cause, remedy)


def _vpc_of(builder: Builder, subnet_ids: Sequence[str]) -> str:
    from karpenter_constructs._constructs.framework.aws import DataAwsSubnet

    first = Fn.element(subnet_ids, 0) if is_token(subnet_ids) else subnet_ids[0]
    return builder.add(DataAwsSubnet, "", id=detached(builder, "first_subnet_id", first)).vpc_id
