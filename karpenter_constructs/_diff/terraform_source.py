"""A root module of Terraform source: the stack that it makes, and what its unknown values mean."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from karpenter_constructs._documents.text import is_folder, peek
from karpenter_constructs._documents.unread import names_a_kind, without_comment_lines
from karpenter_constructs._model import cluster_contents as model
from karpenter_constructs._model.cluster_contents import (
    ClusterSettings,
    DeployedObject,
    Setting,
    Settings,
)
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import ConfigurationError, Finding, Place
from karpenter_constructs._model.plain_data import map_texts, put
from karpenter_constructs._model.unknowns import (
    VARIABLE,
    expressions_in,
    is_known_mapping,
    is_token,
    reference,
)
from karpenter_constructs._terraform.hcl.configuration import Block, Definition
from karpenter_constructs._terraform.hcl.embedded import MANIFEST_ARGUMENTS
from karpenter_constructs._terraform.hcl.evaluator import Evaluator
from karpenter_constructs._terraform.hcl.file_set import (
    FileSet,
    replaced_for_tofu_by,
    text_or_nothing,
)
from karpenter_constructs._terraform.hcl.modules import Module, Project, instance_key, is_undecided
from karpenter_constructs._terraform.hcl.parsing import compact
from karpenter_constructs._terraform.hcl.tracing import Calls, Tracer
from karpenter_constructs._terraform.hcl.values import Unevaluated, Use, Value, plain
from karpenter_constructs._terraform.json_syntax.resources import STACK_TYPES, Resource, cluster_of

_OWNERS = {
    "kubectl_manifest": model.KUBECTL_MANIFEST,
    "kubernetes_manifest": model.KUBERNETES_MANIFEST,
    "local_file": model.ARGO_CD,
}
_MAY_MATTER = re.compile(
    rf'"(?:{"|".join([*STACK_TYPES, *MANIFEST_ARGUMENTS])})"'
    r"|eks|vpc|karpenter|node_?(?:pool|class)|provider|\b(?:re)?moved\b"
)
_NOT_EVALUATED = ("assume_role_policy", "depends_on", "provider", "providers", "count", "for_each")
# The arguments of providers that choose a cluster.
_WHICH_CLUSTER = ("region", "host", "config_context")
_NAME_OF_OBJECT = re.compile(r"(.+?)(?:\.(?:manifest|object)\.metadata)?\.name")
_LONGEST_NAME = 80

_EKS_MODULE = re.compile(r"terraform-aws-modules/(?:terraform-aws-)?eks(?:/aws|\.git)?(?:$|\?)")
# Each attribute of the cluster, with the inputs of terraform-aws-eks that give it.
_CLUSTER_INPUTS = {
    "region": ("region",),
    "name": ("name", "cluster_name"),
    "version": ("kubernetes_version", "cluster_version"),
    "vpc_id": ("vpc_id",),
    "kubernetes_network_config.ip_family": ("ip_family", "cluster_ip_family"),
    "kubernetes_network_config.service_ipv4_cidr": (
        "service_ipv4_cidr",
        "cluster_service_ipv4_cidr",
    ),
}
# The inputs of terraform-aws-modules that tag what classes select, with that resource's type.
_TAG_INPUTS = {
    "node_security_group_tags": "aws_security_group",
    "private_subnet_tags": "aws_subnet",
    "public_subnet_tags": "aws_subnet",
}
_GROUP_INPUTS = ("eks_managed_node_groups", "self_managed_node_groups", "fargate_profiles")
_HARMLESS_TO_A_GROUP = re.compile(
    r"(min|max|desired)_size|labels|taints|update_config|timeouts|node_repair_config"
    r"|iam_role_(additional_policies|policy_statements|tags|description)"
)
# For the other remote modules that make a part of a stack: the inputs that cannot reach a node.
_HARMLESS_INPUTS = {
    r"//modules/karpenter": r"(?!source$|version$|create$|create_(node_iam_role|access_entry"
    r"|instance_profile)$|access_entry_type|node_iam_role_(arn|name|use_name_prefix|path)$).*",
    r"[/-]vpc(?:$|/aws$|[.?])": r"(?!source$|create_vpc|cidr$|azs$"
    r"|(private|public)_subnets$).*",
    r"(?:/|aws-)eks(?!-(?:blueprints-addon|pod-identity))": r"(cluster_)?(tags|timeouts|addons.*"
    r"|endpoint_.*|enabled_log_types|upgrade_policy|zonal_shift_config|identity_providers"
    r"|security_group_(additional_rules|tags))|access_entries|authentication_mode|enable_irsa"
    r"|enable_cluster_creator_admin_permissions|cloudwatch_log_group_.*|kms_key_.*"
    r"|deletion_protection|control_plane_.*|iam_role_(additional_policies|tags|description)"
    r"|node_security_group_(additional_rules|enable_recommended_rules)|subnet_ids",
    r"(?<!sak-)karpenter|node_?(?:pool|class)": "depends_on",
}
# The name of a chart that may make pools, and the arguments of its release that cannot reach them.
_CHART_OF_POOLS = re.compile(r"karpenter(?!(?:-crd)?(?:$|-v?\d))|node[_-]?(?:pool|class)")
_HARMLESS_TO_A_RELEASE = (
    r"id|timeouts?|wait.*|atomic|cleanup_on_fail|max_history|description|create_namespace|lint"
    r"|lifecycle|repository_.*"
)


def split_address(module: Sequence[str]) -> tuple[Path, tuple[str, ...]]:
    """A module instance's root folder, and the calls that lead from there with their keys."""
    folder = tuple(takewhile(lambda step: not step.startswith("module."), module))
    return Path(*folder), tuple(module[len(folder) :])


