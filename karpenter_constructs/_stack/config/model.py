"""A config file as the models of its constructs, with all that is wrong with it."""

import dataclasses
import os
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from karpenter_constructs._arguments.reading import read_props
from karpenter_constructs._arguments.scope import REPORTED, Argument, Claims, Scope
from karpenter_constructs._checks.versions import check_versions
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.substitution import values_of_variables
from karpenter_constructs._documents.syntax import unknown_key
from karpenter_constructs._documents.text import UNREADABLE
from karpenter_constructs._inputs.extends import path_from, with_bases
from karpenter_constructs._migration import maps
from karpenter_constructs._migration.conversion import Conversion
from karpenter_constructs._model.findings import (
    CONFLICTING_ARGUMENTS,
    INVALID_ARGUMENT,
    Code,
    ConfigurationError,
    FieldPath,
    Finding,
    Place,
)
from karpenter_constructs._model.objects.base import KubernetesObject
from karpenter_constructs._model.plain_data import refuse_endless
from karpenter_constructs._model.wording import nearest
from karpenter_constructs._stack.argument_checks import check_values
from karpenter_constructs._stack.charts import ChartModel, Resolve
from karpenter_constructs._stack.cluster.model import ClusterModel, existing_cluster, new_cluster
from karpenter_constructs._stack.cluster.props import ClusterProps, ExistingClusterProps
from karpenter_constructs._stack.config.references import References, Variable, variable_block
from karpenter_constructs._stack.config.sections import Sections, sections_with
from karpenter_constructs._stack.config.settings import (
    POOL_KEYS,
    UNREAD_KEYS,
    Output,
    Settings,
    check_backend,
    read_outputs,
)
from karpenter_constructs._stack.config.stack_facts import Parts
from karpenter_constructs._stack.infra.model import InfraModel, read_infra
from karpenter_constructs._stack.load_balancer import (
    LoadBalancerModel,
    LoadBalancerProps,
    new_load_balancer,
)
from karpenter_constructs._stack.markers import with_types
from karpenter_constructs._stack.network import (
    ExistingNetworkProps,
    NetworkModel,
    NetworkProps,
    existing_network,
    new_network,
)
from karpenter_constructs._stack.objects import (
    ObjectRelease,
    ObjectsModel,
    ObjectsProps,
    new_objects,
)
from karpenter_constructs._stack.pools.assembly import FromFile
from karpenter_constructs._stack.pools.defaults import default_pool
from karpenter_constructs._stack.pools.model import PoolsModel, destination_of, new_pools
from karpenter_constructs._stack.pools.props import (
    ExistingRelease,
    PoolRelease,
    PoolSettings,
    PoolsProps,
)
from karpenter_constructs._stack.providers import ProvidersProps, read_providers
from karpenter_constructs._stack.release.model import ReleaseModel, new_release
from karpenter_constructs._stack.release.props import ReleaseProps
from karpenter_constructs._stack.roles import PodRoleModel

MISSING_VERSION = Code("config/missing-kubernetes-version")

# A variable under these keys keeps the type that it has.
_OF_ANY_TYPE = ("substitute", "outputs")
_VPC_IDS = ("vpc_id", "private_subnet_ids", "public_subnet_ids", "intra_subnet_ids")
_POOL_KEYS_ELSEWHERE: dict[FieldPath, FieldPath] = {
    **{(field.name,): ("pool_release", field.name) for field in dataclasses.fields(PoolRelease)},
    ("node_role",): ("release", "node_role"),
    ("release",): ("karpenter",),
    ("cluster_name",): ("name",),
}


class StackModel(NamedTuple):
    """The models of all of a stack's constructs.

    Where the file refers to a variable, the models hold its marker.
    """

    source: Source
    settings: Settings
    variables: dict[str, dict[str, Any]]
    """The block of each Terraform variable."""
    providers: ProvidersProps
    cluster: ClusterModel
    """The cluster, with its network."""
    release: ReleaseModel | None
    """Karpenter's release, with its infra. None where Karpenter is installed already."""
    pools: PoolsModel
    roles: dict[str, PodRoleModel]
    charts: dict[str, ChartModel]
    """The charts, each after those that it waits for."""
    load_balancer: LoadBalancerModel | None
    objects: ObjectsModel
    outputs: dict[str, Output]
    """The outputs that the file asks for."""
    claims: Claims
    """The names that the stack's parts have taken, which a construct added later may not use."""
    findings: list[Finding]
    """The findings that are not silenced. With an error among them, the models are only a best
    guess."""
    findings_with: Callable[[Claims], list[Finding]]
    """Gives the findings once Python has added constructs, with their claims, to the stack."""

    @property
    def infra(self) -> InfraModel | None:
        return self.release.infra if self.release else None

    @property
    def has_default_pool(self) -> bool:
        return _has_default_pool(self.source)


