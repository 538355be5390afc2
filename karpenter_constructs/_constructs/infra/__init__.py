"""What Karpenter needs in AWS: roles, policies, an access entry and the interruption queue."""

from karpenter_constructs._constructs.infra.construct import KarpenterInfra
from karpenter_constructs._constructs.infra.statements import (
    PolicyCondition,
    PolicyPrincipal,
    PolicyStatement,
)

__all__ = ["KarpenterInfra", "PolicyCondition", "PolicyPrincipal", "PolicyStatement"]