def _calls(module: Sequence[str]) -> Calls:
    return tuple(
        step.partition("[")[0].removeprefix("module.") for step in split_address(module)[1]
    )


class RootModule:
    """One root module.

    `name` is its folder from the top of the input, and so the same on both sides.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        self.tracer = Tracer(Path(os.path.relpath(folder)))
        self.definitions: dict[str, Settings] = {}
        self.findings: list[Finding] = []
        self._resources: dict[tuple[str, ...], list[Resource]] = {}
        self._unproven: dict[tuple[str, ...], dict[str, Setting]] = {}
        self._providers: dict[str, Setting] = {}
        self._of_default_providers: set[str] = set()
        self._moves: dict[str, str | None] = {}
        self._appliers: list[tuple[Block, Evaluator]] = []
        self.object_names: dict[tuple[Any, str], str] = {}
        """The name of the object that each resource applies, by its module and its address."""

    def deployed(self, document: Document, use: Use) -> DeployedObject:
        """An object of this module, with each unknown value named by its expression."""
        body = self._named(document.body, use.unknowns, use.expression)
        unproven = self._reached(use.repeats) if use.repeats else {}
        if use.repeats:
            unproven["count or for_each"] = Setting(compact(use.repeats.written), document.place())
        # A conversion puts a placeholder where it needs such an argument and does not know it.
        for name, value in use.arguments.items():
            if is_token(value):
                named = self._named(value, use.unknowns, use.expression)
                unproven[name] = Setting(named, document.place())
        kind = (use.resource or "").partition(".")[0]
        # The keys of kubectl's `manifests` are not those of Terraform.
        resource = re.sub(r'\["\d{6}"\]$', "", use.resource or "")
        has_address = use.resource and kind != "local_file"
        return DeployedObject(
            Document(body, document.origin),
            owner=_OWNERS.get(kind, f"its {kind}") if use.resource else None,
            address=self._address(use.expression.module, resource) if has_address else None,
            unproven=unproven,
            is_remade_on_edit=kind == "kubectl_manifest" and self._forces_new(use),
        )

    def _forces_new(self, use: Use) -> bool:
        address = (use.resource or "").partition("[")[0].split(".")
        blocks = self.tracer.blocks(_calls(use.expression.module), "resource", *address)
        return any(each.text_of("force_new") not in ("", "false") for each in blocks)

    def applier_of(self, each: DeployedObject) -> DeployedObject:
        """An object of a file that a resource reads, though the resource cannot be evaluated."""
        file = os.path.relpath(each.document.place().file or "", self._folder)
        for block, evaluator in self._appliers:
            reached = self._reached(evaluator.unevaluated(block.written))
            if reached.pop(file, None):
                reached[block.reference] = Setting(compact(block.written), block.line.place)
                owner = _OWNERS.get(block.address[1], f"its {block.address[1]}")
                return replace(each, owner=owner, unproven=reached)
        return each

    def add(self, block: Block, module: Module) -> None:
        """Take in a block of this root module or of one that it calls, if it can reach a node."""
        kind = block.address[1] if block.keyword == "resource" else None
        if block.keyword in ("moved", "removed"):
            self._add_move(block, module)
        elif block.keyword == "provider":
            self._add_provider(block, module)
        elif kind in MANIFEST_ARGUMENTS:
            self._appliers.append((block, module.evaluator))
        elif kind in STACK_TYPES or (block.keyword == "module" and _harmless_inputs(block)):
            try:
                instances = module.instances(block)
            except ConfigurationError:
                instances = [module.evaluator]
            for evaluator in instances:
                self._add_instance(block, evaluator, module)

    def add_as_text(self, file: str, text: str) -> None:
        """Take in a .tf file that a .tofu file replaces, since Terraform still reads it."""
        name = f"{os.path.relpath(file, self._folder)}, which OpenTofu does not read"
        words = without_comment_lines(text).split()
        self._unproven.setdefault((), {})[name] = Setting(words, Place(file=file))

    def settings(self) -> Iterator[tuple[tuple[str, ...], ClusterSettings]]:
        """Those of each instance of a module that makes a part of a stack, by its calls."""
        traced = {self._address((), each) for each in self.tracer.addresses()}
        for calls in {(): None, **self._resources, **self._unproven}:
            resources = list(map(self._with_region, self._resources.get(calls, [])))
            settings, findings = cluster_of(resources, "Terraform source")
            self.findings += findings
            unproven = {**settings.unproven, **self._unproven.get(calls, {})}
            if not calls and (self._appliers or settings.kubernetes_version):
                unproven |= self._providers
            whole = replace(settings, definitions=self.definitions, moves=self._moves)
            yield calls, replace(whole, unproven=unproven, traced_blocks=traced)

    def _with_region(self, resource: Resource) -> Resource:
        """A cluster of the default provider is in that provider's region, unless it names one."""
        region = self._providers.get(self._address((), "provider.aws.region"))
        is_cluster = resource.type == "aws_eks_cluster" and "region" not in resource.values
        if not (region and is_cluster and resource.address in self._of_default_providers):
            return resource
        values = {**resource.values, "region": region.value}
        return replace(resource, values=values, places={**resource.places, "region": region.place})

    def _add_provider(self, block: Block, module: Module) -> None:
        name = self._address(module.address, f"{block.reference} {block.text_of('alias')}".strip())
        for argument in filter(block.arguments.__contains__, _WHICH_CLUSTER):
            value = self._evaluated(block.arguments[argument], module.evaluator)
            self._providers[f"{name}.{argument}"] = Setting(value, block.lines[argument].place)

    def _add_move(self, block: Block, module: Module) -> None:
        old, new = (compact(block.text_of(name)) for name in ("from", "to"))
        if block.keyword == "moved":
            self._moves[self._address(module.address, old)] = self._address(module.address, new)
        elif "destroy=false" in compact(block.written):
            self._moves[self._address(module.address, old)] = None

    def _add_instance(self, block: Block, evaluator: Evaluator, module: Module) -> None:
        calls = split_address(module.address)[1]
        unproven = self._unproven.setdefault(calls, {})
        resources = self._resources.setdefault(calls, [])
        values, places = self._values(block, evaluator)
        if block.keyword == "module" and values.get("create") is False:
            return
        address = self._address(module.address, block.reference + instance_key(evaluator))
        place, kind = replace(block.line.place, path=address), block.address[1]
        if self._has_default_provider(block, module):
            self._of_default_providers.add(address)
        if is_undecided(evaluator):
            written = block.text_of("for_each") or block.text_of("count")
            values["count"] = self._traced(evaluator.unevaluated(written))
            if block.keyword == "resource" and kind.startswith("aws_eks_"):
                unproven[f"{address}.count"] = Setting(values["count"], place)
        if block.keyword == "resource":
            values["id"] = self._traced(evaluator.unevaluated(f"{block.reference}.id"))
            resources.append(
                Resource(address=address, type=kind, values=values, file=place, places=places)
            )
            makes_pools = kind == "helm_release" and self._installs_pools(block, values, module)
            harmless = _HARMLESS_TO_A_RELEASE if makes_pools else ".*"
        else:
            if _EKS_MODULE.search(block.source):
                resources += _of_eks_module(address, place, values, places)
            resources += _tagged_by_module(address, values, places)
            harmless = _harmless_inputs(block) or ""
        for name, value in values.items():
            if not re.fullmatch(harmless, name):
                unproven[f"{address}.{name}"] = Setting(value, places.get(name, place))

    def _has_default_provider(self, block: Block, module: Module) -> bool:
        names, blocks = _calls(module.address), [block]
        for depth, name in enumerate(names):
            blocks += self.tracer.blocks(names[:depth], "module", name)
        return not any(each.arguments.keys() & {"provider", "providers"} for each in blocks)

    def _installs_pools(self, release: Block, values: Mapping[str, Any], module: Module) -> bool:
        """Whether a release's chart has pools of its own, by its templates or else by its name."""
        chart = str(values.get("chart"))
        own = self.tracer.folder_of(_calls(module.address)) or self._folder
        for folder in (self._folder / chart, own / chart.rpartition("}/")[2]):
            if is_folder(str(folder / "templates")):
                files = filter(Path.is_file, folder.glob("templates/**/*"))
                return any(names_a_kind(peek(str(each))) for each in files)
        # Objects that are written out in the values are compared as objects.
        is_named = _CHART_OF_POOLS.search(chart.rpartition("/")[2]) and not is_token(chart)
        return bool(is_named) and not names_a_kind(f"{release.written} {values}")

    def _values(
        self, block: Block, evaluator: Evaluator
    ) -> tuple[dict[str, Any], dict[str, Place]]:
        """A block's arguments and nested blocks, shaped as in a plan, and where each is."""
        values: dict[str, Any] = {}
        places = {name: line.place for name, line in block.lines.items()}
        for name, definition in block.arguments.items():
            if name in _NOT_EVALUATED:
                continue
            if name == "ignore_changes":
                written = compact(block.text_of(name))
                values[name] = written if written == "all" else written[1:-1].split(",")
            elif isinstance(definition, Value) and definition.is_unknown:
                # An override in JSON has no expression. Tracing the argument finds its text.
                values[name] = self._traced(evaluator.unevaluated(f"{block.reference}.{name}"))
            else:
                values[name] = self._evaluated(definition, evaluator)
        for each in block.blocks:
            places.setdefault(name := each.address[-1], each.line.place)
            if each.keyword == "dynamic":
                values[name] = self._traced(evaluator.unevaluated(each.written))
            elif isinstance(items := values.setdefault(name, []), list):
                items.append(self._values(each, evaluator)[0])
        return values, places

    def _evaluated(self, definition: Definition, evaluator: Evaluator) -> Any:
        whole = evaluator.unevaluated(getattr(definition, "written", ""))
        try:
            value = evaluator.value(definition)
        except ConfigurationError:
            return self._traced(whole)
        return self._named(plain(value), evaluator.run.unevaluated, whole)

    def _named(
        self, data: Any, unknowns: Mapping[str, Mapping[Any, Unevaluated]], whole: Unevaluated
    ) -> Any:
        """The data with a traced marker for each unknown value. `whole` gave all the data."""
        markers: dict[str, str] = {}

        def marker(found: re.Match[str]) -> str:
            if (name := found["name"]) not in markers:
                markers[name] = reference(name)  # This ends a cycle.
                first, *others = [*unknowns.get(name, {}).values()] or [whole]
                named = _NAME_OF_OBJECT.fullmatch(first.written)
                known = self.object_names.get((first.module, named[1])) if named else None
                markers[name] = known or self._traced(first, others, with_markers)
            return markers[name]

        def with_markers(text: str) -> str:
            return VARIABLE.sub(marker, text) if is_token(text) else text

        return map_texts(data, with_markers)

    def _traced(
        self,
        expression: Unevaluated,
        others: Sequence[Unevaluated] = (),
        with_markers: Callable[[str], str] = str,
    ) -> str:
        """A marker for the expression's value, whose definition is all the text that it reaches."""
        written = compact(expression.written)
        operands = map_texts(list(_operands(written, expression)), with_markers)
        outline, calls = _outline(written), split_address(expression.module)[1]
        # What the outline shows stays out of the digest, so that a `moved` block can rename it.
        digest = hash(repr((self._name, calls, written.removeprefix(outline), operands)))
        marker = reference(f"{outline}#{digest}")  # After a space, YAML would cut it as a comment.
        (name,) = expressions_in(marker)
        if name not in self.definitions:
            reached = self._reached(*others, expression)
            by_address = {self._address((), key): each for key, each in reached.items()}
            self.definitions[name] = {**by_address, "": Setting(operands, Place())}
        return marker

    def _reached(self, *expressions: Unevaluated) -> dict[str, Setting]:
        found = (self.tracer.reached(each.written, _calls(each.module)) for each in expressions)
        return {name: text for each in found for name, text in each.items()}

    def _address(self, module: Sequence[str], resource: str) -> str:
        address = ".".join((*split_address(module)[1], resource))
        return address if self._name == "." else f"{self._name}/{address}"


