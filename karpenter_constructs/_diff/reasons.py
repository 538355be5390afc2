"""Reasons, made in one place so that none shows a sensitive value."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from karpenter_constructs._diff.answers import PoolEffect, Reason
from karpenter_constructs._diff.values import Difference, for_people, has_unknown
from karpenter_constructs._model.deployment import SENSITIVE, DeployedObject, Setting
from karpenter_constructs._model.findings import FieldPath, dotted
from karpenter_constructs._model.plain_data import texts_in

UNKNOWN_VALUE = "It depends on a value that is not known until apply."


class Pair(NamedTuple):
    """An object before and after the change."""

    old: DeployedObject
    new: DeployedObject

    def reason(self, difference: Difference, effect: PoolEffect, message: str) -> Reason:
        """The difference's path starts at the spec. The message may quote its values."""
        path, before, after = ("spec", *difference.path), difference.before, difference.after
        hidden = [_hidden_part(each, path) for each in self if each.clear_spec is not None]
        if shortest := min(filter(None, hidden), key=len, default=None):
            path, before, after, message = shortest, SENSITIVE, SENSITIVE, "A sensitive value."
        place = self.new.document.place(*path)
        return Reason(
            object=for_people(self.new.document.title),
            path=for_people(dotted(path)),
            before=for_people(before),
            after=for_people(after),
            message=for_people(message),
            effect=effect,
            certain=difference.certain,
            file=place.file,
            line=place.line,
        )

    def changed(self, *path: str) -> Difference | None:
        """The whole values at a path of the spec, unless they are equal."""
        before, after = (field_at(each.spec, *path) for each in self)
        return None if before == after else Difference(path, before, after)


def field_at(data: Any, *path: str) -> Any:
    """None where it is absent; a parent that is unknown stands for all its fields."""
    for step in path:
        if not isinstance(data, Mapping):
            break
        data = data.get(step)
    return data


def _hidden_part(each: DeployedObject, path: FieldPath) -> FieldPath | None:
    """How far the path may be shown, if a sensitive value is on it or under it."""
    data: Any = each.document.body
    for depth, step in enumerate(path):
        # A list's items may have moved, so one sensitive item hides them all.
        if not isinstance(data, Mapping):
            path = path[:depth]
            break
        data = data.get(step)
    return path if any(SENSITIVE in text for _, text in texts_in(data)) else None


def stack_reason(
    name: str, old: Setting, new: Setting, effect: PoolEffect, message: str, *, certain: bool
) -> Reason:
    if has_unknown([old.value, new.value]) and not certain:
        message = f"{message} {UNKNOWN_VALUE}"
    return Reason(
        object="",
        path=name,
        before=for_people(old.value),
        after=for_people(new.value),
        message=message,
        effect=effect,
        certain=certain,
        file=new.place.file,
        line=new.place.line,
    )


def object_reason(
    each: DeployedObject,
    effect: PoolEffect,
    message: str,
    *,
    before: str | None = None,
    after: str | None = None,
    certain: bool = True,
) -> Reason:
    """About an object as a whole."""
    place = each.document.place()
    return Reason(
        object=for_people(each.document.title),
        path="metadata.name",
        before=for_people(before),
        after=for_people(after),
        message=for_people(message),
        effect=effect,
        certain=certain,
        file=place.file,
        line=place.line,
    )
