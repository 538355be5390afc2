"""Everything that an expression depends on, as text, for values that cannot be evaluated.

Two unknown values are the same only if their expressions are, and all the text that those reach:
locals, variables and their files, module calls, other blocks, and the files that they read.
"""

import glob
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from karpenter_constructs._model.cluster_contents import Setting
from karpenter_constructs._model.findings import ConfigurationError, Place
from karpenter_constructs._model.plain_data import field_at
from karpenter_constructs._terraform.hcl.configuration import (
    Block,
    Configuration,
    Definition,
    read_folder,
    read_variable_file,
    text_unless_blank,
)
from karpenter_constructs._terraform.hcl.file_set import VARIABLE_FILE_SUFFIXES
from karpenter_constructs._terraform.hcl.parsing import Expression, compact
from karpenter_constructs._terraform.hcl.values import plain
from karpenter_constructs._terraform.json_syntax import CONFIG_FILE

Calls = tuple[str, ...]
"""The names of the module calls that lead from the root module."""

_REFERENCE = re.compile(
    r"(?<![\w.])(?P<block>(?:var|local|module|data\.\w+|(?:ephemeral\.)?[a-z\d]+_\w+)\.[\w-]+)"
    r"(?:\[[^\]\n]*\])?(?:\.(?P<attribute>[\w-]+))?"
)
_REPEATS = re.compile(r"\b(?:each|count)\.")
_READS_FILES = re.compile(r"\b(?:file\w*|templatefile)\(|_documents\b|\blocal_file\b")
_FILE_NAME = re.compile(r'"((?:[\w./*-]|\$\{[^{}"]*\})++)"')
_OWN_FOLDER = re.compile(r"\$\{path\.(module|root|cwd)\}")
_MOST_FILES = 1000
_KEYWORDS = {"var": "variable", "local": "locals", "module": "module"}

_NEVER_DECIDES = frozenset({"depends_on", "lifecycle", "timeouts", "tags", "provisioner"})
_IDENTIFYING = {"source", "version", "count", "for_each", "provider", "providers", "region"}
# The arguments that decide a resource's id, name and ARN.
_NAMED_BY = {
    "aws_eks_cluster": "name",
    "aws_iam_role": "name name_prefix path",
    "aws_iam_instance_profile": "name name_prefix path",
    "aws_security_group": "name name_prefix description vpc_id",
    "aws_subnet": "vpc_id cidr_block availability_zone availability_zone_id",
    "aws_vpc": "cidr_block",
    "aws_kms_key": "customer_master_key_spec key_usage multi_region",
    "aws_launch_template": "name name_prefix",
    "aws_s3_bucket": "bucket bucket_prefix",
}
_CLUSTER_NAME = "create|name|cluster_name"
_VPC = "create_vpc|cidr|instance_tenancy|use_ipam_pool|ipv4_ipam_pool_id|ipv4_netmask_length"
# For terraform-aws-modules: the inputs that decide each output, both as patterns.
_DECIDED_BY = {
    r"cluster_(version)": r"cluster_version|kubernetes_version",
    r"cluster_(name|id|arn|endpoint|certificate_.*|primary_security_group_id|service_cidr)"
    r"|oidc_.*": _CLUSTER_NAME,
    r"node_security_group_id": rf"{_CLUSTER_NAME}|vpc_id|create_node_security_group"
    r"|node_security_group_(id|name|use_name_prefix|description)",
    r"node_iam_role_(name|arn)|instance_profile_name": rf"{_CLUSTER_NAME}"
    r"|create_(node_iam_role|instance_profile)|node_iam_role_(arn|name|use_name_prefix|path)",
    r"vpc_id": _VPC,
    r"\w+_subnets": rf"{_VPC}|azs|{{output}}",
}


class _Part(NamedTuple):
    """One piece of what defines a reference, in the module that these calls lead to."""

    name: str
    text: Setting
    calls: Calls


