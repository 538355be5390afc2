"""The Kubernetes objects that a Terraform file applies or holds."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from karpenter_constructs._documents import syntax, unread
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.unread import LeftOut, not_read
from karpenter_constructs._model.findings import ConfigurationError, Finding
from karpenter_constructs._terraform.hcl.configuration import Block, Configuration
from karpenter_constructs._terraform.hcl.encodings import documents
from karpenter_constructs._terraform.hcl.evaluator import Evaluator, LimitError
from karpenter_constructs._terraform.hcl.modules import Module, Project, instance_key, is_undecided
from karpenter_constructs._terraform.hcl.parsing import without_comments
from karpenter_constructs._terraform.hcl.values import (
    InvalidError,
    Line,
    UnknownError,
    Use,
    Value,
    as_text,
    plain,
    to_source,
)

Result = Source | Finding | LeftOut

_OTHER_KIND = re.compile(r"crd|\bkind\W*[:=]", re.IGNORECASE)
_ABOUT_POOLS = re.compile(r"node[_-]?(?:pool|class)", re.IGNORECASE)
# Mistakes in the text of a manifest, which fail whatever the variables are.
_YAML_MISTAKES = {
    code.name for code in (syntax.SYNTAX, syntax.TAB, syntax.DUPLICATE_KEY, syntax.CURLY_QUOTES)
}
_PASS_A_PLAN = (
    "Run `terraform plan -out=tfplan`, and pass the output of `terraform show -json tfplan`."
)

MANIFEST_ARGUMENTS = {
    "kubectl_manifest": "yaml_body",
    "kubernetes_manifest": "manifest",
    "k8s_manifest": "content",
    "local_file": "content",
}
_WHOLE_OBJECT = {"apiVersion", "kind", "metadata", "spec"}

_NUMBER_FIELDS = frozenset(
    {"weight", "minValues", "replicas", "iops", "throughput", "volumeInitializationRate"}
    | {"httpPutResponseHopLimit", "maxPods", "podsPerCore", "evictionMaxPodGracePeriod"}
    | {"imageGCHighThresholdPercent", "imageGCLowThresholdPercent", "partition"}
    | {"ipPrefixCount", "tcpEstablishedTimeout", "udpStreamTimeout", "udpTimeout"}
    | {"networkCardIndex", "deviceIndex", "ttlSecondsAfterEmpty", "ttlSecondsUntilExpired"}
)
_TEXT_FIELDS = frozenset(
    {"name", "key", "value", "values", "nodes", "owner", "ownerID", "volumeSize"}
    | {"consolidateAfter", "expireAfter", "price", "priceAdjustment"}
)
_TEXT_MAPS = frozenset(
    {"labels", "annotations", "tags", "systemReserved", "kubeReserved"}
    | {"evictionHard", "evictionSoft", "evictionSoftGracePeriod"}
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
        self._file = configuration.name_of(file)
        self._own_blocks = configuration.blocks_of(file)
        self._configuration = configuration
        self._modules = modules
        self._project = project
        self._causes: set[Finding | None] = set()
        lines = enumerate(without_comments(text).split("\n"), start=1)
        self._unexplained = {Line(n, file) for n, line in lines if unread.names_a_kind(line)}

    def results(self) -> Iterator[Result]:
        for block in self._own_blocks:
            if name := _manifest_argument(block):
                yield from self._read(block, name)
        # A local of this file may be applied by a resource of another.
        for block in self._resources_elsewhere() if self._unexplained else ():
            if self._unexplained and (name := _manifest_argument(block)):
                yield from self._read(block, name)
        # An object that no resource applies may go to a chart or to another module.
        for block in self._own_blocks:
            for name in block.arguments:
                if block.keyword != "variable" and self._unexplained_in(block, name):
                    yield from self._read(block, name)
        if self._unexplained:
            cause = "this names a Karpenter kind, but is no part of a manifest that we can find"
            yield not_read(min(self._unexplained).place, cause, _PASS_A_PLAN)

    def _resources_elsewhere(self) -> Iterator[Block]:
        """The resources of the module's other files.

        Those that name a local of this file come first, since they most likely apply it.
        """
        own_locals = (each.arguments for each in self._own_blocks if each.keyword == "locals")
        users = map(self._configuration.users_of_local, chain(*own_locals))
        likely = dict.fromkeys(chain(*users))
        others = (block for block in self._configuration.blocks if block not in likely)
        return (block for block in chain(likely, others) if not self._is_own(block.line))

    def _read(self, block: Block, name: str) -> Iterator[Result]:
        is_created = False
        for module in self._modules:
            module.files.last_read.clear()
            try:
                is_locals = block.keyword == "locals"
                for evaluator in [module.evaluator] if is_locals else module.instances(block):
                    is_created = True
                    yield from self._read_instance(block, name, evaluator, module)
            except ConfigurationError as error:
                is_created = True
                yield from self._failed(block, name, error, module)
        if not is_created and self._is_ours(block, name):
            self._unexplained -= self._unexplained_in(block, name)
            yield self._not_created(block)

    def _read_instance(
        self, block: Block, name: str, evaluator: Evaluator, module: Module
    ) -> Iterator[Result]:
        found = evaluator.guarded(block, partial(_objects_of, block, name, evaluator))
        is_applied = name == _manifest_argument(block)
        # What may or may not be applied can be one of several alternatives with one name.
        is_certain = is_applied and not is_undecided(evaluator)
        instance = module.address if is_certain else (*module.address, *block.address, name)
        for manifest in [found] if found.is_unknown else found.data:
            if (header := _header_of(manifest)) is None:
                yield from self._unreadable(block, name, next(manifest.problems(), None), module)
                continue
            evaluator.charge(block, manifest.size // 4)
            own_lines = set(filter(self._is_own, _lines_of(manifest)))
            if not (self._is_own(block.line) or self._unexplained & own_lines):
                continue
            self._unexplained -= own_lines
            if is_applied:
                self._unexplained -= self._unexplained_in(block, name)
            if header.file in module.files.texts:
                self._project.absorb(header.file)
            if not (is_undecided(evaluator) and "for_each" in block.arguments):
                self._project.absorb(*evaluator.run.variable_files)
            content = json.dumps(plain(_as_sent(manifest)))
            uses = evaluator.run.uses.setdefault((header.file, header, content), [])
            is_new = not uses
            if not any(each.expression.module == module.address for each in uses):
                uses.append(use_of(block, block.text_of(name), evaluator, is_applied=is_applied))
            if is_new:
                yield to_source(replace(manifest, line=header), instance, uses)

    def _failed(
        self, block: Block, name: str, error: ConfigurationError, module: Module
    ) -> Iterator[Result]:
        first = error.findings[0]
        is_ours = self._is_ours(block, name) or module.files.last_manifests()
        if isinstance(error, LimitError) and self._is_own(block.line):
            self._unexplained -= self._unexplained_in(block, name)
            yield not_read(block.lines[name].place, _cause(first, block.line.file), _PASS_A_PLAN)
        elif is_ours and first.code in _YAML_MISTAKES:
            self._unexplained -= self._unexplained_in(block, name)
            self._project.absorb(*(file for file in module.files.last_read if file == first.file))
            yield from error.findings
        else:
            yield from self._unreadable(block, name, first, module)

    def _unreadable(
        self, block: Block, name: str, problem: Finding | None, module: Module
    ) -> Iterator[Finding]:
        templates = module.files.last_manifests()
        # A template that is among the inputs is read by itself, with all its values unknown.
        if templates and all(map(self._project.is_input, templates)):
            return
        if not (self._is_ours(block, name) or (templates and self._is_own(block.line))):
            return
        self._unexplained -= self._unexplained_in(block, name)
        # A local and the resource that applies it fail for one reason, which is said once.
        if problem is None or block.keyword == "resource" or problem not in self._causes:
            place = block.lines[name].place
            yield not_read(place, _cause(problem, place.file), _PASS_A_PLAN)
        self._causes.add(problem)

    def _not_created(self, block: Block) -> Result:
        if "for_each" in block.arguments and self._modules:
            cause = "with the values that its variables have here, for_each is empty"
            remedy = (
                "Name its tfvars or its caller too, or pass a plan from `terraform show -json`."
            )
            return not_read(block.lines["for_each"].place, cause, remedy)
        return LeftOut(f"{block.line.file}:{block.line:d}", "Terraform block with a count of 0")

    def _is_ours(self, block: Block, name: str) -> bool:
        """Whether this argument, which gave no object, was likely to give one of Karpenter's."""
        if not self._is_own(block.line):
            return False
        written = " ".join((*block.address, block.text_of(name)))
        is_about_pools = _ABOUT_POOLS.search(written) and not _OTHER_KIND.search(written)
        return unread.names_a_kind(written) or bool(is_about_pools)

    def _unexplained_in(self, block: Block, name: str) -> set[Line]:
        if not self._unexplained or not self._is_own(start := block.lines[name]):
            return set()
        end = start + block.text_of(name).count("\n")
        return {line for line in self._unexplained if start <= line <= end}

    def _is_own(self, line: Line) -> bool:
        return line.file == self._file


