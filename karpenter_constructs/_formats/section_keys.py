"""Unknown keys in the config file's sections, found with no Node.

Their types come from the constructs, which need it. The JSON Schema is a record of those types.
"""

import json
import operator
from functools import cache, reduce
from importlib.resources import files
from typing import Any, NotRequired

from typing_extensions import TypedDict

from karpenter_constructs._formats.keyed import validate
from karpenter_constructs._formats.source import Source
from karpenter_constructs._formats.syntax import UNKNOWN_KEY
from karpenter_constructs._model.findings import ConfigurationError, Finding, by_line

KEYWORD_SECTIONS = ("aws", "network", "cluster", "karpenter", "release", "argocd", "pool_release")


def unknown_section_keys(config: Source) -> list[Finding]:
    findings: list[Finding] = []
    for name in KEYWORD_SECTIONS:
        if (section := config.child(name)).data:
            try:
                validate(_keys_only(_schema()["properties"][name]), section.data, section)
            except ConfigurationError as error:
                findings += (each for each in error.findings if each.code == UNKNOWN_KEY.name)
    return by_line(findings)


@cache
def _schema() -> Any:
    return json.loads((files("karpenter_constructs") / "config.schema.json").read_bytes())


def _keys_only(schema: dict[str, Any]) -> Any:
    """A type with the keys of all the schema's forms, and any value."""
    fields: dict[str, Any] = {}
    kinds: list[Any] = []
    for form in schema.get("anyOf", [schema]):
        if "$ref" in form:
            record = _schema()["$defs"][form["$ref"].rpartition("/")[2]]["properties"]
            fields |= {key: NotRequired[_keys_only(value)] for key, value in record.items()}
        elif item := form.get("items"):
            kinds.append(list[_keys_only(item)])  # type: ignore[misc]
        elif isinstance(item := form.get("additionalProperties"), dict):
            kinds.append(dict[str, _keys_only(item)])  # type: ignore[misc]
    if fields:
        kinds.append(TypedDict("Keywords", fields))  # type: ignore[operator]
    return reduce(operator.or_, kinds) if kinds else Any
