"""What Karpenter's CRDs gained or lost, and in which release."""

from karpenter_constructs._model.releases.versions import OLDEST, Minor


def _since(minor: int, *names: str) -> dict[str, Minor]:
    return dict.fromkeys(names, Minor(1, minor))


def _always(*names: str) -> dict[str, Minor]:
    return dict.fromkeys(names, OLDEST)


CLASS_GROUP = "karpenter.k8s.aws"
API_VERSIONS = {
    "NodePool": "karpenter.sh/v1",
    "EC2NodeClass": f"{CLASS_GROUP}/v1",
    "NodeOverlay": "karpenter.sh/v1alpha1",
}
KINDS = _always("NodePool", "EC2NodeClass") | _since(7, "NodeOverlay")

# The fields that came after their kind, by their path without list indexes.
LATER_FIELDS = {
    **_since(3, "EC2NodeClass.spec.capacityReservationSelectorTerms"),
    **_since(4, "EC2NodeClass.spec.amiSelectorTerms.ssmParameter"),
    **_since(5, "EC2NodeClass.spec.blockDeviceMappings.ebs.volumeInitializationRate"),
    **_since(8, "EC2NodeClass.spec.capacityReservationSelectorTerms.instanceMatchCriteria"),
    **_since(8, "EC2NodeClass.spec.ipPrefixCount", "NodePool.spec.replicas"),
    **_since(11, "EC2NodeClass.spec.networkInterfaces", "EC2NodeClass.spec.placementGroupSelector"),
    **_since(13, "EC2NodeClass.spec.connectionTracking", "EC2NodeClass.spec.cpuOptions"),
}

OPERATORS = _always("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt") | _since(9, "Gte", "Lte")
CONSOLIDATION_POLICIES = _always("WhenEmpty", "WhenEmptyOrUnderutilized") | _since(14, "Balanced")

DISRUPTION_REASONS = ("Underutilized", "Empty", "Drifted")
# What the API server fills in, in every release.
DEFAULT_BUDGET_NODES = "10%"
DEFAULT_EXPIRE_AFTER = "720h"
# An alias names its family in lower case. Custom has no alias.
AMI_FAMILIES = {
    **_always("AL2", "AL2023", "Bottlerocket", "Custom", "Windows2019", "Windows2022"),
    **_since(9, "Windows2025"),
}

# The labels under karpenter.k8s.aws/ that a pool may use.
POOL_AWS_LABELS = {
    **_always("ec2nodeclass", "instance-category", "instance-family", "instance-generation"),
    **_always("instance-size", "instance-memory", "instance-local-nvme", "instance-hypervisor"),
    **_always("instance-cpu", "instance-cpu-manufacturer"),
    **_always("instance-cpu-sustained-clock-speed-mhz"),
    **_always("instance-ebs-bandwidth", "instance-network-bandwidth"),
    **_always("instance-encryption-in-transit-supported"),
    **_always("instance-gpu-name", "instance-gpu-manufacturer"),
    **_always("instance-gpu-count", "instance-gpu-memory"),
    **_always("instance-accelerator-name", "instance-accelerator-manufacturer"),
    **_always("instance-accelerator-count"),
    **_since(3, "capacity-reservation-id"),
    **_since(6, "capacity-reservation-type"),
    **_since(7, "instance-capability-flex"),
    **_since(9, "instance-tenancy"),
    **_since(10, "capacity-reservation-interruptible"),
    **_since(11, "placement-group-id", "placement-group-partition"),
}
# An overlay's list has not grown since overlays came.
OVERLAY_AWS_LABELS = {
    name: since
    for name, since in POOL_AWS_LABELS.items()
    if since <= KINDS["NodeOverlay"] and not name.startswith("capacity-reservation-")
}

# Before this, a duration needed only to start like one, or to end in "Never".
WHOLE_DURATIONS_SINCE = Minor(1, 4)
# From this on, a budget has at most 50 reasons; from the next, none twice.
BOUNDED_REASONS_SINCE = Minor(1, 8)
UNIQUE_REASONS_SINCE = Minor(1, 13)
# From this on, pools may use any label under kubernetes.io and k8s.io but the host name.
KUBERNETES_LABELS_SINCE = Minor(1, 9)
