"""The targets, one module for each topic. A new module here is found by its name.

A topic defines `results(folder)`, which gets an empty folder for its inputs and yields the rows of
the table. It may also yield strings, which are printed under the table. `check.py` is an example.
"""
