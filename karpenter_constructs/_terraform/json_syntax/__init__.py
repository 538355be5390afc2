"""Terraform's JSON: a plan or a state as `terraform show -json` prints it, and a `cdk.tf.json`.

Every JSON file passes through here, so the readers are imported only when one is needed.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from karpenter_constructs._documents.text import refusal
from karpenter_constructs._documents.unread import not_read
from karpenter_constructs._model.cluster_contents import ClusterContents
from karpenter_constructs._model.findings import Code, ConfigurationError, Place

MALFORMED = Code("input/terraform-json")

CONFIG_FILE = "cdk.tf.json"

_OBJECT_START = re.compile(r'\s*+\{\s*+"')
_OUTPUT_KEY = re.compile(r'"(?:format_version|lineage)"\s*+:\s*+"')
_RESOURCE_BLOCK = re.compile(r'"resource"\s*+:\s*+\{\s*+"[a-z0-9]++_\w++"\s*+:\s*+\{')
_BLOCKS = frozenset(
    {"//", "terraform", "provider", "variable", "locals", "data", "resource", "module", "output"}
    | {"moved", "import", "removed", "check", "ephemeral"}
)


class TerraformJson(NamedTuple):
    """What one of Terraform's JSON files says that a cluster holds.

    `after` is what a state holds, or what applying leads to. Only a plan has a `before`.
    """

    after: ClusterContents
    before: ClusterContents | None = None


def is_output(text: str) -> bool:
    """Whether this looks like a plan or a state, which are copies of their sources."""
    return bool(_OBJECT_START.match(text) and _OUTPUT_KEY.search(text))


def may_be_terraform(text: str, file: str) -> bool:
    """Whether this looks like a plan, a state or a configuration. Only parsing it can tell."""
    may_be_configuration = _OBJECT_START.match(text) and _RESOURCE_BLOCK.search(text)
    return bool(file.endswith(".tf.json") or may_be_configuration or is_output(text))


def read_text(text: str, file: str) -> TerraformJson | None:
    """Read text as Terraform's JSON; None for any other text. Raises ConfigurationError."""
    if not may_be_terraform(text, file):
        return None
    remedy = "Write it again, with nothing but Terraform's standard output in it."
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"it is not JSON: {error.msg.removesuffix(' at').lower()}"
        raise refusal(MALFORMED, Place(file=file, line=error.lineno), cause, remedy) from None
    except (RecursionError, ValueError):
        cause = "it is nested too deeply, or holds too long a number"
        raise refusal(MALFORMED, Place(file=file), cause, remedy) from None
    return read_data(data, Place(file=file))


def read_data(data: Any, place: Place) -> TerraformJson | None:
    """Read data as Terraform's JSON; None for any other data. Raises ConfigurationError."""
    if not isinstance(data, Mapping) or "kind" in data:
        return None
    from karpenter_constructs._terraform.json_syntax import configuration, plans

    try:
        if "lineage" in data and "resources" in data:
            remedy = "Pass the output of `terraform show -json`."
            return TerraformJson(
                ClusterContents(findings=[not_read(place, "it is a raw state", remedy)])
            )
        if "format_version" in data and data.keys() & {"planned_values", "resource_changes"}:
            before, after = plans.read_plan(data, place)
            return TerraformJson(after, before)
        if "format_version" in data and ("values" in data or len(data) == 1):
            return TerraformJson(plans.read_state(data, place))
        if data and data.keys() <= _BLOCKS:
            return TerraformJson(configuration.read_configuration(data, place))
    except (AttributeError, LookupError, RecursionError, TypeError):
        # Terraform writes these files, so another structure means that one was edited or cut.
        cause, remedy = "it lacks the structure that Terraform gives it", "Write it again."
        raise ConfigurationError([not_read(place, cause, remedy)]) from None
    return None
