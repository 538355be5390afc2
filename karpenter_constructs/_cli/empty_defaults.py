"""Errors that a Terraform module has only because it was checked without its caller."""

from collections.abc import Iterable
from dataclasses import replace

from karpenter_constructs._checks.schema.faults import RESTRICTED_KEY, UNKNOWN_FIELD, UNKNOWN_KIND
from karpenter_constructs._model.findings import Finding

_WHATEVER_THE_VALUES = {code.name for code in (RESTRICTED_KEY, UNKNOWN_FIELD, UNKNOWN_KIND)}
_REMEDY = (
    "If this comes from a variable's empty default, check the module with its caller or its tfvars."
)


def softened(findings: Iterable[Finding], without_defaults: Iterable[Finding]) -> list[Finding]:
    """The findings, with a warning for each error that goes once empty defaults are unknown."""
    remaining = set(map(_identity, without_defaults))
    return [
        replace(each, severity="warning", remedy=f"{each.remedy} {_REMEDY}")
        if each.severity == "error"
        and each.code not in _WHATEVER_THE_VALUES
        and _identity(each) not in remaining
        else each
        for each in findings
    ]


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.file, finding.line, finding.path
