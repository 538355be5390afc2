"""The EKS cluster that Karpenter runs on: made here, or referred to."""

from karpenter_constructs._constructs.cluster.construct import Cluster

__all__ = ["Cluster"]
