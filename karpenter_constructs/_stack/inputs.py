"""What `check`, `convert`, `explain` and `diff` are given, with each config file as its stack."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from karpenter_constructs._arguments.scope import Argument, Scope
from karpenter_constructs._checks.versions import Versions, check_versions
from karpenter_constructs._documents.manifests import karpenter_objects, objects_in
from karpenter_constructs._documents.source import Source, copied
from karpenter_constructs._documents.text import display_name
from karpenter_constructs._documents.yaml_text import read_yaml
from karpenter_constructs._inputs.classify import Shape, shape_of, why_not_a_config
from karpenter_constructs._inputs.extends import with_bases
from karpenter_constructs._inputs.folders import HCL_SUFFIXES
from karpenter_constructs._inputs.inputs import Inputs, another_cluster, read_inputs
from karpenter_constructs._inputs.readers import ReleaseFile, terraform_parts
from karpenter_constructs._migration.conversion import ClusterFacts
from karpenter_constructs._model.cluster_contents import Setting
from karpenter_constructs._model.codes import entry_of
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import (
    INVALID_ARGUMENT,
    Code,
    ConfigurationError,
    FieldPath,
    Finding,
    Place,
    dotted,
)
from karpenter_constructs._model.plain_data import refuse_endless
from karpenter_constructs._model.releases.versions import OLDEST, parse_minor
from karpenter_constructs._stack.pools.assembly import FromFile
from karpenter_constructs._stack.pools.model import PoolsModel, new_pools
from karpenter_constructs._stack.pools.props import PoolsProps
from karpenter_constructs._stack.release.model import Destination
from karpenter_constructs._terraform import json_syntax
from karpenter_constructs._terraform.json_syntax import TerraformJson

if TYPE_CHECKING:
    from karpenter_constructs._migration.cloudposse.component import Component
    from karpenter_constructs._stack.config.model import StackModel

NOT_A_CONFIG = Code("config/not-a-config")
WHICH_COMPONENT = Code("config/which-component")

_KARPENTER_OPTION = Place(path="--karpenter-version")
_KUBERNETES_OPTION = Place(path="--kubernetes-version")


class Loaded(NamedTuple):
    loose: Inputs
    """The inputs that no config file deploys."""
    stacks: "list[StackModel]"

    @property
    def stack(self) -> "StackModel | None":
        return self.stacks[0] if self.stacks else None

    @property
    def ignored_codes(self) -> list[str]:
        return list(self.stack.settings.ignore) if self.stack else []

    def versions(
        self,
        karpenter: str | None,
        kubernetes: str | None = None,
        *,
        karpenter_place: Place = _KARPENTER_OPTION,
        checks_kubernetes: bool = True,
    ) -> Versions:
        """The versions that are given, else a config file's, else those in Terraform.

        Of several releases that Terraform installs the newest counts, with a warning for others.
        """
        release = self._setting("karpenter_version", Setting(karpenter, karpenter_place))
        cluster = self._setting("kubernetes_version", Setting(kubernetes, _KUBERNETES_OPTION))
        is_open = karpenter is None and not self.stacks and self.loose.documents
        installed = [(parse_minor(str(e.value)), e) for e in (self._releases() if is_open else ())]
        if usable := {minor: each for minor, each in installed if minor and minor >= OLDEST}:
            release = usable[max(usable)]
        versions = check_versions(
            release.value,
            cluster.value if checks_kubernetes else None,
            karpenter_place=release.place,
            kubernetes_place=cluster.place,
        )
        for each in (each for minor, each in installed if minor != versions.karpenter):
            from karpenter_constructs._terraform.json_syntax.resources import release_not_used

            cause = f"this chart's version is {each.value}, and the input has another too"
            versions.findings.append(release_not_used(each, versions.karpenter, cause))
        if checks_kubernetes:
            return versions
        return versions._replace(kubernetes=parse_minor(cluster.value or ""))

    def _setting(self, key: str, given: Setting) -> Setting:
        if given.value is not None:
            return given
        if self.stack:
            return Setting(getattr(self.stack.settings, key), self.stack.source.place(key))
        clusters = (each.after.cluster for each in self.loose.of(TerraformJson))
        return next((getattr(each, key) for each in clusters), None) or given

    def _releases(self) -> Iterator[Setting]:
        """Karpenter's versions in Terraform's JSON and in its source."""
        clusters = (each.after.cluster for each in self.loose.of(TerraformJson))
        yield from filter(None, (e.unusable_release or e.karpenter_version for e in clusters))
        for each in self.loose.of(ReleaseFile):
            yield from each.versions()

    def everything(self) -> Inputs:
        """The objects of the stacks and the others, with the findings of reading them."""
        inputs = Inputs()
        for stack in self.stacks:
            assembly = stack.pools.assembly
            findings = [each for each in stack.findings if entry_of(each.code).is_about_reading]
            inputs.include(
                replace(assembly.read or Inputs(), documents=assembly.checked, findings=findings)
            )
            inputs.contents += stack.objects.sources
        inputs.include(self.loose)
        return inputs

    def one_cluster(self) -> Inputs:
        """Like `everything`, but a second config file is an error."""
        inputs = self._replace(stacks=self.stacks[:1]).everything()
        inputs.findings += (another_cluster(stack.source) for stack in self.stacks[1:])
        return inputs


def load(
    paths: Iterable[str],
    *,
    ignore: Collection[str] = (),
    karpenter: str | None = None,
    kubernetes: str | None = None,
    **options: Any,
) -> Loaded:
    """Read every path. The versions replace a config file's; `options` are for `read_inputs`."""
    stacks: list[StackModel] = []

    def deployed_by(config: Source) -> Collection[Path]:
        # Plain manifests have no need of the constructs' models.
        from karpenter_constructs._stack.config.model import read_stack

        stacks.append(read_stack(config, ignore, karpenter, kubernetes))
        read = stacks[-1].pools.assembly.read
        return {*(read.files if read else ()), *stacks[-1].objects.files}

    return Loaded(read_inputs(list(paths), deployed_by=deployed_by, **options), stacks)


