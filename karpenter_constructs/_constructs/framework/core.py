"""The classes of the framework itself."""

from typing import TYPE_CHECKING

from karpenter_constructs._constructs.framework.classes import core_class

if TYPE_CHECKING:
    from cdktf import *  # noqa: F403
else:
    __getattr__ = core_class
