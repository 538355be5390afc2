"""The VPC that a cluster runs in: made here, or referred to."""

from karpenter_constructs._constructs.network.construct import ClusterNetwork

__all__ = ["ClusterNetwork"]