def load_argument(given: object, place: Place, *, extra: bool, **options: Any) -> Loaded:
    """A function's argument: a path, a manifest or a typed object, or several of those.

    Args:
        place: The function, and the argument's name.
        extra: Whether to keep the fields that a typed object was given as `extra`.
    """
    from karpenter_constructs._model.objects.origin import KarpenterObject, documents_of
    from karpenter_constructs._stack.pools.defaults import defaults_from, with_defaults

    items = list(items_of(given, place.path))
    # All in one go, since an older pool and its template may be in separate files.
    loaded = load((os.fspath(p) for p, _ in items if isinstance(p, str | os.PathLike)), **options)
    typed = {path: item for item, path in items if isinstance(item, KarpenterObject)}
    documents = documents_of(typed, Source(None, construct=place.construct), extra=extra)
    # A typed class may leave its role and selectors to a cluster, which is not known here.
    defaults = defaults_from(ClusterFacts.by_discovery())
    loaded.loose.documents.extend(with_defaults(each, defaults) for each in documents)
    for item, path in items:
        here = replace(place, path=dotted(path))
        if isinstance(item, Mapping):
            refuse_endless(item, here)
            _read_data(Source(copied(item), construct=place.construct, prefix=path), loaded.loose)
        elif not isinstance(item, str | os.PathLike | KarpenterObject):
            remedy = "Give a NodePool, a manifest or a path, or a list of those."
            loaded.loose.findings.append(bad_argument(here, type_of(item), remedy))
    return loaded


def items_of(given: object, argument: str) -> Iterator[tuple[object, FieldPath]]:
    """The items of a list, or the one value, each with its path."""
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping):
        yield from ((item, (argument, index)) for index, item in enumerate(given))
    else:
        yield given, (argument,)


def bad_argument(place: Place, cause: str, remedy: str) -> Finding:
    return INVALID_ARGUMENT.at(place, "an argument cannot be read", cause, remedy)


def argument_error(call: str, argument: str, cause: str, remedy: str) -> ConfigurationError:
    return ConfigurationError([bad_argument(Place(construct=call, path=argument), cause, remedy)])


def type_of(given: object) -> str:
    return f"this is of type {type(given).__name__}"


def _read_data(source: Source, inputs: Inputs) -> None:
    if terraform := json_syntax.read_data(source.data, Place(construct=source.construct)):
        inputs.add(terraform_parts(terraform))
    found = (replace(each, prefix=source.prefix) for each in karpenter_objects(source))
    inputs.documents += (Document(each.data, each) for each in found)
    inputs.contents += (replace(each, prefix=source.prefix) for each in objects_in(source))


def read_stack_file(path: str, component_name: str | None) -> "Source | Component":
    """The component, or the data of a config file."""
    source = _one_mapping(path)
    if shape_of(source.data) is Shape.ATMOS_STACK:
        return _read_component(source, component_name)
    return with_bases(source).source


def read_config_file(path: str) -> Source:
    return with_bases(_one_mapping(path)).source


def _one_mapping(path: str) -> Source:
    if path.lower().endswith(HCL_SUFFIXES):
        raise _not_a_config(path, "it is HCL")
    documents = read_yaml(path, keep_tags=True)
    if cause := why_not_a_config(documents):
        raise _not_a_config(path, cause)
    return documents[0]


def _not_a_config(path: str, cause: str) -> ConfigurationError:
    remedy = (
        "Write a config file with name, region, kubernetes_version and karpenter_version, "
        "and list this one under manifests."
    )
    place = Place(file=display_name(path))
    return ConfigurationError([NOT_A_CONFIG.at(place, "this is not a config file", cause, remedy)])


def pools_of_component(
    component: "Component", props: PoolsProps, ignore: Collection[str]
) -> tuple[PoolsModel | None, list[Finding]]:
    """The pools' model for a Cloud Posse component. A component that is disabled has no pools."""
    if not component.enabled:
        return None, component.conversion.findings
    origin, from_file = Source(None, construct="pools"), FromFile(component.conversion)
    at = Argument(Scope(origin=origin, owner="pools", prefix="pools", ignore=ignore))
    pools = new_pools(props, Destination(), at, installs_crds=False, from_file=from_file)
    return pools, at.scope.shown(at.scope.claims)


def _read_component(source: Source, name: str | None) -> "Component":
    from karpenter_constructs._migration.cloudposse.atmos import read_atmos_stack
    from karpenter_constructs._migration.cloudposse.component import read_component

    stack = read_atmos_stack(source, is_deployed=True)
    if name is None and len(stack.components) == 1:
        (name,) = stack.components
    if name is None or name not in stack.components:
        names = ", ".join(stack.components)
        cause = f"its node-pool components are {names}" if names else "none has node_pools"
        remedy = "Choose one with --component." if names else "Give the file that has them."
        summary = "it is not clear which component to write"
        fault = WHICH_COMPONENT.at(source.place("components"), summary, cause, remedy)
        raise ConfigurationError([*stack.findings, fault])
    component = read_component(stack.components[name])
    component.conversion.findings[:0] = stack.findings
    return component
