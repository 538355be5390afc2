"""The model of KarpenterRelease."""