def _outline(written: str) -> str:
    """A short expression, or any other up to its first text, which may be a secret."""
    if len(written) <= _LONGEST_NAME and '"' not in written:
        return written
    return re.split('["<]', written)[0][:_LONGEST_NAME] + "..."


def _operands(written: str, expression: Unevaluated) -> Iterator[Any]:
    """The values of the names in scope that the expression uses, such as `each.value.size`."""
    for found in re.finditer(r"(?<![\w.])[A-Za-z_]\w*(?:\.[\w-]+)*", written):
        name, *steps = found[0].split(".")
        if name in expression.names:
            value = expression.names[name]
            for step in steps:
                value = value.data.get(step, value) if isinstance(value.data, dict) else value
            yield plain(value)


def _harmless_inputs(call: Block) -> str | None:
    """A pattern, if the call is of a remote module that makes a part of a stack."""
    if call.source.startswith(".") or "node-pool" in call.source:
        return None
    return next((v for k, v in _HARMLESS_INPUTS.items() if re.search(k, call.source)), None)


def _tagged_by_module(
    address: str, inputs: dict[str, Any], places: Mapping[str, Place]
) -> Iterator[Resource]:
    """The subnets and the security groups that a module tags. Their inputs leave `inputs`."""
    for name in filter(inputs.__contains__, _TAG_INPUTS):
        where, tags = f"{address}.{name.removesuffix('_tags')}", {"tags": inputs.pop(name)}
        place = replace(places[name], path=where)
        yield Resource(address=where, type=_TAG_INPUTS[name], values=tags, file=place)


