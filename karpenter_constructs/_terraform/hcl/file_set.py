"""The Terraform files among a command's inputs, and the local modules that they call.

Importing this module loads no parser.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from karpenter_constructs._documents import unread
from karpenter_constructs._documents.text import absolute_path, is_folder, read_text
from karpenter_constructs._model.findings import ConfigurationError

CONFIGURATION_SUFFIXES = (".tf", ".tofu")
VARIABLE_FILE_SUFFIXES = (".tfvars", ".tfvars.json")

_LOCAL_SOURCE = re.compile(r'\bsource"?\s*[=:]\s*"(\.\.?(?:/[^"\n]*)?)"')
# The calls of Cloud Posse's and sak's modules are converted, which needs none of their files.
_CONVERTED = re.compile(r"sak-karpenter|karpenter-node-pool")


@dataclass(frozen=True)
class TerraformOptions:
    skips_empty_defaults: bool = False
    """Take a root module's variable as unknown if nothing sets it and its default is empty."""
    shows_sensitive: bool = False
    """Evaluate sensitive variables. Otherwise they are unknown, so nothing can print them."""
    skips_user_data: bool = False
    """Take the user data in a module call's arguments as null, whatever it is made from."""


class FileSet:
    """The Terraform files of one command.

    A file's meaning depends on the others: on named tfvars, and on calls of its module.
    """

    def __init__(
        self,
        named: Sequence[str] = (),
        found: Iterable[str] = (),
        options: TerraformOptions | None = None,
    ) -> None:
        self.options = options or TerraformOptions()
        self.variable_files = [path for path in named if path.endswith(VARIABLE_FILE_SUFFIXES)]
        self.paths = [*named, *found]
        # Templates and tfvars that were read through a module, and so do not count on their own.
        self.absorbed: set[Path] = set()
        # Whether a root module has a variable that nothing sets, and whose default is empty.
        self.has_empty_defaults = False
        # The variables files that a root module was given.
        self.loaded: set[Path] = set()
        # The `Project` that the files' readers share. The first of them makes it.
        self.project: Any = None


def is_file_or_broken_link(path: Path) -> bool:
    """Whether a path is a file or a broken link.

    Terraform fails on a broken link, so the values that it may have set are not known.
    """
    return path.is_file() or (path.is_symlink() and not os.path.exists(path))  # noqa: PTH110


def automatic_variable_files(folder: Path | None) -> list[Path]:
    """The tfvars files that Terraform loads without being told to."""
    if folder is None:
        return []
    automatic = sorted([*folder.glob("*.auto.tfvars"), *folder.glob("*.auto.tfvars.json")])
    paths = [folder / "terraform.tfvars", folder / "terraform.tfvars.json", *automatic]
    return [path for path in paths if is_file_or_broken_link(path)]


def text_or_nothing(file: str) -> str:
    """A file's text to search in. If it cannot be read, its own reader says so."""
    try:
        return read_text(file)
    except ConfigurationError:
        return ""


def called_folders(file: str) -> list[Path]:
    if not file.removesuffix(".json").endswith(CONFIGURATION_SUFFIXES):
        return []
    sources = _LOCAL_SOURCE.findall(unread.without_comment_lines(text_or_nothing(file)))
    return [Path(os.path.normpath(Path(file).parent / source)) for source in sources]


def replaced_for_tofu_by(file: str) -> str | None:
    """The .tofu file that OpenTofu reads in place of this .tf file, if there is one."""
    other = re.sub(r"\.tf(?=(\.json)?$)", ".tofu", file)
    return other if other != file and Path(other).is_file() else None


def files_of_module(folder: Path) -> list[str]:
    entries = sorted(folder.glob("[!.#]*")) if is_folder(str(folder)) else []
    return [str(e) for e in entries if e.suffix in CONFIGURATION_SUFFIXES and e.is_file()]


def files_of_called_modules(files: Iterable[str], walked: Iterable[str]) -> Iterator[str]:
    """The files of each module that `files` lead to, and that is outside the `walked` folders."""
    roots, pending, seen = list(map(absolute_path, walked)), list(files), set[Path]()
    while pending:
        for folder in called_folders(pending.pop()):
            key = absolute_path(folder)
            if key in seen or any(map(key.is_relative_to, roots)) or _CONVERTED.search(key.name):
                continue
            seen.add(key)
            own = files_of_module(folder)
            pending += own
            yield from own
