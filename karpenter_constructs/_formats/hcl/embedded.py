"""The Kubernetes objects that a Terraform file applies or holds."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from karpenter_constructs._formats import mentions, syntax
from karpenter_constructs._formats.hcl.configuration import Block, Configuration
from karpenter_constructs._formats.hcl.encodings import documents
from karpenter_constructs._formats.hcl.evaluator import Evaluator, LimitError
from karpenter_constructs._formats.hcl.file_set import identity
from karpenter_constructs._formats.hcl.modules import Module
from karpenter_constructs._formats.hcl.parsing import without_comments
from karpenter_constructs._formats.hcl.project import Project
from karpenter_constructs._formats.hcl.provider_types import as_sent
from karpenter_constructs._formats.hcl.values import (
    InvalidError,
    Line,
    UnknownError,
    Value,
    plain,
    to_source,
)
from karpenter_constructs._formats.source import Source
from karpenter_constructs._formats.unread import LeftOut, not_read
from karpenter_constructs._model.findings import ConfigurationError, Finding

Result = Source | Finding | LeftOut

# The argument of each resource that holds a manifest.
_MANIFEST_ARGUMENTS = {
    "kubectl_manifest": "yaml_body",
    "kubernetes_manifest": "manifest",
    "k8s_manifest": "content",
    "local_file": "content",
}
_ABOUT_POOLS = re.compile(r"node[_-]?(?:pool|class)", re.IGNORECASE)
# Mistakes in the text of a manifest, which fail whatever the variables are.
_YAML_MISTAKES = (syntax.SYNTAX, syntax.TAB, syntax.DUPLICATE_KEY, syntax.CURLY_QUOTES)
_PASS_A_PLAN = (
    "Run `terraform plan -out=tfplan`, and pass the output of `terraform show -json tfplan`."
)


class EmbeddedObjects:
    """Reads one file's objects, and accounts for each of its lines that names a Karpenter kind."""

    def __init__(
        self,
        file: str,
        text: str,
        configuration: Configuration,
        modules: list[Module],
        project: Project,
    ) -> None:
        self._file = identity(file)
        self._configuration = configuration
        self._modules = modules
        self._project = project
        lines = enumerate(without_comments(text).split("\n"), start=1)
        self._unexplained = {Line(n, file) for n, line in lines if mentions.names_a_kind(line)}

    def results(self) -> Iterator[Result]:
        for result in self._results():
            if isinstance(result, Source) or self._is_new(result):
                yield result

    def _results(self) -> Iterator[Result]:
        for block in self._configuration.of_kind("resource"):
            name = _MANIFEST_ARGUMENTS.get(block.address[1] if block.address[1:] else "")
            if name in block.arguments and (self._is_own(block.line) or self._unexplained):
                yield from self._read(block, name)
        # An object that no resource here applies may go to a chart or to another module.
        for block in self._configuration.blocks:
            for name in (
                block.arguments if block.keyword in ("locals", "module", "resource", "") else ()
            ):
                if self._unexplained_in(block, name):
                    yield from self._read(block, name)
        if self._unexplained:
            cause = "this names a Karpenter kind, but is no part of a manifest that we can find"
            yield not_read(min(self._unexplained).place, cause, _PASS_A_PLAN)

    def _read(self, block: Block, name: str) -> Iterator[Result]:
        is_applied, written_here = False, self._unexplained_in(block, name)
        for module in self._modules:
            module.files.last_read.clear()
            try:
                for evaluator in (
                    module.instances(block) if block.keyword != "locals" else [module.evaluator]
                ):
                    is_applied = True
                    yield from self._read_instance(block, name, evaluator, module)
            except ConfigurationError as error:
                is_applied = True
                yield from self._failed(block, name, error, module)
        if not is_applied and self._is_ours(block, name):
            yield self._not_created(block)
        if not is_applied or block.keyword == "resource":
            self._unexplained -= written_here

    def _read_instance(
        self, block: Block, name: str, evaluator: Evaluator, module: Module
    ) -> Iterator[Result]:
        found = evaluator.guarded(block, partial(_objects_of, block, name, evaluator))
        for each in [found] if found.is_unknown else found.data:
            if each.is_unknown or not _has_known_structure(each):
                yield from self._unreadable(block, name, next(each.problems(), None), module)
                continue
            evaluator.charge(block, each.size // 4)
            header = each.data["kind"].line
            own_lines = {line for line in _lines_of(each) if self._is_own(line)}
            if not (self._is_own(block.line) or self._unexplained & own_lines):
                continue
            self._unexplained -= own_lines
            if block.address[1:2] == ("kubernetes_manifest",):
                each = as_sent(each)
            if identity(header.file) in map(identity, module.files.texts):
                self._project.absorb(header.file)
            if "for_each" not in block.arguments or evaluator is not module.evaluator:
                self._project.absorb(*evaluator.run.variable_files)
            if self._is_new((identity(header.file), header, json.dumps(plain(each)))):
                yield to_source(replace(each, line=_first_line(each)))

    def _failed(
        self, block: Block, name: str, error: ConfigurationError, module: Module
    ) -> Iterator[Result]:
        first = error.findings[0]
        is_certain = isinstance(error, LimitError) or first.code in [c.name for c in _YAML_MISTAKES]
        if is_certain and (self._is_ours(block, name) or module.files.last_manifests()):
            self._unexplained -= self._unexplained_in(block, name)
            self._project.absorb(*(file for file in module.files.last_read if file == first.file))
            yield from error.findings
        else:
            yield from self._unreadable(block, name, first, module)

    def _unreadable(
        self, block: Block, name: str, problem: Finding | None, module: Module
    ) -> Iterator[Result]:
        templates = module.files.last_manifests()
        # A template that is among the inputs is read by itself, with all its values unknown.
        if templates and all(map(self._project.is_input, templates)):
            return
        if self._is_ours(block, name) or (templates and self._is_own(block.line)):
            self._unexplained -= self._unexplained_in(block, name)
            place, cause = (
                block.lines[name].place,
                "only Terraform knows the structure of the manifest",
            )
            if problem:
                where = (
                    f"line {problem.line}"
                    if problem.file == place.file
                    else f"{problem.file}:{problem.line}"
                )
                cause = f"{problem.summary} ({where}): {problem.cause}"
            yield not_read(place, cause, _PASS_A_PLAN)

    def _not_created(self, block: Block) -> Result:
        if "for_each" in block.arguments and self._modules:
            cause = "with the values that its variables have here, for_each is empty"
            remedy = f"Name the tfvars file too, or the module's caller. Or: {_PASS_A_PLAN}"
            return not_read(block.lines["for_each"].place, cause, remedy)
        return LeftOut(f"{block.line.file}:{block.line:d}", "Terraform block with a count of 0")

    def _is_ours(self, block: Block, name: str) -> bool:
        """Whether this argument, which gave no object, was likely to give one of Karpenter's."""
        if not self._is_own(block.line):
            return False
        written = " ".join((*block.address, block.text_of(name)))
        is_other_kind = re.search(r"(?i)crd|\bkind\W*[:=]", written)
        return mentions.names_a_kind(written) or bool(
            _ABOUT_POOLS.search(written) and not is_other_kind
        )

    def _unexplained_in(self, block: Block, name: str) -> set[Line]:
        if not self._unexplained or not self._is_own(start := block.lines[name]):
            return set()
        end = start + block.text_of(name).count("\n")
        return {line for line in self._unexplained if start <= line <= end}

    def _is_own(self, line: Line) -> bool:
        return identity(line.file) == self._file

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._project.reported
        self._project.reported.add(key)
        return is_new


def _objects_of(block: Block, name: str, evaluator: Evaluator) -> Value:
    """A list of the argument's objects, with an unknown value for what may be one."""
    value = evaluator.value(block.arguments[name])
    if name != _MANIFEST_ARGUMENTS.get(block.address[1] if block.address[1:] else ""):
        return Value(list(_objects_within(value)), value.line)
    if not isinstance(value.data, str):
        return Value([value] if value.data is not None else [], value.line)
    if (
        value.is_known
        and not mentions.is_related(value.data)
        and not mentions.names_a_kind(value.data)
    ):
        return Value([], value.line)
    if block.address[1] == "local_file":
        return Value(list(_objects_within(value)), value.line)
    return Value(documents(value), value.line)


def _objects_within(value: Value) -> Iterator[Value]:
    """Whole objects at any depth, and in any text that is YAML."""
    if value.is_unknown:
        return
    if isinstance(value.data, str) and mentions.declares_an_object(value.data):
        try:
            found = documents(value)
        except InvalidError:
            raise UnknownError("the text is not YAML") from None
        for document in found:
            if not isinstance(document.data, str):
                yield from _objects_within(document)
    elif (
        isinstance(value.data, dict)
        and {"apiVersion", "kind", "metadata", "spec"} <= value.data.keys()
    ):
        yield value
    else:
        for child in value.children():
            yield from _objects_within(child)


def _has_known_structure(manifest: Value) -> bool:
    if not isinstance(manifest.data, dict) or "kind" not in manifest.data:
        return False
    spec = manifest.data.get("spec")
    return manifest.data["kind"].is_known and not (spec and spec.is_unknown)


def _lines_of(value: Value) -> Iterator[Line]:
    yield value.line
    yield from value.lines
    for child in value.children():
        yield from _lines_of(child)


def _first_line(manifest: Value) -> Line:
    """An object that a function gave is where its keys are, not where the function is called."""
    header: Line = manifest.data["kind"].line
    return min(item.line for item in manifest.children() if item.line.file == header.file)
