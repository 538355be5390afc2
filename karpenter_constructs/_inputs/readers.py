"""Read one file as what `classify` says that it is, and account for all that it holds.

A shape's reader is imported when that shape turns up: plain manifests need none of the others.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from karpenter_constructs._documents import manifests, syntax, unread
from karpenter_constructs._documents.manifests import UnparsedFile
from karpenter_constructs._documents.source import Layers, Source
from karpenter_constructs._documents.substitution import given_by_user, substituted
from karpenter_constructs._documents.text import (
    display_name,
    peek,
    read_text,
)
from karpenter_constructs._documents.unread import NOT_READ, LeftOut, not_read
from karpenter_constructs._documents.yaml_documents import documents_in
from karpenter_constructs._documents.yaml_text import refuse_tags
from karpenter_constructs._inputs.classify import (
    DATA_SUFFIXES,
    POOL_MAPS,
    REQUIRED_CONFIG_KEYS,
    Purpose,
    Shape,
    Syntax,
    applied_by_terraform,
    chart_values,
    classify,
    classify_unused,
    is_like_extends,
    is_pool_map,
    is_surely_a_config,
    is_whole_config,
    may_install_karpenter,
    misplaced_pools,
    named_in_vain,
    refuse_near_misses,
    shape_of,
)
from karpenter_constructs._inputs.extends import with_bases
from karpenter_constructs._inputs.folders import Found
from karpenter_constructs._migration.conversion import ClusterFacts, Conversion, LookupVariable
from karpenter_constructs._model.cluster_contents import Setting
from karpenter_constructs._model.codes import entry_of
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, ConfigurationError, Finding, Place
from karpenter_constructs._model.wording import nearest, suggestion
from karpenter_constructs._terraform import json_syntax
from karpenter_constructs._terraform.hcl.file_set import FileSet
from karpenter_constructs._terraform.json_syntax import TerraformJson

NO_OBJECT = Code("input/no-object")

# Past this size, a file of another type is taken for an archive or a program and is not opened.
_LARGEST_SCRIPT = 4 * 2**20


class Trait(Enum):
    """What a file says beyond its objects."""

    EMPTY_LIST = auto()
    """It says that there are no objects, as `kubectl get` does."""
    EMPTY_DEFAULT = auto()
    """A Terraform variable was left at a default such as "", which callers replace."""
    CONDITION = auto()
    """It is a template with an `if`, so its objects may be alternatives."""


class ConfigFile(NamedTuple):
    """A config file, merged with the files that it extends. `_stack` reads it."""

    source: Source


class BaseFile(NamedTuple):
    """A file that a config file extends."""

    name: str


class ReleaseFile(NamedTuple):
    """A Terraform file that may install Karpenter. Parsing is slow, so it is done on request."""

    name: str
    text: str
    terraform: FileSet

    def versions(self) -> Iterator[Setting]:
        """The version of each release. At a fault, the last is None, with the fault's place."""
        from karpenter_constructs._terraform.hcl.reader import TerraformFile

        try:
            yield from TerraformFile(self.text, self.name, self.terraform).karpenter_versions()
        except ConfigurationError as error:
            fault = error.findings[0]
            yield Setting(None, Place(file=fault.file or self.name, line=fault.line))


Content = ConfigFile | BaseFile | ReleaseFile | TerraformJson | Source | UnparsedFile | LeftOut
"""What a file holds that is no pool, class or overlay. A `Source` is an object of another kind."""
Part = Document | Finding | LookupVariable | Trait | Content


@dataclass(frozen=True, kw_only=True)
class Options:
    """What holds for all the files of one call."""

    purpose: Purpose
    facts: ClusterFacts
    substitute: Mapping[str, str]
    by_argocd: bool = False


def read_file(file: Found, options: Options, terraform: FileSet) -> list[Part]:
    """All that one file holds, in its order. What cannot be read becomes a finding."""
    reader = _FileReader(file, options, terraform)
    try:
        reader.read()
    except ConfigurationError as error:
        reader.parts += error.findings
    return [*reader.parts, Trait.EMPTY_DEFAULT] if terraform.has_empty_defaults else reader.parts


