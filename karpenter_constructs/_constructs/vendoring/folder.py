"""Keep our files in a folder that also holds the user's, and change them all or not at all."""

import difflib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from karpenter_constructs._constructs.framework.core import App, TerraformStack
from karpenter_constructs._constructs.rendering import File, files_under, write_app
from karpenter_constructs._model.findings import Code, ConfigurationError, Place
from karpenter_constructs._model.fixed_settings import replacements
from karpenter_constructs._model.secrets import without_secrets
from karpenter_constructs._stack.pools.leaving import pools_left_out
from karpenter_constructs._terraform.json_syntax import CONFIG_FILE

FOREIGN_FILE = Code("vendor/foreign-file")
CANNOT_COMPARE = Code("vendor/cannot-compare")
UNWRITABLE = Code("vendor/unwritable")

VERSIONS_FILE = "cdk.versions.tf"
_LEDGER = ".karpenter-constructs"
_LEDGER_HEADING = "# Written by karpenter-constructs, which replaces and removes only these files."
_REMEDY = "Name a folder that you can write to."
_OUTDIR_REMEDY = "Set CDKTF_OUTDIR to a folder that you can write to, or pass --out."
_STAGING_PREFIX = ".karpenter-constructs-"
_STAGED_FILE = re.compile(r"(new|old)-\d+")

_Change = tuple[File | None, File | None]


def write_folder(folder: Path, files: Mapping[str, File], *, allow_replace: bool = False) -> None:
    """Make the folder hold `files`, and none of those that we wrote earlier and no longer need."""
    with _writing_to(folder, _REMEDY):
        changes = _changes(folder, files)
        _refuse_foreign_files(folder, changes)
        old, new = changes.get(CONFIG_FILE, (None, None))
        if old and new:
            _refuse_losses(folder / CONFIG_FILE, old, new, allow_replace=allow_replace)
        steps = [(name, new) for name, (_, new) in changes.items() if name != _LEDGER]
        # List a file before writing it and until it is gone, so that what a killed run leaves
        # is still ours to replace.
        earlier = _written_before(folder)
        if files.keys() - earlier:
            steps.insert(0, (_LEDGER, _ledger({*earlier, *files})))
        # A killed run may have made a file's folder and not the file.
        steps += [(name, None) for name in sorted(earlier - files.keys() - changes.keys())]
        if _LEDGER in changes:
            steps.append((_LEDGER, _ledger(files)))
        _replace_files(folder, steps)


def folder_diff(folder: Path, files: Mapping[str, File], *, show_values: bool = False) -> list[str]:
    """The lines of a unified diff of what `write_folder` would do. None when it is current."""
    with _os_errors_as_findings(folder, _REMEDY), _locked(folder):
        changes = _changes(folder, files)
    lines: list[str] = []
    for name, (old, new) in changes.items():
        if shown := (old, new) if show_values else _without_secrets(name, old, new):
            lines += _diff(folder / name, *shown)
        else:
            lines.append(f"{folder / name} differs. It may hold secrets; --show-values prints it.")
    return lines


def _without_secrets(name: str, old: File | None, new: File | None) -> _Change | None:
    """Both versions of a file, fit to print. None if nothing tells where its secrets are."""
    if name in (_LEDGER, VERSIONS_FILE):
        return old, new
    if name != CONFIG_FILE:
        return None

    def shown(data: object, earlier: object) -> File:
        text = json.dumps(without_secrets(data, earlier), indent=2, ensure_ascii=False)
        return File(text.encode(errors="replace"))

    try:
        before, after = (json.loads(side.content) if side else None for side in (old, new))
        return old and shown(before, before), new and shown(after, before)
    except (ValueError, RecursionError):
        return None


def _changes(folder: Path, files: Mapping[str, File]) -> dict[str, _Change]:
    """The changes to the folder, in an order in which the JSON never names a missing file."""
    unneeded = dict.fromkeys(sorted(_written_before(folder) - files.keys()))
    wanted = {**files, **unneeded, _LEDGER: _ledger(files)}
    pairs = {name: (_read(folder / name), new) for name, new in wanted.items()}
    return {name: pair for name, pair in pairs.items() if not _same(*pair)}


