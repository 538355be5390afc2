"""Files, folders and standard input, in any shape that we know, as v1 documents."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TypeVar

from karpenter_constructs._documents import manifests, text
from karpenter_constructs._documents.manifests import UnparsedFile
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.syntax import NOT_EVALUABLE
from karpenter_constructs._documents.text import absolute_path
from karpenter_constructs._documents.unread import IGNORE_FILE, NOT_READ, unread_as_errors
from karpenter_constructs._inputs import folders, readers
from karpenter_constructs._inputs.classify import UNUSED_FILE, Purpose, is_whole_config
from karpenter_constructs._inputs.readers import BaseFile, ConfigFile, Content, Options, Part, Trait
from karpenter_constructs._migration.conversion import ClusterFacts, Conversion, LookupVariable
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, Finding, Place, errors_in
from karpenter_constructs._model.plain_data import deep_merge
from karpenter_constructs._terraform.hcl.file_set import (
    CONFIGURATION_SUFFIXES,
    FileSet,
    TerraformOptions,
    files_of_called_modules,
    files_of_module,
    text_or_nothing,
)
from karpenter_constructs._terraform.json_syntax import CONFIG_FILE, TerraformJson

SEVERAL_CONFIGS = Code("config/several")

_OF_AN_UNUSED_FILE = (readers.NO_OBJECT.name, UNUSED_FILE.name)

_Content = TypeVar("_Content", bound=Content)


@dataclass
class Inputs(Conversion):
    """The pools, classes and overlays of some files as a `Conversion`, and what else they hold."""

    files: dict[Path, set[Trait]] = field(default_factory=dict)
    contents: list[Content] = field(default_factory=list)

    def add(self, parts: Iterable[Part], file: Path | None = None) -> None:
        """Add what a reader found. Data from Python has no `file`."""
        traits = self.files.setdefault(file, set()) if file else set()
        for part in parts:
            match part:
                case Document():
                    self.documents.append(part)
                case Finding():
                    self.findings.append(part)
                case LookupVariable():
                    self.variables.append(part)
                case Trait():
                    traits.add(part)
                case _:
                    self.contents.append(part)

    def include(self, other: "Inputs") -> None:
        self.extend(other)
        self.files |= other.files
        self.contents += other.contents

    def of(self, kind: type[_Content]) -> list[_Content]:
        return [each for each in self.contents if isinstance(each, kind)]

    def has(self, kind: type[Content]) -> bool:
        return any(isinstance(each, kind) for each in self.contents)

    def files_with(self, trait: Trait) -> set[Path]:
        return {file for file, traits in self.files.items() if trait in traits}

    @property
    def unread_files(self) -> set[str | None]:
        return readers.unread_files(self.findings)

    @property
    def live_objects(self) -> list[Source]:
        """The pools, classes and overlays that have a `status`, as those of a cluster's dump do."""
        with_status = (each for each in self.of(Source) if each.data.get("status"))
        return [each for each in with_status if manifests.is_karpenters(each.data)]

    def objects_of_kind(self, *kinds: str) -> list[Source]:
        """Every object of these kinds, also from files that have nothing to do with Karpenter."""
        files = (each for each in self.of(UnparsedFile) if not each.kinds.isdisjoint(kinds))
        every = (*self.of(Source), *(found for each in files for found in each.objects))
        return [each for each in every if each.data.get("kind") in kinds]

    def has_kind(self, *kinds: str) -> bool:
        """Like `objects_of_kind`, but it parses no file."""
        return any(each.data.get("kind") in kinds for each in self.of(Source)) or any(
            not each.kinds.isdisjoint(kinds) for each in self.of(UnparsedFile)
        )


