"""The model of a stack, as plain data and with no Node: `check` is `synth` without the writing.

Each construct has its props, which describe its arguments, and a function from those and its
neighbours' models to a model of its own. `_constructs` turns the models into Terraform.
"""
