"""The clusters that an input holds, and which of its objects something deploys.

A folder may hold several config files, root modules and kustomizations. Each is a `Part`. Parts are
compared as one cluster unless their namesakes, or their clusters, show that they are several.
"""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.text import absolute_path, peek
from karpenter_constructs._documents.unread import names_a_kind, without_comment_lines
from karpenter_constructs._documents.yaml_text import read_yaml
from karpenter_constructs._inputs.folders import KUSTOMIZATIONS, YAML_SUFFIXES
from karpenter_constructs._model.cluster_contents import (
    KUSTOMIZATION,
    ClusterContents,
    ClusterSettings,
    DeployedObject,
    Setting,
)
from karpenter_constructs._model.findings import ConfigurationError, Finding, Place
from karpenter_constructs._model.plain_data import field_at, shared_start, texts_in
from karpenter_constructs._stack.names import sha256_of

Key = tuple[str, ...]

_LISTS = ("resources", "bases", "components")
# The keys of a kustomization that cannot change a pool or a class.
_HARMLESS_KEYS = frozenset(
    {"apiVersion", "kind", "metadata", "images", "replicas", "namespace", "sortOptions"}
    | {"generatorOptions", "buildMetadata", *_LISTS}
)
# These keys are harmless too, unless a transformer of one of the other keys reads or aims them.
_FEEDS = {
    **dict.fromkeys(("configMapGenerator", "secretGenerator"), ("replacements", "vars")),
    **dict.fromkeys(("labels", "commonLabels", "commonAnnotations"), ("configurations",)),
}
_NAME_FILES = frozenset({"envs", "files", "valuesFile", "additionalValuesFiles"})
_OF_KARPENTER = re.compile(r"NodePool|EC2NodeClass")
# A remote resource cannot be read, so its address decides whether it counts.
_MAY_HOLD_POOLS = re.compile("karpenter|pool|node", re.IGNORECASE)
_KIND = re.compile(r"""\bkind["']?\s*:\s*["']?\w+\b(?![.*|(\[])""")

_ACTION = re.compile(r"\{\{(?!-? ?/\*)(?:(?!\{\{).)*?\}\}", re.DOTALL)
_HELM_VALUE = re.compile(r"\.Values((?:\.\w+)*)")
_ASSIGNMENT = re.compile(r"""(?<![\w/.-])(?<!\$\{)(\w++)["']?[:=](?=(.{0,500}))""")
_SUBSTITUTED = re.compile(r"\$\{(\w+)[}:=]")


@dataclass
class Part:
    """What one config file, root module, kustomization or plain folder deploys."""

    key: Key
    """Its path from the top of the input, and then the module calls that lead to it."""
    objects: list[DeployedObject] = field(default_factory=list)
    cluster: ClusterSettings = field(default_factory=ClusterSettings)

    @property
    def cluster_name(self) -> Any:
        return next((each.name for each in self.cluster.clusters), None)


class Environment(NamedTuple):
    """One cluster before and after. Its name is empty if the input holds no other."""

    name: str
    old: ClusterContents
    new: ClusterContents


def environments(old: Sequence[Part], new: Sequence[Part]) -> Iterator[Environment]:
    old = _with_new_keys(old, new)
    new = _without_undeployed(old, new)
    groups = list(_grouped(old, new, ()))
    for key, olds, news in groups:
        configs = [each.key for each in news or olds if each.cluster.form == "config file"]
        name = "/".join(configs[0] if configs else key) or "." if len(groups) > 1 else ""
        before, after = _joined(key, olds, old), _joined(key, news, new)
        if not news and not before.objects:
            # With no pool to be deleted, only its resources show that the stack is gone.
            after.cluster = ClusterSettings(form=before.cluster.form)
        yield Environment(name, before, after)


def _with_new_keys(old: Sequence[Part], new: Sequence[Part]) -> list[Part]:
    """Match the parts that were moved, by the name of the cluster that each makes."""
    old_keys, new_keys = ({each.key for each in side} for side in (old, new))
    arrivals = [each for each in new if each.key not in old_keys and each.cluster_name]
    counts = Counter(each.cluster_name for each in arrivals)
    keys = {each.cluster_name: each.key for each in arrivals if counts[each.cluster_name] == 1}
    return [
        each if each.key in new_keys else replace(each, key=keys.get(each.cluster_name, each.key))
        for each in old
    ]


def _without_undeployed(old: Sequence[Part], new: Sequence[Part]) -> list[Part]:
    """Drop the objects that nothing deploys any more, even if their files stay."""
    olds = [each for part in old for each in part.objects]
    deployed = {(each.file, each.document.title) for each in olds if each.owner and each.file}
    listed = {(e.file, e.document.title) for e in olds if e.owner == KUSTOMIZATION}

    def has_left(each: DeployedObject) -> bool:
        key = each.file, each.document.title
        # Without its kustomization, a folder is applied whole.
        return not each.owner and key in deployed and (each.is_stray or key not in listed)

    return [replace(part, objects=[e for e in part.objects if not has_left(e)]) for part in new]


