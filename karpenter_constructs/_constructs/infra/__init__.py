"""What Karpenter needs in AWS: roles, policies, an access entry and the interruption queue."""

from karpenter_constructs._constructs.infra.construct import KarpenterInfra

__all__ = ["KarpenterInfra"]
