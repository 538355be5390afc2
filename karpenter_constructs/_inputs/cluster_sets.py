"""Splits a repository that holds the objects of several clusters, so each is checked apart."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import takewhile

from karpenter_constructs._documents.text import absolute_path
from karpenter_constructs._inputs.classify import DATA_SUFFIXES
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.plain_data import shared_start, value_at
from karpenter_constructs._model.unknowns import UNKNOWN, is_unknown

SEVERAL_CLUSTERS = Code("input/several-clusters")

_CLASS_NAME = ("spec", "template", "spec", "nodeClassRef", "name")
_Folder = tuple[str, ...]


def cluster_sets(
    documents: list[Document], named_files: Collection[str]
) -> tuple[list[list[Document]], list[Finding]]:
    """Each cluster's documents, and a finding if the split is a guess.

    They are one set, unless namesakes in different folders show that there are several clusters.
    Then each folder is a set, with the classes that its pools take from other folders. Files that
    the user named are one set, wherever they are.
    """
    by_folder: dict[_Folder, list[Document]] = defaultdict(list)
    for document in documents:
        by_folder[_set_of(document, named_files)].append(document)
    if len(by_folder) < 2 or not (namesakes := list(_namesakes(by_folder))):
        return [documents], []

    classes: dict[str, list[tuple[_Folder, Document]]] = defaultdict(list)
    for folder, own in by_folder.items():
        for document in own:
            if document.kind == "EC2NodeClass":
                classes[document.name].append((folder, document))
    sets = [
        own + [_nearest(folder, classes[name]) for name in _lacked(own) if name in classes]
        for folder, own in by_folder.items()
    ]
    in_doubt = (pair for pair in namesakes if not _are_of_separate_roots(*pair))
    if not (pair := next(in_doubt, None)):
        return sets, []
    first, second = pair
    file = first.place().file
    twice = "is made twice from this file" if file == second.place().file else f"is in {file} too"
    finding = SEVERAL_CLUSTERS.at(
        second.place("metadata", "name"),
        f"each of {len(sets)} folders or modules was checked as a cluster of its own",
        f"{second.title} {twice}, and a cluster holds only one",
        "If they go to one cluster, rename one. Otherwise check each alone, or silence this.",
    )
    return sets, [finding]


def _set_of(document: Document, named_files: Collection[str]) -> _Folder:
    """One module can serve several clusters, and a folder's templates can be alternatives."""
    if instance := document.module_instance:
        return instance
    file = document.place().file
    if not file or file in named_files:
        return ()
    folder = absolute_path(file).parent.parts
    is_template = not file.lower().endswith(DATA_SUFFIXES)
    return (*folder, file) if is_template else folder


def _are_of_separate_roots(one: Document, other: Document) -> bool:
    """Whether two root modules call one module, which is the usual way to make two clusters."""
    roots = {
        tuple(takewhile(lambda step: not step.startswith("module."), each.module_instance))
        for each in (one, other)
    }
    return one.place() == other.place() and len(roots) == 2


def _namesakes(by_folder: dict[_Folder, list[Document]]) -> Iterator[tuple[Document, Document]]:
    seen: dict[tuple[str, str], tuple[_Folder, Document]] = {}
    for folder, own in by_folder.items():
        for document in own:
            if document.name and not is_unknown(document.name):
                where, first = seen.setdefault((document.kind, document.name), (folder, document))
                if where != folder:
                    yield first, document


def _lacked(documents: list[Document]) -> list[str]:
    """The classes that these pools name, and that are not among these documents."""
    defined = {each.name for each in documents if each.kind == "EC2NodeClass"}
    named = (value_at(each.body, *_CLASS_NAME) for each in documents)
    return list(dict.fromkeys(n for n in named if isinstance(n, str) and n not in defined))


def _nearest(folder: _Folder, namesakes: list[tuple[_Folder, Document]]) -> Document:
    """The class that shares most of the folder's path. In a tie, only its name is known."""
    shared = [shared_start(folder, other) for other, _ in namesakes]
    most = max(shared)
    nearest = namesakes[shared.index(most)][1]
    if shared.count(most) == 1:
        return nearest
    return Document({**nearest.body, "spec": UNKNOWN}, nearest.origin)
