"""The Helm releases of users' own choosing."""

from karpenter_constructs._constructs.charts.construct import Chart

__all__ = ["Chart"]
