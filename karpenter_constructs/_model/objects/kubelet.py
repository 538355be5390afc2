"""The kubelet settings that Karpenter needs to know, to tell how much fits on a node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from karpenter_constructs._model.objects.base import Part


@dataclass(frozen=True, kw_only=True, repr=False)
class Kubelet(Part):
    """Kubelet settings. Those that are not here go in the class's user data.

    Args:
        max_pods: The most pods on a node, in place of the limit that its interfaces give.
        pods_per_core: The most pods for each CPU. The lower of the two limits counts.
        kube_reserved: What is set aside for Kubernetes' daemons, as text, under `cpu`, `memory`,
            `ephemeral-storage` and `pid`.
        system_reserved: The same for the operating system.
        eviction_hard: The amount or share left at which pods are evicted at once, by signal:
            `{"memory.available": "5%"}`.
        eviction_soft: The same for eviction after a grace period.
        eviction_soft_grace_period: That period, for each signal of `eviction_soft`.
        eviction_max_pod_grace_period: The most seconds that a pod gets to stop in a soft eviction.
        image_gc_high_threshold_percent: The disk use at which unused images are removed.
        image_gc_low_threshold_percent: The disk use at which that stops.
        cpu_cfs_quota: Whether containers are held to their CPU limits.
        cluster_dns: The addresses of the cluster's DNS service.
    """

    max_pods: int | None = None
    pods_per_core: int | None = None
    kube_reserved: Mapping[str, str] | None = None
    system_reserved: Mapping[str, str] | None = None
    eviction_hard: Mapping[str, str] | None = None
    eviction_soft: Mapping[str, str] | None = None
    eviction_soft_grace_period: Mapping[str, str] | None = None
    eviction_max_pod_grace_period: int | None = None
    image_gc_high_threshold_percent: int | None = None
    image_gc_low_threshold_percent: int | None = None
    cpu_cfs_quota: bool | None = None
    cluster_dns: Sequence[str] | None = None
