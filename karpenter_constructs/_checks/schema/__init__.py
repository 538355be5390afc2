"""What the API server would refuse, by our own description of Karpenter's CRDs."""

from karpenter_constructs._checks.schema.validation import schema_findings

__all__ = ["schema_findings"]
