"""The files of a folder, with what their surroundings say about them."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from karpenter_constructs._documents.text import absolute_path, is_folder, read_text
from karpenter_constructs._documents.unread import IGNORE_FILE
from karpenter_constructs._documents.yaml_text import read_yaml
from karpenter_constructs._model.findings import ConfigurationError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

HCL_SUFFIXES = (".tf", ".tfvars", ".tofu")
YAML_SUFFIXES = (".yaml", ".yml", ".json")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")

# Tools write these, and what is in them is a copy of something else.
_GENERATED_FOLDERS = frozenset(
    {"cdktf.out", "node_modules", "__pycache__", ".git", ".hg", ".svn", ".jj", ".history", ".idea"}
    | {".terraform", ".terragrunt-cache", ".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
)
# `synth --out` leaves this beside the charts that it writes.
_LIST_OF_WRITTEN_FILES = ".karpenter-constructs"
_EDITOR_PREFIXES, _EDITOR_SUFFIXES = (".#", "._"), ("#", "~", ".swp", ".swo")

# Each is the folder of an ignore file, and its patterns.
_Patterns = tuple[tuple[Path, "GitIgnoreSpec"], ...]


@dataclass(frozen=True, slots=True)
class Found:
    """A file to read, or with `problem` an entry of a folder that cannot be opened."""

    path: str
    is_named: bool = False
    """Whether the user named the file itself. One that is found in a folder may not be ours."""
    problem: str | None = None
    is_ignored: bool = False
    is_hidden: bool = False
    is_in_hidden_folder: bool = False
    chart: str | None = None
    """The folder of the Helm chart, if the file is one of its templates."""
    kustomization: str | None = None
    """The folder of the kustomization, if the file is a kustomization or one of its patches."""


def files_in(folder: str, ignore_from: Collection[str] = ()) -> list[Found]:
    """Every file at any depth, in order. Links to other folders are followed, each once.

    Ignore files count from each folder of `ignore_from` downwards, as well as in `folder`.
    """
    walk = _Walk(folder)
    found = [*walk.files(_patterns_above(folder, ignore_from)), *walk.links_to_skipped_folders()]
    # A mounted ConfigMap has links to files in a hidden folder, and each counts once.
    found = [e for e in found if not (e.is_hidden and os.path.realpath(e.path) in walk.linked)]
    if not walk.patches:
        return found
    return [
        replace(each, kustomization=walk.patches.get(os.path.realpath(each.path)))
        if not each.kustomization
        else each
        for each in found
    ]


class _Walk:
    def __init__(self, root: str) -> None:
        self._root = str(Path(root))
        self._walked = [Path(os.path.realpath(root))]
        self.patches: dict[str, str] = {}
        self.linked: set[str] = set()
        self._entered: set[Path] = set()
        # Links to a folder that lies within one that is walked, each with its target.
        self._inner_links: list[tuple[Found, Path]] = []

    def links_to_skipped_folders(self) -> Iterator[Found]:
        for link, target in self._inner_links:
            if target not in self._entered:
                yield replace(link, problem="it is a link into a folder that is ignored")

    def files(self, outer_patterns: _Patterns) -> Iterator[Found]:
        pending = [(Found(self._root), outer_patterns)]
        while pending:
            folder, patterns = pending.pop()
            try:
                with os.scandir(folder.path) as listing:
                    # Modules come before the tfvars files that they load.
                    entries = sorted(listing, key=lambda e: (e.name.endswith(".tfvars"), e.name))
            except OSError as error:
                yield replace(folder, problem=f"the folder cannot be listed: {error.strerror}")
                continue
            names = {entry.name for entry in entries}
            if _LIST_OF_WRITTEN_FILES in names:
                entries = [entry for entry in entries if entry.name != "assets"]
            if "pyvenv.cfg" in names and folder.path != self._root:
                continue
            if not folder.is_ignored:
                self._entered.add(Path(os.path.realpath(folder.path)))
            if IGNORE_FILE in names:
                patterns += _patterns_of(folder.path)
            subfolders = []
            for entry in entries:
                found = self._describe(entry, folder, patterns, is_chart="Chart.yaml" in names)
                if found and not found.problem and entry.is_dir():
                    subfolders.append((found, patterns))
                elif found:
                    yield found
            pending += reversed(subfolders)

    def _describe(
        self, entry: os.DirEntry[str], folder: Found, patterns: _Patterns, *, is_chart: bool
    ) -> Found | None:
        name, path = entry.name, entry.path.removeprefix(f".{os.sep}")
        is_editors = name.startswith(_EDITOR_PREFIXES) or name.endswith(_EDITOR_SUFFIXES)
        if is_editors or name in _GENERATED_FOLDERS or name == IGNORE_FILE:
            return None
        found = Found(
            path,
            is_ignored=folder.is_ignored or _is_ignored(path, patterns),
            is_hidden=folder.is_hidden or name.startswith("."),
            is_in_hidden_folder=folder.is_hidden,
            chart=folder.path if is_chart and name == "templates" else folder.chart,
        )
        if entry.is_symlink():
            if not os.path.isfile(path):  # noqa: PTH113
                return self._describe_link(found)
            if not (found.is_hidden or found.is_ignored):
                self.linked.add(os.path.realpath(path))
        elif not entry.is_file() and not entry.is_dir():
            return replace(found, problem="it is a pipe, a socket or a device")
        if name not in KUSTOMIZATIONS:
            return found
        for patch in _patch_files(path):
            self.patches[os.path.realpath(Path(folder.path, patch))] = folder.path
        return replace(found, kustomization=folder.path)

    def _describe_link(self, link: Found) -> Found | None:
        """Describe a link that does not lead to a file."""
        target = Path(os.path.realpath(link.path))
        if not os.path.isdir(target):  # noqa: PTH112
            return replace(link, problem="it is a link that leads to no file")
        if link.is_ignored:
            return None
        if any(map(target.is_relative_to, self._walked)):
            self._inner_links.append((link, target))
            return None
        if any(walked.is_relative_to(target) for walked in self._walked):
            return replace(link, problem="it is a link to a folder above one that is being read")
        self._walked.append(target)
        return link


def _patterns_above(folder: str, tops: Collection[str]) -> _Patterns:
    """The patterns of the ignore files above a folder.

    The folder was named, so an ignore file that lists the folder itself does not count.
    """
    parents, roots = absolute_path(folder).parents, list(map(absolute_path, tops))
    within = [str(each) for each in reversed(parents) if any(map(each.is_relative_to, roots))]
    above = (each for parent in within for each in _patterns_of(parent))
    return tuple(each for each in above if not _is_ignored(folder, (each,)))


def _patterns_of(folder: str) -> _Patterns:
    if not os.path.isfile(Path(folder, IGNORE_FILE)):  # noqa: PTH113 - never raises
        return ()
    from pathspec import GitIgnoreSpec

    try:
        lines = read_text(str(Path(folder, IGNORE_FILE))).split("\n")
        return ((absolute_path(folder), GitIgnoreSpec.from_lines(lines)),)
    except (ConfigurationError, ValueError):
        return ()  # Then nothing is left out, and each file is read or reported.


def _is_ignored(path: str, patterns: _Patterns) -> bool:
    """Whether a path is ignored. As in git, the nearest ignore file that mentions it decides."""
    slash = "/" if is_folder(path) else ""
    for folder, spec in reversed(patterns):
        is_listed = spec.check_file(
            absolute_path(path).relative_to(folder).as_posix() + slash
        ).include
        if is_listed is not None:
            return is_listed
    return False


def _patch_files(kustomization: str) -> Iterator[str]:
    """The patches that a kustomization lists.

    A patch looks like an object, but lacks most of its fields.
    """
    try:
        sources = read_yaml(kustomization)
    except ConfigurationError:
        return
    for source, key in product(sources, ("patches", "patchesStrategicMerge")):
        entries = source.child(key).data
        for entry in entries if isinstance(entries, list) else ():
            name = entry.get("path") if isinstance(entry, dict) else entry
            if isinstance(name, str) and name.isprintable():
                yield name
