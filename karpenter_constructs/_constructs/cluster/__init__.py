"""The EKS cluster that Karpenter runs on: made here, or referred to.

Its parts import bindings where they use them, so a cluster that exists pays for none of them.
"""

from karpenter_constructs._constructs.cluster.addons import Addon
from karpenter_constructs._constructs.cluster.construct import Cluster
from karpenter_constructs._constructs.cluster.controller_nodes import ControllerNodes
from karpenter_constructs._constructs.cluster.security_groups import NodeIngress

__all__ = ["Addon", "Cluster", "ControllerNodes", "NodeIngress"]
