"""`make bench`: whole processes, timed against a baseline in the same run."""
