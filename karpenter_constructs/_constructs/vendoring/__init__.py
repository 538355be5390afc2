"""Write a stack as files that a plain Terraform repository commits and reviews."""

from karpenter_constructs._constructs.vendoring.files import stale_lines, vendor, write_vendored

__all__ = ["stale_lines", "vendor", "write_vendored"]
