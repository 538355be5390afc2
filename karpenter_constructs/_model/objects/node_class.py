"""EC2NodeClass: how a node is set up in AWS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from karpenter_constructs._model.objects.base import Arguments, KubernetesObject, Part
from karpenter_constructs._model.objects.kubelet import Kubelet
from karpenter_constructs._model.objects.machine import (
    BlockDevice,
    ConnectionTracking,
    MetadataOptions,
    NetworkInterface,
    Switch,
)
from karpenter_constructs._model.objects.selectors import (
    AmiSelector,
    CapacityReservationSelector,
    SecurityGroupSelector,
    SubnetSelector,
)

AmiFamilyName = Literal[
    "AL2", "AL2023", "Bottlerocket", "Custom", "Windows2019", "Windows2022", "Windows2025"
]


@dataclass(frozen=True, kw_only=True, repr=False)
class EC2NodeClass(KubernetesObject):
    """The image, role, network and disks of a pool's nodes.

    Leave out the role, the subnets or the security groups, and `KarpenterNodePools` fills in
    those of its cluster.
    """

    ami_alias: str | None = None
    """An EKS image as `family@version`, such as `al2023@v20260714`. With `@latest`, each new image
    replaces every node. Short for one `AmiSelector(alias=...)`."""
    ami_selector_terms: Sequence[AmiSelector | Arguments] | None = None
    """Other ways to find the image. They need `ami_family`."""
    ami_family: AmiFamilyName | str | None = None
    """Decides the form of the user data and the default disks. An alias implies it."""
    role: str | None = None
    """The name of the nodes' IAM role."""
    instance_profile: str | None = None
    """The name of a profile that you manage, in place of `role`."""
    subnet_selector_terms: Sequence[SubnetSelector | Arguments] | None = None
    """Where nodes start."""
    security_group_selector_terms: Sequence[SecurityGroupSelector | Arguments] | None = None
    """The nodes' security groups."""
    capacity_reservation_selector_terms: (
        Sequence[CapacityReservationSelector | Arguments] | None
    ) = None
    """The reservations to use (Karpenter 1.3)."""
    placement_group_name: str | None = None
    """The placement group to launch into (Karpenter 1.11)."""
    placement_group_id: str | None = None
    """The same by id, in place of the name."""
    user_data: str | None = None
    """Merged with Karpenter's own, in the family's format."""
    kubelet: Kubelet | Arguments | None = None
    """Pod limits, reserved resources and eviction."""
    block_device_mappings: Sequence[BlockDevice | Arguments] | None = None
    """The volumes, in place of the family's defaults."""
    instance_store_policy: Literal["RAID0"] | None = None
    """`RAID0` puts pods' ephemeral storage on the local NVMe disks."""
    metadata_options: MetadataOptions | Arguments | None = None
    """Who can reach the instance metadata service."""
    associate_public_ip_address: bool | None = None
    """Whether nodes get a public address; else the subnet decides."""
    ip_prefix_count: int | None = None
    """How many address prefixes the first interface starts with (Karpenter 1.8)."""
    network_interfaces: Sequence[NetworkInterface | Arguments] | None = None
    """The interfaces to launch with, for EFA (Karpenter 1.11)."""
    connection_tracking: ConnectionTracking | Arguments | None = None
    """Timeouts for idle connections (Karpenter 1.13)."""
    nested_virtualization: Switch | None = None
    """Whether nodes can run virtual machines (Karpenter 1.13)."""
    detailed_monitoring: bool | None = None
    """Whether CloudWatch gets the instance's metrics every minute."""
    tags: Mapping[str, str] | None = None
    """For instances, volumes and launch templates."""
    context: str | None = None
    """Passed to EC2's CreateFleet, where AWS reserves it."""

    _SKELETON: ClassVar[Mapping[str, Any]] = {
        "apiVersion": "karpenter.k8s.aws/v1",
        "kind": "EC2NodeClass",
        "metadata": {},
    }
    _PATHS: ClassVar[Mapping[str, str]] = {
        **KubernetesObject._PATHS,
        "placement_group_name": "spec.placementGroupSelector.name",
        "placement_group_id": "spec.placementGroupSelector.id",
        "nested_virtualization": "spec.cpuOptions.nestedVirtualization",
    }
    _PARTS: ClassVar[Mapping[str, type[Part]]] = {
        "ami_selector_terms": AmiSelector,
        "subnet_selector_terms": SubnetSelector,
        "security_group_selector_terms": SecurityGroupSelector,
        "capacity_reservation_selector_terms": CapacityReservationSelector,
        "kubelet": Kubelet,
        "block_device_mappings": BlockDevice,
        "metadata_options": MetadataOptions,
        "network_interfaces": NetworkInterface,
        "connection_tracking": ConnectionTracking,
    }
    _SHORTCUTS = ("ami_alias",)
    _SHORTCUTS_OF = "ami_selector_terms"

    def _expand(self, shortcut: str) -> AmiSelector:
        return AmiSelector(alias=self.ami_alias)