class Tracer:
    """Traces expressions of one root module and of the local modules that it calls."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._configuration = cache(_whole_configuration)
        self._visited: set[Calls] = set()

    def reached(self, written: str, calls: Calls = ()) -> dict[str, Setting]:
        """Each text that the expression reaches, by a name that is the same in every checkout."""
        found: dict[str, Setting] = {}
        pending, seen = [(compact(written), calls)], set[object]()
        texts = []
        while pending:
            text, calls = pending.pop()
            texts.append((text, calls))
            self._visited.add(calls)
            for match in _REFERENCE.finditer(text):
                if (key := (calls, *match.groups())) in seen:
                    continue
                seen.add(key)
                name = _within(calls, match["block"])
                parts = list(self._parts(match["block"], match["attribute"], calls))
                for part, setting, scope in parts:
                    found[f"{name}{part}"] = setting
                    pending.append((setting.value, scope))
                # This shows a part that is added or removed.
                place = parts[0].text.place if parts else Place(file=str(self._root))
                whole = f"{name} ({match['attribute']})" if match["attribute"] else f"{name} "
                found[whole] = Setting(sorted(part.name for part in parts), place)
        if any(_READS_FILES.search(text) for text, _ in texts):
            found |= self._files(texts, found)
        return found

    def addresses(self) -> set[str]:
        """The address of every block in the modules that expressions have reached so far."""
        return {_within(at, each.reference) for at in self._visited for each in self.blocks(at)}

    def folder_of(self, calls: Calls) -> Path | None:
        """The folder of the local module that these calls lead to."""
        folder = self._root
        for name in calls:
            blocks = self._configuration(folder).of_kind("module", name)
            if not blocks or not blocks[0].source.startswith("."):
                return None
            folder = Path(os.path.normpath(folder / blocks[0].source))
        return folder

    def blocks(self, calls: Calls, *address: str) -> list[Block]:
        """A module's blocks whose address starts with these words."""
        folder = self.folder_of(calls)
        blocks = self._configuration(folder).of_kind(*address) if folder else []
        return [each for each in blocks if not each.line.file.endswith(CONFIG_FILE)]

    @cached_property
    def variable_files(self) -> dict[str, Mapping[str, Definition] | None]:
        """The tfvars files that may be the root module's, each with its values if it is valid."""
        found: dict[str, Mapping[str, Definition] | None] = {}
        for folder, subfolders, names in os.walk(self._root):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            if Path(folder) != self._root and self._is_module(Path(folder)):
                subfolders.clear()
                continue
            files = (str(Path(folder, name)) for name in sorted(names))
            found |= {e: _values_in(e) for e in files if e.endswith(VARIABLE_FILE_SUFFIXES)}
        return found

    def _is_module(self, folder: Path) -> bool:
        """Whether a folder is a module.

        An environment's folder may have a backend.tf and still be none.
        """
        return any(each.keyword != "terraform" for each in self._configuration(folder).blocks)

    def _parts(self, block: str, attribute: str | None, calls: Calls) -> Iterator[_Part]:
        """What defines a reference."""
        if (folder := self.folder_of(calls)) is None:
            return
        keyword, *labels = address = _address_of(block)
        for file, text in _unparsed(self._configuration(folder), address):
            yield _Part(f" in {Path(file).name}", Setting(text, Place(file=file)), calls)
        if keyword == "locals":
            for each in self.blocks(calls, "locals"):
                yield from (p._replace(name="") for p in _arguments(each, calls, labels[:1]))
        elif keyword == "variable":
            yield from self._of_variable(labels[0], calls)
        elif keyword == "module":
            yield from self._of_module(labels[0], attribute, calls)
        else:
            for each in self.blocks(calls, *address):
                yield from _arguments(each, calls, _deciding(each, attribute))

    def _of_variable(self, name: str, calls: Calls) -> Iterator[_Part]:
        for block in self.blocks(calls, "variable", name):
            yield from _arguments(block, calls, ("default", "type", "nullable"))
        if calls:
            for call in self.blocks(calls[:-1], "module", calls[-1]):
                wanted = (
                    (name, "for_each", "count") if _REPEATS.search(call.text_of(name)) else (name,)
                )
                given = _arguments(call, calls[:-1], wanted)
                yield from (each._replace(name=f" from{each.name}") for each in given)
            return
        for file, values in self.variable_files.items():
            where = f" in {os.path.relpath(file, self._root)}"
            if values is None:
                yield _Part(where, Setting(_text_of(file), Place(file=file)), ())
            elif name in values:
                yield _Part(where, _setting(values[name]), ())

    def _of_module(self, name: str, output: str | None, calls: Calls) -> Iterator[_Part]:
        inner = (*calls, name)
        for call in self.blocks(calls, "module", name):
            inputs = ".*"
            if self.folder_of(inner):
                inputs = "source|count|for_each"
                for each in self.blocks(inner, "output", *filter(None, [output])):
                    for part in _arguments(each, inner, ["value"]):
                        yield part._replace(name=f".{each.address[-1]} value")
            elif "terraform-aws-modules" in call.source:
                known = (v for k, v in _DECIDED_BY.items() if re.fullmatch(k, output or ""))
                inputs = "|".join((next(known, ".*").format(output=output), *_IDENTIFYING))
            is_deciding = re.compile(f"(?!depends_on)(?:{inputs})").fullmatch
            yield from _arguments(call, calls, set(filter(is_deciding, _names_in(call))))

    def _files(
        self, texts: list[tuple[str, Calls]], found: Mapping[str, Setting]
    ) -> dict[str, Setting]:
        """The content of each file that one of the texts may name."""
        files: dict[str, Setting] = {}
        for text, calls in texts:
            module = os.path.relpath(self.folder_of(calls) or self._root, self._root)
            for name in _FILE_NAME.findall(text):
                pattern = _OWN_FOLDER.sub(lambda own: module if own[1] == "module" else ".", name)  # noqa: B023
                pattern = re.sub(r"\$\{[^{}]*\}", "*", pattern)
                if not pattern.strip("*./") or pattern.startswith("/"):
                    continue
                # The name may be from the module's folder, or be a folder's, as in `fileset`.
                forms = (pattern, f"{module}/{pattern}", f"{pattern}/*")
                paths = (p for form in forms for p in glob.iglob(form, root_dir=self._root))  # noqa: PTH207
                for path in map(os.path.normpath, paths):
                    if (file := self._root / path).is_file() and len(files) < _MOST_FILES:
                        files[path] = Setting(_text_of(str(file)), Place(file=str(file)))
        place = next((each.place for each in (*files.values(), *found.values())), Place())
        return {**files, "the files that are read": Setting(sorted(files), place)}