def read_inputs(
    paths: Sequence[str],
    *,
    cluster_name: str | None = None,
    role: str | None = None,
    substitute: Mapping[str, str] | None = None,
    is_compared: bool = False,
    skips_empty_defaults: bool = False,
    shows_values: bool = False,
    deployed_by: Callable[[Source], Collection[Path]] = lambda config: (),
) -> Inputs:
    """Read every path. What cannot be read becomes a finding; nothing is raised.

    Args:
        paths: Files, folders, and `-` for standard input.
        cluster_name: For the selectors of converted classes; by default a placeholder.
        role: For converted classes that name none; by default a placeholder.
        substitute: Values for the `${NAME}` placeholders of manifests.
        is_compared: Keep what an Atmos file looks up as variables, as `synth` does.
        skips_empty_defaults: Take a root module's variable as unknown if its default is empty.
        shows_values: Evaluate Terraform's sensitive variables, which are otherwise unknown.
        deployed_by: The files that a config file lists. They count as its own, and are left out.
    """
    facts = ClusterFacts.by_discovery(cluster_name, role)
    purpose = Purpose.COMPARE if is_compared else Purpose.CHECK
    by_file = _read_files(
        paths,
        Options(purpose=purpose, facts=facts, substitute=substitute or {}),
        TerraformOptions(skips_empty_defaults, shows_sensitive=shows_values),
    )
    configs = [config.source for each in by_file.values() for config in each.of(ConfigFile)]
    deployed = {file for config in configs for file in deployed_by(config)}
    loose = (
        each
        for file, each in by_file.items()
        if each.has(ConfigFile) or file not in deployed
        # Terraform's JSON beside a config file is its copy.
        if not (configs and each.has(TerraformJson))
    )
    return _joined(loose, facts)


def read_for_deploying(
    given: Sequence[str | Source],
    facts: ClusterFacts,
    substitute: Mapping[str, str],
    *,
    by_argocd: bool = False,
    config_files: Iterable[str | None] = (),
) -> Inputs:
    """Paths and manifests for a construct. What the inputs look up stays a Terraform variable.

    An ignore file beside one of the `config_files` applies to the folders among `given`.
    """
    options = Options(
        purpose=Purpose.DEPLOY, facts=facts, substitute=substitute, by_argocd=by_argocd
    )
    paths = [each for each in given if isinstance(each, str)]
    tops = {str(Path(file).parent) for file in config_files if file}
    by_file = _read_files(paths, options, TerraformOptions(shows_sensitive=True), tops)
    sources = [each for each in by_file if each.name.endswith(CONFIGURATION_SUFFIXES)]
    if any(map(_mentions_sensitive, {each.parent for each in sources})):
        withheld = _read_files(paths, options, TerraformOptions(skips_user_data=True), tops)
        for file in sources:
            if _shows_sensitive(by_file[file], withheld.get(file, by_file[file])):
                by_file[file] = _refused_as_sensitive(file)
    from_python = Inputs()
    for source in given:
        if isinstance(source, Source):
            from_python.add(readers.read_object(source, options))
    inputs = _joined([*by_file.values(), from_python], facts)
    inputs.findings += (another_cluster(each.source) for each in inputs.of(ConfigFile))
    return inputs


def _mentions_sensitive(folder: Path) -> bool:
    files = (each for each in folder.glob("[!.#]*.t*") if each.is_file())
    names = (*CONFIGURATION_SUFFIXES, ".tf.json")
    return any("sensitive" in text.peek(str(each)) for each in files if each.name.endswith(names))


def _shows_sensitive(shown: Inputs, withheld: Inputs) -> bool:
    """Whether sensitive values change what may be printed: an error, or a field but user data."""
    errors = (each for each in errors_in(shown.findings) if each not in withheld.findings)
    if any(e.code != NOT_EVALUABLE.name and "user_data" not in e.path for e in errors):
        return True
    first, second = (
        [deep_merge(each.body, {"spec": {"userData": None}}) for each in inputs.documents]
        for inputs in (shown, withheld)
    )
    return bool(first) and first != second


def _refused_as_sensitive(file: Path) -> Inputs:
    finding = NOT_READ.at(
        Place(file=text.display_name(os.path.relpath(file))),
        "a sensitive value reaches these pools outside their user data",
        "it would be written into cdk.tf.json, and printed by diff",
        "If it is no secret, do not mark it as sensitive. Otherwise list the output of "
        "`karpenter-constructs convert`, with a sensitive variable of the stack in its place.",
    )
    return Inputs(files={file: set()}, findings=unread_as_errors([finding]))