def _of_eks_module(
    address: str,
    place: Place,
    inputs: dict[str, Any],
    places: Mapping[str, Place],
) -> Iterator[Resource]:
    """The cluster and the node groups of terraform-aws-eks. Their inputs leave `inputs`."""
    values: dict[str, Any] = {}
    written = {}
    for attribute, names in _CLUSTER_INPUTS.items():
        for name in filter(inputs.__contains__, names):
            put(values, attribute.split("."), inputs.pop(name))
            written[attribute] = places[name]
    yield Resource(
        address=address, type="aws_eks_cluster", values=values, file=place, places=written
    )
    for name in _GROUP_INPUTS:
        if not is_known_mapping(inputs.get(name) or {}):
            continue
        for key, group in (inputs.pop(name, None) or {}).items():
            own = group if is_known_mapping(group) else {"inputs": group}
            launched = {k: v for k, v in own.items() if not _HARMLESS_TO_A_GROUP.fullmatch(k)}
            if name == "self_managed_node_groups":
                launched["max_size"] = own.get("max_size")  # Auto Scaling ends the surplus.
            launched |= {
                f"the module's {each}": inputs.get(each) for each in ("tags", "subnet_ids")
            }
            settings = {
                "node_group_name": key,
                "version": own.get("kubernetes_version") or values.get("version"),
            }
            where = f'{address}.{name}["{key}"]'
            yield Resource(
                address=where,
                type="aws_eks_node_group",
                values=settings,
                file=replace(places[name], path=where),
                unproven={key: Setting(value, places[name]) for key, value in launched.items()},
            )


class RootModules(dict[Path, RootModule]):
    """The root modules of Terraform files, by their folders, with the stack that each makes."""

    def __init__(self, files: Sequence[str], variable_files: Sequence[str], top: Path) -> None:
        super().__init__()
        self._top = top
        self.unread: dict[str, Sequence[Finding]] = {}
        """By its text, the errors of each file whose blocks are missing from the modules."""
        project = Project(FileSet(variable_files, files))
        for file in files:
            text = text_or_nothing(file)
            try:
                if tofu_file := replaced_for_tofu_by(file):
                    _, modules = project.modules_of(text_or_nothing(tofu_file), tofu_file)
                    for module in modules:
                        self[split_address(module.address)[0]].add_as_text(file, text)
                elif _MAY_MATTER.search(text):
                    for block, module in project.blocks_in(text, file):
                        self[split_address(module.address)[0]].add(block, module)
            except ConfigurationError as error:
                self.unread[text] = error.findings

    def __missing__(self, folder: Path) -> RootModule:
        self[folder] = RootModule(folder, os.path.relpath(folder, self._top))
        return self[folder]
