"""Where a construct is in its app. That never changes, so Node is asked only once."""

from functools import cache

from constructs import Construct

from karpenter_constructs._constructs.framework.core import TerraformStack


@cache
def stack_of(construct: Construct) -> TerraformStack:
    return TerraformStack.of(construct)


@cache
def path_of(construct: Construct) -> str:
    return construct.node.path
