"""Whole stacks from files: our config file, and an Atmos stack of Cloud Posse's component."""

from karpenter_constructs._constructs.from_files.component import stack_of_component
from karpenter_constructs._constructs.from_files.config import stack_of_config
from karpenter_constructs._constructs.from_files.stack import app_for

__all__ = ["app_for", "stack_of_component", "stack_of_config"]
