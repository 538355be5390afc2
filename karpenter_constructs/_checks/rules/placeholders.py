"""Shell placeholders that nothing will fill in, since synth deploys the text as it stands."""

import re
from collections.abc import Iterator

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.subjects import NodeClass
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.unknowns import PLACEHOLDER

LEFT_IN = Code("placeholders/left-in", "error")

# The fields that name something in AWS. Elsewhere, as in user data and tags, `$` may be meant.
_NAMING_FIELDS = (
    "role",
    "instanceProfile",
    "amiSelectorTerms",
    "subnetSelectorTerms",
    "securityGroupSelectorTerms",
    "capacityReservationSelectorTerms",
    "placementGroupSelector",
)
# What guides leave for the reader, and templates for Helm: <<NAME>>, <name>, {{ .Values.name }}.
_BLANK = re.compile(r"<+[\w .-]+>+|\{\{[^{}]*\}\}")


def left_in(node_class: NodeClass) -> Iterator[Finding]:
    for name in _NAMING_FIELDS if node_class.target.deploying else ():
        for field, text in _texts(node_class.spec[name]):
            if found := PLACEHOLDER.search(text) or _BLANK.search(text):
                remedy = "Write the value."
                if found.re is PLACEHOLDER:
                    name = found["name"] or found["bare"]
                    remedy = f"Write the value, or give {name} under substitute."
                summary = f"{node_class.title} would be deployed with a placeholder in it"
                yield LEFT_IN.at(field.place, summary, f"nothing fills in {found[0]}", remedy)


def _texts(field: Field) -> Iterator[tuple[Field, str]]:
    """Every key and string at or below a field."""
    if isinstance(field.raw, str):
        yield field, field.raw
    for item in field.items():
        yield from _texts(item)
    for key in field.raw if isinstance(field.raw, dict) else ():
        if isinstance(key, str):
            yield field[key], key
            yield from _texts(field[key])