def read_object(source: Source, options: Options) -> Iterator[Part]:
    """A pool, class or overlay, with the placeholders that have values filled in."""
    is_deployed = options.purpose is Purpose.DEPLOY
    if is_deployed:
        yield from manifests.old_owner_marks(source)
    unescapes = is_deployed and bool(given_by_user(options.substitute))
    filled_in = substituted(source, options.substitute, unescapes=unescapes)
    yield Document(filled_in.data, filled_in)


def release_in(file: Found, text: str, terraform: FileSet) -> list[ReleaseFile]:
    return [ReleaseFile(file.path, text, terraform)] if may_install_karpenter(file, text) else []


def terraform_parts(read: TerraformJson) -> list[Part]:
    shown = (each.document for each in read.after.objects if each.is_shown)
    return [read, *shown, *read.after.findings, *read.after.not_shown]


def unread_files(parts: Iterable[Part]) -> set[str | None]:
    """The files that could not be read, in whole or in part."""
    return {
        each.file
        for each in parts
        if isinstance(each, Finding)
        if each.code == NOT_READ.name
        or (each.severity == "error" and entry_of(each.code).is_about_text)
    }


class _FileReader:
    """Reads one file. Every method adds to `parts`, and may raise ConfigurationError."""

    def __init__(self, file: Found, options: Options, terraform: FileSet) -> None:
        self.parts: list[Part] = []
        self._file, self._name = file, display_name(file.path)
        self._options, self._terraform = options, terraform
        self._is_deployed = options.purpose is Purpose.DEPLOY

    def read(self) -> None:
        file = self._file
        text = read_text(file.path) if file.is_named else self._text_to_search()
        self.parts += release_in(file, text, self._terraform)
        match kind := classify(file, self._options.purpose, text):
            case Finding() | LeftOut():
                self.parts.append(kind)
            case Syntax.RELATED_YAML | Syntax.OTHER_YAML | Syntax.UNRELATED_DATA:
                self._search(kind, text)
            case Syntax():
                self._read_as(kind, text if file.is_named else read_text(file.path))

    def _text_to_search(self) -> str:
        """The text of a file that was found in a folder, and so may be of any type."""
        file = self._file
        if file.problem:
            return ""
        if file.path.lower().endswith(DATA_SUFFIXES) and not file.is_ignored:
            return peek(file.path)
        with suppress(ConfigurationError, OSError):
            if os.path.getsize(file.path) <= _LARGEST_SCRIPT:  # noqa: PTH202
                return peek(file.path)
        return ""

    def _search(self, kind: Syntax, text: str) -> None:
        self.parts += misplaced_pools(text, self._name)
        if not self._is_deployed:
            self.parts += chart_values(text, self._name)
        if kind is Syntax.OTHER_YAML:
            self.parts.append(UnparsedFile(self._name, manifests.kinds_named_in(text)))
        elif kind is Syntax.RELATED_YAML:
            with suppress(ConfigurationError):
                self._read_yaml(read_text(self._name), kind)

    def _read_as(self, kind: Syntax, text: str) -> None:
        if kind is Syntax.TERRAFORM_JSON and (read := json_syntax.read_text(text, self._name)):
            self.parts += terraform_parts(read)
            return
        used, unused = False, list[Place]()
        if kind is Syntax.HCL:
            self._read_hcl(text)
        else:
            used, unused = self._read_yaml(text, kind)
        if not unread_files(self.parts):
            self.parts += misplaced_pools(text, self._name)
        if self._is_deployed and kind is Syntax.HCL:
            self.parts += applied_by_terraform(text, self._name)
        if self._gave_nothing():
            self._account_for(kind, text)
        if unread_files(self.parts):
            return
        if self._is_deployed and kind is not Syntax.HCL and (unused or not used):
            self.parts.append(_no_object(unused[0] if unused else Place(file=self._name)))
        elif not used and self._gave_nothing():
            self.parts += named_in_vain(self._file, kind)

    def _gave_nothing(self) -> bool:
        return not any(isinstance(e, Document | Finding | ConfigFile | LeftOut) for e in self.parts)

    def _account_for(self, kind: Syntax, text: str) -> None:
        others = [each for each in self.parts if isinstance(each, Source)]
        if verdict := classify_unused(self._name, kind, text, others):
            self.parts.append(verdict)
        if not (self._is_deployed or isinstance(verdict, Finding)):
            self.parts += chart_values(text, self._name)

    def _read_yaml(self, text: str, kind: Syntax) -> tuple[bool, list[Place]]:
        """Whether a reader took any document, and the places of those that none took."""
        used, unused = False, []
        may_embed = unread.declares_an_object(text)
        if may_embed and unread.has_template_condition(text):
            self.parts.append(Trait.CONDITION)
        for each in documents_in(
            text,
            self._name,
            is_named=self._file.is_named,
            is_deployed=self._is_deployed,
            is_template=kind is Syntax.TEMPLATE,
        ):
            if isinstance(each, Finding):
                self.parts.append(each)
                continue
            shape = shape_of(each.data)
            try:
                is_taken = self._read_document(each, shape)
            except ConfigurationError as error:
                self.parts += error.findings
                continue
            used |= is_taken
            unused += [] if is_taken else [each.place()]
            if may_embed and shape not in (Shape.CONFIG, Shape.POOL_MAP):
                self.parts += _embedded_objects(each)
        return used, unused

    def _read_document(self, source: Source, shape: Shape | None) -> bool:
        """Whether the document is one that we know."""
        match shape:
            case Shape.MANIFEST:
                return self._read_manifests(source)
            case Shape.CONFIG:
                return self._read_config(source)
            case Shape.ATMOS_STACK:
                return self._read_atmos_stack(source)
            case Shape.POOL_MAP:
                key = next(key for key in POOL_MAPS if key in source.data)
                if is_ours := is_pool_map(source.data[key], self._file):
                    self._read_pool_map(key, source)
                return is_ours
        if self._file.is_named:
            refuse_near_misses(source)
        if isinstance(source.data, dict):
            _refuse_misspelt_config(source)
        return shape is Shape.ATMOS_FRAGMENT and not self._file.is_named

    def _read_manifests(self, source: Source) -> bool:
        objects = list(manifests.objects_in(source))
        if source.child("items").data == []:
            self.parts.append(Trait.EMPTY_LIST)
        if self._is_deployed:
            self.parts += manifests.undelivered(source)
        for each in () if self._is_deployed else objects:
            if each.data.get("status") or not manifests.is_karpenters(each.data):
                self.parts.append(each)
            if manifests.is_foreign_class(each.data):
                is_auto_mode = each.data["kind"] == "NodeClass"
                what = "Auto Mode NodeClass" if is_auto_mode else str(each.data["kind"])
                self.parts.append(LeftOut(each.file or "", what))
        for each in manifests.karpenter_objects(source):
            refuse_tags(source)
            self.parts += read_object(each, self._options)
        # A Status is what the API server sends in place of an object.
        return not self._is_deployed or any(
            manifests.is_karpenters(each.data) or (each.data.get("kind") or "Status") != "Status"
            for each in objects
        )

    def _read_config(self, source: Source) -> bool:
        is_named = self._file.is_named
        is_ours = is_surely_a_config(source.data, self._file)
        # A folder of manifests may hold the config file that lists it, with its bases.
        is_beside_manifests = self._is_deployed and not is_named
        try:
            config, bases = with_bases(source)
        except ConfigurationError:
            if is_ours and not is_beside_manifests:
                raise
            return is_ours
        is_whole = is_whole_config(config.data)
        if is_beside_manifests:
            self.parts += map(BaseFile, bases)
        elif is_whole or (is_ours and is_named):
            self.parts += (ConfigFile(config), *map(BaseFile, bases))
        else:
            _refuse_misspelt_config(config)
            if is_ours:
                self.parts.append(LeftOut(self._name, "partial config file"))
        return is_whole or is_ours

    def _read_atmos_stack(self, source: Source) -> bool:
        from karpenter_constructs._migration.cloudposse.atmos import read_atmos_stack

        stack = read_atmos_stack(source, is_deployed=self._is_deployed)
        self.parts += stack.findings
        for variables in stack.components.values():
            self._add_component(variables)
        return bool(stack.components) or not (self._is_deployed and self._file.is_named)

    def _read_pool_map(self, key: str, source: Source) -> None:
        if key == "node_pools":
            self._add_component(source)
            return
        from karpenter_constructs._migration.sak import read_module

        refuse_tags(source)
        options = self._options
        self._add(read_module(source, options.facts, by_argocd=options.by_argocd))

    def _add_component(self, variables: Source | Layers) -> None:
        from karpenter_constructs._migration.cloudposse.component import read_component

        # Deployed, a class keeps the role and subnets that it had: others would replace nodes.
        keeps_lookups = self._options.purpose is not Purpose.CHECK
        component = read_component(variables, None if keeps_lookups else self._options.facts)
        self._add(component.conversion)

    def _add(self, converted: Conversion) -> None:
        self.parts += (*converted.documents, *converted.findings, *converted.variables)

    def _read_hcl(self, text: str) -> None:
        from karpenter_constructs._migration.cloudposse.component import Vars
        from karpenter_constructs._migration.sak import ModuleVariables
        from karpenter_constructs._terraform.hcl.reader import TerraformFile

        terraform = TerraformFile(text, self._name, self._terraform)
        # A deployed set takes no objects from Terraform files: Terraform applies those itself.
        for found in () if self._is_deployed else terraform.manifests():
            if isinstance(found, Source):
                self._read_manifests(found)
            else:
                self.parts.append(found)
        for key, record in (("node_pools", Vars), ("provisioners", ModuleVariables)):
            # A tfvars file holds the other variables of its root module too.
            for variables in terraform.variables(key, record.names()):
                if is_pool_map(variables.data[key], self._file):
                    self._read_pool_map(key, variables)
            for arguments in terraform.calls(key):
                self._read_pool_map(key, arguments)


