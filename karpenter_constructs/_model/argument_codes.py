"""The mistakes that an argument can have, whether of a construct or of `explain`."""

from karpenter_constructs._model.findings import Code

INVALID_ARGUMENT = Code("argument/invalid", "error")
"""A value that the argument cannot take, whatever the others are."""
MISSING_ARGUMENT = Code("argument/missing", "error")
CONFLICTING_ARGUMENTS = Code("argument/conflict", "error")
"""Values that are fine alone, and cannot work together."""
