"""Tags that all of a construct's resources share, and the one tag that they must not."""

from collections.abc import Mapping
from typing import Any

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import Fn, Token
from karpenter_constructs._model.argument_codes import INVALID_ARGUMENT
from karpenter_constructs._model.discovery import DISCOVERY_TAG
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.tags import IAM_TAG_REMEDY, why_iam_refuses
from karpenter_constructs._model.unknowns import is_token

SHARED_DISCOVERY_TAG = Code("network/shared-discovery-tag")
DEFAULT_TAG_REFUSED = Code("providers/tag-refused-by-iam")

_KEY_LIMIT = 128
_VALUE_LIMIT = 256

TagMap = Mapping[str, str] | None


def check_tags(
    faults: Faults, argument: str, tags: TagMap, *, discoverable: bool = True, in_iam: bool = False
) -> None:
    """Refuse tags that AWS refuses, or that mislead Karpenter.

    Args:
        discoverable: They may land on subnets or security groups, where Karpenter looks.
        in_iam: They land on a role, a policy or an instance profile.
    """
    if tags is None or is_token(tags):
        return
    for key, value in tags.items():
        at = f"{argument}.{key}"
        if key == DISCOVERY_TAG and discoverable:
            faults.add(
                SHARED_DISCOVERY_TAG,
                at,
                "the discovery tag would land on more than Karpenter should find",
                "nodes would launch in every tagged subnet, with every tagged security group",
                "Remove it: the private subnets and the nodes' security group get it already.",
            )
        elif flaw := _flaw_of(key, value):
            faults.add(INVALID_ARGUMENT, at, "AWS refuses this tag", *flaw)
        elif in_iam and (cause := why_iam_refuses(key, value)):
            faults.add(INVALID_ARGUMENT, at, "IAM refuses this tag", cause, IAM_TAG_REMEDY)


def check_default_tags(faults: Faults, tags: TagMap, *, in_iam: bool) -> None:
    """Unless they are known to land in IAM, a tag that only IAM refuses is a warning."""
    check_tags(faults, "default_tags", tags, in_iam=in_iam)
    if in_iam or tags is None or is_token(tags):
        return
    for key, value in tags.items():
        if not _flaw_of(key, value) and (cause := why_iam_refuses(key, value)):
            summary = "this provider could make no IAM role or policy"
            faults.add(DEFAULT_TAG_REFUSED, f"default_tags.{key}", summary, cause, IAM_TAG_REMEDY)


def _flaw_of(key: object, value: object) -> tuple[str, str] | None:
    if not isinstance(key, str) or not isinstance(value, str):
        return f"{key!r}: {value!r} is not text", "Put it in quotes."
    if key.lower().startswith("aws:"):
        return "keys that start with aws: are reserved", "Choose another key."
    if not is_token(key) and not 0 < len(key) <= _KEY_LIMIT:
        return f"its key has {len(key)} characters", f"Use 1 to {_KEY_LIMIT}."
    if not is_token(value) and len(value) > _VALUE_LIMIT:
        return f"its value has {len(value)} characters", f"Use at most {_VALUE_LIMIT}."
    return None


class Tags:
    """A construct's shared tags, which may be one token."""

    def __init__(self, builder: Builder, shared: TagMap) -> None:
        self._builder = builder
        self.shared = shared or None

    def plus(self, owner: str, *layers: TagMap) -> Mapping[str, str]:
        """The shared tags under those of one resource. Later layers win."""
        given = [layer for layer in (self.shared, *layers) if layer]
        if not any(map(is_token, given)):
            return {key: value for layer in given for key, value in layer.items()}
        maps = [
            layer if is_token(layer) else self._builder.local(f"{owner}_tags_{n}", layer).expression
            for n, layer in enumerate(given)
        ]
        return Token.as_string_map(Fn.merge(maps))


def by_discovery_tag(cluster_name: str) -> list[dict[str, Any]]:
    """Selector terms for what we made and tagged."""
    return [{"tags": {DISCOVERY_TAG: cluster_name}}]
