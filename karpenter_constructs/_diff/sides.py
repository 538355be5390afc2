"""One side of a comparison: its input, read as the parts that deploy objects."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from karpenter_constructs._diff.environments import (
    Key,
    Kustomization,
    Part,
    TemplateInputs,
    kustomizations,
)
from karpenter_constructs._documents.text import absolute_path, display_name, is_folder, peek
from karpenter_constructs._documents.unread import (
    NOT_READ,
    names_a_kind,
    unread_as_errors,
    without_comment_lines,
)
from karpenter_constructs._inputs.folders import YAML_SUFFIXES
from karpenter_constructs._inputs.inputs import Inputs
from karpenter_constructs._inputs.readers import BaseFile, ConfigFile, Trait
from karpenter_constructs._model.cluster_contents import (
    KUSTOMIZATION,
    ClusterContents,
    DeployedObject,
    Setting,
)
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, ConfigurationError, Finding, Place, errors_in
from karpenter_constructs._model.objects.node_class import EC2NodeClass
from karpenter_constructs._model.objects.node_pool import NodeOverlay, NodePool
from karpenter_constructs._model.plain_data import field_at
from karpenter_constructs._model.unknowns import expressions_in
from karpenter_constructs._stack.inputs import Loaded, items_of, load_argument
from karpenter_constructs._terraform.hcl.file_set import (
    CONFIGURATION_SUFFIXES,
    VARIABLE_FILE_SUFFIXES,
    automatic_variable_files,
    files_of_called_modules,
    files_of_module,
)
from karpenter_constructs._terraform.json_syntax import TerraformJson
from karpenter_constructs._terraform.json_syntax.resources import STACK_TYPES, VERSIONS_NOT_READ

if TYPE_CHECKING:
    from karpenter_constructs._diff.terraform_source import RootModules

NOTHING_READ = Code("diff/nothing-read")

Input: TypeAlias = (
    str | os.PathLike[str] | Mapping[str, Any] | NodePool | EC2NodeClass | NodeOverlay
)

_CALL = "diff"
_HASH_VERSION = "karpenter.k8s.aws/ec2nodeclass-hash-version"
_SOURCE_SUFFIXES = CONFIGURATION_SUFFIXES + VARIABLE_FILE_SUFFIXES
_OVERRIDES_NODES = re.compile(rf'"(?:{"|".join(STACK_TYPES)}|kubernetes_manifest)"|\blocals\b')


@dataclass
class Side:
    """The old or the new input. What cannot be read is an error among its findings."""

    parts: list[Part] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    with_variables: dict[str, list[Part]] = field(default_factory=dict)
    """The parts as they are with each tfvars file that Terraform loads only when told to."""
    files: set[Path] = field(default_factory=set)
    """The files that the side was read from."""
    unread_source: Mapping[str, Sequence[Finding]] = field(default_factory=dict)
    """By its text, the errors of each Terraform file that may hold a part of the stack."""
    shown_as: Callable[[str], str] = str
    """Writes the names of its files, in any text, as the user knows them."""

    @classmethod
    def of(cls, contents: ClusterContents) -> "Side":
        part = Part((), contents.objects, contents.cluster)
        return cls([part], unread_as_errors(contents.findings))


def read_sides(
    old: Input | Iterable[Input], new: Input | Iterable[Input] | None = None, *, show_values: bool
) -> tuple[Side, Side]:
    """Read both sides. With no `new`, `old` is a plan, which has both."""
    if new is None:
        return _read_plan(old)
    read = partial(read_side, show_values=show_values)
    return read(old, "old"), read(new, "new")


def read_side(
    given: Input | Iterable[Input],
    argument: str,
    *,
    may_be_empty: bool = False,
    show_values: bool = False,
) -> Side:
    """Read one side's input. A plan counts as what it leads to."""
    reader = _SideReader(given, argument, show_values)
    side, inputs = reader.side(), reader.loaded.loose
    has_content = any(each.objects or each.cluster.resources for each in side.parts)
    has_empty_list = inputs.files_with(Trait.EMPTY_LIST)
    says_none = (
        not reader.items or inputs.has(ConfigFile) or inputs.has(TerraformJson) or has_empty_list
    )
    if not (has_content or reader.has_deployers or side.findings or says_none or may_be_empty):
        cause = "it holds no NodePool, EC2NodeClass, config file or Terraform JSON"
        remedy = (
            "Check the path: a cdk.tf.json is read only if it or its own folder is named. "
            "To say that there are no pools, give a List with `items: []`."
        )
        summary = f"there is nothing to compare on the {argument} side"
        side.findings.append(reader.nothing_read(summary, cause, remedy))
    return side


