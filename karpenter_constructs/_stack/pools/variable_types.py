"""Fits the config file's variables to the fields of the manifests that use them.

Terraform does not convert what it encodes as JSON: a number in a label would fail the apply.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from karpenter_constructs._checks.schema.variable_types import variable_types_at
from karpenter_constructs._formats.conversion import Conversion
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, FieldPath, Finding
from karpenter_constructs._model.plain_data import map_scalars
from karpenter_constructs._model.unknowns import VARIABLE, variable

INVALID_VARIABLE = Code("config/invalid-variable")


def fit_variables(read: Conversion, types: Mapping[str, str]) -> None:
    """A number or a bool becomes text where text is wanted. Any other mismatch is a finding."""
    read.documents = [_fitted(document, types, read.findings) for document in read.documents]


def _fitted(document: Document, types: Mapping[str, str], findings: list[Finding]) -> Document:
    def fit(value: Any, path: FieldPath) -> Any:
        marker = VARIABLE.fullmatch(value) if isinstance(value, str) else None
        if not marker or (own := types.get(name := marker["name"])) is None:
            return value
        path = path[:-1] if value.startswith("#") else path  # The only item of a list variable.
        wanted = variable_types_at(document.kind, path)
        if not wanted or own in wanted:
            return value
        if own in ("number", "bool") and "string" in wanted:
            return variable(name, "text")
        summary, cause = f"the variable {name} is a {own}", f"this takes a {wanted[0]}"
        remedy = f"Declare it with `type: {wanted[0]}`."
        findings.append(INVALID_VARIABLE.at(document.place(*path), summary, cause, remedy))
        return value

    return replace(document, body=map_scalars(document.body, fit))
