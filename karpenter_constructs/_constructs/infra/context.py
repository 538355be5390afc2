"""What the parts of KarpenterInfra share: where they are, how they are named, what they adopt."""

from functools import cached_property

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.framework.aws import (
    DataAwsCallerIdentity,
    DataAwsPartition,
    DataAwsRegion,
    DataAwsServicePrincipal,
)
from karpenter_constructs._constructs.framework.core import Fn, TerraformResource
from karpenter_constructs._constructs.tags import ResourceTags
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._stack.infra import limits
from karpenter_constructs._stack.infra.props import InfraProps
from karpenter_constructs._stack.names import shorten
from karpenter_constructs._stack.statements import document


class InfraContext:
    """One KarpenterInfra being built. Each look-up is made when it is first needed."""

    def __init__(self, builder: Builder, props: InfraProps, live_cluster_name: str) -> None:
        self.builder = builder
        self.props = props
        self.live_cluster_name = live_cluster_name
        """The cluster's name for what lives in the cluster, and so must wait for it."""
        self.tags = ResourceTags(builder, props.tags)
        self.moves: dict[str, str] = {}

    @cached_property
    def partition(self) -> str:
        return self.builder.add(DataAwsPartition, "").partition

    @cached_property
    def account(self) -> str:
        return self.builder.add(DataAwsCallerIdentity, "").account_id

    @cached_property
    def region(self) -> str:
        return self.builder.add(DataAwsRegion, "", region=self.props.region).region

    @cached_property
    def node_name(self) -> str:
        """The name, or its prefix, of the nodes' role and of their instance profile."""
        role = self.props.node_role
        return role.name or self.derived_name(
            "node", self.props.default_name, limits.ROLE_NAME, as_prefix=role.use_name_prefix
        )

    @cached_property
    def windows_name(self) -> str:
        as_prefix = self.props.node_iam_role_use_name_prefix
        name = self.props.windows_name
        return self.derived_name("windows_node", name, limits.ROLE_NAME, as_prefix=as_prefix)

    @cached_property
    def node_trust(self) -> str:
        ec2 = self.builder.add(DataAwsServicePrincipal, "ec2", service_name="ec2")
        statement = {
            "Sid": "EKSNodeAssumeRole",
            "Effect": "Allow",
            "Principal": {"Service": ec2.name},
            "Action": "sts:AssumeRole",
        }
        return self.builder.json("node_trust", document([statement]))

    def derived_name(self, label: str, name: str, limit: int, *, as_prefix: bool = False) -> str:
        """A name of our own making. Terraform shortens it, in the same way, if we cannot."""
        room = limits.room(limit, as_prefix=as_prefix)
        if not is_token(name):
            return shorten(name, room)
        full = self.builder.local(f"{label}_full_name", name).as_string
        short = f'format("%.{room - 9}s-%.8s", {full}, sha256({full}))'
        choice = f"length({full}) > {room} ? {short} : {full}"
        return self.builder.compute(f"{label}_name", choice).as_string

    def adopt(self, resource: TerraformResource, old_address: str) -> None:
        """Note the address that this resource has within the sub-module."""
        if self.props.adopt_from:
            self.moves[f"{self.props.adopt_from}.{old_address}"] = self.builder.address(resource)


def after_last_slash(text: str) -> str:
    """Plain text where the end is plain, whatever tokens come before."""
    last = text.rpartition("/")[2]
    return Fn.basename(text) if is_token(last) else last