def _read_plan(given: Input | Iterable[Input]) -> tuple[Side, Side]:
    """Read both sides from a plan. Raises ConfigurationError for anything but one plan."""
    reader = _SideReader(given, "old", show_values=False)
    match reader.loaded.loose.of(TerraformJson):
        case [TerraformJson(before=ClusterContents() as before)]:
            new = reader.side()
            return Side.of(before), replace(new, parts=[replace(e, key=()) for e in new.parts])
    cause = "one input alone has to be the output of `terraform show -json` for a saved plan"
    remedy = "Give a plan, or the old and the new input, or --base and a git revision."
    not_a_plan = reader.nothing_read("this is not a plan", cause, remedy)
    raise ConfigurationError([*errors_in(reader.loaded.loose.findings), not_a_plan])


class _SideReader:
    def __init__(self, given: object, argument: str, show_values: bool) -> None:
        items = [item for item, _ in items_of(given, "")]
        self.items, self._argument, self._show_values = items, argument, show_values
        paths = [os.fspath(each) for each in items if isinstance(each, str | os.PathLike)]
        self._named = {absolute_path(each) for each in paths if not is_folder(each)}
        self._folders = [absolute_path(each) for each in paths if is_folder(each)]
        tops = [*self._folders, *(each.parent for each in self._named)]
        self._top = Path(os.path.commonpath(tops)) if tops else Path.cwd()
        self.loaded = self._load(items)
        self.has_deployers = False

    def nothing_read(self, summary: str, cause: str, remedy: str) -> Finding:
        place = Place(construct=_CALL, path=self._argument)
        if self.items and isinstance(self.items[0], str | os.PathLike):
            place = Place(file=display_name(os.fspath(self.items[0])))
        return NOTHING_READ.at(place, summary, cause, remedy)

    def side(self) -> Side:
        inputs = self.loaded.everything()
        bases = (Path(each.name) for each in self.loaded.loose.of(BaseFile))
        side = Side(files={*inputs.files, *bases})
        # These are compared all the same: by their hidden values, or as unknown.
        not_shown = [f for each in inputs.of(TerraformJson) for f in each.after.not_shown]
        side.findings = unread_as_errors(f for f in inputs.findings if f not in not_shown)
        for stack in self.loaded.stacks:
            from karpenter_constructs._diff import config_files

            objects = list(map(self._with_file, config_files.objects_of(stack)))
            cluster = config_files.cluster_of(stack)
            part = Part(self._key(stack.source.file), objects, cluster)
            side.parts.append(_with_neighbours(part, stack.source.file))
            side.findings += config_files.argument_errors(stack)
        for each in inputs.of(TerraformJson):
            file = next((e.place.file for e in each.after.cluster.resources.values()), None)
            part = Part(self._key(file)[:-1], each.after.objects, each.after.cluster)
            is_configuration = part.cluster.form == "Terraform JSON"
            side.parts.append(_with_neighbours(part, file) if is_configuration else part)
        self._add_source_and_manifests(side)
        if inputs.variables:
            lookups = {
                f"var.{each.name}": {"lookup": Setting(each.description, Place())}
                for each in inputs.variables
            }
            for part in side.parts:
                definitions = {**lookups, **part.cluster.definitions}
                part.cluster = replace(part.cluster, definitions=definitions)
        # The readers' other warnings are for `check` to give: they say nothing about the change.
        side.findings = [
            f for f in side.findings if f.severity == "error" or f.code == VERSIONS_NOT_READ.name
        ]
        return side

    def _load(self, items: list[Any]) -> Loaded:
        place = Place(construct=_CALL, path=self._argument)
        return load_argument(
            items, place, extra=True, is_compared=True, shows_values=self._show_values
        )

    def _add_source_and_manifests(self, side: Side) -> None:
        """Add what is in Terraform source, in kustomizations, and in no file that deploys it."""
        inputs = self.loaded.loose
        named = [str(each) for each in self._named if each.name.endswith(VARIABLE_FILE_SUFFIXES)]
        roots, source, loose = self._terraform_source(inputs, named)
        entries, templates = kustomizations(side.files), TemplateInputs(side.files)
        loose = [replace(e, unproven=templates.of(p)) if (p := _path_of(e)) else e for e in loose]
        self.has_deployers = bool(entries) or any(
            each.name.endswith(CONFIGURATION_SUFFIXES) for each in side.files - self._named
        )
        side.parts += source
        side.unread_source = roots.unread if roots is not None else {}
        side.findings += (each for root in (roots or {}).values() for each in root.findings)
        for each in entries:
            side.parts.append(self._kustomized(each, loose, side))
        taken = {file for each in entries for file in (*each.files, *each.others)}
        kustomized = {file.parent for each in entries for file in each.others}
        loose = [each for each in loose if _path_of(each) not in taken]
        loose = [e for e in loose if (path := _path_of(e)) is None or path.parent not in kustomized]
        side.parts += self._plain_parts(loose, side.parts)
        if roots and not named:
            self._add_variable_files(side, roots, source)

    def _terraform_source(
        self, inputs: Inputs, variable_files: list[str]
    ) -> "tuple[RootModules | None, list[Part], list[DeployedObject]]":
        """The root modules, their parts, and the objects that are in none of them."""
        in_json = {id(e.document) for each in inputs.of(TerraformJson) for e in each.after.objects}
        objects = [each for each in _plain_objects(inputs) if id(each.document) not in in_json]
        paths = sorted(inputs.files)
        files = [os.path.relpath(e) for e in paths if e.name.endswith(CONFIGURATION_SUFFIXES)]
        # A file that is named alone still belongs to its module, and to those that it calls.
        folders = {Path(file).parent for file in files if absolute_path(file) in self._named}
        files = sorted({*files, *(each for folder in folders for each in files_of_module(folder))})
        files += files_of_called_modules(files, map(str, folders)) if folders else ()
        if not files:
            return None, [], list(map(self._with_file, objects))
        from karpenter_constructs._diff.terraform_source import RootModules, split_address

        roots = RootModules(files, variable_files, self._top)
        used = [(each.document, _uses_of(each.document)) for each in objects]
        for document, uses in used:
            for use in (each for each in uses if each.resource):
                names = roots[split_address(use.expression.module)[0]].object_names
                names[use.expression.module, use.resource] = document.name
        parts: dict[Key, Part] = {}

        def part_of(folder: Path, calls: tuple[str, ...] = ()) -> Part:
            key = (*self._key(folder), *calls)
            return parts.setdefault(key, Part(key))

        loose: list[DeployedObject] = []
        for each, (document, uses) in zip(objects, used, strict=True):
            for use in uses:
                folder, calls = split_address(use.expression.module)
                deployed = self._with_file(roots[folder].deployed(document, use))
                # What may or may not be applied can be one of several alternatives with one name.
                calls += (use.resource or document.title,) if use.repeats else ()
                part_of(folder, calls).objects.append(deployed)
            if not uses:
                applied = ((folder, root.applier_of(each)) for folder, root in roots.items())
                owner, found = next((pair for pair in applied if pair[1].owner), (None, each))
                (part_of(owner).objects if owner else loose).append(self._with_file(found))
        for folder, root in roots.items():
            for calls, settings in root.settings():
                part_of(folder, calls).cluster = settings
        return roots, list(parts.values()), loose

    def _kustomized(self, entry: Kustomization, loose: list[DeployedObject], side: Side) -> Part:
        listed = set(entry.files)
        objects = [each for each in loose if _path_of(each) in listed]
        outside = (os.path.relpath(each) for each in entry.files if each not in side.files)
        if unread := [each for each in outside if names_a_kind(peek(each))]:
            inputs = self._load(unread).loose
            objects += map(self._with_file, _plain_objects(inputs))
            side.findings += unread_as_errors(inputs.findings)
        # A patch is compared as text, so its reader need not take it for an object.
        side.findings = [
            f for f in side.findings if not f.file or absolute_path(f.file) not in entry.others
        ]
        folders = {each.parent for each in entry.others}
        if objects or any((path := _path_of(each)) and path.parent in folders for each in loose):
            side.findings += entry.errors
        objects = [
            replace(each, owner=KUSTOMIZATION, unproven={**each.unproven, **entry.transformers})
            for each in objects
        ]
        return Part(self._key(entry.folder), objects)

    def _plain_parts(self, objects: list[DeployedObject], deployers: list[Part]) -> Iterator[Part]:
        """One part for each folder. Files that the user named are one set, wherever they are."""
        deployed: dict[Key, set[str]] = defaultdict(set)
        for part in deployers:
            is_config = part.cluster.form == "config file"
            if is_config or any(each.owner for each in part.objects):
                key = part.key[:-1] if is_config else part.key
                deployed[key] |= {each.document.title for each in part.objects}
        parts: dict[Key, Part] = {}
        for each in objects:
            key = Path(each.file).parts if each.file else ()
            # A folder's templates and tfvars files can be alternatives.
            is_plain = (each.file or "").lower().endswith(YAML_SUFFIXES)
            key = key[:-1] if is_plain else key
            above = [titles for at, titles in deployed.items() if key[: len(at)] == at]
            if not (each.file and each.document.title in deployed.get(key, ())):
                is_stray = bool(above) and is_plain
                parts.setdefault(key, Part(key)).objects.append(replace(each, is_stray=is_stray))
        yield from parts.values()

    def _add_variable_files(self, side: Side, roots: "RootModules", source: list[Part]) -> None:
        with_pools = {_path_of(each) for part in side.parts for each in part.objects}
        for folder, root in list(roots.items()):
            declared = {each.address[-1] for each in root.tracer.blocks((), "variable")}
            is_given = any(map(folder.is_relative_to, self._folders))
            key = self._key(folder)
            own = [each for each in source if each.key[: len(key)] == key]
            for file, values in root.tracer.variable_files.items():
                path = absolute_path(file)
                is_automatic = path in automatic_variable_files(folder)
                if is_automatic or path in with_pools or declared.isdisjoint(values or declared):
                    continue
                given = [os.path.relpath(folder)] if is_given else self.items
                # Terraform takes a blank file, and then uses the defaults.
                inputs = self._load([*given, file] if values != {} else given).loose
                _, parts, _ = self._terraform_source(inputs, [file])
                others = [each for each in side.parts if not any(each is part for part in own)]
                side.with_variables["/".join(self._key(file))] = [*others, *parts]
                # Without its tfvars, a module may lack the values that its objects are made of.
                side.findings = [f for f in side.findings if not _is_unread_source(f, inputs)]
                found = unread_as_errors(inputs.findings)
                side.findings += (f for f in found if (f.file or "").endswith(_SOURCE_SUFFIXES))

    def _key(self, path: str | Path | None) -> Key:
        return Path(os.path.relpath(absolute_path(path), self._top)).parts if path else ()

    def _with_file(self, each: DeployedObject) -> DeployedObject:
        path = _path_of(each) if self._folders else None
        is_found = path is not None and path not in self._named
        return replace(each, file="/".join(self._key(path))) if is_found else each


