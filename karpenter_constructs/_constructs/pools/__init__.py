"""NodePools, EC2NodeClasses and NodeOverlays, checked and then delivered to the cluster."""

from karpenter_constructs._constructs.pools.construct import KarpenterNodePools

__all__ = ["KarpenterNodePools"]
