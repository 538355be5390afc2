"""What a pool can launch, and whether a pod can land on it."""
