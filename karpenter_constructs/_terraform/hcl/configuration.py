"""The blocks of a module's folder, with its override files applied."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from karpenter_constructs._documents import syntax
from karpenter_constructs._documents.text import EMPTY, absolute_path, read_text
from karpenter_constructs._model.findings import ConfigurationError, Finding
from karpenter_constructs._terraform.hcl.encodings import BadYamlError, documents
from karpenter_constructs._terraform.hcl.file_set import (
    is_file_or_broken_link,
    replaced_for_tofu_by,
)
from karpenter_constructs._terraform.hcl.parsing import Expression, parse_file
from karpenter_constructs._terraform.hcl.text_functions import file_text
from karpenter_constructs._terraform.hcl.values import (
    Line,
    TooLargeError,
    Unknown,
    UnknownError,
    Value,
    not_evaluable,
)

# What a JSON file says is a value already.
Definition = Expression | Value

_FILES = ("*.tf", "*.tf.json", "*.tofu", "*.tofu.json")
_OVERRIDE = re.compile(r"(.*_)?override\.(tf|tofu)(\.json)?")
_LOCAL = re.compile(r"\blocal\.([\w-]+)")
_LABEL_COUNTS = {"locals": 0, "variable": 1, "module": 1, "resource": 2, "data": 2}
# The arguments that cannot be expressions, and so are read from JSON files too.
_CONSTANTS = {"module": ("source",), "variable": ("sensitive", "nullable")}
# Parsing is slow, so a neighbouring file is parsed only if it may have one of these blocks.
_NEEDED = re.compile(
    r"""\b(?:locals\s*\{|(?:variable|module)[\s"]|"?(?:kubectl_\w+|\w+_manifest|\w+_file)"?\s+"?\w)"""
)


@dataclass(eq=False)
class Block:
    """A block of a Terraform file.

    `address` is its keyword and its labels. The top of a tfvars file has none.
    """

    address: tuple[str, ...]
    line: Line
    arguments: dict[str, Definition]
    written: str = ""
    # The line of each argument's name.
    lines: dict[str, Line] = field(default_factory=dict)
    body: Expression | None = None

    @property
    def reference(self) -> str:
        """How an expression refers to this block, as in `var.team` or `aws_vpc.main`."""
        keyword = {"variable": ("var",), "resource": ()}.get(self.keyword, (self.keyword,))
        return ".".join((*keyword, *self.address[1:]))

    @cached_property
    def blocks(self) -> list["Block"]:
        """The blocks that are nested in this one."""
        return list(_inner_blocks(self.body)) if self.body else []

    @property
    def keyword(self) -> str:
        return self.address[0] if self.address else ""

    def text_of(self, name: str) -> str:
        """An argument as it is written, or nothing."""
        definition = self.arguments.get(name)
        return definition.written if isinstance(definition, Expression) else ""

    def constant(self, name: str) -> str:
        """One of the `_CONSTANTS` as text, or nothing. Terraform takes "true" for true."""
        if isinstance(written := self.arguments.get(name), Value):
            return str(written.data).lower() if written.kind == "bool" else str(written.data)
        return self.text_of(name).strip('"')

    @property
    def source(self) -> str:
        """The address of the module that this block calls, or nothing."""
        return self.constant("source")

    def merge(self, override: "Block") -> None:
        """Apply a block of an override file. Its nested blocks replace ours, but `lifecycle`."""
        self.written += f"\n{override.written}"
        for name, definition in override.arguments.items():
            if self.keyword != "locals" or name in self.arguments:
                self.arguments[name], self.lines[name] = definition, override.lines[name]
        lifecycle = next((each for each in self.blocks if each.keyword == "lifecycle"), None)
        new = []
        for each in override.blocks:
            if lifecycle and each.keyword == "lifecycle":
                lifecycle.merge(each)
            else:
                new.append(each)
        replaced = {each.address[-1] for each in new}
        self.blocks = [each for each in self.blocks if each.address[-1] not in replaced] + new


@dataclass
class Configuration:
    """The parsed files of one module's folder.

    `folder` is None for standard input.

    `texts` has each file that was parsed, and `errors` says why the others could not be.
    """

    folder: Path | None
    blocks: list[Block] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    errors: list[Finding] = field(default_factory=list)
    # By the absolute path of each file of `texts`: its name there, and its blocks.
    _names: dict[Path, str] = field(default_factory=dict)
    _blocks_by_file: dict[Path, list[Block]] = field(default_factory=dict)
    _users_by_local: dict[str, list[Block]] = field(default_factory=dict)

    def name_of(self, file: str) -> str | None:
        """The spelling of the file's path in `texts` and in lines. None if it was not parsed."""
        return self._names.get(absolute_path(file))

    def blocks_of(self, file: str) -> list[Block]:
        return self._blocks_by_file.get(absolute_path(file), [])

    def users_of_local(self, name: str) -> list[Block]:
        """The blocks whose own text names this local."""
        return self._users_by_local.get(name, [])

    def add(self, text: str, file: str) -> None:
        """Parse a file and add its blocks.

        Raises ConfigurationError if the text cannot be parsed.
        """
        blocks = list(_json_blocks(text, file) if file.endswith(".json") else _blocks(text, file))
        self.texts[file] = text
        self._names[absolute_path(file)] = file
        own = self._blocks_by_file[absolute_path(file)] = []
        if not _OVERRIDE.fullmatch(Path(file).name):
            self.blocks += blocks
            own += blocks
            for block in blocks:
                for name in _LOCAL.findall(block.written):
                    self._users_by_local.setdefault(name, []).append(block)
            return
        for override in blocks:
            originals = [block for block in self.blocks if _is_same(block, override)]
            for block in originals:
                block.merge(override)
            if not originals:
                self.blocks.append(override)
                own.append(override)

    def of_kind(self, *address: str) -> list[Block]:
        return [block for block in self.blocks if block.address[: len(address)] == address]


def _is_same(block: Block, override: Block) -> bool:
    """Whether an override is for this block. Providers of one name differ by their aliases."""
    if block.address != override.address:
        return False
    return block.keyword != "provider" or block.text_of("alias") == override.text_of("alias")


def read_folder(folder: Path, *, is_whole: bool = False) -> Configuration:
    """Parse the files that evaluation may need, or with `is_whole` all of them.

    A broken file matters only if a value is missed, but a broken override file always does. As for
    OpenTofu, a .tofu file takes the place of the .tf file of its name.
    """
    paths = (path for pattern in _FILES for path in folder.glob(pattern))
    files = {path.name: path for path in paths if not replaced_for_tofu_by(str(path))}
    # An override applies only to the blocks that were parsed before it.
    is_whole = is_whole or any(map(_OVERRIDE.fullmatch, files))
    configuration = Configuration(folder)
    for name in sorted(files, key=lambda name: (bool(_OVERRIDE.fullmatch(name)), name)):
        if name.startswith((".", "#")) or not is_file_or_broken_link(files[name]):
            continue
        try:
            text = text_unless_blank(str(files[name]))
            if text and (is_whole or name.endswith(".json") or _NEEDED.search(text)):
                configuration.add(text, str(files[name]))
        except ConfigurationError as error:
            if _OVERRIDE.fullmatch(name):
                raise
            configuration.errors += error.findings
    return configuration


def text_unless_blank(path: str) -> str:
    """A file's text, which is empty if the file is blank. Raises ConfigurationError."""
    try:
        return read_text(path)
    except ConfigurationError as error:
        if error.findings[0].code != EMPTY.name:
            raise
        return ""


def read_variable_file(path: str) -> dict[str, Definition]:
    """The values of a .tfvars or .tfvars.json file. Raises ConfigurationError."""
    if not (text := text_unless_blank(path)):
        return {}
    if path.endswith(".json"):
        return dict(_json_object(text, path))
    return _block((), parse_file(text, path), Line(1, path), "").arguments


def _blocks(text: str, file: str) -> Iterator[Block]:
    body = parse_file(text, file)
    if (top := _block((), body, Line(1, file), text)).arguments:
        yield top
    yield from _inner_blocks(body)


def _inner_blocks(body: Expression) -> Iterator[Block]:
    for part in body.parts():
        if part.rule == "block":
            *labels, inner = part.parts()
            address = tuple(label.written.strip('"') for label in labels)
            yield _block(address, inner, part.line, part.written)


def _block(address: tuple[str, ...], body: Expression, line: Line, written: str) -> Block:
    block = Block(address, line, {}, written, body=body)
    for name, value in (part.parts() for part in body.parts() if part.rule == "attribute"):
        if first := block.lines.get(name.written):
            raise ConfigurationError([syntax.duplicate_key(name.line.place, name.written, first)])
        block.arguments[name.written], block.lines[name.written] = value, name.line
    return block


def _json_object(text: str, file: str) -> dict[str, Value]:
    try:
        found = documents(file_text(text, file))
    except BadYamlError as error:
        raise ConfigurationError(error.findings) from None
    except (UnknownError, TooLargeError) as error:
        raise ConfigurationError([not_evaluable(file, Line(1, file), str(error))]) from None
    if len(found) != 1 or not isinstance(found[0].data, dict):
        raise ConfigurationError([not_evaluable(file, Line(1, file), "it is not a JSON object")])
    return found[0].data


def _json_blocks(text: str, file: str) -> Iterator[Block]:
    """The blocks of a .tf.json file, with only the names of the arguments that they set.

    No other file's value is then taken for one of these arguments.
    """
    for keyword, value in _json_object(text, file).items():
        if keyword in _LABEL_COUNTS:
            yield from _labelled((keyword,), value)


def _labelled(address: tuple[str, ...], value: Value) -> Iterator[Block]:
    if isinstance(value.data, list):
        for item in value.data:
            yield from _labelled(address, item)
    elif isinstance(value.data, dict) and len(address) <= _LABEL_COUNTS[address[0]]:
        for label, item in value.data.items():
            yield from _labelled((*address, label), item)
    elif isinstance(value.data, dict):
        why = "Terraform's JSON syntax is left to Terraform"
        arguments: dict[str, Any] = {
            name: Value(Unknown("json"), item.line, problem=not_evaluable(name, item.line, why))
            for name, item in value.data.items()
        }
        arguments |= {n: value.data[n] for n in _CONSTANTS.get(address[0], ()) if n in arguments}
        yield Block(address, value.line, arguments, "", {n: v.line for n, v in arguments.items()})