def use_of(block: Block, written: str, evaluator: Evaluator, *, is_applied: bool) -> Use:
    """The use of an object by one instance of a block, in which `written` gives the object."""
    repeats = block.text_of("for_each") or block.text_of("count")
    return Use(
        evaluator.unevaluated(written),
        evaluator.run.unevaluated,
        f"{block.reference}{instance_key(evaluator)}" if is_applied else None,
        evaluator.unevaluated(repeats) if is_undecided(evaluator) else None,
    )


def _cause(problem: Finding | None, file: str | None) -> str:
    if problem is None:
        return "only Terraform knows the structure of the manifest"
    where = f"line {problem.line}" if problem.file == file else f"{problem.file}:{problem.line}"
    return f"{problem.summary} ({where}): {problem.cause}"


def _lines_of(value: Value) -> Iterator[Line]:
    yield value.line
    yield from value.lines
    for child in value.children():
        yield from _lines_of(child)


def _manifest_argument(block: Block) -> str | None:
    """The argument that holds the manifest, if this is a resource that has one."""
    is_resource = block.keyword == "resource" and len(block.address) == 3
    name = MANIFEST_ARGUMENTS.get(block.address[1]) if is_resource else None
    return name if name in block.arguments else None


def _objects_of(block: Block, name: str, evaluator: Evaluator) -> Value:
    """A list of the argument's objects, with an unknown value for what may be one."""
    value = evaluator.value(block.arguments[name])
    if name != _manifest_argument(block) or block.address[1] == "local_file":
        found = list(_objects_within(value))
    elif not isinstance(value.data, str):
        found = [] if value.data is None else [_as_sent(value)]
    elif not value.is_known or unread.is_related(value.data) or unread.names_a_kind(value.data):
        found = documents(value)
    else:
        found = []
    return Value(found, value.line)


