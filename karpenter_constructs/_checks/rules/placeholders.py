"""Shell placeholders that nothing will fill in, since synth deploys the text as it stands."""

import re
from collections.abc import Iterator

from karpenter_constructs._checks.parsed import ParsedClass
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.plain_data import texts_in
from karpenter_constructs._model.unknowns import PLACEHOLDER

LEFT_IN = Code("placeholders/left-in")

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


def left_in(node_class: ParsedClass) -> Iterator[Finding]:
    for name in _NAMING_FIELDS if node_class.target.deploying else ():
        field = node_class.spec[name]
        for path, text in texts_in(field.raw, field.path):
            if found := PLACEHOLDER.search(text) or _BLANK.search(text):
                remedy = "Write the value."
                if found.re is PLACEHOLDER:
                    variable = found["name"] or found["bare"]
                    remedy = f"Write the value, or give {variable} under substitute."
                summary = f"{node_class.title} would be deployed with a placeholder in it"
                place = node_class.document.place(*path)
                yield LEFT_IN.at(place, summary, f"nothing fills in {found[0]}", remedy)
