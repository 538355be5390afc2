"""The registry of finding codes: `ami/latest` is the table `latest` of `ami.toml` in this folder.

A file is read when one of its codes is first needed, so a clean run reads none.
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

Severity = Literal["error", "warning"]

_FOLDER = Path(__file__).parent


@dataclass(frozen=True, slots=True)
class CodeEntry:
    """What a code means and how to fix it, in Markdown."""

    severity: Severity
    cause: str
    remedy: str


def entry_of(code: str) -> CodeEntry:
    return _entries_in(code.partition("/")[0])[code]


@cache
def all_entries() -> dict[str, CodeEntry]:
    areas = sorted(file.stem for file in _FOLDER.glob("*.toml"))
    return {code: entry for area in areas for code, entry in sorted(_entries_in(area).items())}


@cache
def _entries_in(area: str) -> dict[str, CodeEntry]:
    tables = tomllib.loads((_FOLDER / f"{area}.toml").read_text(encoding="utf-8"))
    return {f"{area}/{name}": CodeEntry(**table) for name, table in tables.items()}