def _objects_within(value: Value) -> Iterator[Value]:
    """Whole objects at any depth, and in any text that is YAML."""
    if isinstance(value.data, str) and unread.declares_an_object(value.data):
        try:
            found = documents(value)
        except InvalidError:
            raise UnknownError("the text is not YAML") from None
        for document in found:
            if not isinstance(document.data, str):
                yield from _objects_within(document)
    elif isinstance(value.data, dict) and value.data.keys() >= _WHOLE_OBJECT:
        yield value
    else:
        for child in value.children():
            yield from _objects_within(child)


def _header_of(manifest: Value) -> Line | None:
    """The line where the object starts, or None if too little of it is known to check it."""
    fields: dict[str, Value] = manifest.data if isinstance(manifest.data, dict) else {}
    header = [fields[key] for key in ("kind", "apiVersion") if key in fields]
    if not header or not header[0].is_known or ("spec" in fields and fields["spec"].is_unknown):
        return None
    # An object that a function gave is where its keys are, not where the function is called.
    return min(item.line for item in fields.values() if item.line.file == header[0].line.file)


def _as_sent(value: Value, field: str = "") -> Value:
    """An object as `kubernetes_manifest` sends it to the API server.

    The provider leaves out nulls, and converts scalars to the types that the CRD gives their
    fields. So `values = [2]` and `weight = "10"` work there, though neither does in YAML.
    """
    data = value.data
    if isinstance(data, dict):
        data = {
            key: _as_sent(item, "value" if field in _TEXT_MAPS else key)
            for key, item in data.items()
            if item.data is not None
        }
    elif isinstance(data, list):
        data = [_as_sent(item, field) for item in data]
    elif field in _TEXT_FIELDS and isinstance(data, int | float):
        data = as_text(value)
    elif field in _NUMBER_FIELDS and isinstance(data, str) and data.isdecimal() and len(data) < 19:
        data = int(data)
    return replace(value, data=data)