def _grouped(
    old: Sequence[Part], new: Sequence[Part], key: Key
) -> Iterator[tuple[Key, Sequence[Part], Sequence[Part]]]:
    depth = len(key) + 1
    keys = dict.fromkeys(each.key[:depth] for each in (*old, *new))
    if not (_are_several(old) or _are_several(new)) or keys.keys() == {key}:
        yield key, old, new
        return
    for inner in keys:
        olds, news = ([e for e in side if e.key[:depth] == inner] for side in (old, new))
        if inner != key:
            yield from _grouped(olds, news, inner)
        elif any(each.objects or each.cluster.resources for each in (*olds, *news)):
            yield key, olds, news


def _are_several(parts: Sequence[Part]) -> bool:
    titles = Counter(t for part in parts for t in {each.document.title for each in part.objects})
    clusters = sum(bool(part.cluster.clusters) for part in parts)
    return clusters > 1 or max(titles.values(), default=0) > 1


def _joined(key: Key, parts: Sequence[Part], everything: Sequence[Part]) -> ClusterContents:
    """The parts as one cluster, with the classes and the versions that it takes from others."""
    objects = [each for part in parts for each in part.objects]
    clusters = [each.cluster for each in parts if each.cluster.form]
    if len(parts) < len(everything):
        nearest = sorted(everything, key=lambda e: -shared_start(e.key, key))
        objects += _borrowed_classes(objects, nearest)
        if parts and not any(each.kubernetes_version for each in clusters):
            callers = (e.cluster for e in nearest if e.key == key[: len(e.key)] != key)
            clusters += (replace(each, resources={}) for each in callers if each.form)
    if not clusters:
        return ClusterContents(objects)

    def first(name: str) -> Setting | None:
        return next(filter(None, (getattr(each, name) for each in clusters)), None)

    def merged(name: str) -> dict[str, Any]:
        return {key: item for each in clusters for key, item in getattr(each, name).items()}

    cluster = replace(
        max(clusters, key=lambda each: each.form == "config file"),
        kubernetes_version=first("kubernetes_version"),
        karpenter_version=first("karpenter_version"),
        unusable_release=first("unusable_release"),
        resources=merged("resources"),
        unproven=merged("unproven"),
        definitions=merged("definitions"),
        moves=merged("moves"),
        traced_blocks={address for each in clusters for address in each.traced_blocks},
    )
    return ClusterContents(objects, cluster)


def _borrowed_classes(
    objects: Sequence[DeployedObject], nearest: Sequence[Part]
) -> Iterator[DeployedObject]:
    lacked = {f'EC2NodeClass "{each.class_name}"' for each in objects}
    lacked -= {each.document.title for each in objects}
    for part in nearest:
        for each in part.objects if part.cluster.form != "config file" else ():
            if each.document.title in lacked:
                lacked.remove(each.document.title)
                yield each


@dataclass
class Kustomization:
    """What one entry point lists, at any depth, and the transformers that may change its pools."""

    folder: Path
    files: list[Path] = field(default_factory=list)
    others: set[Path] = field(default_factory=set)
    """The kustomizations and the patches, which hold no objects of their own."""
    transformers: dict[str, Setting] = field(default_factory=dict)
    errors: list[Finding] = field(default_factory=list)
    """Why one of its files cannot be read, which matters only if it may have a pool."""
    _feeds: dict[str, Setting] = field(default_factory=dict)

    def read(self, file: Path) -> None:
        """Add a kustomization and those that it lists."""
        if file in self.others:
            return
        self.others.add(file)
        for source in self._documents(file):
            fields = source.data if isinstance(source.data, dict) else {}
            for key, value in fields.items():
                name = f"{os.path.relpath(file, self.folder)} {key}"
                entries = value if isinstance(value, list) else [value]
                if key in _LISTS:
                    entries = [e for e in entries if not self._add_listed(file.parent / str(e))]
                    entries = [each for each in entries if _MAY_HOLD_POOLS.search(str(each))]
                elif key in _HARMLESS_KEYS:
                    continue
                texts = [self._with_file(each, file.parent) for each in entries]
                if key in _FEEDS:
                    self._feeds[name] = Setting(texts, source.place(key))
                    texts = [each for each in texts if key == "labels" and '"fields":' in each]
                if changing := [t for t in texts if _OF_KARPENTER.search(t) or not _KIND.search(t)]:
                    self.transformers[name] = Setting(changing, source.place(key))

    def add_feeds(self) -> None:
        """Once all is read: add what the transformers take their values from."""
        by_key: dict[str, str] = defaultdict(str)
        for name, setting in self.transformers.items():
            by_key[name.rpartition(" ")[2]] += str(setting.value)
        for name, setting in self._feeds.items():
            if any(map(by_key.get, _FEEDS[name.rpartition(" ")[2]])):
                self.transformers[name] = setting
        copying = by_key["replacements"] + by_key["vars"]
        for file in self.files if copying else ():
            for source in self._documents(file):
                kind = field_at(source.data, "kind")
                name = field_at(source.data, "metadata", "name")
                if f'"{kind}"' in copying and not _OF_KARPENTER.search(str(kind)):
                    self.transformers[f"{kind} {name}"] = Setting(source.data, source.place())

    def _documents(self, file: Path) -> list[Source]:
        try:
            return read_yaml(os.path.relpath(file))
        except ConfigurationError as error:
            self.errors += error.findings
            return []

    def _add_listed(self, path: Path) -> bool:
        """False for what is not on this machine."""
        path = absolute_path(path)
        if inner := next((path / name for name in KUSTOMIZATIONS if (path / name).is_file()), None):
            self.read(inner)
        elif os.path.isfile(path):  # noqa: PTH113
            self.files.append(path)
        return os.path.exists(path)  # noqa: PTH110

    def _with_file(self, entry: Any, folder: Path) -> str:
        """A transformer as text, with the data of the file that it names."""
        name = entry.get("path") if isinstance(entry, dict) else entry
        content = None
        if isinstance(name, str) and name.isprintable() and os.path.isfile(folder / name):  # noqa: PTH113
            self.others.add(absolute_path(folder / name))
            content = [each.data for each in self._documents(folder / name)]
        named = (text for path, text in texts_in(entry) if not _NAME_FILES.isdisjoint(path))
        others = [_digest(folder / each.rpartition("=")[2]) for each in named]
        return json.dumps([entry, content, others], sort_keys=True, default=str)


