"""Write a stack as files that a plain Terraform repository commits and reviews."""

from karpenter_constructs._constructs.vendoring.files import vendor

__all__ = ["vendor"]
