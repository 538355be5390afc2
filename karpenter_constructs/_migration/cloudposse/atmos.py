"""The node-pool components of an Atmos stack file, with the variables that they inherit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from karpenter_constructs._documents.source import Layers, Source
from karpenter_constructs._documents.yaml_text import read_yaml
from karpenter_constructs._migration.cloudposse.component import DESCRIBE, Vars
from karpenter_constructs._model.findings import Code, ConfigurationError, Finding, Place
from karpenter_constructs._model.plain_data import MAX_DEPTH, mapping_at, value_at

NOT_INHERITED = Code("convert/not-inherited")

_COMPONENTS = ("components", "terraform")
_MOST_IMPORTS = 2000
_SUFFIXES = ("", ".yaml", ".yml", ".yaml.tmpl", ".yml.tmpl")


@dataclass
class AtmosStack:
    """Each node-pool component's variables by its name, ready for `read_component`."""

    components: dict[str, Layers] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class _StackFile:
    """A file of the stack, with the `overrides` that reach its components, the weakest first."""

    source: Source
    overrides: list[Source]


def read_atmos_stack(source: Source, *, is_deployed: bool) -> AtmosStack:
    """Read a stack file, parsed with `keep_tags`, or the output of `atmos describe component`."""
    stack = AtmosStack()
    has_pools = isinstance(value_at(source.data, "vars", "node_pools"), dict)
    if has_pools and not value_at(source.data, *_COMPONENTS):
        name = source.child("atmos_component").data or "karpenter-node-pool"
        stack.components[str(name)] = Layers([_declared(source.child("vars"))])
        return stack
    files = _Imports(source, stack.findings).files
    merged = Layers([file.source.child(*_COMPONENTS) for file in files])
    settings = {name: body for name, body in merged.data.items() if isinstance(body, dict)}
    abstract: dict[str, Layers] = {}
    for name in settings:
        lineage = list(_lineage(name, settings, set()))
        if not any(_is_node_pool(each, settings.get(each, {})) for each in lineage):
            continue
        layers = Layers(_layers(files, lineage))
        if "node_pools" in layers.data:
            is_abstract = value_at(settings, name, "metadata", "type") == "abstract"
            (abstract if is_abstract else stack.components)[name] = layers
            place = merged.locate((name, "metadata", "inherits"))
            stack.findings += [
                _not_inherited(place, f"the component {each} is in none of the files read")
                for each in lineage
                if each not in settings
            ]
    # A catalogue file may hold nothing but the abstract component, which is still worth reading.
    stack.components = stack.components or abstract
    if is_deployed:  # What is missing may hold a pool, which the apply would delete.
        stack.findings = [replace(each, severity="error") for each in stack.findings]
    return stack if stack.components else AtmosStack()


def _is_node_pool(name: str, settings: dict[str, Any]) -> bool:
    """Whether a component is the node-pool component.

    Other clouds' components have `node_pools` too.
    """
    if "karpenter" in f"{name} {value_at(settings, 'metadata', 'component')}":
        return True
    return bool(re.search(r"'(total_cpu_limit|ami_\w+)'", str(settings.get("vars"))))


def _lineage(name: str, settings: dict[str, Any], seen: set[str]) -> Iterator[str]:
    """The components that `name` inherits from, the weakest first, and then itself."""
    seen.add(name)
    parents = value_at(settings, name, "metadata", "inherits")
    for parent in map(str, parents if isinstance(parents, list) else ()):
        if parent not in seen and len(seen) < MAX_DEPTH:
            yield from _lineage(parent, settings, seen)
    yield name