def _ledger(names: Iterable[str]) -> File:
    return File("\n".join([_LEDGER_HEADING, *sorted(names), ""]).encode())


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
    """The files that the ledger lists, less any that we cannot have written: anyone can edit it."""
    ledger = _read(folder / _LEDGER) or File(b"")
    return {
        line
        for line in ledger.content.decode(errors="replace").splitlines()
        if (line in (CONFIG_FILE, VERSIONS_FILE) or line.startswith("assets/"))
        and ".." not in PurePosixPath(line).parts
        and "\0" not in line
        and _link_on_the_way(folder, line) is None
    }


def _link_on_the_way(folder: Path, name: str) -> Path | None:
    """The first symbolic link in a path.

    We make no links, so a link and its target are the user's.
    """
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


def _refuse_losses(path: Path, old: File, new: File, *, allow_replace: bool) -> None:
    after = json.loads(new.content)
    try:
        before = {**json.loads(old.content)}  # A TypeError, unless it is an object.
        findings = pools_left_out(before, after, str(path))
        findings += [] if allow_replace else replacements(before, after, str(path))
    except json.JSONDecodeError as error:
        is_conflict = b"\n<<<<<<< " in b"\n" + old.content
        cause = "it has the markers of a merge conflict" if is_conflict else "it is not JSON"
        raise _cannot_compare(path, cause, error.lineno) from None
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise _cannot_compare(path, "it is not a stack as this library writes one") from None
    if findings:
        raise ConfigurationError(findings)


def _cannot_compare(path: Path, cause: str, line: int | None = None) -> ConfigurationError:
    finding = CANNOT_COMPARE.at(
        Place(file=str(path), line=line),
        "cannot tell whether the new files would delete a pool or replace the cluster",
        cause,
        "Nothing was written. Restore the version that was last applied, as with `git checkout "
        "BRANCH -- FILE`, and write again. To write with no comparison, delete the file first.",
    )
    return ConfigurationError([finding])


def _diff(path: Path, old: File | None, new: File | None) -> Iterator[str]:
    before, after = (
        side.content.decode(errors="replace").splitlines() if side else [] for side in (old, new)
    )
    label = f"{path} ({'new' if new else 'removed'})"
    lines = list(difflib.unified_diff(before, after, str(path), label, lineterm=""))
    yield from lines or [f"{path} differs, though in no line of text"]


def publish_app(stack: TerraformStack) -> Path:
    """Synthesize the stack's app in its scratch folder, copy it out, and say where the stack is."""
    scratch = Path(App.of(stack).outdir)
    outdir = Path(os.environ.get("CDKTF_OUTDIR") or "cdktf.out")
    stack_folder = write_app(stack).relative_to(scratch)
    files = files_under(scratch)
    # A file comes after those that it names, in case the writing is cut off.
    last = [(stack_folder / CONFIG_FILE).as_posix(), "manifest.json"]
    names = [*sorted(files.keys() - last), *last]
    with _writing_to(outdir, _OUTDIR_REMEDY):
        assets = (path for path in (outdir / stack_folder).glob("assets/**/*") if path.is_file())
        unneeded = {path.relative_to(outdir).as_posix() for path in assets} - files.keys()
        _replace_files(outdir, [(name, files.get(name)) for name in (*names, *sorted(unneeded))])
    return outdir / stack_folder


@contextmanager
def _writing_to(folder: Path, remedy: str) -> Iterator[None]:
    """Make the folder, wait for other writers, and clear away what a killed one left."""
    with _os_errors_as_findings(folder, remedy), ExitStack() as new_folders:
        _make_folder(folder, new_folders)
        with _locked(folder):
            _remove_abandoned_staging(folder)
            yield
        new_folders.pop_all()


def _replace_files(folder: Path, steps: Sequence[tuple[str, File | None]]) -> None:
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