def _text_of(file: Path) -> str:
    """Without comment lines. A file of secrets that git ignores may be missing."""
    return without_comment_lines(peek(str(file))) if os.path.isfile(file) else ""  # noqa: PTH113


def _digest(file: Path) -> str:
    lines = _text_of(file).splitlines()
    return sha256_of(ascii([each for each in lines if each.strip()]).encode())


def kustomizations(files: Collection[Path]) -> list[Kustomization]:
    """The kustomizations among the files that no other kustomization lists."""
    found = {e: Kustomization(e.parent) for e in sorted(files) if e.name in KUSTOMIZATIONS}
    for file, each in found.items():
        each.read(file)
        each.add_feeds()
    listed = {other for file, each in found.items() for other in each.others - {file}}
    return [each for file, each in found.items() if file not in listed]


class TemplateInputs:
    """What Helm or Flux fills a manifest's placeholders with, as far as the input's files say."""

    def __init__(self, files: Collection[Path]) -> None:
        self._files = sorted(files)
        self._by_file: dict[Path, dict[str, Setting]] = {}

    def of(self, file: Path) -> dict[str, Setting]:
        if file not in self._by_file:
            text = _text_of(file)
            self._by_file[file] = dict(self._substitutions(text))
            if "{{" in text:
                self._by_file[file].update(_chart_inputs(file, text))
        return self._by_file[file]

    @cached_property
    def _assignments(self) -> dict[str, list[tuple[str, Path]]]:
        """By name, what each YAML file that holds no pool sets it to."""
        found = defaultdict(list)
        for file in (each for each in self._files if each.name.lower().endswith(YAML_SUFFIXES)):
            if not names_a_kind(text := _text_of(file)):
                for name, value in _ASSIGNMENT.findall(text):
                    found[name].append((value.strip(), file))
        return found

    def _substitutions(self, text: str) -> Iterator[tuple[str, Setting]]:
        for name in sorted(set(_SUBSTITUTED.findall(text))):
            if found := self._assignments.get(name):
                place = Place(file=os.path.relpath(found[0][1]))
                yield f"${{{name}}}", Setting(sorted(value for value, _ in found), place)


def _chart_inputs(file: Path, text: str) -> Iterator[tuple[str, Setting]]:
    """A chart's template depends on its own actions, on its helpers and on the values they name."""
    chart = next((each for each in file.parents if (each / "Chart.yaml").is_file()), None)
    if chart is None:
        return
    actions = [" ".join(each.split()) for each in _ACTION.findall(text)]
    if re.search(r"\b(?:include|template) ", " ".join(actions)):
        actions += (_text_of(each) for each in sorted(chart.glob("templates/**/_*")))
    yield "the template's actions", Setting(actions, Place(file=os.path.relpath(file)))
    paths = sorted(set(_HELM_VALUE.findall(" ".join(actions))))
    for values in sorted({*chart.glob("*values*.y*ml"), *chart.glob("values/**/*.y*ml")}):
        name = values.relative_to(chart).as_posix()
        try:
            sources = read_yaml(os.path.relpath(values))
        except ConfigurationError:
            yield name, Setting(_digest(values), Place(file=os.path.relpath(values)))
            continue
        for source, path in product(sources, paths):
            steps = path.split(".")[1:]
            yield f"{name}: {path}", Setting(field_at(source.data, *steps), source.place(*steps))