def _layers(files: list[_StackFile], lineage: list[str]) -> list[Source]:
    def shared(*path: str) -> list[Source]:
        return [_declared(file.source.child(*path, "vars")) for file in files]

    own = [
        replace(file.source.child(*_COMPONENTS, name, "vars"), prefix=("vars",))
        for name in lineage
        for file in files
    ]
    # Overrides are not inherited: they reach a component through the files that define it.
    overrides: list[Source] = []
    for file in files:
        component = file.source.child(*_COMPONENTS, lineage[-1])
        if isinstance(component.data, dict):
            overrides += file.overrides or [component.child("overrides")]
    layers = shared() + shared("terraform") + own + [_declared(o.child("vars")) for o in overrides]
    return [layer for layer in layers if isinstance(layer.data, dict) and layer.data] or own


def _declared(shared: Source) -> Source:
    """The variables that this component declares.

    Those meant for every component include some that it does not have.
    """
    declared = {k: v for k, v in mapping_at(shared.data).items() if k in Vars.names()}
    return replace(shared, data=declared)


class _Imports:
    """Follows a stack's imports. `files` are all that it is made of, the weakest first."""

    def __init__(self, source: Source, findings: list[Finding]) -> None:
        self.files: list[_StackFile] = []
        self._findings = findings
        self._parsed: dict[Path, list[Source]] = {}
        self._count = 0
        self._add(source, [], [], (Path(source.file or "").resolve(),))

    def _add(
        self, source: Source, imported: list[Source], above: list[Source], chain: tuple[Path, ...]
    ) -> list[Source]:
        """Add a file after its imports. Returns the overrides that reach later imports.

        As in Atmos, those of the importing files (`above`) win over the file's own, and both win
        over those that earlier imports brought in.
        """
        sections = (source.child("overrides"), source.child("terraform", "overrides"))
        inline = [section for section in sections if section.data] + above
        for path, document in self._imports_of(source, chain):
            imported = self._add(document, imported, inline, (*chain, path))
        # A file that is imported twice would double the list each time.
        strongest = {(o.file, o.prefix): o for o in reversed(imported + inline)}
        overrides = list(reversed(strongest.values()))
        self.files.append(_StackFile(source, overrides))
        return overrides

    def _imports_of(self, source: Source, chain: tuple[Path, ...]) -> Iterator[tuple[Path, Source]]:
        imports = source.child("import").data
        for index, entry in enumerate(imports if isinstance(imports, list) else ()):
            place = source.place("import", index)
            name = str(entry.get("path") if isinstance(entry, dict) else entry)
            if len(chain) > MAX_DEPTH or self._count > _MOST_IMPORTS:
                self._report(place, "the stack has too many imports to follow")
                return
            if not (paths := _find(name, source.file)):
                self._report(place, f"{name} is not found near this file")
            for path in paths:
                if (real := path.resolve()) not in chain:
                    self._count += 1
                    yield from ((real, document) for document in self._documents(path, place))

    def _documents(self, path: Path, place: Place) -> list[Source]:
        if path not in self._parsed:
            try:
                self._parsed[path] = read_yaml(str(path), keep_tags=True)
            except ConfigurationError as error:
                self._parsed[path] = []
                self._report(place, f"{path} cannot be read ({error.findings[0].code})")
        return self._parsed[path]

    def _report(self, place: Place, cause: str) -> None:
        if (finding := _not_inherited(place, cause)) not in self._findings:
            self._findings.append(finding)


def _find(name: str, importer: str | None) -> list[Path]:
    """Find an imported file.

    Imports start at the folder of stacks, which is some parent of the importing file.
    """
    if importer is None or not Path(importer).is_file() or not name or Path(name).is_absolute():
        return []
    parents = list(Path(importer).resolve().parents)
    for base in parents[:1] if name.startswith(".") else parents[:-1]:
        for suffix in _SUFFIXES:
            try:
                found = (
                    sorted(base.glob(name + suffix)) if "*" in name else [base / (name + suffix)]
                )
                if files := [path for path in found if path.is_file()]:
                    return files
            except (OSError, ValueError):
                return []
    return []


def _not_inherited(place: Place, cause: str) -> Finding:
    summary = "inherited variables may be missing, and with them the tags that nodes have"
    return NOT_INHERITED.at(place, summary, cause, DESCRIBE)
