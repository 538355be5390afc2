"""Keep our files in a folder that also holds the user's, and change them all or not at all."""

import difflib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath

from karpenter_constructs._constructs.rendering import CONFIG_FILE, File
from karpenter_constructs._model.findings import Code, ConfigurationError, Place

FOREIGN_FILE = Code("vendor/foreign-file")
UNWRITABLE = Code("vendor/unwritable")

_LEDGER = ".karpenter-constructs"
_LEDGER_HEADING = "# Written by karpenter-constructs, which replaces and removes only these files."

_Change = tuple[File | None, File | None]


def write_folder(folder: Path, files: Mapping[str, File]) -> None:
    """Make the folder hold `files`, and none of those that we wrote earlier and no longer need."""
    try:
        changes = _changes(folder, files)
        _refuse_foreign_files(folder, changes)
        if changes:
            _swap_in(folder, {name: new for name, (_, new) in changes.items()})
    except OSError as error:
        raise _unusable(folder, error) from error


def folder_diff(folder: Path, files: Mapping[str, File]) -> list[str]:
    """The lines of a unified diff of what `write_folder` would do. None when it is current."""
    try:
        changes = _changes(folder, files)
    except OSError as error:
        raise _unusable(folder, error) from error
    return [line for name, change in changes.items() for line in _diff(folder / name, *change)]


def _changes(folder: Path, files: Mapping[str, File]) -> dict[str, _Change]:
    """In the order to make them: were the process killed, the same call again would finish."""
    ledger = "\n".join([_LEDGER_HEADING, *sorted(files), ""]).encode()
    unneeded = dict.fromkeys(sorted(_written_before(folder) - files.keys()))
    wanted = {**files, **unneeded, _LEDGER: File(ledger)}
    pairs = {name: (_read(folder / name), new) for name, new in wanted.items()}
    return {name: pair for name, pair in pairs.items() if not _same(*pair)}


def _same(old: File | None, new: File | None) -> bool:
    if old is None or new is None:
        return old is new
    # Git on Windows may check our files out with CRLF, and some mounts make all files executable.
    same_text = old.content == new.content or old.content.replace(b"\r\n", b"\n") == new.content
    return same_text and old.executable >= new.executable


def _read(path: Path) -> File | None:
    try:
        return File.read(path)
    except FileNotFoundError:
        return None


def _written_before(folder: Path) -> set[str]:
    """The ledger's names, but for any that we cannot have written: it is a file like any other."""
    ledger = _read(folder / _LEDGER) or File(b"")
    return {
        line
        for line in ledger.content.decode(errors="replace").splitlines()
        if (line == CONFIG_FILE or line.startswith("assets/"))
        and ".." not in PurePosixPath(line).parts
        and "\0" not in line
        and _link_on_the_way(folder, line) is None
    }


def _link_on_the_way(folder: Path, name: str) -> Path | None:
    """We make no links, so one is the user's, and so is whatever it leads to."""
    path = PurePosixPath(name)
    steps = (path, *path.parents[:-1])
    return next((folder / step for step in steps if (folder / step).is_symlink()), None)


def _refuse_foreign_files(folder: Path, changes: Mapping[str, _Change]) -> None:
    ours = _written_before(folder) | {_LEDGER}
    causes: dict[Path, str] = {}
    for name, (old, _) in changes.items():
        if link := _link_on_the_way(folder, name):
            causes[link] = "it is a symbolic link"
        elif old is not None and name not in ours:
            causes[folder / name] = f"{_LEDGER} does not list it as written by karpenter-constructs"
    if causes:
        remedy = "Move it away, or write to another folder. Nothing was changed."
        raise ConfigurationError(
            FOREIGN_FILE.at(Place(file=str(path)), "this file is in the way", cause, remedy)
            for path, cause in causes.items()
        )


def _swap_in(folder: Path, files: Mapping[str, File | None]) -> None:
    with ExitStack() as new_folders:
        _make_folder(folder, new_folders)
        # Staged on the same file system, so that each step is a rename that can be taken back.
        with (
            tempfile.TemporaryDirectory(dir=folder, prefix=f"{_LEDGER}-") as staging,
            ExitStack() as undo,
        ):
            steps = [
                (folder / name, Path(staging, f"new-{number}"), Path(staging, f"old-{number}"))
                for number, name in enumerate(files)
            ]
            for (target, new, old), file in zip(steps, files.values(), strict=True):
                _stage(file, new)
                if target.exists():
                    shutil.copy2(target, old)
            for target, new, old in steps:
                _swap(target, new, old, undo)
            undo.pop_all()
        new_folders.pop_all()
    for name, file in files.items():
        if file is None:
            _remove_empty_parents(folder, name)


def _stage(file: File | None, path: Path) -> None:
    if file is not None:
        path.touch(0o777 if file.executable else 0o666)
        path.write_bytes(file.content)


def _swap(target: Path, new: Path, old: Path, undo: ExitStack) -> None:
    if old.exists():
        undo.callback(os.replace, old, target)
    else:
        _make_folder(target.parent, undo)
        undo.callback(target.unlink, missing_ok=True)
    if new.exists():
        new.replace(target)
    else:
        target.unlink()


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir():
            each.mkdir()
            undo.callback(each.rmdir)


def _remove_empty_parents(folder: Path, name: str) -> None:
    with suppress(OSError):
        for parent in PurePosixPath(name).parents[:-1]:
            (folder / parent).rmdir()


def _diff(path: Path, old: File | None, new: File | None) -> Iterator[str]:
    before, after = (
        side.content.decode(errors="replace").splitlines() if side else [] for side in (old, new)
    )
    label = f"{path} ({'new' if new else 'removed'})"
    lines = list(difflib.unified_diff(before, after, str(path), label, lineterm=""))
    yield from lines or [f"{path} differs, though in no line of text"]


def _unusable(folder: Path, error: OSError) -> ConfigurationError:
    fault = UNWRITABLE.at(
        Place(file=str(folder)),
        "the output folder cannot be used",
        f"{error.strerror}: {error.filename}" if error.filename else str(error),
        "Name a folder that you can write to. Nothing was changed.",
    )
    return ConfigurationError([fault])
