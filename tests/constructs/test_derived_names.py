"""The names that come from a construct's id. They are in users' state, so they never change."""

from constructs import Construct

from karpenter_constructs import EC2NodeClass, KarpenterNodePools
from karpenter_constructs.testing import synthesize
from tests.constructs.karpenter_kit import stack_with_providers


def test_an_id_gives_the_address_and_a_long_name_ends_in_a_hash():
    stack = stack_with_providers()
    places = [(stack, "Karpenter"), (Construct(stack, "euWest-1"), "NodePools")]
    places += [(stack, "a" * 60), (stack, "a" * 61)]
    for number, (scope, id) in enumerate(places):
        only = EC2NodeClass(name=f"c{number}", ami_alias="al2023@v20250915", role="nodes")
        KarpenterNodePools(
            scope, id, karpenter_version="1.14.1", cluster_name="prod", node_pools=[only]
        )
    releases = synthesize(stack).resources("helm_release")
    assert {address: release["name"] for address, release in releases.items()} == {
        "karpenter": "karpenter-pools",
        "eu_west_1_node_pools": "karpenter-eu-west-1-node-pools",
        "a" * 60: "karpenter-" + "a" * 34 + "-78af8f89",
        "a" * 61: "karpenter-" + "a" * 34 + "-9010643c",
    }