def _read_files(
    paths: Sequence[str],
    options: Options,
    terraform_options: TerraformOptions,
    ignore_from: Collection[str] = (),
) -> dict[Path, Inputs]:
    """Read each file once. A file that is named is read even if a folder's walk would skip it."""
    is_deployed = options.purpose is Purpose.DEPLOY
    in_folder = {
        path: folders.files_in(path, ignore_from)
        for path in paths
        if path != text.STANDARD_INPUT and text.is_folder(path)
    }
    named_files = [path for path in paths if path not in in_folder]
    walked = [each.path for found in in_folder.values() for each in found if not each.is_ignored]
    called = [] if is_deployed else list(files_of_called_modules(walked, in_folder))
    terraform = FileSet(named_files, (*walked, *called), terraform_options)
    outputs = () if is_deployed else (f"{folder}/{CONFIG_FILE}" for folder in in_folder)
    named = set(map(absolute_path, (*named_files, *outputs)))
    by_file: dict[Path, Inputs] = {}
    for path in (*paths, *called):
        for found in in_folder.get(path, [folders.Found(path)]):
            if (key := absolute_path(found.path)) in by_file:
                continue
            file = folders.Found(found.path, is_named=True) if key in named else found
            inputs = by_file[key] = Inputs()
            parts = readers.read_file(file, options, terraform)
            inputs.add(parts, absolute_path(text.display_name(file.path)))
            if is_deployed:
                inputs.findings = [
                    _with_way_out(f, file) for f in unread_as_errors(inputs.findings)
                ]
    if options.purpose is Purpose.CHECK:
        _add_neighbours_releases(named_files, by_file, terraform)
        _add_called_releases([*chain(*in_folder.values())], by_file, terraform)
    for key in terraform.loaded & by_file.keys():
        by_file[key].findings = [
            f for f in by_file[key].findings if f.code not in _OF_AN_UNUSED_FILE
        ]
    bases = (base.name for each in by_file.values() for base in each.of(BaseFile))
    for base in set(map(absolute_path, bases)):
        # It is read as a part of the file that extends it, unless it is a cluster's own too.
        configs = by_file[base].of(ConfigFile) if base in by_file else []
        if not any(is_whole_config(each.source.data) for each in configs):
            by_file.pop(base, None)
    return {path: each for path, each in by_file.items() if path not in terraform.absorbed}


def _add_neighbours_releases(
    named_files: Iterable[str], by_file: Mapping[Path, Inputs], terraform: FileSet
) -> None:
    """A file that is named alone still belongs to its module, which may install Karpenter."""
    sources = (each for each in named_files if each.endswith(CONFIGURATION_SUFFIXES))
    for named in {absolute_path(each).parent: each for each in sources}.values():
        for file in files_of_module(Path(named).parent):
            if absolute_path(file) not in by_file:
                found = readers.release_in(folders.Found(file), text_or_nothing(file), terraform)
                by_file[absolute_path(named)].add(found)


def _add_called_releases(
    walked: Sequence[folders.Found], by_file: Mapping[Path, Inputs], terraform: FileSet
) -> None:
    """A module in a folder that is left out still installs Karpenter, if another calls it."""
    sources = [each for each in walked if each.path.endswith(CONFIGURATION_SUFFIXES)]
    left_out = {absolute_path(e.path) for e in sources if e.is_ignored or e.is_in_hidden_folder}
    callers = (each.path for each in sources if absolute_path(each.path) not in left_out)
    for file in files_of_called_modules(callers, ()) if left_out else ():
        if absolute_path(file) in left_out:
            found = readers.release_in(folders.Found(file), text_or_nothing(file), terraform)
            by_file[absolute_path(file)].add(found)


def _with_way_out(finding: Finding, file: folders.Found) -> Finding:
    if file.is_named or finding.code not in (
        NOT_READ.name,
        readers.NO_OBJECT.name,
        text.EMPTY.name,
    ):
        return finding
    path = Path(file.path)
    hint = f"To leave it out on purpose, add the line {path.name} to {path.parent / IGNORE_FILE}."
    return replace(finding, remedy=f"{finding.remedy} {hint}")


def _joined(parts: Iterable[Inputs], facts: ClusterFacts) -> Inputs:
    inputs = Inputs()
    for each in parts:
        inputs.include(each)
    if any(manifests.is_older(document.body) for document in inputs.documents):
        from karpenter_constructs._migration.older_apis import upgrade

        documents, inputs.documents = inputs.documents, []
        inputs.extend(upgrade(documents, facts))
    return inputs


def another_cluster(config: Source) -> Finding:
    return SEVERAL_CONFIGS.at(
        config.place(),
        "this config file is not read",
        "it describes a cluster of its own, and only one cluster can be read here",
        "Run the command once for each config file, and list only pools under manifests.",
    )
