"""The pools of a file that `synth` has read."""

from typing import Any

from karpenter_constructs._constructs.framework.core import TerraformStack
from karpenter_constructs._constructs.pools import KarpenterNodePools
from karpenter_constructs._constructs.pools.gathering import FromFile


class PoolsOfFile(KarpenterNodePools):
    """Its findings name the file's lines, which arguments from Python do not have."""

    def __init__(self, stack: TerraformStack, from_file: FromFile, **arguments: Any) -> None:
        self._from_file = from_file
        super().__init__(stack, "pools", **arguments)
