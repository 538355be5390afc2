"""Readers that turn every input shape into v1 documents."""
