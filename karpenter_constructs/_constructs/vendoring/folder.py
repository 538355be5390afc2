"""Keep our files in a folder that also holds the user's, and change them all or not at all."""

import difflib
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath

from karpenter_constructs._model.findings import Code, ConfigurationError, Place

FOREIGN_FILE = Code("vendor/foreign-file", "error")
UNWRITABLE = Code("vendor/unwritable", "error")

_LEDGER = ".karpenter-constructs"
_LEDGER_HEADING = "# Written by karpenter-constructs, which replaces and removes only these files."

_Change = tuple[bytes | None, bytes | None]


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make the folder hold `files`, and none of those that we wrote earlier and no longer need."""
    try:
        changes = _changes(folder, files)
        _refuse_foreign_files(folder, changes)
        if changes:
            _swap_in(folder, {name: new for name, (_, new) in changes.items()})
    except OSError as error:
        raise _unusable(folder, error) from error


def folder_diff(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    """The lines of a unified diff of what `write_folder` would do. None when it is current."""
    try:
        changes = _changes(folder, files)
    except OSError as error:
        raise _unusable(folder, error) from error
    return [line for name, change in changes.items() for line in _diff(folder / name, *change)]


def _changes(folder: Path, files: Mapping[str, bytes]) -> dict[str, _Change]:
    ledger = "\n".join([_LEDGER_HEADING, *sorted(files), ""]).encode()
    wanted = {**files, _LEDGER: ledger}
    names = [*sorted(_written_before(folder) - wanted.keys()), *wanted]
    pairs = {name: (_read(folder / name), wanted.get(name)) for name in names}
    return {name: pair for name, pair in pairs.items() if not _same(*pair)}


def _same(old: bytes | None, new: bytes | None) -> bool:
    # Git on Windows may check our files out with CRLF.
    return old == new or (old is not None and old.replace(b"\r\n", b"\n") == new)


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _written_before(folder: Path) -> set[str]:
    """The ledger's names, but for any that we cannot have written: it is a file like any other."""
    lines = (_read(folder / _LEDGER) or b"").decode(errors="replace").splitlines()
    inside = folder.resolve()
    return {
        line
        for line in lines
        if (line == "cdk.tf.json" or line.startswith("assets/"))
        and ".." not in PurePosixPath(line).parts
        and (folder / line).resolve().is_relative_to(inside)
    }


def _refuse_foreign_files(folder: Path, changes: Mapping[str, _Change]) -> None:
    ours = _written_before(folder) | {_LEDGER}
    if faults := [
        FOREIGN_FILE.at(
            Place(file=str(folder / name)),
            "this file is in the way",
            f"{_LEDGER} does not list it as written by karpenter-constructs",
            "Move it away, or write to another folder. Nothing was changed.",
        )
        for name, (old, _) in changes.items()
        if old is not None and name not in ours
    ]:
        raise ConfigurationError(faults)


def _swap_in(folder: Path, contents: Mapping[str, bytes | None]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # Staged on the same file system, so that each step is a rename that can be taken back.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".staging-") as staging:
        for number, content in enumerate(contents.values()):
            if content is not None:
                Path(staging, f"new-{number}").write_bytes(content)
        with ExitStack() as undo:
            for number, name in enumerate(contents):
                new, old = Path(staging, f"new-{number}"), Path(staging, f"old-{number}")
                _swap(folder / name, new, old, undo)
            undo.pop_all()
    for name, content in contents.items():
        if content is None:
            _remove_empty_parents(folder, name)


def _swap(target: Path, new: Path, old: Path, undo: ExitStack) -> None:
    if target.exists():
        old.write_bytes(target.read_bytes())
        undo.callback(os.replace, old, target)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        undo.callback(target.unlink, missing_ok=True)
    if new.exists():
        new.replace(target)
    else:
        target.unlink()


def _remove_empty_parents(folder: Path, name: str) -> None:
    with suppress(OSError):
        for parent in PurePosixPath(name).parents[:-1]:
            (folder / parent).rmdir()


def _diff(path: Path, old: bytes | None, new: bytes | None) -> Iterator[str]:
    before, after = ((side or b"").decode(errors="replace").splitlines() for side in (old, new))
    lines = list(difflib.unified_diff(before, after, str(path), f"{path} (new)", lineterm=""))
    yield from lines or [f"{path} differs in its line endings"]


def _unusable(folder: Path, error: OSError) -> ConfigurationError:
    fault = UNWRITABLE.at(
        Place(file=str(folder)),
        "the output folder cannot be used",
        f"{error.strerror}: {error.filename}" if error.filename else str(error),
        "Name a folder that you can write to. Nothing was changed.",
    )
    return ConfigurationError([fault])
