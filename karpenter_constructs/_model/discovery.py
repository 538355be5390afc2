"""The tag by which a class finds its cluster's subnets and security groups."""

DISCOVERY_TAG = "karpenter.sh/discovery"
