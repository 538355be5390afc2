"""A path as it was at a git revision."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from karpenter_constructs._diff.sides import Side, read_side
from karpenter_constructs._documents.text import is_folder, peek
from karpenter_constructs._inputs.classify import DATA_SUFFIXES, TEMPLATE_SUFFIXES
from karpenter_constructs._model.findings import Code, ConfigurationError, Finding, Place
from karpenter_constructs._model.wording import listed

NO_REVISION = Code("diff/unreadable-revision")
ONE_SIDE_ONLY = Code("diff/path-on-one-side")
BEHIND_BASE = Code("diff/behind-base")

# A larger file that is not data, a template, a script or a packed chart is no part of an input.
_MOST_OTHER_BYTES = 2**18
_OTHER_INPUTS = (".sh", ".ps1", ".toml", ".mime", ".txt", ".tgz")
_SYMLINK, _SUBMODULE = "120000", "160000"
_SOURCES_OF_POOLS = (*DATA_SUFFIXES, *TEMPLATE_SUFFIXES, ".py")
# A config file may have all its pools from the file that it extends.
_MAY_HAVE_POOLS = re.compile("karpenter|pool|provisioner|extends", re.IGNORECASE)


class _TreeEntry(NamedTuple):
    mode: str
    id: str
    size: int
    path: str


def read_against_base(revision: str, path: str, *, show_values: bool = False) -> tuple[Side, Side]:
    """The path at the revision, and now. Where it does not exist, it holds no pool."""
    given = Path(path).resolve()
    folder = next(each for each in (given, *given.parents) if is_folder(str(each)))
    git = _Git(folder, revision, Place(file=path))
    top = Path(os.fsdecode(git.run("rev-parse", "--show-toplevel")).rstrip("\n")).resolve()
    git = replace(git, folder=top)
    read, inner = partial(read_side, show_values=show_values), given.relative_to(top)
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary).resolve() / "tree"
        git.export(root, root / inner)
        if os.path.lexists(root / inner):
            old_path = root / inner
        elif earlier := _moved(inner, {new: old for old, new in git.renames().items()}):
            old_path = root / earlier
        elif os.path.lexists(given) and git.ignores(given):
            remedy = "Make its old version in a checkout of that revision, and give both paths."
            raise git.error("git ignores this path, so no revision has it", remedy)
        else:
            new = read(path, "new")
            if origins := _possible_origins(git, root):
                cause = f"{revision} lacks it, but it may have come from {listed(origins, 'or', 3)}"
                new.findings.append(_on_one_side(git, cause, "added"))
            return Side(), new
        old = _with_git_names(read(old_path, "old", may_be_empty=True), root, git)
    if os.path.lexists(given):
        new = read(path, "new")
        new.findings += _if_behind(git, [given, *new.files])
        return old, new
    if later := _moved(inner, git.renames()):
        return old, read(os.path.relpath(top / later), "new")
    return old, Side(findings=[_on_one_side(git, f"only {revision} has it", "deleted")])


def _moved(path: Path, renames: Mapping[Path, Path]) -> Path | None:
    """The other name of a file, or of a folder whose files all moved to one other folder."""
    folders = set()
    for one, other in renames.items():
        if one == path:
            return other
        if one.is_relative_to(path):
            folders.add(Path(*other.parts[: -len(one.relative_to(path).parts)]))
    return folders.pop() if len(folders) == 1 else None


def _possible_origins(git: "_Git", root: Path) -> list[str]:
    """The files, exported to `root`, that may have had pools and are now gone or changed."""
    names = git.changes("--name-only", "--no-renames", "--diff-filter=DMT")
    files = (e for e in names if e.lower().endswith(_SOURCES_OF_POOLS) and (root / e).is_file())
    return [each for each in files if _MAY_HAVE_POOLS.search(peek(str(root / each)))]


def _if_behind(git: "_Git", paths: Iterable[Path]) -> Iterator[Finding]:
    """Warn if the revision changed these paths after this branch left it."""
    wanted = {each.resolve() for each in paths}
    files = (git.folder / name for name in git.changed_only_at_revision())
    if changed := [each for each in files if not wanted.isdisjoint((each, *each.parents))]:
        names = listed([each.relative_to(git.folder).as_posix() for each in changed], most=3)
        yield BEHIND_BASE.at(
            git.place,
            f"this branch is behind {git.revision}",
            f"it lacks changes to {names}, so the answer includes undoing them",
            f"Merge {git.revision} or rebase on it, before you compare or apply.",
        )


def _on_one_side(git: "_Git", cause: str, effect: str) -> Finding:
    remedy = "If it was moved, stage the move with `git add -A`."
    return ONE_SIDE_ONLY.at(git.place, f"all its pools count as {effect}", cause, remedy)


@dataclass(frozen=True)
class _Git:
    folder: Path
    revision: str
    place: Place

    def error(self, cause: str, remedy: str) -> ConfigurationError:
        summary = f'the revision "{self.revision}" cannot be read'
        return ConfigurationError([NO_REVISION.at(self.place, summary, cause, remedy)])

    def run(self, *arguments: str, stdin: bytes = b"", highest_status: int = 0) -> bytes:
        try:
            command = ["git", "-C", str(self.folder), *arguments]
            done = subprocess.run(command, input=stdin, capture_output=True, check=False)
        except OSError as error:
            raise self.error(f"git cannot be run: {error.strerror}", "Install git.") from None
        if not 0 <= done.returncode <= highest_status:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            remedy = "Name a revision of the repository that holds the path. In CI, fetch it first."
            raise self.error(f"git says: {said.removeprefix('fatal: ')}", remedy)
        return done.stdout

    def ignores(self, path: Path) -> bool:
        return bool(self.run("check-ignore", "--", str(path), highest_status=1))

    def listing(self, command: str, *arguments: str, highest_status: int = 0) -> list[str]:
        """The entries that a command lists, which may have any character."""
        output = self.run(command, "-z", *arguments, highest_status=highest_status)
        return os.fsdecode(output).split("\0")[:-1]

    def changes(self, *options: str) -> list[str]:
        """What `git diff` lists between the revision and the files as they are now."""
        return self.listing("diff", *options, "--end-of-options", self.revision, "--")

    def renames(self) -> dict[Path, Path]:
        """The new name of each file that git sees as moved since the revision."""
        options = ("--name-status", "--find-renames=30%", "--diff-filter=R", "--no-ext-diff")
        fields = self.changes(*options)
        return dict(zip(map(Path, fields[1::3]), map(Path, fields[2::3]), strict=True))

    def changed_only_at_revision(self) -> list[str]:
        """The files changed at the revision since HEAD left it; none with no shared history."""
        since_fork = ("--end-of-options", f"HEAD...{self.revision}", "--")
        return self.listing("diff", "--name-only", *since_fork, highest_status=128)

    def export(self, root: Path, wanted: Path) -> None:
        """Write a path's files as they were at a revision.

        `git archive` and a checkout will not do: they leave files out, or run filters on them.
        """
        entries = list(self._entries())
        for entry in entries:
            if entry.mode == _SUBMODULE and (root / entry.path).is_relative_to(wanted):
                cause = f"{entry.path} is a submodule, whose files git does not keep"
                raise self.error(cause, "Name a path that holds no submodule, or one within it.")
        # Links come last, so that no file is written through one.
        blobs = sorted(filter(_may_be_input, entries), key=lambda entry: entry.mode == _SYMLINK)
        ids = "".join(f"{entry.id}\n" for entry in blobs).encode()
        contents, position = self.run("cat-file", "--batch", stdin=ids), 0
        for entry in blobs:
            start = contents.index(b"\n", position) + 1
            content, position = contents[start : start + entry.size], start + entry.size + 1
            target = root / entry.path
            if not target.resolve().is_relative_to(root):
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if entry.mode == _SYMLINK:
                target.symlink_to(os.fsdecode(content))
            else:
                target.write_bytes(content)

    def _entries(self) -> Iterator[_TreeEntry]:
        for line in self.listing("ls-tree", "-r", "-l", "--end-of-options", self.revision):
            about, _, path = line.partition("\t")
            mode, _, object_id, size = about.split()
            yield _TreeEntry(mode, object_id, int(size) if size.isdigit() else 0, path)


def _may_be_input(entry: _TreeEntry) -> bool:
    is_input = entry.path.lower().endswith(DATA_SUFFIXES + TEMPLATE_SUFFIXES + _OTHER_INPUTS)
    return entry.mode != _SUBMODULE and (is_input or entry.size <= _MOST_OTHER_BYTES)


def _with_git_names(side: Side, root: Path, git: _Git) -> Side:
    """The side, which calls a file `main:pools/gpu.yaml`, as git does."""
    places = (each.document.place().file for part in side.parts for each in part.objects)
    for file in sorted({*side.files, *map(Path, filter(None, places))}):
        if not file.resolve().is_relative_to(root):
            remedy = "Refer to it by a relative path within the repository."
            raise git.error(f"it refers to {file}, of which only today's content is known", remedy)
    starts = "|".join(re.escape(f"{each}{os.sep}") for each in (os.path.relpath(root), root))

    def git_name(found: re.Match[str]) -> str:
        return f"{git.revision}:{Path(os.path.normpath(found[1])).as_posix()}"

    return replace(side, shown_as=partial(re.compile(rf"(?:{starts})(\S*)").sub, git_name))
