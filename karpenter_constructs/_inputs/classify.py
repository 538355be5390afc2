"""Decide what a file is, and what each of its documents is. Nothing here opens a file.

`classify` says how to read a file, and `shape_of` how to read each YAML document in it.
`classify_unused` accounts for a file in which the readers found nothing.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import PurePath
from typing import Any

from karpenter_constructs._documents import manifests, syntax, unread
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.text import STANDARD_INPUT, display_name
from karpenter_constructs._documents.unread import LeftOut, not_read
from karpenter_constructs._documents.yaml_text import parse_yaml
from karpenter_constructs._inputs.folders import HCL_SUFFIXES, KUSTOMIZATIONS, YAML_SUFFIXES, Found
from karpenter_constructs._model.findings import Code, ConfigurationError, FieldPath, Finding, Place
from karpenter_constructs._model.wording import did_you_mean, nearest, suggestion
from karpenter_constructs._terraform import json_syntax
from karpenter_constructs._terraform.hcl.file_set import CONFIGURATION_SUFFIXES

UNUSED_FILE = Code("input/unused-file")

POOL_MAPS = ("node_pools", "provisioners")
REQUIRED_CONFIG_KEYS = frozenset({"name", "region", "karpenter_version"})
DATA_SUFFIXES = HCL_SUFFIXES + YAML_SUFFIXES
TEMPLATE_SUFFIXES = (".tpl", ".tftpl", ".tmpl", ".gotmpl", ".template", ".j2", ".jinja", ".jinja2")

_DOCUMENTATION = (".md", ".mdx", ".markdown", ".rst", ".adoc", ".html", ".ipynb")
_OTHER_TOOLS_FILES = (*KUSTOMIZATIONS, "Chart.yaml", "cdktf.json")
_COPIES = (".tfstate", ".tfstate.backup", "cdk.tf.json", ".ambr")  # The last is a snapshot.
# Other tools' settings have `extends` too, but not beside one of these.
_LAYER_KEYS = frozenset(
    {"name", "region", "kubernetes_version", "cluster", "network", "karpenter", "windows"}
    | {"pools", "classes", "roles", "charts", *POOL_MAPS}
)
# A file that an Atmos stack imports may have no other key than these.
_ATMOS_SECTIONS = frozenset({"overrides", "terraform", "settings", "env"})

# What a checkout can leave in place of a file's text: a pattern, the cause and the remedy.
_UNREADABLE_FORMS = (
    (re.compile("\0"), "it is binary or encrypted", "Restore it, unpack it or decrypt it."),
    (re.compile(r"""\bkind"?: "?ENC\["""), "it is encrypted", "Decrypt it with `sops`."),
    (re.compile(r"\Aversion \S+git-lfs"), "it is a Git LFS pointer", "Run `git lfs pull`."),
    (
        re.compile(r"\A[\w./-]+\.(?:ya?ml|json)\Z"),
        "it is a link that git checked out as text",
        "Set git's core.symlinks, and check it out again.",
    ),
)
_TEST_MODULE = re.compile(r"(?:test_.*|.*_test)\.py")
_TEST_FUNCTION = re.compile(r"^[ \t]*+def test", re.MULTILINE)
# The keys of a kustomization that change objects, and a resource from outside its folder.
_KUSTOMIZES = re.compile(
    r"""^(?:name(?:Prefix|Suffix)|patches\w*|replacements|transformers|components|helmCharts)\s*:"""
    r"""|[-\[,] *["']?(?:\.\./|https://|git@|github\.com/)""",
    re.MULTILINE,
)
# The first line that is not a comment, in text whose name does not tell.
_HCL_START = re.compile(
    r"""(?:\s|(?:#|//).*\n|/\*(?s:.*?)\*/)*+[\w-]++"""
    r"""(?:\s*+=|(?:[ \t]++"[\w-]++")*+[ \t]++\{|[^\n:]*\{\s*\n)"""
)
# Only a pool in Cloud Posse's or sak's map has one of these.
_POOL_SETTING = re.compile(
    r"""\b(?:total_cpu_limit|ami_selector_terms|ami_family)["']?[ \t]*+[:=]"""
)
_TOP_LEVEL_MAP = re.compile(r"^([\w-]++)[ \t]*+=[ \t]*+\{", re.MULTILINE)
_KEY_WITH_A_FILE = re.compile(r"""^(\w{5,9}):[\s\["'-]*+\S{1,500}\.(?:ya?ml|json)\b""", re.M)
# Where Atmos takes variables from. An imported file may have only one of these.
_ATMOS_VARS = re.compile(r"(?:terraform\.|components\.terraform\..+\.)?(?:overrides\.)?vars")


class Purpose(Enum):
    """What the files are read for."""

    CHECK = auto()
    COMPARE = auto()
    DEPLOY = auto()
    PLACE = auto()
    """For the pods that `explain` places. The text of such a file has no bearing on what it is."""


class Syntax(Enum):
    """How a file is read."""

    YAML = auto()
    """JSON too."""
    TEMPLATE = auto()
    """YAML that is a template by its name or its folder, so it need not parse as it stands."""
    HCL = auto()
    TERRAFORM_JSON = auto()
    """A plan, a state or a configuration, by the look of it. If it is none, it is YAML."""
    RELATED_YAML = auto()
    """It holds no pool or class, but bears on them, as an annotated workload does."""
    OTHER_YAML = auto()
    """It may hold objects of other kinds, and is parsed only if those are asked for."""
    UNRELATED_DATA = auto()
    """YAML or HCL that is only searched, for pools that no reader would find."""


def classify(file: Found, purpose: Purpose, text: str = "") -> Syntax | LeftOut | Finding | None:
    """How to read a file, why it is left out, or why it cannot be read. None if it is unrelated."""
    if purpose is Purpose.PLACE:
        return _classify_for_pods(file)
    path, name = file.path, file.path.lower()
    is_deployed = purpose is Purpose.DEPLOY
    if file.is_named:
        if name.endswith(".py"):
            return not_read(Place(file=path), *_python_app(path, text))
        # A shell's *.yaml names it with the files that it lists.
        if PurePath(path).name in KUSTOMIZATIONS and purpose is Purpose.CHECK:
            return Syntax.YAML if unread.names_a_kind(text) else LeftOut(path, "kustomization")
        return _syntax_of(file, text, is_deployed)

    left_out = _why_left_out(file, text, purpose)
    if file.problem:
        # It may stand for a whole folder, and a folder can have any name.
        if left_out or not (
            is_deployed or name.endswith(DATA_SUFFIXES) or not PurePath(path).suffix
        ):
            return None
        return _broken(file.path, file.problem)
    may_be_ours = _may_be_ours(name, text, is_deployed)
    if left_out:
        is_counted = may_be_ours and not (file.is_ignored and _only_applies(text))
        return LeftOut(path, left_out) if is_counted else None
    if may_be_ours:
        if obstacle := _obstacle(file, text, is_deployed):
            return not_read(Place(file=path, line=_line_of_header(text)), *obstacle)
        return _syntax_of(file, text, is_deployed)
    if not name.endswith(DATA_SUFFIXES):
        return None
    if is_deployed:
        return _classify_deployed_data(file, text)
    if file.kustomization or name.endswith(HCL_SUFFIXES):
        return Syntax.UNRELATED_DATA
    return Syntax.RELATED_YAML if unread.is_related(text) else Syntax.OTHER_YAML


def _syntax_of(file: Found, text: str, is_deployed: bool) -> Syntax:
    if not is_deployed and json_syntax.may_be_terraform(text, file.path):
        return Syntax.TERRAFORM_JSON
    if _is_hcl(text, file.path):
        return Syntax.HCL
    is_template = file.chart or file.path.lower().endswith(TEMPLATE_SUFFIXES)
    return Syntax.TEMPLATE if is_template and not file.is_named else Syntax.YAML


def _classify_for_pods(file: Found) -> Syntax | LeftOut | Finding | None:
    """Classify a file that may hold workloads. A chart or a kustomization is left out whole."""
    if file.is_named:
        return Syntax.YAML
    if file.is_ignored or file.is_hidden:
        return None
    if file.problem:
        return _broken(file.path, file.problem)
    if folder := file.chart or file.kustomization:
        return LeftOut(folder, "chart" if file.chart else "kustomization")
    return Syntax.OTHER_YAML if file.path.lower().endswith(YAML_SUFFIXES) else None


def _broken(path: str, problem: str) -> Finding:
    return not_read(Place(file=path), problem, "Repair it, or remove it.")


def _classify_deployed_data(file: Found, text: str) -> Syntax | Finding:
    """Classify a deployed file that names no Karpenter kind. It may be a damaged manifest."""
    place, name = Place(file=file.path), PurePath(file.path).name
    if name in KUSTOMIZATIONS and _KUSTOMIZES.search(text):
        cause = "it changes or adds objects, and only Kustomize does that"
        return not_read(place, cause, _run_kustomize(file))
    if file.is_hidden:
        return Syntax.UNRELATED_DATA
    for pattern, cause, remedy in _UNREADABLE_FORMS:
        if pattern.search(text):
            return not_read(place, cause, remedy)
    is_another_tools = name in _OTHER_TOOLS_FILES or name.endswith(".tfvars.json")
    return Syntax.UNRELATED_DATA if is_another_tools or _is_hcl(text, name) else Syntax.YAML


def _why_left_out(file: Found, text: str, purpose: Purpose) -> str | None:
    if file.is_ignored:
        return "ignored file"
    # Where a missing pool would count as deleted, a hidden one is read or refused.
    if file.is_in_hidden_folder and purpose is Purpose.CHECK:
        return "hidden file"
    if file.path.lower().endswith(_DOCUMENTATION):
        return "documentation file"
    # The name alone does not tell: test_cluster.py may be the app of a cluster named test.
    if _TEST_MODULE.fullmatch(PurePath(file.path).name) and _TEST_FUNCTION.search(text):
        return "test file"
    return "generated file" if file.path.endswith(_COPIES) or json_syntax.is_output(text) else None


def _may_be_ours(name: str, text: str, is_deployed: bool) -> bool:
    if name.endswith(HCL_SUFFIXES) and _only_applies(text):
        return not is_deployed
    if name.endswith(DATA_SUFFIXES):
        return (
            unread.names_a_kind(text)
            or unread.may_be_convertible(text)
            or any(map(is_like_extends, _KEY_WITH_A_FILE.findall(text)))
        )
    if unread.declares_an_object(text):
        return True
    if name.endswith(".py"):
        return not is_deployed and unread.is_an_app(text)
    if name.endswith(TEMPLATE_SUFFIXES):  # As Atmos's `.yaml.tmpl` files are.
        return unread.may_be_convertible(text) and unread.has_pool_keys(text)
    return is_deployed and unread.may_be_convertible(text) and bool(_POOL_SETTING.search(text))


def _only_applies(text: str) -> bool:
    """Whether Terraform code holds no object, but may apply one from another file."""
    return unread.may_apply_an_object(text) and not (
        unread.names_a_kind(text) or unread.may_be_convertible(text)
    )


def _obstacle(file: Found, text: str, is_deployed: bool) -> tuple[str, str] | None:
    """The cause and the remedy, if a file that may be ours cannot be read as it stands."""
    name = file.path.lower()
    if file.kustomization and unread.names_a_kind(text):
        return "it patches objects, and only Kustomize applies patches", _run_kustomize(file)
    if name.endswith(".py") and unread.is_an_app(text):
        return _python_app(file.path, text)
    if not name.endswith(DATA_SUFFIXES + TEMPLATE_SUFFIXES):
        cause = "it is not a YAML, JSON or Terraform file"
        return cause, "Move its manifests to a .yaml file, or pass the YAML that it produces."
    if not is_deployed or not (unread.names_a_kind(text) or unread.has_pool_keys(text)):
        return None
    # Reading these would deploy what nobody has asked for.
    if file.chart:
        return "it is a Helm template", f"Pass the output of `helm template {file.chart}`."
    if file.is_hidden or name.endswith(TEMPLATE_SUFFIXES):
        what = "hidden" if file.is_hidden else "a template"
        return f"it is {what}", "To deploy it as it stands, name the file itself."
    return None


def _python_app(file: str, text: str) -> tuple[str, str]:
    """The cause and the remedy for Python, which is never run: it may do anything."""
    path, run = PurePath(file), "Run the app, which applies the same checks"
    if ".synth(" in text:
        enter = f"cd {shlex.quote(str(path.parent))} && " if path.parent.parts else ""
        run += f": `{enter}python3 {shlex.quote(path.name)}`"
    return "it is a Python program", f"{run}. Then pass its stack's folder in cdktf.out/stacks."


def _run_kustomize(file: Found) -> str:
    return f"Pass the output of `kustomize build {file.kustomization}`."


def _is_hcl(text: str, file: str) -> bool:
    name = file.lower().removesuffix(".tpl").removesuffix(".tftpl")
    if name.endswith(DATA_SUFFIXES):
        return name.endswith(HCL_SUFFIXES)
    return bool(_HCL_START.match(text))


def _line_of_header(text: str) -> int | None:
    numbered = enumerate(text.split("\n"), 1)
    return next((number for number, line in numbered if unread.names_a_kind(line)), None)


def may_install_karpenter(file: Found, text: str) -> bool:
    """Whether a file may have a Helm release of Karpenter that counts, whatever else it is."""
    if file.is_ignored or file.is_in_hidden_folder:
        return False
    is_source = file.path.endswith(CONFIGURATION_SUFFIXES)
    return is_source and "helm_release" in text and "karpenter" in text


def classify_unused(
    file: str, kind: Syntax, text: str, others: Sequence[Source]
) -> LeftOut | Finding | None:
    """What a file is that gave no object and no finding, if it names a Karpenter kind all the same.

    `others` are its objects of other kinds.
    """
    is_hcl = kind is Syntax.HCL
    names_one = unread.declares_an_object if is_hcl else unread.names_a_kind
    if not names_one(text) or any(each.data.get("status") for each in others):
        return None
    if not names_one(code := unread.without_comment_lines(text)):
        return LeftOut(file, "commented-out file")
    if is_hcl:  # Terraform's reader accounts for each line that names a kind.
        return None
    if others:
        return LeftOut(file, "CRD or policy file")
    return not_read(
        Place(file=file, line=_line_of_header(code)),
        "it names a Karpenter kind, and is neither a manifest nor an input that we know",
        "Pass the manifests that are made from it, such as the output of `helm template`.",
    )


def named_in_vain(file: Found, kind: Syntax) -> Iterator[Finding]:
    """The finding for a named file that no reader took. A module's file may serve the others."""
    is_module = {".tf", ".tofu"} & set(PurePath(file.path).suffixes) or file.path == STANDARD_INPUT
    if file.is_named and not (kind is Syntax.HCL and is_module):
        yield UNUSED_FILE.at(
            Place(file=display_name(file.path)),
            "this file is not used",
            "it holds no manifest, config or pools, and no Terraform module here takes it as "
            "variables",
            "Leave it out. A variables file ends in .tfvars or .tfvars.json, and goes with its "
            "module.",
        )


def applied_by_terraform(text: str, file: str) -> Iterator[Finding]:
    """The finding for HCL that is to be deployed, and that holds objects."""
    if unread.declares_an_object(code := unread.without_comment_lines(text)):
        yield not_read(
            Place(file=file, line=_line_of_header(code)),
            "Terraform applies the objects in this file itself",
            "To deploy them from here, list the output of `karpenter-constructs convert`.",
        )


def chart_values(text: str, file: str) -> Iterator[Finding]:
    """The finding for a Helm chart's values that hold pools."""
    may_be_values = file.endswith(HCL_SUFFIXES) or "values" in PurePath(file).name
    if may_be_values and (line := unread.line_of_pool_values(text)):
        yield not_read(
            Place(file=file, line=line),
            "these look like the values from which a Helm chart makes pools",
            "Pass the output of `helm template` with them.",
        )


class Shape(Enum):
    """What a YAML document is."""

    MANIFEST = auto()
    CONFIG = auto()
    """A config file, or what may be one by the files that it extends."""
    ATMOS_STACK = auto()
    ATMOS_FRAGMENT = auto()
    """What a stack may import. It has no components."""
    POOL_MAP = auto()
    """The variables of Cloud Posse's component or of sak's module."""


def shape_of(data: Any) -> Shape | None:
    if manifests.is_manifest(data):
        return Shape.MANIFEST
    if not isinstance(data, dict):
        return None
    if _has_config_keys(data) or isinstance(data.get("extends"), str | list):
        return Shape.CONFIG
    if data.keys() & {"components", "import", "vars"}:
        return Shape.ATMOS_STACK
    if data.keys() & POOL_MAPS:
        return Shape.POOL_MAP
    return Shape.ATMOS_FRAGMENT if data and data.keys() <= _ATMOS_SECTIONS else None


def refuse_near_misses(source: Source) -> None:
    """Report a document that would be ours but for one mistake, and name the mistake."""
    if isinstance(source.data, str) and (found := syntax.hcl_in_yaml(source.place(), source.data)):
        raise ConfigurationError([found])
    for key in source.data if isinstance(source.data, dict) else ():
        hint = did_you_mean(key, (*POOL_MAPS, "apiVersion", "extends"), cutoff=0.9)
        if hint and key != "extends":  # Other tools have that key too.
            raise ConfigurationError([syntax.unknown_key(source.place(key), key, hint)])


def why_not_a_config(documents: Sequence[Source]) -> str | None:
    """Why these are not the documents of a config file, or of a file that one extends."""
    match documents:
        case [Source(data={"kind": _}), *_]:
            return "it holds Kubernetes manifests"
        case [Source(data=dict())]:
            return None
    return "it is not one YAML mapping"


def is_surely_a_config(data: Mapping[str, Any], file: Found) -> bool:
    """Whether a document of `Shape.CONFIG` is ours, whatever the files that it extends hold."""
    return _has_config_keys(data) or (file.is_named and len(data) == 1)


def is_whole_config(data: Mapping[str, Any]) -> bool:
    return data.keys() >= REQUIRED_CONFIG_KEYS


def is_pool_map(pools: object, file: Found) -> bool:
    """Whether this is Cloud Posse's or sak's map. Other tools have keys of those names too."""
    return file.is_named or unread.has_pool_keys(str(pools))


def _has_config_keys(data: Mapping[str, Any]) -> bool:
    """Whether data has a config file's keys.

    The component's variables have a name and a region too, but no versions.
    """
    is_bare = data.keys() == {"name", "region"}
    has_versions = "karpenter_version" in data or {"region", "kubernetes_version"} <= data.keys()
    # An Azure pipeline has a name, and a mapping under `extends`.
    is_layer = not isinstance(data.get("extends", {}), dict) and not _LAYER_KEYS.isdisjoint(data)
    return is_bare or has_versions or is_layer


def is_like_extends(key: str) -> bool:
    return nearest(key, ["extends"], cutoff=0.8) is not None


def misplaced_pools(text: str, file: str) -> Iterator[Finding]:
    """Maps of pools under a key that is misspelt, or in the wrong place."""
    cause = "it looks like a map of pools, but pools are not read from this key"
    if not _POOL_SETTING.search(text):
        return
    if _is_hcl(text, file):
        for found in _TOP_LEVEL_MAP.finditer(text) if file.endswith(".tfvars") else ():
            if found[1] not in POOL_MAPS and _meant_map(found[1]):
                place = Place(file=file, line=text.count("\n", 0, found.start()) + 1)
                yield not_read(place, cause, _remedy_for_map(found[1]))
        return
    with suppress(ConfigurationError):  # The file's reader reports this.
        for source in parse_yaml(text, file, keep_tags=True):
            if shape_of(source.data) in (Shape.MANIFEST, Shape.CONFIG):
                continue
            maps = dict(_maps_in(source.data, ()))
            # A map that is read may be an alias of one that is written elsewhere.
            read = [pools for path, pools in maps.items() if _is_read(path)]
            for path, pools in maps.items():
                if not any(pools.items() <= each.items() for each in read):
                    yield not_read(source.place(*path), cause, _remedy_for_map(str(path[-1])))


def _maps_in(data: Any, path: FieldPath) -> Iterator[tuple[FieldPath, dict[str, Any]]]:
    for key, value in data.items() if isinstance(data, dict) else ():
        if not isinstance(value, dict):
            continue
        if not _meant_map(key):
            yield from _maps_in(value, (*path, key))
        elif any(isinstance(p, dict) and _POOL_SETTING.search(str(p)) for p in value.values()):
            yield (*path, key), value


def _is_read(path: FieldPath) -> bool:
    *parents, key = map(str, path)
    if not parents:
        return key in POOL_MAPS
    return key == "node_pools" and bool(_ATMOS_VARS.fullmatch(".".join(parents)))


def _meant_map(key: str) -> str | None:
    return nearest(key, POOL_MAPS, cutoff=0.85)


def _remedy_for_map(key: str) -> str:
    if key not in POOL_MAPS and (meant := _meant_map(key)):
        return suggestion(meant)
    if key == "provisioners":
        return "Move it to the top of the file."
    return "Move it to the top of the file, or under components.terraform.NAME.vars."
