"""Markers of unknown values, respelt so that two are equal only if their values will be."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from karpenter_constructs._model.deployment import Deployment, Setting
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.unknowns import VARIABLE, is_token, variable


def with_comparable_unknowns(old: Deployment, new: Deployment) -> tuple[Deployment, Deployment]:
    if not (old.facts.variables or new.facts.variables):
        return old, new
    redefined = {
        name
        for name, definition in new.facts.variables.items()
        for key, value in old.facts.variables.get(name, {}).items()
        if definition.get(key, value) != value
    }
    return (
        _mapped(old, lambda data: _respelt(data, ())),
        _mapped(new, lambda data: _respelt(data, redefined)),
    )


def _respelt(data: Any, redefined: Collection[str]) -> Any:
    """Each variable in one spelling whatever its type, and in another if it was redefined."""

    def marker(found: re.Match[str]) -> str:
        name = found["name"]
        return f"${{TfToken[var.{name}, redefined]}}" if name in redefined else variable(name)

    if isinstance(data, str):
        return VARIABLE.sub(marker, data) if "{Tf" in data else data
    if isinstance(data, dict):
        return {_respelt(key, redefined): _respelt(item, redefined) for key, item in data.items()}
    if not isinstance(data, list):
        return data
    if is_token(data) and VARIABLE.fullmatch(str(data[0])):
        return _respelt(data[0], redefined)
    return [_respelt(item, redefined) for item in data]


def _mapped(side: Deployment, change: Callable[[Any], Any]) -> Deployment:
    objects = [
        replace(each, document=Document(change(each.document.body), each.document.origin))
        for each in side.objects
    ]
    settings: dict[str, Any] = {
        name: Setting(change(fact.value), fact.place)
        for name, fact in vars(side.facts).items()
        if isinstance(fact, Setting)
    }
    return replace(side, objects=objects, facts=replace(side.facts, **settings))
