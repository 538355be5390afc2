"""The one way to the classes of the framework (`core`) and of its providers (`aws`, `helm`).

A class is imported when it is first asked for. Type checkers see CDKTF's classes.
"""
