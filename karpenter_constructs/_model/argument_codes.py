"""The mistakes that an argument can have, whether of a construct or of `explain`."""

from karpenter_constructs._model.findings import Code

INVALID_ARGUMENT = Code("argument/invalid")
"""A value that the argument cannot take, whatever the others are."""
MISSING_ARGUMENT = Code("argument/missing")
CONFLICTING_ARGUMENTS = Code("argument/conflict")
"""Values that are fine alone, and cannot work together."""
NO_EFFECT = Code("argument/no-effect")
