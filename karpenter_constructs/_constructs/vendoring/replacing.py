"""Change a folder's files all together or not at all, one process at a time."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from karpenter_constructs._constructs.rendering import File
from karpenter_constructs._model.findings import Code, ConfigurationError, Place

UNWRITABLE = Code("vendor/unwritable")

_STAGING_PREFIX = ".karpenter-constructs-"
_STAGED_FILE = re.compile(r"(new|old)-\d+")


@contextmanager
def writing_to(folder: Path, remedy: str) -> Iterator[None]:
    """Make the folder, wait for other writers, and clear away what a killed one left."""
    with _os_errors_as_findings(folder, remedy), ExitStack() as new_folders:
        _make_folder(folder, new_folders)
        with _locked(folder):
            _remove_abandoned_staging(folder)
            yield
        new_folders.pop_all()


@contextmanager
def reading_from(folder: Path, remedy: str) -> Iterator[None]:
    """Wait for writers, and change nothing."""
    with _os_errors_as_findings(folder, remedy), _locked(folder):
        yield


def replace_files(folder: Path, steps: Sequence[tuple[str, File | None]]) -> None:
    """Write each file in turn, or remove it if it is None. A failure undoes every step."""
    if not steps:
        return
    # Staged on the same file system, so that each step is a rename that can be taken back.
    with (
        tempfile.TemporaryDirectory(dir=folder, prefix=_STAGING_PREFIX) as staging,
        ExitStack() as undo,
    ):
        for number, (_, file) in enumerate(steps):
            if file is not None:
                _stage(file, Path(staging, f"new-{number}"))
        for number, (name, _) in enumerate(steps):
            new, old = Path(staging, f"new-{number}"), Path(staging, f"old-{number}")
            _swap(folder / name, new, old, undo)
        undo.pop_all()
    for name, file in steps:
        if file is None:
            _remove_empty_parents(folder, name)


@contextmanager
def _os_errors_as_findings(folder: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        finding = UNWRITABLE.at(
            Place(file=str(folder)),
            "the output folder cannot be used",
            f"{error.strerror}: {error.filename}" if error.filename else str(error),
            f"{remedy} Nothing was changed.",
        )
        raise ConfigurationError([finding]) from error


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder itself: that leaves no file to commit, and ends with the process."""
    with ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            # Some network file systems cannot lock a folder, and one writer needs no lock.
            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _remove_abandoned_staging(folder: Path) -> None:
    for staging in folder.glob(f"{_STAGING_PREFIX}????????"):
        is_folder = staging.is_dir() and not staging.is_symlink()
        if is_folder and all(_STAGED_FILE.fullmatch(path.name) for path in staging.iterdir()):
            shutil.rmtree(staging)


def _stage(file: File, path: Path) -> None:
    path.touch(0o777 if file.executable else 0o666)
    path.write_bytes(file.content)


def _swap(target: Path, new: Path, old: Path, undo: ExitStack) -> None:
    if target.exists():
        shutil.copy2(target, old)
        undo.callback(os.replace, old, target)
    else:
        _make_folder(target.parent, undo)
        undo.callback(target.unlink, missing_ok=True)
    if new.exists():
        new.replace(target)
    else:
        target.unlink(missing_ok=True)


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir():
            each.mkdir(exist_ok=True)
            undo.callback(_remove_if_empty, each)


def _remove_empty_parents(folder: Path, name: str) -> None:
    for parent in PurePosixPath(name).parents[:-1]:
        _remove_if_empty(folder / parent)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
