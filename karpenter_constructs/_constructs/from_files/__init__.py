"""Whole stacks from files: our config file, and an Atmos stack of Cloud Posse's component."""
