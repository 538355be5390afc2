"""Checks of single arguments that several constructs share."""
