"""The tags that Cloud Posse's null-label module generates from a component's context."""

import hashlib
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from karpenter_constructs._formats.terraform_types import KnownNumber, KnownText, Record, Text

# ruff: noqa: RUF012

Label = Literal["namespace", "tenant", "environment", "stage", "name", "attributes"]

_DEFAULT_ORDER: list[Label] = ["namespace", "environment", "stage", "name", "attributes"]
_DEFAULT_UNWANTED = "/[^-a-zA-Z0-9]/"
_HASH_LENGTH = 5
_POSIX_CLASSES = {"alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "digit": "0-9", "space": r"\s"}


def _pattern(unwanted: str) -> re.Pattern[str]:
    """As in Terraform's `replace`, only text between slashes is a regular expression."""
    if len(unwanted) < 2 or unwanted[0] != "/" or unwanted[-1] != "/":
        return re.compile(re.escape(unwanted))
    expression = unwanted[1:-1]
    for name, members in _POSIX_CLASSES.items():
        expression = expression.replace(f"[:{name}:]", members)
    return re.compile(expression, re.ASCII)


def _compilable(unwanted: str) -> str:
    try:
        _pattern(unwanted)
    except re.error as error:
        raise ValueError(f"Mend the regular expression: {error}.") from None
    return unwanted


def _long_enough(limit: int) -> int:
    if limit != 0 and limit <= _HASH_LENGTH:
        raise ValueError(f"Write 0 for no limit, or at least {_HASH_LENGTH + 1}.")
    return limit


class Context(Record):
    """null-label's inputs. None means that the enclosing context, or the default, decides."""

    enabled: bool | None = None
    namespace: KnownText | None = None
    tenant: KnownText | None = None
    environment: KnownText | None = None
    stage: KnownText | None = None
    name: KnownText | None = None
    delimiter: KnownText | None = None
    attributes: list[KnownText] = []
    tags: dict[str, Text] = {}
    labels_as_tags: list[KnownText] | None = None
    label_order: list[Label] | None = None
    regex_replace_chars: Annotated[KnownText, AfterValidator(_compilable)] | None = None
    id_length_limit: Annotated[KnownNumber, AfterValidator(_long_enough)] | None = None
    label_key_case: Literal["lower", "title", "upper"] | None = None
    label_value_case: Literal["lower", "title", "upper", "none"] | None = None
    # Neither has any effect on tags.
    additional_tag_map: dict[str, Text] = {}
    descriptor_formats: dict[str, Any] = {}


def inherited(own: Context, outer: Context) -> Context:
    """Inputs win over `context`, but tags and attributes add up, and its `labels_as_tags` holds."""
    values = {k: v for k, v in own.given().items() if k in Context.model_fields}
    values["attributes"] = outer.attributes + own.attributes
    values["tags"] = outer.tags | own.tags
    is_settled = outer.labels_as_tags is not None and "unset" not in outer.labels_as_tags
    values["labels_as_tags"] = outer.labels_as_tags if is_settled else own.labels_as_tags
    return outer.model_copy(update=values)


def tags_of(context: Context) -> dict[str, str]:
    """`module.this.tags`: a tag for each label, `Name` with the whole id, then the user's own."""
    unwanted = _pattern(context.regex_replace_chars or _DEFAULT_UNWANTED)
    case = context.label_value_case or "lower"
    delimiter = "-" if context.delimiter is None else context.delimiter

    def normal(text: str | None) -> str:
        return _in_case(unwanted.sub("", text or ""), case)

    labels = {
        "namespace": normal(context.namespace),
        "tenant": normal(context.tenant),
        "environment": normal(context.environment),
        "stage": normal(context.stage),
        "name": normal(context.name),
        "attributes": delimiter.join(filter(None, dict.fromkeys(map(normal, context.attributes)))),
    }
    whole = delimiter.join(filter(None, (labels[k] for k in context.label_order or _DEFAULT_ORDER)))
    if (limit := context.id_length_limit) and len(whole) > limit:
        digest = hashlib.md5(whole.encode(), usedforsecurity=False).hexdigest()
        kept = limit - _HASH_LENGTH - len(delimiter)
        start = whole[:kept].removesuffix(delimiter) + delimiter if kept > 0 else ""
        whole = (start + unwanted.sub("", _in_case(f"{digest}qrstuvwxyz", case)))[:limit]
    labels["name"] = whole

    chosen = context.labels_as_tags
    generated = {
        _in_case(label, context.label_key_case or "title"): value
        for label, value in labels.items()
        if value and (chosen is None or "default" in chosen or label in chosen)
    }
    return generated | context.tags


def _in_case(text: str, case: str) -> str:
    if case == "title":
        # Go starts no new word after a digit or an underscore, unlike `str.title`.
        return re.sub(r"\b\w", lambda letter: letter[0].upper(), text.lower())
    return {"lower": text.lower(), "upper": text.upper()}.get(case, text)
