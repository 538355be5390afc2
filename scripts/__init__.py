"""Tools for those who work on this library."""
