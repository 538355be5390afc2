"""Workloads, read from manifests and reduced to what decides their nodes."""
