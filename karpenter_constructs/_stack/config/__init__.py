"""The model of a config file's whole stack."""
