"""The Terraform providers that the constructs use."""

from karpenter_constructs._constructs.providers.connection import (
    KubernetesProvider,
    cluster_connection,
    helm_provider,
)
from karpenter_constructs._constructs.providers.construct import Providers

__all__ = [
    "KubernetesProvider",
    "Providers",
    "cluster_connection",
    "helm_provider",
]
