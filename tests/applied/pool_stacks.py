"""Stacks of pools alone, for an API server that has Karpenter's CRDs."""

import itertools

from cdktf_cdktf_provider_helm.provider import HelmProvider

from karpenter_constructs import EC2NodeClass, KarpenterNodePools, NodePool, vendor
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
    connection = {"config_path": str(kube.kubeconfig)}
    HelmProvider(stack, "helm", kubernetes=connection)
    stack.add_override("provider.kubernetes", [connection])
    stack.add_override("terraform.required_providers.kubernetes.source", "hashicorp/kubernetes")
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
    for kind in (*KINDS, "Secret"):
        kube.delete_all(kind)
    return kube


AWKWARD = [
    "${x} %{y} {{ z }} $${a} %%{b} $$${c} ${ %{ $ %",
    "\"double\" 'single' `back` \\n \\\\ \\u0041 \\",
    "emoji \U0001f680 é 日本語 \u2028 <no value> <b>&amp;</b>",
    "two\nlines\n---\nkind: Secret\n\n\n",
    "  indented\ttab\r\n",
    "true",
    "1.30",
    "0123",
    "null",
    "",
]
# Every short run of the characters that Terraform's templates give a meaning.
TEMPLATE_SOUP = [
    "".join(chars) for n in range(1, 5) for chars in itertools.product("$%{}", repeat=n)
]


def awkward_pool(token):
    texts = {f"example.com/text.{index}": text for index, text in enumerate(AWKWARD)}
    soup = {f"soup-{index}": text for index, text in enumerate(TEMPLATE_SOUP)}
    beside_token = {f"token-{key}": f"{text}{token}{text}" for key, text in soup.items()}
    node_class = EC2NodeClass(
        name="awkward",
        # With a role, IAM would refuse these tags.
        instance_profile="nodes",
        ami_alias="al2023@v20250915",
        user_data="#!/bin/bash\n" + "\n".join(AWKWARD) + token + "\n\n",
        tags={**texts, '${key} %{with} {{ all }} "of" it': "x"},
    )
    return pool(
        "awkward",
        node_class,
        labels={"example.com/a.b": "1.30", "on": "yes"},
        annotations=texts | soup | beside_token,
        limits={"cpu": 1000000, "memory": "1Ti"},
    )
