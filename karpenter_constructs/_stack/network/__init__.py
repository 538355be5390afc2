"""The model of ClusterNetwork."""
