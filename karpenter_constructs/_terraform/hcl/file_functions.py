"""Terraform's functions and data sources that read, fill in or split a module's local files."""

import glob
import os
import re
from pathlib import Path

from karpenter_constructs._documents.text import EMPTY, read_text
from karpenter_constructs._documents.unread import names_a_kind
from karpenter_constructs._model.findings import ConfigurationError
from karpenter_constructs._terraform.hcl.configuration import Block
from karpenter_constructs._terraform.hcl.evaluator import Evaluator
from karpenter_constructs._terraform.hcl.functions import Function
from karpenter_constructs._terraform.hcl.text_functions import file_text, joined
from karpenter_constructs._terraform.hcl.type_conversion import collection, convert
from karpenter_constructs._terraform.hcl.values import (
    STRING,
    Line,
    Type,
    UnknownError,
    Value,
    as_dict,
    as_text,
    check_count,
    known,
    partly_known,
)

# Reading a file or listing a folder costs about as much as this many steps of evaluation.
_STEPS_A_FILE = 20

DATA_SOURCES = ("kubectl_file_documents", "kubectl_path_documents", "local_file", "template_file")

_SEPARATOR = re.compile(r"^---[ \t]*\n", re.MULTILINE)
_CONTENT = re.compile(r"^[ \t]*[^#\s]", re.MULTILINE)


class Files:
    """Reads a module's local files. As in Terraform, paths start at the root module's folder."""

    def __init__(self, folder: Path | None, evaluator: Evaluator) -> None:
        self._root, self._folder, self._evaluator = evaluator.run.root, folder, evaluator
        self.texts: dict[str, Value] = {}
        self.last_read: set[str] = set()
        self.functions: dict[str, Function] = {
            "file": lambda _, path: self._read(path),
            "fileset": self._fileset,
            "templatefile": self._templatefile,
        }

    def path_named(self, name: str) -> str | None:
        """The value of `path.module` or `path.root`."""
        folder = {"module": self._folder, "root": self._root}.get(name)
        return Path(os.path.relpath(folder, self._root)).as_posix() if folder else None

    def _read(self, path: Value) -> Value:
        file = str(self._located(path))
        if file not in self.texts:
            if not os.path.isfile(file):  # noqa: PTH113
                raise UnknownError(f"there is no file {file}")
            try:
                text = read_text(file)
            except ConfigurationError as error:
                why = "is blank" if error.findings[0].code == EMPTY.name else "cannot be read"
                raise UnknownError(f"{file} {why}") from None
            check_count(text.count("\n"))
            self._evaluator.steps.spend(_STEPS_A_FILE)
            self.texts[file] = file_text(text, file)
        self.last_read.add(file)
        return self.texts[file]

    def last_manifests(self) -> list[str]:
        """Those of `last_read` that name a Karpenter kind."""
        return [file for file in self.last_read if names_a_kind(self.texts[file].data)]

    def _matching(self, folder: Value, pattern: str) -> list[str]:
        """The files under `folder`, by their paths from it."""
        start = self._located(folder)
        if "{" in pattern or "**" in pattern or Path(pattern).is_absolute():
            raise UnknownError("this pattern is left to Terraform")
        names = glob.iglob(pattern, root_dir=start, include_hidden=True)  # noqa: PTH207
        found = []
        for name in names:
            self._evaluator.steps.spend(_STEPS_A_FILE)
            found += [Path(name).as_posix()] if (start / name).is_file() else []
        self._evaluator.steps.spend(_STEPS_A_FILE)
        return sorted(found)

    def _located(self, path: Value) -> Path:
        written = as_text(known(path))
        if self._root is None:
            raise UnknownError("standard input has no folder to find files in")
        if Path(written).is_absolute() or written.startswith("~") or not written.isprintable():
            raise UnknownError("only relative paths are followed")
        return Path(os.path.normpath(self._root / written))

    def _fileset(self, line: Line, folder: Value, pattern: Value) -> Value:
        names = self._matching(folder, as_text(known(pattern)))
        return collection("set", [Value(name, line) for name in names], line, STRING)

    def _templatefile(self, _: Line, path: Value, variables: Value) -> Value:
        text = self._read(path)
        self._evaluator.steps.spend(text.size)
        return self._evaluator.template(text, variables)

    def data_source(self, block: Block) -> Value:
        """The attributes that hold the text of one of `DATA_SOURCES`."""
        line, kind = block.line, block.address[1]
        if block.arguments.keys() & {"count", "for_each", "disable_template"}:
            raise UnknownError("this data source is left to Terraform")

        def argument(name: str) -> Value:
            if name not in block.arguments:
                raise UnknownError(f"it has no {name}")
            return self._evaluator.value(block.arguments[name])

        def rendered(text: Value) -> Value:
            variables: dict[str, Value] = {}
            for name in sorted(block.arguments.keys() & {"vars", "sensitive_vars"}):
                variables |= as_dict(convert(argument(name), Type("map", STRING)))
            return self._evaluator.template(known(text), Value(variables, line))

        if kind == "local_file":
            return Value({"content": self._read(argument("filename"))}, line)
        if kind == "template_file":
            return Value({"rendered": rendered(argument("template"))}, line)
        if kind == "kubectl_file_documents":
            texts = [argument("content")]
        else:
            paths = self._matching(Value(".", line), as_text(known(argument("pattern"))))
            texts = [rendered(self._read(Value(path, line))) for path in paths]
        found = [document for text in texts for document in _split(text)]
        # The provider keys `manifests` by URL. Any distinct keys give `for_each` the same objects.
        by_key = {f"{index:06}": document for index, document in enumerate(found)}
        return Value({"documents": Value(found, line), "manifests": Value(by_key, line)}, line)


def _split(text: Value) -> list[Value]:
    whole, start, found = joined([partly_known(text)], text.line), 0, []
    for part in _SEPARATOR.split(whole.data):
        end = start + part.count("\n") + 1
        if _CONTENT.search(part):
            lines = whole.lines[start:end]
            found.append(Value(part, lines[0], problem=text.problem, lines=lines))
        start = end
    return found
