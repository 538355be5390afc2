"""What the API server takes as a NodeOverlay."""

from collections.abc import Iterator
from typing import Any

from karpenter_constructs._checks.schema import forms
from karpenter_constructs._checks.schema.faults import RESTRICTED_KEY, Violation
from karpenter_constructs._checks.schema.field_rules import excludes
from karpenter_constructs._checks.schema.metadata import kubernetes_object
from karpenter_constructs._checks.schema.requirements import OVERLAY_REQUIREMENTS
from karpenter_constructs._checks.schema.shapes import Integer, MapOf, ObjectOf, Text
from karpenter_constructs._model.releases.versions import Minor


def _extended_resources_only(capacity: dict[str, Any], _: Minor) -> Iterator[Violation]:
    for resource in ("cpu", "memory", "ephemeral-storage", "pods"):
        if resource in capacity:
            cause = f"an overlay adds extended resources, and cannot change {resource}"
            yield Violation(RESTRICTED_KEY, cause, "Leave it out.", (resource,))


_QUANTITY = Text(forms.QUANTITY, or_whole_number=True)

NODE_OVERLAY = kubernetes_object(
    ObjectOf(
        {
            "requirements": OVERLAY_REQUIREMENTS,
            "price": Text(forms.PRICE),
            "priceAdjustment": Text(forms.PRICE_ADJUSTMENT),
            "capacity": MapOf(_QUANTITY, rules=(_extended_resources_only,)),
            "weight": Integer(1, 10_000),
        },
        required=("requirements",),
        rules=(excludes("price", "priceAdjustment"),),
    )
)
