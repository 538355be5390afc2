"""The kubelet settings that Karpenter needs to know, to tell how much fits on a node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from karpenter_constructs._model.objects.base import Part


@dataclass(frozen=True, kw_only=True, repr=False)
class Kubelet(Part):
    """Kubelet settings. Those that are not here go in the class's user data."""

    max_pods: int | None = None
    """The most pods on a node, in place of the limit that its interfaces give."""
    pods_per_core: int | None = None
    """The most pods for each CPU. The lower of the two limits counts."""
    kube_reserved: Mapping[str, str] | None = None
    """What is set aside for Kubernetes' daemons, as text, under `cpu`, `memory`,
    `ephemeral-storage` and `pid`."""
    system_reserved: Mapping[str, str] | None = None
    """The same for the operating system."""
    eviction_hard: Mapping[str, str] | None = None
    """The amount or share left at which pods are evicted at once, by signal: `{"memory.available":
    "5%"}`."""
    eviction_soft: Mapping[str, str] | None = None
    """The same for eviction after a grace period."""
    eviction_soft_grace_period: Mapping[str, str] | None = None
    """That period, for each signal of `eviction_soft`."""
    eviction_max_pod_grace_period: int | None = None
    """The most seconds that a pod gets to stop in a soft eviction."""
    image_gc_high_threshold_percent: int | None = None
    """The disk use at which unused images are removed."""
    image_gc_low_threshold_percent: int | None = None
    """The disk use at which that stops."""
    cpu_cfs_quota: bool | None = None
    """Whether containers are held to their CPU limits."""
    cluster_dns: Sequence[str] | None = None
    """The addresses of the cluster's DNS service."""
