"""One side of a comparison, from paths, typed objects and data."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from karpenter_constructs._formats import terraform_json
from karpenter_constructs._formats.conversion import ClusterFacts
from karpenter_constructs._formats.defaults import defaults_from, with_defaults
from karpenter_constructs._formats.inputs import Inputs, read_inputs
from karpenter_constructs._formats.manifests import karpenter_objects
from karpenter_constructs._formats.source import Source, copied
from karpenter_constructs._formats.terraform_json.stack import VERSIONS_NOT_READ
from karpenter_constructs._formats.text import display_name
from karpenter_constructs._formats.unread import unread_as_errors
from karpenter_constructs._model.argument_codes import INVALID_ARGUMENT
from karpenter_constructs._model.deployment import DeployedObject, Deployment, Setting, StackFacts
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, ConfigurationError, Place, errors_in
from karpenter_constructs._model.objects import EC2NodeClass, NodeOverlay, NodePool, documents_of

NOTHING_READ = Code("diff/nothing-read")

Input: TypeAlias = (
    str | os.PathLike[str] | Mapping[str, Any] | NodePool | EC2NodeClass | NodeOverlay
)

_CALL = "diff"


def read_side(
    given: Input | Iterable[Input], argument: str, *, may_be_empty: bool = False
) -> Deployment:
    """A plan counts as what it leads to. What cannot be read is an error among the findings."""
    items = _items(given)
    inputs = _read(items, argument)
    side = _deployment(inputs)
    says_none = not items or inputs.configs or inputs.terraform or inputs.has_empty_list
    if not (side.objects or side.findings or says_none or may_be_empty):
        cause = "it holds no NodePool, EC2NodeClass, config file or Terraform JSON"
        remedy = "Check the path. To say that there are no pools, give a List with `items: []`."
        summary = f"there is nothing to compare on the {argument} side"
        side.findings.append(NOTHING_READ.at(_place(items, argument), summary, cause, remedy))
    return side


def read_plan(given: Input | Iterable[Input]) -> tuple[Deployment, Deployment]:
    """Raises ConfigurationError for anything but one plan."""
    items = _items(given)
    inputs = _read(items, "old")
    match inputs.terraform:
        case [terraform_json.TerraformJson(before=Deployment() as before)]:
            before.findings = unread_as_errors(before.findings)
            return before, _deployment(inputs)
    cause = "one input alone has to be the output of `terraform show -json` for a saved plan"
    remedy = "Give a plan, or the old and the new input."
    not_a_plan = NOTHING_READ.at(_place(items, "old"), "this is not a plan", cause, remedy)
    raise ConfigurationError([*errors_in(inputs.findings), not_a_plan])


def argument_error(argument: str, cause: str, remedy: str) -> ConfigurationError:
    place = Place(construct=_CALL, path=argument)
    return ConfigurationError(
        [INVALID_ARGUMENT.at(place, "an argument cannot be read", cause, remedy)]
    )


def _items(given: object) -> list[Any]:
    is_many = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
    return [*given] if is_many else [given]  # type: ignore[misc]


def _place(items: list[Any], argument: str) -> Place:
    if items and isinstance(items[0], str | os.PathLike):
        return Place(file=display_name(os.fspath(items[0])))
    return Place(construct=_CALL, path=argument)


def _read(items: list[Any], argument: str) -> Inputs:
    paths = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
    inputs = read_inputs(paths, is_compared=True)
    typed = [item for item in items if isinstance(item, NodePool | EC2NodeClass | NodeOverlay)]
    inputs.documents += map(
        _with_cluster_defaults, documents_of(typed, construct=_CALL, argument=argument)
    )
    for index, item in enumerate(items):
        if isinstance(item, Mapping):
            _read_data(copied(item), (argument, index), inputs)
        elif not isinstance(item, str | os.PathLike | NodePool | EC2NodeClass | NodeOverlay):
            remedy = "Give a path, a NodePool or a manifest, or a list of those."
            raise argument_error(argument, f"it is of type {type(item).__name__}", remedy)
    return inputs


def _with_cluster_defaults(document: Document) -> Document:
    """A typed class may leave these to KarpenterNodePools, which takes them from its cluster."""
    return with_defaults(document, defaults_from(ClusterFacts.by_discovery()))


def _read_data(data: dict[str, Any], path: tuple[str, int], inputs: Inputs) -> None:
    if terraform := terraform_json.read_data(data, Place(construct=_CALL)):
        inputs.add_terraform(terraform)
    for each in karpenter_objects(Source(data, construct=_CALL)):
        inputs.documents.append(Document(each.data, replace(each, prefix=path)))


def _deployment(inputs: Inputs) -> Deployment:
    deployed = [each.after for each in inputs.terraform]
    objects = [each for deployment in deployed for each in deployment.objects]
    taken = {id(each.document) for each in objects}
    objects += (DeployedObject(each) for each in inputs.documents if id(each) not in taken)
    # These are compared all the same: by their hidden values, or as unknown.
    not_shown = [finding for deployment in deployed for finding in deployment.not_shown]
    findings = unread_as_errors(each for each in inputs.findings if each not in not_shown)
    facts = deployed[0].facts if deployed else StackFacts()
    lookups = {each.name: {"lookup": each.description} for each in inputs.variables}
    facts = replace(facts, variables={**facts.variables, **lookups})
    if inputs.configs:
        config = inputs.configs[0]
        settings: dict[str, Any] = {
            key: Setting(value, config.source.place(key))
            for key in ("kubernetes_version", "karpenter_version")
            if (value := getattr(config.settings, key))
        }
        declared = {name: {"default": each.default} for name, each in config.variables.items()}
        facts = replace(facts, **settings, variables=lookups | declared)
    # The readers' other warnings are for `check` to give: they say nothing about the change.
    kept = [
        each for each in findings if each.severity == "error" or each.code == VERSIONS_NOT_READ.name
    ]
    return Deployment(objects, facts, kept)
