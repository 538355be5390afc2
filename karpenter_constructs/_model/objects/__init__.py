"""Karpenter's objects as typed Python, flatter and shorter than their YAML."""

from karpenter_constructs._model.objects.kubelet import Kubelet
from karpenter_constructs._model.objects.machine import (
    BlockDevice,
    ConnectionTracking,
    MetadataOptions,
    NetworkInterface,
)
from karpenter_constructs._model.objects.node_class import EC2NodeClass
from karpenter_constructs._model.objects.node_overlay import NodeOverlay
from karpenter_constructs._model.objects.node_pool import NodePool
from karpenter_constructs._model.objects.origin import documents_of
from karpenter_constructs._model.objects.scheduling import Budget, Requirement, Taint
from karpenter_constructs._model.objects.selectors import (
    AmiSelector,
    CapacityReservationSelector,
    SecurityGroupSelector,
    SubnetSelector,
)

__all__ = [
    "AmiSelector",
    "BlockDevice",
    "Budget",
    "CapacityReservationSelector",
    "ConnectionTracking",
    "EC2NodeClass",
    "Kubelet",
    "MetadataOptions",
    "NetworkInterface",
    "NodeOverlay",
    "NodePool",
    "Requirement",
    "SecurityGroupSelector",
    "SubnetSelector",
    "Taint",
    "documents_of",
]
