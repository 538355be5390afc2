"""What a change does to running nodes. `comparison.py` is the place to start."""
