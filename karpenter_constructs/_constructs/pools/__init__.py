"""NodePools, EC2NodeClasses and NodeOverlays, judged and then delivered to the cluster."""

from karpenter_constructs._constructs.pools.by_argocd import ArgoCd
from karpenter_constructs._constructs.pools.construct import KarpenterNodePools

__all__ = ["ArgoCd", "KarpenterNodePools"]