def read_stack(
    source: Source,
    ignore: Collection[str] = (),
    karpenter: str | None = None,
    kubernetes: str | None = None,
    objects: Mapping[FieldPath, KubernetesObject] = {},
) -> StackModel:
    """Check a config file, already merged with its bases, and make the models of its constructs.

    `karpenter` and `kubernetes` replace the file's own versions in the checks of its pools.

    This is the one place where a whole stack's parts get their neighbours. `objects` are typed
    pools and classes from Python, by their paths.
    """
    top = Argument(Scope(origin=source, is_config=True))
    references = References(source)
    data = references.resolve({k: v for k, v in source.data.items() if not UNREAD_KEYS.match(k)})
    objects = {path: references.resolve(each, path) for path, each in objects.items()}
    top.add(check_backend(source.child("backend")))
    settings = _read_settings(data, references.types, top)
    check_values(top["backend"], source.data.get("backend"), "the backend cannot be written")
    top.scope.ignore = [*ignore, *settings.ignore]
    sections = Sections(source, settings, references.types, top.scope.ignore)
    at_variables = sections.scope("variables")
    variables = {
        name: variable_block(name, declared or Variable(), at_variables[name])
        for name, declared in settings.variables.items()
    }
    cluster = _cluster(sections, settings, data)
    release, existing = _release(sections, settings, cluster)
    infra = release.infra if release else None
    roles, charts = _workloads(sections, settings, cluster, references.resolve_file)
    load_balancer = _load_balancer(sections, settings, cluster)
    other_objects = _other_objects(sections, settings, source, cluster, references.resolve_file)
    providers = read_providers(*sections.arguments("aws"))

    pool_release = read_props(PoolRelease, *sections.arguments("pool_release"))
    objects = _typed_objects(settings, sections, objects)
    at = sections.scope("pools", _POOL_KEYS_ELSEWHERE)
    if top.is_refused:
        at.refuse()
    props = PoolsProps(
        **_pool_settings(source, settings, references.types) | vars(pool_release) | vars(existing),
        karpenter_version=None if release else settings.karpenter_version,
    )
    default = _default_pool(source, settings) if _has_default_pool(source) else None
    from_file = FromFile(default, objects, references.types)
    destination = destination_of(props, cluster, release, providers.region, at)
    versions = None
    if karpenter or kubernetes:
        versions = check_versions(
            karpenter or settings.karpenter_version, kubernetes or settings.kubernetes_version
        )
    pools = new_pools(
        props, destination, at, installs_crds=bool(release), from_file=from_file, versions=versions
    )
    outputs = read_outputs(settings.outputs, variables, sections.scope("outputs"))
    top.add([*references.findings, *references.missing_facts(Parts(cluster, infra))])
    claims = {key: owner for each in sections.scopes for key, owner in each.claims.items()}

    def findings_with(claims: Claims) -> list[Finding]:
        found = (f for each in (top.scope, *sections.scopes) for f in each.shown(claims))
        return _in_order([_at_entry(each, source) for each in references.sift(found)], source)

    return StackModel(
        source,
        settings,
        variables,
        providers,
        cluster,
        release,
        pools,
        roles,
        charts,
        load_balancer,
        other_objects,
        outputs,
        claims,
        findings_with(claims),
        findings_with,
    )