def _within(calls: Calls, reference: str) -> str:
    return ".".join((*(f"module.{call}" for call in calls), reference))


def _whole_configuration(folder: Path) -> Configuration:
    try:
        return read_folder(folder, is_whole=True)
    except ConfigurationError as error:
        return Configuration(folder, errors=list(error.findings))


def _address_of(reference: str) -> list[str]:
    """The keyword and labels under which `var.team` or `aws_vpc.main` is defined."""
    root, *names = reference.split(".")
    if root in _KEYWORDS:
        return [_KEYWORDS[root], *names]
    return [root, *names] if root in ("data", "ephemeral") else ["resource", root, *names]


def _unparsed(configuration: Configuration, address: list[str]) -> Iterator[tuple[str, str]]:
    """What Terraform's JSON files say of a block, and each broken file that may define it."""
    for file, text in configuration.texts.items():
        # A cdk.tf.json has a reader of its own, or is a copy of the config file beside it.
        if file.endswith(".json") and not file.endswith(CONFIG_FILE) and f'"{address[-1]}"' in text:
            try:
                data = field_at(json.loads(text), *address)
            except ValueError:  # Its blocks were read as YAML, which takes more than JSON does.
                data = text
            if data is not None:
                yield file, json.dumps(data, sort_keys=True)
    for file in dict.fromkeys(filter(None, (each.file for each in configuration.errors))):
        if address[-1] in (text := _text_of(file)):
            yield file, text


def _deciding(block: Block, attribute: str | None) -> set[str]:
    """The arguments and nested blocks of a resource or a data source that decide an attribute."""
    names = _names_in(block)
    if block.keyword != "resource":
        return names - {"depends_on", "lifecycle"}
    if block.address[1] in _NAMED_BY and attribute in ("id", "name", "arn", "endpoint"):
        return {*_NAMED_BY[block.address[1]].split(), *_IDENTIFYING} - {"version"}
    if attribute in block.arguments:
        return {attribute, "count", "for_each"}
    return names - _NEVER_DECIDES if attribute else names


def _names_in(block: Block) -> set[str]:
    return {*block.arguments, *(each.address[-1] for each in block.blocks)}


def _arguments(block: Block, calls: Calls, wanted: Collection[str]) -> Iterator[_Part]:
    """The text of each wanted argument and nested block, under `.name`."""
    for name, definition in block.arguments.items():
        if name in wanted:
            yield _Part(f".{name}", _setting(definition), calls)
    nested = (each for each in block.blocks if each.address[-1] in wanted)
    for number, each in enumerate(nested):
        text = Setting(compact(each.written), each.line.place)
        yield _Part(f".{each.address[-1]}[{number}]", text, calls)


def _setting(definition: Definition) -> Setting:
    if isinstance(definition, Expression):
        return Setting(compact(definition.written), definition.line.place)
    return Setting(json.dumps(plain(definition)), definition.line.place)


def _values_in(file: str) -> Mapping[str, Definition] | None:
    try:
        return read_variable_file(file)
    except ConfigurationError:
        return None


def _text_of(file: str) -> str:
    try:
        return text_unless_blank(file)
    except ConfigurationError:
        return str(hash(Path(file).read_bytes())) if Path(file).is_file() else ""
