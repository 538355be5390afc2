"""The parts of a class that shape the instance: its disks, interfaces and metadata service."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from karpenter_constructs._model.objects.base import Part

Switch = Literal["enabled", "disabled"]
VolumeType = Literal["gp3", "gp2", "io1", "io2", "st1", "sc1", "standard"]


@dataclass(frozen=True, kw_only=True, repr=False)
class BlockDevice(Part):
    """An EBS volume. The fields that a manifest has under `ebs` are arguments like the others."""

    device_name: str | None = None
    """`/dev/xvda` on Amazon Linux, `/dev/xvdb` for Bottlerocket's data, `/dev/sda1` on Windows."""
    root_volume: bool | None = None
    """Whether the kubelet keeps its data here. True for one volume at most."""
    volume_size: str | None = None
    """A whole number of `Gi`, `G`, `Ti` or `T`. Needed unless there is a snapshot."""
    volume_type: VolumeType | str | None = None
    """The kind of volume."""
    iops: int | None = None
    """Operations a second, for gp3, io1 and io2."""
    throughput: int | None = None
    """MiB a second, for gp3."""
    encrypted: bool | None = None
    """Whether the volume is encrypted."""
    kms_key_id: str | None = None
    """The key to encrypt it with, in place of the account's default."""
    delete_on_termination: bool | None = None
    """Whether the volume goes with its instance."""
    snapshot_id: str | None = None
    """The snapshot that it starts from."""
    volume_initialization_rate: int | None = None
    """How fast the snapshot is loaded, 100 to 300 MiB a second (Karpenter 1.5)."""

    _PARENT = "ebs"
    _PATHS: ClassVar[Mapping[str, str]] = {"device_name": "deviceName", "root_volume": "rootVolume"}


@dataclass(frozen=True, kw_only=True, repr=False)
class MetadataOptions(Part):
    """Who can reach the instance metadata service."""

    http_endpoint: Switch | None = None
    """Whether the service is on, as it is by default."""
    http_protocol_ipv6: Switch | None = None
    """Whether it answers over IPv6; by default it does not."""
    http_put_response_hop_limit: int | None = None
    """1 to 64. The default, 1, keeps out the pods that are not on the host's network."""
    http_tokens: Literal["required", "optional"] | None = None
    """`required`, the default, allows IMDSv2 only."""


@dataclass(frozen=True, kw_only=True, repr=False)
class NetworkInterface(Part):
    """A network interface. A class that lists any needs an `interface` at card 0, device 0."""

    network_card_index: int
    """The card that it is attached to."""
    device_index: int
    """Its position on that card."""
    interface_type: Literal["interface", "efa-only"]
    """`efa-only` has no IP address; a card takes one of those at most."""


@dataclass(frozen=True, kw_only=True, repr=False)
class ConnectionTracking(Part):
    """For how many seconds security groups remember an idle connection. Give at least one."""

    tcp_established_timeout: int | None = None
    """For TCP, 60 to 432,000."""
    udp_stream_timeout: int | None = None
    """For UDP flows with more than one exchange, 60 to 180."""
    udp_timeout: int | None = None
    """For other UDP flows, 30 to 60."""