def _no_object(place: Place) -> Finding:
    return NO_OBJECT.at(
        place,
        "there is no object here to deploy",
        "if a pool was here, as in a file that is cut short, the apply would delete it",
        "Restore the file, or remove it from the manifests.",
    )


def _embedded_objects(source: Source) -> Iterator[Finding]:
    is_manifest = manifests.is_manifest(source.data)
    for each in manifests.objects_in(source) if is_manifest else [source]:
        if is_manifest and manifests.is_karpenters(each.data):
            continue
        for path in manifests.embedded_objects(each):
            cause = "the object is a part of another tool's input, which may change it"
            remedy = "Pass what that tool renders, such as the output of `helm template`."
            if not path:
                cause, remedy = "this is not a Kubernetes object", "Check apiVersion and kind."
            yield not_read(each.place(*path), cause, remedy)


def _refuse_misspelt_config(source: Source) -> None:
    """Raise if this would be a whole config file, but for misspelt keys."""
    meant = {key: "extends" for key in source.data if key != "extends" and is_like_extends(key)}
    for key in meant:
        mended = replace(source, data={**source.data, "extends": source.data[key]})
        with suppress(ConfigurationError):
            source = with_bases(mended).source
    missing = REQUIRED_CONFIG_KEYS - source.data.keys()
    if len(missing) == len(REQUIRED_CONFIG_KEYS):
        return
    others = (k for k in source.data if k not in {*REQUIRED_CONFIG_KEYS, "kubernetes_version"})
    meant |= {key: guess for key in others if (guess := nearest(key, missing, cutoff=0.75))}
    if meant and missing <= set(meant.values()):
        raise ConfigurationError(
            syntax.unknown_key(source.place(key), key, suggestion(guess))
            for key, guess in meant.items()
        )
