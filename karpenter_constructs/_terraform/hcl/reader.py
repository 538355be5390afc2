"""What one Terraform file holds for us: calls of the modules that we convert, and manifests."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import product

from karpenter_constructs._documents import unread
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.unread import not_read
from karpenter_constructs._model.cluster_contents import Setting
from karpenter_constructs._model.findings import ConfigurationError, Finding, Place
from karpenter_constructs._model.releases.versions import CONTROLLER_CHART
from karpenter_constructs._model.unknowns import KNOWN_AFTER_APPLY
from karpenter_constructs._terraform.hcl.configuration import Block
from karpenter_constructs._terraform.hcl.embedded import EmbeddedObjects, Result, use_of
from karpenter_constructs._terraform.hcl.evaluator import Evaluator, LimitError
from karpenter_constructs._terraform.hcl.file_set import FileSet, replaced_for_tofu_by
from karpenter_constructs._terraform.hcl.modules import Module, Project
from karpenter_constructs._terraform.hcl.values import (
    TerraformSource,
    Use,
    Value,
    at_line,
    plain,
    to_source,
)

# Each module's map of pools, and a word of its source.
MODULES = {"node_pools": "karpenter-node-pool", "provisioners": "sak-karpenter"}

_META_ARGUMENTS = ("source", "version", "depends_on", "providers", "count", "for_each")


class TerraformFile:
    """A .tf or .tfvars file. Every method may raise ConfigurationError."""

    def __init__(self, text: str, file: str, file_set: FileSet) -> None:
        if other := replaced_for_tofu_by(file):
            cause = f"Terraform reads it, but OpenTofu reads {other} in its place"
            remedy = "Keep one of the two, or pass the output of `terraform show -json`."
            raise ConfigurationError([not_read(Place(file=file), cause, remedy)])
        self._text, self._file = text, file
        file_set.project = file_set.project or Project(file_set)
        self._project: Project = file_set.project
        self._configuration, self._modules = self._project.modules_of(text, file)
        self._blocks = self._configuration.blocks_of(file)

    def variables(self, key: str, wanted: Collection[str]) -> Iterator[Source]:
        """The `wanted` values of a tfvars file, if `key` is among them."""
        for block in self._blocks:
            if not block.address and key in block.arguments:
                for module in self._modules:
                    yield exact_arguments(block, wanted, module.evaluator)

    def calls(self, key: str) -> Iterator[Source]:
        """The arguments of each call of the module whose map of pools is `key`."""
        for block in self._blocks:
            if not is_call(block, key):
                continue
            self._project.absorb(*self._project.loaded_variable_files(self._configuration.folder))
            seen: dict[str, list[Use]] = {}
            for module in self._modules or [self._project.root(self._configuration)]:
                for arguments in call_arguments(block, module):
                    self._project.absorb(*module.evaluator.run.variable_files)
                    uses = seen.setdefault(repr(arguments.data), [])
                    use = use_of(block, block.written, module.evaluator, is_applied=False)
                    uses.append(replace(use, arguments=arguments.data))
                    if len(uses) == 1:
                        yield replace(arguments, uses=uses)

    def manifests(self) -> Iterator[Result]:
        """Kubernetes objects of any kind, and what was not read."""
        arguments = (self._configuration, self._modules, self._project)
        for result in EmbeddedObjects(self._file, self._text, *arguments).results():
            if isinstance(result, Source):
                yield result
            elif result not in self._project.reported:
                self._project.reported.add(result)
                yield result

    def karpenter_versions(self) -> Iterator[Setting]:
        """The version of each release of Karpenter's chart that the file makes."""
        for module, block in product(self._modules, self._blocks):
            is_release = block.address[:2] == ("resource", "helm_release")
            if is_release and block.arguments.keys() >= {"chart", "version"}:
                yield from _karpenter_versions(block, module)


def _karpenter_versions(release: Block, module: Module) -> Iterator[Setting]:
    for evaluator in module.instances(release):
        chart = plain(evaluator.value(release.arguments["chart"]))
        if str(chart).rpartition("/")[2] == CONTROLLER_CHART:
            try:
                version = plain(evaluator.value(release.arguments["version"]))
            except ConfigurationError:
                version = KNOWN_AFTER_APPLY
            if version:
                yield Setting(str(version), release.lines["version"].place)


def is_call(block: Block, key: str) -> bool:
    """Whether a block calls the module, by its source or, in a renamed copy, its map of pools."""
    if MODULES[key] in block.source:
        return block.keyword not in ("", "locals", "resource", "data")
    is_alike = "karpenter" in block.source.lower() or unread.has_pool_keys(block.text_of(key))
    return block.keyword == "module" and key in block.arguments and is_alike


def call_arguments(block: Block, module: Module) -> Iterator[TerraformSource]:
    """The arguments of each instance. A call that `count` switches off is read once."""
    if block.keyword != "module":
        cause = f"the source is in a {block.keyword} block, not in a module block"
        raise ConfigurationError([not_read(block.line.place, cause, "Write it as a module block.")])
    names = [name for name in block.arguments if name not in _META_ARGUMENTS]
    switched_off = [] if "for_each" in block.arguments else [module.evaluator]
    for evaluator in module.instances(block) or switched_off:
        yield exact_arguments(block, names, evaluator, evaluator.run.options.skips_user_data)


def exact_arguments(
    block: Block, names: Collection[str], evaluator: Evaluator, skips_user_data: bool = False
) -> TerraformSource:
    """Terraform's values, with a marker for each reference that only Terraform can resolve.

    Raises:
        ConfigurationError: Something else in them cannot be evaluated.
    """
    values: dict[str, Value] = {}
    findings: list[Finding] = []
    for name in (name for name in block.arguments if name in names):
        try:
            values[name] = at_line(evaluator.value(block.arguments[name]), block.lines[name])
        except LimitError:
            raise
        except ConfigurationError as error:
            findings += error.findings
        else:
            evaluator.charge(block, values[name].size // 10)
            if skips_user_data:
                values[name] = _without_user_data(values[name])
            findings += values[name].problems()
    if findings:
        raise ConfigurationError(dict.fromkeys(findings))
    return to_source(Value(values, block.line))


def _without_user_data(value: Value) -> Value:
    if not isinstance(value.data, dict):
        return value
    fields = {
        key: Value(None, item.line) if key == "user_data" else _without_user_data(item)
        for key, item in value.data.items()
    }
    return replace(value, data=fields)
