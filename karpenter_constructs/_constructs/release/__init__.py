"""Karpenter itself: the CRD chart, then the controller chart."""

from karpenter_constructs._constructs.release.construct import KarpenterRelease

__all__ = ["KarpenterRelease"]
