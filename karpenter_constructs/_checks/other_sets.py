"""Lets a set's pools use the classes of another set of the same cluster."""

from collections.abc import Iterable

from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import FieldPath, Finding, Place


class _OtherSet:
    """The origin of a class that another set has, and has reported the faults of."""

    PLACE = Place(construct="<another set>")

    def locate(self, path: FieldPath) -> Place:
        return self.PLACE


def classes_of_others(others: Iterable[Document], own: Iterable[Document]) -> list[Document]:
    """To check `own` with, since its pools may use them. `without_others` drops their findings."""
    names = {each.name for each in own if each.kind == "EC2NodeClass"}
    classes = (each for each in others if each.kind == "EC2NodeClass" and each.name not in names)
    return [Document(each.body, _OtherSet()) for each in classes]


def without_others(findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if each.construct != _OtherSet.PLACE.construct]