def read_keywords(id: str, keywords: Mapping[str, Any], ignore: Collection[str]) -> StackModel:
    """The keywords of a KarpenterStack, as the config file that has those keys."""
    from karpenter_constructs._stack.config.entries import OBJECT_KEYS

    given = {key: value for key, value in keywords.items() if value is not None}
    refuse_endless(given, Place(construct=id))
    objects: dict[FieldPath, KubernetesObject] = {}
    for key, kind in OBJECT_KEYS.items():
        listed = given.get(key, {})
        is_list, is_mapping = isinstance(listed, list | tuple), isinstance(listed, Mapping)
        if is_list and all(isinstance(each, KubernetesObject) for each in listed):
            objects |= {(key, index): each for index, each in enumerate(listed)}
            # The entries that the objects stand for, in place of any that a base file has.
            given[key] = {each.name: {} for each in listed if isinstance(each, kind)}
        elif not is_mapping or any(isinstance(each, kind) for each in listed.values()):
            summary = f"{key} has the wrong type"
            cause = "it is neither a list of typed objects nor a mapping of plain arguments"
            remedy = f"Pass a list of {kind.__name__}, or a mapping from names to plain arguments."
            place = Place(construct=id, path=key)
            raise ConfigurationError([INVALID_ARGUMENT.at(place, summary, cause, remedy)])
    source = with_bases(Source(_as_data(given), construct=id)).source
    named = dataclasses.replace(source, data={"name": id, **source.data})
    return read_stack(named, ignore, objects=objects)


