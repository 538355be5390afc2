"""The facts that change with a Karpenter release."""
