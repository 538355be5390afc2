"""CDKTF constructs for Karpenter on EKS."""
