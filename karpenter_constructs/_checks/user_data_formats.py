"""The settings inside user data: nodeadm's NodeConfigs and Bottlerocket's TOML."""

import re
import tomllib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeGuard

from karpenter_constructs._checks import mime
from karpenter_constructs._model.plain_data import mapping_at

MAX_BYTES = 16 * 1024
NODE_CONFIG_TYPE = "application/node.eks.aws"

_ENDLESS_KEY = re.compile(
    r"""(?<![\w-])(?:(?:[\w-]++|"(?:[^"\\\n]|\\.){0,256}+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){100}"""
)


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError or RecursionError. tomllib is quadratic in the parts of a key."""
    if _ENDLESS_KEY.search(text):
        raise ValueError("a key has more than 100 parts")
    return tomllib.loads(text)


@lru_cache(maxsize=256)
def bottlerocket_settings(text: str) -> Mapping[str, Any]:
    """What is under `settings.kubernetes`; nothing if this is not TOML."""
    try:
        return mapping_at(parse_toml(text), "settings", "kubernetes")
    except (ValueError, RecursionError):
        return {}


@lru_cache(maxsize=256)
def node_configs(text: str) -> list[dict[str, Any]]:
    if "NodeConfig" not in text:
        return []
    try:
        parts = (
            mime.parts_of(text) if mime.is_mime(text) else [mime.MimePart(NODE_CONFIG_TYPE, text)]
        )
    except mime.MimeError:
        return []
    documents = (first_yaml(part.body) for part in parts if part.media_type == NODE_CONFIG_TYPE)
    return list(filter(is_node_config, documents))


def is_node_config(data: object) -> TypeGuard[dict[str, Any]]:
    return isinstance(data, dict) and data.get("kind") == "NodeConfig" and "apiVersion" in data


def first_yaml(text: str) -> object:
    """The first document, with every scalar as text; None if it is not YAML."""
    import yaml  # Here, since synth from Python seldom needs it.

    # Go takes a tab for a space anywhere but in the indentation, and PyYAML does not.
    spaced = re.sub(r"(?<=\S)[ \t]+", " ", text[:MAX_BYTES])
    try:
        return next(yaml.load_all(spaced, yaml.BaseLoader), None)
    except (yaml.YAMLError, RecursionError):
        return None