def _as_data(value: Any) -> Any:
    """What YAML would give for a value from Python. Tokens stay as they are."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {key: item for key, item in vars(value).items() if item is not None}
    if isinstance(value, Mapping):
        return {str(key): _as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _read_settings(data: dict[str, Any], types: Mapping[str, str], at: Argument) -> Settings:
    if types:
        typed = {key: value for key, value in data.items() if key not in _OF_ANY_TYPE}
        data |= with_types(typed, Settings, types, at)
        for key in (key for key in maps.MAP_KEYS if key in data):
            data[key] = with_types(data[key], maps.record_type_of(key), types, at[key])
    own = Settings.__dataclass_fields__
    misplaced = {key: found for key in data if key not in own and (found := sections_with(key))}
    for key, sections in misplaced.items():
        at.add([unknown_key(at[key].place, key, f"Move it under {' or '.join(sections)}.")])
    settings = read_props(Settings, {k: v for k, v in data.items() if k not in misplaced}, at)
    if misplaced:
        at.refuse()
    return settings


def _network(sections: Sections, settings: Settings, cluster_exists: bool) -> NetworkModel | None:
    written = settings.network or {}
    if not cluster_exists and not any(key in written for key in _VPC_IDS):
        given, at = sections.arguments("network")
        return new_network(read_props(NetworkProps, given, at), at, settings.region)
    given, at = sections.arguments("network", exists=True)
    if cluster_exists and all(given.get(key) is None for key in written):
        return None
    return existing_network(read_props(ExistingNetworkProps, given, at), at)


def _cluster(sections: Sections, settings: Settings, top_keys: Collection[str]) -> ClusterModel:
    exists = sections.says_existing("cluster")
    network = _network(sections, settings, exists)
    given, at = sections.arguments("cluster", exists=exists)
    if exists or network is None:
        return existing_cluster(read_props(ExistingClusterProps, given, at), network, at)
    if settings.kubernetes_version is None:
        given["kubernetes_version"] = REPORTED
        # A key that is misspelt has an error of its own.
        if nearest("kubernetes_version", top_keys, cutoff=0.85) not in (None, "kubernetes_version"):
            at["kubernetes_version"].refuse()
        at["kubernetes_version"].report(
            MISSING_VERSION,
            "kubernetes_version is missing",
            "a new cluster needs it",
            "Add it, or write `cluster: {existing: true}` to look the cluster up.",
        )
    return new_cluster(read_props(ClusterProps, given, at), network, at, settings.region)


def _release(
    sections: Sections, settings: Settings, cluster: ClusterModel
) -> tuple[ReleaseModel | None, ExistingRelease]:
    if not sections.says_existing("release"):
        given, at = sections.arguments("karpenter")
        infra = read_infra(given, cluster, at)
        given, at = sections.arguments("release")
        props = read_props(ReleaseProps, given, at)
        return new_release(props, cluster, infra, at), ExistingRelease()
    if any(value is not None for value in (settings.karpenter or {}).values()):
        sections.scope("karpenter").report(
            CONFLICTING_ARGUMENTS,
            "karpenter would not be used",
            "a release that exists has its roles and its queue already",
            "Remove it, and name the nodes' role in release.node_role.",
        )
    return None, read_props(ExistingRelease, *sections.arguments("release", exists=True))


def _typed_objects(
    settings: Settings, sections: Sections, given: Mapping[FieldPath, KubernetesObject]
) -> Mapping[FieldPath, KubernetesObject]:
    if not (settings.pools or settings.classes):
        return given
    from karpenter_constructs._stack.config.entries import read_objects

    return read_objects(settings, sections, given)


def _workloads(
    sections: Sections, settings: Settings, cluster: ClusterModel, resolve: Resolve
) -> tuple[dict[str, PodRoleModel], dict[str, ChartModel]]:
    if not settings.roles and not settings.charts:
        return {}, {}
    from karpenter_constructs._stack.config.entries import read_charts, read_roles

    return read_roles(sections, cluster), read_charts(sections, cluster, resolve)


def _load_balancer(
    sections: Sections, settings: Settings, cluster: ClusterModel
) -> LoadBalancerModel | None:
    if settings.load_balancer_controller is None:
        return None
    given, at = sections.arguments("load_balancer_controller")
    return new_load_balancer(read_props(LoadBalancerProps, given, at), cluster, at)


def _other_objects(
    sections: Sections, settings: Settings, source: Source, cluster: ClusterModel, resolve: Resolve
) -> ObjectsModel:
    release = read_props(ObjectRelease, *sections.arguments("object_release"))
    at = sections.scope("objects", {("name",): ("object_release", "name")})
    props = ObjectsProps(objects=settings.objects, **vars(release))
    return new_objects(props, source.child("objects"), cluster, resolve, at)


def _has_default_pool(source: Source) -> bool:
    """Whether the file gets the default pool.

    A key that is there but empty says that there are no pools, as do classes with none named
    default.
    """
    classes = source.data.get("classes", {"default": None})
    has_default_class = isinstance(classes, Mapping) and "default" in classes
    return has_default_class and not any(key in source.data for key in POOL_KEYS)


def _pool_settings(source: Source, settings: Settings, types: Mapping[str, str]) -> dict[str, Any]:
    listed = ((source.place("manifests", n), path) for n, path in enumerate(settings.manifests))
    declared = {name: kind for name, kind in types.items() if name in settings.variables}
    return {
        **{field.name: getattr(settings, field.name) for field in dataclasses.fields(PoolSettings)},
        "manifests": [path_from(place, path) for place, path in listed if path != REPORTED],
        "substitute": {**values_of_variables(declared), **(settings.substitute or {})},
        "tags": None if settings.node_pools == () else settings.tags,
        "context": None if _has_default_pool(source) and not settings.classes else settings.context,
    }


def _default_pool(source: Source, settings: Settings) -> Conversion:
    context = maps.WrittenMap(settings.context, source.child("context"))
    try:
        tags = maps.node_tags(context, settings.tags)
    except ConfigurationError as error:
        return Conversion(findings=list(error.findings))
    has_class = "classes" in source.data
    return Conversion() if tags is None else default_pool(source.file, tags, has_class=has_class)


def _in_order(findings: list[Finding], source: Source) -> list[Finding]:
    """Sort findings, errors first and then by file and line, and drop those that repeat."""
    placed = [each if each.line else _placed(each, source) for each in dict.fromkeys(findings)]
    files = list(dict.fromkeys([source.file, *(each.file for each in placed)]))
    order = {file: index for index, file in enumerate(files)}
    return sorted(placed, key=lambda f: (f.severity != "error", order[f.file], f.line or 0))


def _at_entry(finding: Finding, source: Source) -> Finding:
    """Place an unreadable file's finding at the entry of `manifests` that names the file."""
    listed = source.child("manifests").data
    if finding.code != UNREADABLE.name or finding.line or not isinstance(listed, list):
        return finding
    for index, path in enumerate(listed):
        place = source.place("manifests", index)
        if finding.file == path_from(place, str(path)):
            cause = f"{finding.file}: {finding.cause}"
            return UNREADABLE.at(place, finding.summary, cause, finding.remedy)
    return finding


def _placed(finding: Finding, source: Source) -> Finding:
    """Give a finding with no file a place in the config file.

    The default pool has no line, and the rules name `ignore` without knowing its file.
    """
    if finding.file not in (None, source.file):
        return finding
    place = source.place(finding.path)
    return dataclasses.replace(
        finding, file=source.file, line=place.line, construct=finding.construct or place.construct
    )
