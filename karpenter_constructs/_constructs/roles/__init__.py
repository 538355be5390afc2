"""IAM roles for the service accounts of workloads."""

from karpenter_constructs._constructs.roles.construct import PodRole

__all__ = ["PodRole"]
