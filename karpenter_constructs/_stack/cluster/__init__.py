"""The model of Cluster."""
