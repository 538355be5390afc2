"""Placeholders that nothing will fill in, since synth deploys the text as it stands."""

import re
from collections.abc import Iterator
from dataclasses import replace

from karpenter_constructs._checks.parsed import ParsedObject
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.plain_data import texts_in
from karpenter_constructs._model.unknowns import PLACEHOLDER, has_placeholder, is_free_text

LEFT_IN = Code("placeholders/left-in")

# Terraform's and Jinja's directives, ERB, and the variables of Kustomize and Azure Pipelines.
_OTHER_SYNTAX = re.compile(
    r"%\{~?\s*+(?:if|for)\s[^{}]*+\}|\{%[^%]++%\}|<%[^%]++%>|\$\([A-Za-z_][\w.]*+\)"
)


def left_in(parsed: ParsedObject) -> Iterator[Finding]:
    if not parsed.target.deploying:
        return
    for path, text in texts_in(parsed.document.body):
        found = PLACEHOLDER.search(text) if has_placeholder(text) else _OTHER_SYNTAX.search(text)
        if found and not is_free_text(path):
            finding = LEFT_IN.at(
                parsed.document.place(*path),
                f"{parsed.title} would be deployed with a placeholder in it",
                f"nothing fills in {found[0][:80]}",
                _remedy(found),
            )
            # EC2 takes any text in a tag, so there it may be meant.
            yield replace(finding, severity="warning") if path[:2] == ("spec", "tags") else finding


def _remedy(found: re.Match[str]) -> str:
    name = found.re is PLACEHOLDER and (found["name"] or found["bare"])
    if not name:
        return "Write the value."
    if name.startswith("var."):
        return (
            f"Declare {name.removeprefix('var.')} under variables in the config file, or give "
            f"{name} under substitute. A list variable has to be the whole value of a key."
        )
    return f"Write the value, or give {name} under substitute."
