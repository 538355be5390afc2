"""Small, whole stacks for the tests of vendoring, of snapshots and of users' own elements."""

import json
from pathlib import Path

from karpenter_constructs import (
    Cluster,
    EC2NodeClass,
    KarpenterInfra,
    KarpenterNodePools,
    KarpenterRelease,
    NodePool,
    Providers,
)
from karpenter_constructs.testing import new_stack

FOUR_LINES = "name: prod\nregion: eu-west-1\nkubernetes_version: 1.35\nkarpenter_version: 1.14.1\n"
CHART = "assets/karpenter-node-pools/chart"
LEDGER = ".karpenter-constructs"


def pool(*, cpu=100, ami_alias="al2023@v20260304", **class_fields):
    node_class = EC2NodeClass(name="default", ami_alias=ami_alias, **class_fields)
    return NodePool(name="default", node_class=node_class, limits={"cpu": cpu})


def add_karpenter(stack, cluster, *, node_pool=None, **infra_arguments):
    infra = KarpenterInfra(
        stack, "karpenter", cluster=cluster, karpenter_version="1.14.1", **infra_arguments
    )
    release = KarpenterRelease(stack, "release", cluster=cluster, infra=infra)
    KarpenterNodePools(stack, "pools", release=release, node_pools=[node_pool or pool()])
    return infra


def karpenter_stack(stack=None, *, alias=None, **arguments):
    """Karpenter and one pool, on a cluster that exists."""
    stack = stack or new_stack()
    cluster = Cluster.existing(stack, "cluster", name="prod", kubernetes_version="1.33")
    Providers(stack, "providers", region="eu-west-1", cluster=cluster, alias=alias)
    add_karpenter(stack, cluster, **arguments)
    return stack


def pools_stack(stack=None, *, node_pool=None, **arguments):
    """One pool alone, with no provider."""
    stack = stack or new_stack()
    KarpenterNodePools(
        stack,
        "pools",
        node_pools=[node_pool or pool()],
        **{"karpenter_version": "1.14.1", "cluster_name": "prod", "node_role": "nodes"} | arguments,
    )
    return stack


def config_in(folder: Path) -> dict:
    return json.loads((folder / "cdk.tf.json").read_bytes())


def tree(folder: Path) -> dict[str, bytes | None]:
    """Every file with its bytes, and every folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }
