"""The model of Chart."""
