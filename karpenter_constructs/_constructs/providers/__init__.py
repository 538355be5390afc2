"""The Terraform providers that the constructs use."""

from karpenter_constructs._constructs.providers.connection import (
    KubernetesProvider,
    cluster_connection,
    helm_provider,
)
from karpenter_constructs._constructs.providers.construct import AssumeRole, Providers
from karpenter_constructs._constructs.providers.logins import Registry

__all__ = [
    "AssumeRole",
    "KubernetesProvider",
    "Providers",
    "Registry",
    "cluster_connection",
    "helm_provider",
]
