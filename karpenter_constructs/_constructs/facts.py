"""The tokens behind the markers of a stack's facts, and of its `{$tf: ...}` references."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any

from constructs import Construct

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.expressions import literal, token_of, with_tokens
from karpenter_constructs._constructs.framework import aws
from karpenter_constructs._constructs.framework.core import TerraformLocal, TerraformStack
from karpenter_constructs._constructs.infra import KarpenterInfra
from karpenter_constructs._constructs.neighbours import detached
from karpenter_constructs._constructs.roles import PodRole
from karpenter_constructs._model.tags import by_id
from karpenter_constructs._model.unknowns import split_marker_name
from karpenter_constructs._stack.config.stack_facts import STACK_FACTS
from karpenter_constructs._stack.markers import Facts


def facts_of(cluster: Cluster | None, infra: KarpenterInfra | None) -> Facts:
    """The facts of these two constructs, and the selector terms that classes get by default."""
    facts = _attributes("infra", infra) if infra else {}
    if cluster is None:
        return facts
    network = _NetworkFacts(cluster)
    return {
        **facts,
        **_attributes("network", network),
        **_attributes("cluster", _ClusterFacts(cluster)),
        "subnet_terms": lambda: by_id(network.private_subnet_ids),
        "public_subnet_terms": lambda: by_id(network.public_subnet_ids),
        "security_group_terms": lambda: by_id(cluster.node_security_group_ids),
    }


def _attributes(part: str, owner: object) -> Facts:
    names = (name for name, fact in STACK_FACTS.items() if fact.part == part)
    return {name: partial(getattr, owner, name) for name in names}


class _ClusterFacts:
    """A cluster's attributes, with those that it has under other names or within a resource."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cluster, name.removeprefix("cluster_"))

    @property
    def cluster_name(self) -> str:
        return self._cluster.live_name

    @property
    def cluster_security_group_id(self) -> str:
        lookups = self._cluster._lookups
        eks: Any = lookups.cluster if lookups else self._cluster.eks_cluster
        return str(eks.get_string_attribute("vpc_config[0].cluster_security_group_id"))

    @property
    def control_plane_security_group_id(self) -> str | None:
        group = self._cluster.control_plane_security_group
        return group.id if group else None

    @property
    def node_security_group_id(self) -> str:
        return self._cluster.node_security_group_ids[0]


class _NetworkFacts:
    """The attributes of a cluster's network, or what is looked up where it was given none."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._network: Any = cluster.network or cluster._lookups

    def __getattr__(self, name: str) -> Any:
        return getattr(self._network, name)

    @property
    def vpc_cidr(self) -> str:
        own = self._cluster.network.vpc if self._cluster.network else None
        return own.cidr_block if own else _looked_up_cidr(self._cluster)

    @property
    def private_route_table_ids(self) -> Sequence[str]:
        return [table.id for table in self._network.private_route_tables]

    @property
    def nat_public_ips(self) -> Sequence[str]:
        made = sorted(self._network.resources.items())
        return [each.public_ip for address, each in made if address.startswith("aws_eip.")]


@cache
def _looked_up_cidr(cluster: Cluster) -> str:
    builder, vpc_id = Builder(cluster, cluster.provider), _NetworkFacts(cluster).vpc_id
    return builder.add(aws.DataAwsVpc, "", id=detached(builder, "vpc_id", vpc_id)).cidr_block


class References:
    """The facts of a KarpenterStack, from which each construct's own are known once it is made.

    A fact that is asked for earlier is a local, which `finish` fills in.
    """

    def __init__(self, stack: TerraformStack, region: str) -> None:
        self._stack, self._region = stack, region
        self.facts = dict(_attributes("account", self))
        self._locals: dict[str, TerraformLocal] = {}

    @property
    def region(self) -> str:
        return with_tokens(self._stack, self._region)

    @cached_property
    def account_id(self) -> str:
        return self._builder.add(aws.DataAwsCallerIdentity, "").account_id

    @cached_property
    def partition(self) -> str:
        return self._builder.add(aws.DataAwsPartition, "").partition

    def add_role(self, key: str, role: PodRole) -> None:
        self.facts |= {f"roles.{key}.arn": lambda: role.arn, f"roles.{key}.name": lambda: role.name}

    def token(self, name: str, as_type: str | None) -> Any:
        """For the marker of `stack.NAME` or `tf.REFERENCE`, in a place of this type."""
        kind, target = split_marker_name(name)
        if kind == "stack" and target in self.facts:
            return self.facts[target]()
        if name not in self._locals:
            expression = target if kind == "tf" else "null"
            self._locals[name] = self._builder.compute(str(len(self._locals) + 1), expression)
        return token_of(self._locals[name].expression, as_type)

    def finish(self) -> None:
        for name, local in self._locals.items():
            kind, fact = split_marker_name(name)
            if kind == "stack":
                local.expression = literal(self.facts[fact]())

    @cached_property
    def _builder(self) -> Builder:
        return Builder(Construct(self._stack, "reference"))
