"""The model of PodRole."""
