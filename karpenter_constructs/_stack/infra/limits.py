"""AWS's limits on what KarpenterInfra makes. Policy sizes leave whitespace out."""

ROLE_NAME = 64
POLICY_NAME = 128
QUEUE_NAME = 80
RULE_NAME = 64

MANAGED_POLICY = 6_144
INLINE_POLICIES = 10_240
POLICIES_PER_ROLE = 10

# The provider ends a prefixed name with a timestamp and a counter.
_GENERATED_SUFFIX = 26


def room(limit: int, *, as_prefix: bool) -> int:
    """How long a name may be. A prefix is followed by a hyphen and the provider's suffix."""
    return limit - _GENERATED_SUFFIX - 1 if as_prefix else limit
