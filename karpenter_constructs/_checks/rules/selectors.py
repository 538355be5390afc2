"""Selector terms that can match nothing in any account."""

import re
from collections.abc import Iterator

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedClass
from karpenter_constructs._model.findings import Code, Finding

MATCHES_NOTHING = Code("selectors/matches-nothing")
UNUSED_TERM = Code("selectors/idle-term")

# What each list selects, and how the id of such a thing starts.
_SELECTORS = {
    "amiSelectorTerms": ("image", "ami"),
    "subnetSelectorTerms": ("subnet", "subnet"),
    "securityGroupSelectorTerms": ("security group", "sg"),
}


def terms_that_match_nothing(node_class: ParsedClass) -> Iterator[Finding]:
    for name, (what, prefix) in _SELECTORS.items():
        terms = node_class.spec[name].items()
        faults = [fault for term in terms if (fault := _term_fault(term, prefix))]
        for field, cause, remedy in faults:
            if len(faults) == len(terms):
                code, summary = MATCHES_NOTHING, f"{node_class.title} finds no {what}"
            else:
                code, summary = UNUSED_TERM, f"a term of {node_class.title} finds no {what}"
            yield code.at(field.place, summary, cause, remedy)


def _term_fault(term: Field, prefix: str) -> tuple[Field, str, str] | None:
    by_id, by_name = term["id"], term["name"]
    # The CRD asks only that an id be somewhere in the text.
    if by_id.text and not re.fullmatch(rf"{prefix}-[0-9a-z-]+", by_id.text):
        return by_id, f'"{by_id.text}" is not one id', "Give each id a term of its own, alone."
    if by_name.text and re.fullmatch(rf"{prefix}-([0-9a-f]{{8}}|[0-9a-f]{{17}})", by_name.text):
        return by_name, f"{by_name.text} is an id, not a name", "Write it under id."
    return None