def _with_neighbours(part: Part, file: str | None) -> Part:
    """A config file or a cdk.tf.json, with what the Terraform files beside it say."""
    if not file:
        return part
    folder, cluster = Path(file).parent, part.cluster
    unproven, definitions = dict(cluster.unproven), dict(cluster.definitions)
    texts = {each: peek(str(each)) for each in sorted(folder.glob("*override.tf*"))}
    overrides = {each: text for each, text in texts.items() if _OVERRIDES_NODES.search(text)}
    unproven[f"the override files beside the {cluster.form}"] = Setting(
        [without_comment_lines(text).split() for text in overrides.values()] or None,
        Place(file=str(next(iter(overrides), file))),
    )
    settings = [cluster.kubernetes_version, cluster.karpenter_version, *unproven.values()]
    written = repr([[each.spec for each in part.objects], settings, cluster.resources, definitions])
    if expressions := sorted(expressions_in(written, variables_only=cluster.form == "config file")):
        from karpenter_constructs._terraform.hcl.tracing import Tracer

        tracer = Tracer(folder)
        for each in expressions:
            # A config file and its output are in different folders, with different neighbours.
            reached = {f"{cluster.form}: {k}": v for k, v in tracer.reached(each).items()}
            definitions[each] = {**definitions.get(each, {}), **reached}
    return replace(part, cluster=replace(cluster, unproven=unproven, definitions=definitions))


def _is_unread_source(finding: Finding, inputs: Inputs) -> bool:
    file = finding.file or ""
    is_source = file.endswith(CONFIGURATION_SUFFIXES) and absolute_path(file) in inputs.files
    return is_source and finding.code == NOT_READ.name and finding not in inputs.findings


def _path_of(each: DeployedObject) -> Path | None:
    file = each.document.place("kind").file
    return absolute_path(file) if file else None


def _uses_of(document: Document) -> Any:
    """The Terraform blocks that have the object, or the map that it was converted from."""
    return getattr(document.source, "uses", ())


def _plain_objects(inputs: Inputs) -> Iterator[DeployedObject]:
    """One with a status is from a dump. Its document lacks what Karpenter wrote on it."""
    dumped = (Document(each.data, each) for each in inputs.live_objects)
    live = {each.title: field_at(each.body, "metadata", "annotations") for each in dumped}
    for document in inputs.documents:
        version = field_at(live.get(document.title), _HASH_VERSION)
        yield DeployedObject(document, is_live=document.title in live, hash_version=version)
