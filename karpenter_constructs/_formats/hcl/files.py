"""The arguments of module blocks, and the values of tfvars files."""

import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from karpenter_constructs._formats.hcl.parsing import parse
from karpenter_constructs._formats.hcl.values import Evaluator, Expression, Scope
from karpenter_constructs._formats.source import Source
from karpenter_constructs._formats.text import EMPTY, ended, read_text
from karpenter_constructs._model.findings import ConfigurationError, Place

_META_ARGUMENTS = ("source", "version", "depends_on", "providers", "count", "for_each")
_NOT_TEXT = re.compile(r"(list|set|tuple|map|object|number|bool)\b")


class HclFile:
    """A parsed .tf or .tfvars file. Every method may raise ConfigurationError."""

    def __init__(self, text: str, file: str) -> None:
        self._body = _parsed(text, file)

    def values(self, wanted: Collection[str]) -> Source:
        """The attributes at the top of the file that are `wanted`, as in a tfvars file."""
        pairs = [pair for pair in _pairs(self._body) if _name(pair) in wanted]
        return Evaluator(self._scope()).attributes(pairs, Place(file=self._body.file, line=1))

    def names(self) -> list[str]:
        """The names of the attributes at the top of the file."""
        return [_name(pair) for pair in _pairs(self._body)]

    def modules(self, is_wanted: Callable[[str, dict[str, str]], bool]) -> Iterator[Source]:
        """The arguments of each module that `is_wanted`, given its source and arguments as text.

        Locals and variables come from the whole folder, with the tfvars that Terraform loads.
        """
        for _, body, block in _blocks(self._body, "module"):
            written = {_name(pair): pair.parts()[1].written for pair in _pairs(body)}
            if is_wanted(written.get("source", ""), written):
                pairs = [pair for pair in _pairs(body) if _name(pair) not in _META_ARGUMENTS]
                yield Evaluator(self._scope(with_folder=True)).attributes(pairs, block.place)

    def _scope(self, *, with_folder: bool = False) -> Scope:
        scope = Scope()
        path = Path(self._body.file)
        folder = path.parent if with_folder and path.is_file() else None
        others = [other for other in _files(folder, "*.tf") if other.name != path.name]
        for body in [*_bodies(others, r"\b(locals|variable)\b"), self._body]:
            for _, block, _ in _blocks(body, "locals"):
                scope.named |= {f"local.{_name(pair)}": pair.parts()[1] for pair in _pairs(block)}
            for name, block, _ in _blocks(body, "variable"):
                settings = {_name(pair): pair.parts()[1] for pair in _pairs(block)}
                if "default" in settings:
                    scope.named[f"var.{name}"] = settings["default"]
                elif "type" in settings and _NOT_TEXT.match(settings["type"].written):
                    scope.collections.add(f"var.{name}")
        for body in _bodies(_files(folder, "terraform.tfvars") + _files(folder, "*.auto.tfvars")):
            scope.named |= {f"var.{_name(pair)}": pair.parts()[1] for pair in _pairs(body)}
        return scope


def _parsed(text: str, file: str) -> Expression:
    return Expression(parse(ended(text), file), file, f"{text}\n\n")


def _files(folder: Path | None, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern)) if folder else []


def _bodies(paths: list[Path], sign: str = "") -> Iterator[Expression]:
    """A broken .tf file matters only if a value is missed; a broken tfvars file always does."""
    for path in paths:
        try:
            text = read_text(str(path))
            if re.search(sign, text):
                yield _parsed(text, str(path))
        except ConfigurationError as error:
            if path.suffix == ".tfvars" and error.findings[0].code != EMPTY.name:
                raise


def _pairs(body: Expression) -> list[Expression]:
    return [part for part in body.parts() if part.node.data == "attribute"]


def _name(pair: Expression) -> str:
    return pair.parts()[0].written


def _blocks(body: Expression, kind: str) -> Iterator[tuple[str, Expression, Expression]]:
    """The label, the body and the whole of each block of this kind."""
    for block in body.parts():
        if block.node.data == "block":
            keyword, *labels, inner = block.parts()
            if keyword.written == kind:
                yield labels[0].written.strip('"') if labels else "", inner, block
