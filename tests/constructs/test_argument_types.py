"""Every construct refuses an argument of the wrong kind in the same way."""

import pytest

from karpenter_constructs import Cluster, ClusterNetwork, KarpenterInfra, KarpenterRelease
from tests.constructs.cluster_support import errors_of
from tests.constructs.karpenter_kit import stack_with_providers

NETWORK = (ClusterNetwork.existing, {"vpc_id": "vpc-1"})
RELEASE = (KarpenterRelease, {"cluster_name": "prod", "karpenter_version": "1.14.1"})


@pytest.mark.parametrize(
    ("make", "arguments", "wrong"),
    [
        (ClusterNetwork, {"cluster_name": "prod"}, "helm"),
        (*NETWORK, "helm"),
        (Cluster.existing, {"name": "prod"}, "helm"),
        (KarpenterInfra, {"cluster_name": "prod"}, "helm"),
        (*RELEASE, "aws"),
    ],
)
def test_a_provider_of_another_kind(make, arguments, wrong):
    stack = stack_with_providers()
    found = errors_of(make, stack, "it", provider=stack.node.find_child(wrong), **arguments)
    assert found == [("argument/invalid", "provider")]


@pytest.mark.parametrize(("make", "arguments"), [NETWORK, RELEASE])
def test_depending_on_a_construct_or_an_address(make, arguments):
    stack = stack_with_providers()
    wrong = {"construct": Cluster.existing(stack, "cluster", name="prod"), "text": "aws_route.a"}
    for id, item in wrong.items():
        found = errors_of(make, stack, id, depends_on=[item], **arguments)
        assert found == [("argument/invalid", "depends_on")]
