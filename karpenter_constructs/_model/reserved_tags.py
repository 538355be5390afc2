"""The tags that Karpenter puts on instances itself, and that a v1 class may not have."""

_KEYS = (
    "eks:eks-cluster-name",
    "karpenter.k8s.aws/ec2nodeclass",
    "karpenter.sh/nodeclaim",
    "karpenter.sh/nodepool",
)


def is_reserved_tag(key: str) -> bool:
    return key in _KEYS or key.startswith("kubernetes.io/cluster")
