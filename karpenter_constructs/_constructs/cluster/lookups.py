"""What AWS can tell of a cluster that exists. Each look-up is made when it is first needed."""

from functools import cached_property

from cdktf import Fn, Postcondition, TerraformResourceLifecycle, Token

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.names import DISCOVERY_TAG
from karpenter_constructs._constructs.network.foreign import PRIVATE_ROLE, PUBLIC_ROLE, find_subnets


class Lookups:
    """One cluster that exists."""

    def __init__(self, builder: Builder, name: str, ip_family: str) -> None:
        from cdktf_cdktf_provider_aws.data_aws_eks_cluster import DataAwsEksCluster

        self._builder, self._name = builder, name
        # The nodes' policies follow the family, and are chosen before it can be looked up.
        same_family = Postcondition(
            condition=f'${{self.kubernetes_network_config[0].ip_family == "{ip_family}"}}',
            error_message=f"The cluster's IP family is not {ip_family}. Set ip_family.",
        )
        self.cluster = builder.add(
            DataAwsEksCluster,
            "",
            name=name,
            lifecycle=TerraformResourceLifecycle(postcondition=[same_family]),
        )

    @cached_property
    def vpc_id(self) -> str:
        return self.cluster.get_string_attribute("vpc_config[0].vpc_id")

    def private_subnet_ids(self) -> list[str]:
        """The cluster's own subnets come last: they may be the control plane's, with no route."""
        return _first_found(
            find_subnets(self._builder, "discovery", self.vpc_id, {DISCOVERY_TAG: self._name}),
            find_subnets(self._builder, "private", self.vpc_id, PRIVATE_ROLE),
            Fn.sort(self.cluster.get_list_attribute("vpc_config[0].subnet_ids")),
        )

    def public_subnet_ids(self) -> list[str]:
        remedy = "Give the cluster a network with public_subnet_ids."
        return find_subnets(self._builder, "public", self.vpc_id, PUBLIC_ROLE, remedy)

    def node_security_group_ids(self) -> list[str]:
        """New nodes must share a group with the old, or they cannot reach CoreDNS."""
        # As terraform-aws-eks tags the group that its nodes have in place of EKS's own.
        shared = {"Name": f"{self._name}-node", f"kubernetes.io/cluster/{self._name}": "owned"}
        return _first_found(
            self._find_groups("discovery", {DISCOVERY_TAG: self._name}),
            self._find_groups("nodes", shared),
            [self.cluster.get_string_attribute("vpc_config[0].cluster_security_group_id")],
        )

    def oidc_provider_arn(self, issuer_url: str) -> str:
        from cdktf_cdktf_provider_aws.data_aws_iam_openid_connect_provider import (
            DataAwsIamOpenidConnectProvider,
        )

        return self._builder.add(DataAwsIamOpenidConnectProvider, "", url=issuer_url).arn

    def _find_groups(self, name: str, tags: dict[str, str]) -> list[str]:
        from cdktf_cdktf_provider_aws.data_aws_security_groups import DataAwsSecurityGroups

        in_vpc = [{"name": "vpc-id", "values": [self.vpc_id]}]
        return Fn.sort(self._builder.add(DataAwsSecurityGroups, name, filter=in_vpc, tags=tags).ids)


def _first_found(*candidates: list[str]) -> list[str]:
    return Token.as_list(Fn.coalescelist(list(candidates)))
