"""Stacks of pools alone, for an API server that has Karpenter's CRDs."""

from karpenter_constructs import EC2NodeClass, KarpenterNodePools, NodePool, vendor
from karpenter_constructs._constructs.providers import KubernetesProvider, helm_provider
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs.testing import new_stack

RELEASE = Minor(1, 14)
KINDS = ("EC2NodeClass", "NodePool")


def pool(name, node_class=None, **arguments):
    node_class = node_class or EC2NodeClass(name="shared", ami_alias="al2023@v20250915")
    return NodePool(name=name, node_class=node_class, **{"labels": {"pool": name}, **arguments})


def stack_for(kube):
    """With both providers, so that a folder needs one `init` whatever it goes on to hold."""
    stack = new_stack()
    helm_provider(stack, {"config_path": str(kube.kubeconfig)})
    KubernetesProvider(stack, {"config_path": str(kube.kubeconfig)})
    stack.add_override("terraform.required_providers.local", {"source": "hashicorp/local"})
    return stack


def add_pools(stack, id="pools", **arguments):
    known = {"karpenter_version": "1.14.1", "cluster_name": "prod", "node_role": "nodes"}
    return KarpenterNodePools(stack, id, **known | arguments)


def write_pools(folder, kube, id="pools", **arguments):
    stack = stack_for(kube)
    construct = add_pools(stack, id, **arguments)
    vendor(stack, folder)
    return construct


def live(kube):
    """Every pool and class, by kind and name."""
    return {(kind, item["metadata"]["name"]): item for kind in KINDS for item in kube.list(kind)}


def identities(kube):
    """What must not change while nodes run."""
    return {key: (item["metadata"]["uid"], item["spec"]) for key, item in live(kube).items()}


def emptied(kube):
    """The server with the CRDs and nothing else."""
    if not kube.list("CustomResourceDefinition"):
        kube.install_crds(RELEASE)
    for kind, name in live(kube):
        kube.delete(kind, name)
    for name in kube.names("Secret"):
        kube.delete("Secret", name)
    return kube
