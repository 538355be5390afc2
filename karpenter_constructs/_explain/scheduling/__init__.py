"""All replicas of all workloads, placed together as Karpenter places them."""
