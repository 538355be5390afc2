"""Terraform's resources in one form for every kind of input, and those that bear on nodes."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from karpenter_constructs._documents.yaml_text import parse_yaml
from karpenter_constructs._model.cluster_contents import (
    HELM_KEEP,
    ClusterSettings,
    Fate,
    InputForm,
    ResourceKind,
    Setting,
    Settings,
    StackResource,
)
from karpenter_constructs._model.findings import (
    Code,
    ConfigurationError,
    FieldPath,
    Finding,
    Place,
    dotted,
)
from karpenter_constructs._model.fixed_settings import (
    CLUSTER,
    CLUSTER_VPC,
    FIXED_SETTINGS,
    SUBNET,
    VPC,
)
from karpenter_constructs._model.node_labels import CONTROLLER
from karpenter_constructs._model.plain_data import attribute_at, deep_merge
from karpenter_constructs._model.releases.versions import OLDEST, Minor, parse_minor
from karpenter_constructs._model.unknowns import (
    KNOWN_AFTER_APPLY,
    SENSITIVE,
    generated_name,
    is_known_mapping,
    is_token,
    reference,
    sensitive_name,
)

VERSIONS_NOT_READ = Code("input/versions-not-read")

EXISTING_CLUSTER = "data.aws_eks_cluster"
"""The address of a cluster that the stack only looks up."""
CONTROLLER_VALUES = "release.values"
"""The name of the setting that each stack with Karpenter's controller has."""


class _ResourceType(NamedTuple):
    kind: ResourceKind
    fixed: str
    """The attributes that the provider can change only by replacing the resource."""
    rolling: str = ""


def _guarded(resource: str) -> str:
    """The attributes that the constructs keep from changing. Other stacks may write more."""
    own = (each.attribute for each in FIXED_SETTINGS if each.resource == resource)
    return " ".join(name.replace("[0]", "") for name in own if name != CLUSTER_VPC)


_RESOURCE_TYPES = {
    CLUSTER: _ResourceType(
        "cluster",
        f"{_guarded(CLUSTER)} role_arn bootstrap_self_managed_addons outpost_config "
        "access_config.bootstrap_cluster_creator_admin_permissions compute_config.node_role_arn",
    ),
    EXISTING_CLUSTER: _ResourceType("cluster", "name region"),
    VPC: _ResourceType("VPC", f"{_guarded(VPC)} ipv4_ipam_pool_id ipv4_netmask_length"),
    SUBNET: _ResourceType("subnet", f"{_guarded(SUBNET)} availability_zone_id vpc_id outpost_arn"),
    "aws_security_group": _ResourceType("security group", "name name_prefix description vpc_id"),
    "aws_iam_role": _ResourceType("role", "name name_prefix path"),
    "aws_iam_instance_profile": _ResourceType("instance profile", "name name_prefix path"),
    "aws_eks_access_entry": _ResourceType("access entry", "principal_arn type region"),
    "aws_ec2_tag": _ResourceType("tag", "resource_id key value"),
    "aws_eks_node_group": _ResourceType(
        "node group",
        "cluster_name node_group_name node_group_name_prefix node_role_arn subnet_ids ami_type "
        "capacity_type disk_size instance_types remote_access launch_template.id",
        "version release_version launch_template.version scaling_config.desired_size",
    ),
    "aws_eks_fargate_profile": _ResourceType(
        "node group", "cluster_name fargate_profile_name pod_execution_role_arn selector subnet_ids"
    ),
    "aws_autoscaling_group": _ResourceType(
        "node group", "name name_prefix", "launch_template.version desired_capacity max_size"
    ),
    "helm_release": _ResourceType("CRD release", "name namespace"),
}
STACK_TYPES = (*_RESOURCE_TYPES, "aws_launch_template")

_DEFAULTS = {
    "path": "/",
    "kubernetes_network_config.ip_family": "ipv4",
    "capacity_type": "ON_DEMAND",
}
# A launch template's attributes that its instances never see.
_NOT_LAUNCHED = frozenset(
    {"//", "depends_on", "provider", "lifecycle", "id", "arn", "region", "tags", "tags_all"}
    | {"latest_version", "default_version", "update_default_version", "count", "for_each"}
)
# The controller's Helm values that can change which nodes it launches or keeps.
_VALUES_ON_NODES = (
    *("settings.clusterName", "settings.clusterCABundle", "settings.featureGates"),
    *("controller.image", "controller.env", "controller.envFrom"),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Resource:
    """One instance. In `values`, a token stands for each value that is not known."""

    address: str
    type: str
    values: Mapping[str, Any]
    file: Place
    index: Any = None
    sensitive: Any = None  # shaped like `values`, with True for each sensitive part
    may_hold_secret: bool = False  # even where `sensitive` shows none
    hides_free_text: bool = False  # of its objects, since any of it may be a secret
    fate: Fate | None = None
    places: Mapping[str, Place] = field(default_factory=dict)  # of attributes, where known
    unproven: Settings = field(default_factory=dict)  # as in `StackResource`

    def place(self, *path: str | int) -> Place:
        if path and path[0] in self.places:
            return self.places[str(path[0])]
        return replace(self.file, path=self.file.path or dotted((self.address, *path)))

    def locate(self, path: FieldPath) -> Place:
        """A resource is the origin of the objects that it holds."""
        return self.place(*path)

    def marks(self, attribute: str) -> Any:
        """The sensitive parts of an attribute."""
        return marks_under(self.sensitive, attribute)

    def get(self, attribute: str) -> Any:
        """An attribute, by a dotted path through nested blocks. One that is sensitive is hidden."""
        value = attribute_at(self.values, attribute)
        is_sensitive = any_marked(self.marks(attribute.partition(".")[0]))
        return sensitive_name(value) if is_sensitive and value is not None else value

    def setting(self, attribute: str) -> Setting:
        value = self.get(attribute)
        is_absent = value is None or value in ("", [], {})
        place = self.places.get(attribute) or self.place(*attribute.split("."))
        return Setting(_DEFAULTS.get(attribute) if is_absent else value, place)


def marks_under(marks: Any, step: str | int) -> Any:
    if isinstance(marks, list):
        return marks[step] if isinstance(step, int) and step < len(marks) else None
    return marks.get(step) if isinstance(marks, Mapping) else marks


def any_marked(marks: Any) -> bool:
    if isinstance(marks, Mapping | list):
        return any(map(any_marked, marks.values() if isinstance(marks, Mapping) else marks))
    return marks is True


def with_marked(values: Any, marks: Any, marker: str = SENSITIVE) -> Any:
    """A copy with the marker in place of each marked part. A plan leaves unknown parts out."""
    if values is None and marker == SENSITIVE:
        return None
    if marks is True:
        return marker
    if not any_marked(marks):
        return values
    if isinstance(marks, list):
        items = values if isinstance(values, list) else []
        items = items + [None] * (len(marks) - len(items))
        return [with_marked(item, marks_under(marks, at), marker) for at, item in enumerate(items)]
    fields = values if isinstance(values, Mapping) else {}
    marked = (key for key in marks if any_marked(marks[key]))
    return {**fields, **{key: with_marked(fields.get(key), marks[key], marker) for key in marked}}


def cluster_of(
    resources: Sequence[Resource], form: InputForm
) -> tuple[ClusterSettings, list[Finding]]:
    """The versions, and every resource whose change can reach a node."""
    clusters = [each for each in resources if each.type == "aws_eks_cluster"]
    releases = [each for each in resources if _chart_of(each) == "karpenter"]
    settings = ClusterSettings(
        form=form,
        resources={
            each.address: _stack_resource(each, resources, form)
            for each in resources
            if _bears_on_nodes(each)
        },
        unproven=dict(setting for each in releases for setting in _controller_values(each)),
    )
    if several := clusters[1:] or releases[1:]:
        finding = VERSIONS_NOT_READ.at(
            several[0].place(),
            "the versions of Kubernetes and Karpenter are not read",
            "there are several clusters, and their objects are taken as one cluster's set",
            "Keep each cluster in a stack of its own.",
        )
        versions = {f"{r.address}.version": r.setting("version") for r in (*clusters, *releases)}
        return replace(settings, unproven={**settings.unproven, **versions}), [finding]
    kubernetes, karpenter = (
        next((each.setting("version") for each in found if each.get("version")), None)
        for found in (clusters, releases)
    )
    settings = replace(settings, kubernetes_version=kubernetes)
    # Helm also takes a range, such as ~1.6. Source that names an older release is still compared.
    minor = parse_minor(str(karpenter and karpenter.value))
    is_unusable = not minor or (form == "Terraform source" and minor < OLDEST)
    if karpenter and not is_token(karpenter.value) and is_unusable:
        return replace(settings, unusable_release=karpenter), []
    return replace(settings, karpenter_version=karpenter), []


def release_not_used(stated: Setting, instead: Minor, cause: str = "") -> Finding:
    """The warning that objects are checked for another release than the one that is installed."""
    if stated.value is None:
        cause = "the Terraform code that may install Karpenter cannot be read here"
    elif is_token(stated.value):
        cause = "only Terraform knows the chart's version"
    elif (minor := parse_minor(str(stated.value))) is None:
        cause = f"the chart's version, {stated.value}, names no single release"
    elif minor < OLDEST:
        cause = (
            f"the chart's version is {stated.value}, and this library knows none before {OLDEST}"
        )
    summary = f"the objects are checked for Karpenter {instead}, which may not be the one that runs"
    return VERSIONS_NOT_READ.at(stated.place, summary, cause, "Give --karpenter-version.")


def _chart_of(resource: Resource) -> str | None:
    is_release = resource.type == "helm_release"
    return str(resource.values.get("chart")).rpartition("/")[2] if is_release else None


def _bears_on_nodes(resource: Resource) -> bool:
    match resource.type:
        case "helm_release":
            is_kept = HELM_KEEP.rpartition("/")[2] in str(resource.values)
            return _chart_of(resource) == "karpenter-crd" and not is_kept
        case "aws_eks_access_entry":
            return resource.values.get("type") not in (None, "STANDARD")
        case "aws_autoscaling_group":
            return "kubernetes.io/cluster/" in str(resource.values.get("tag"))
    return resource.type in _RESOURCE_TYPES


def _stack_resource(
    resource: Resource, resources: Sequence[Resource], form: InputForm
) -> StackResource:
    kind, fixed_names, rolling_names = _RESOURCE_TYPES[resource.type]

    def settings(names: str) -> dict[str, Setting]:
        # A config file gives only the attributes that its arguments decide.
        return {
            name: resource.setting(name)
            for name in names.split()
            if form != "config file" or name in resource.places
        }

    fixed, rolling = settings(fixed_names), settings(rolling_names)
    if encryption := fixed.get("encryption_config"):
        fixed["encryption_config"] = replace(encryption, value=bool(encryption.value))
    if kind == "cluster" and (vpc := _vpc_of(resource, resources)):
        fixed["vpc_id"] = vpc
    if template := _launch_template(resource, resources):
        launched = (name for name in template.values if name not in _NOT_LAUNCHED)
        rolling |= {f"launch_template.{name}": template.setting(name) for name in launched}
        # Terraform cannot tell the next version, but the template's content does.
        if is_token(resource.get("launch_template.version")):
            rolling.pop("launch_template.version", None)
    tags = {str(resource.get("key")): resource.get("value")} if kind == "tag" else None
    return StackResource(
        kind=kind,
        place=resource.place(),
        id=_id_of(resource),
        name=_name_of(resource, resources),
        tags=tags or resource.get("tags_all") or resource.get("tags"),
        fixed=fixed,
        rolling=rolling,
        unproven=resource.unproven,
        ignored=_ignored(resource, [*fixed, *rolling]),
        fate=resource.fate,
        creates_first=attribute_at(resource.values, "lifecycle.create_before_destroy") is True,
        runs_controller=CONTROLLER in f"{resource.get('labels')} {resource.get('selector')}",
    )


def _ignored(resource: Resource, everything: list[str]) -> frozenset[str]:
    """The attributes under `ignore_changes`.

    One that is ignored only so that a postcondition can refuse its change is left out: the edit
    still asks for a loss.
    """
    written = attribute_at(resource.values, "lifecycle.ignore_changes") or ()
    names = everything if written == "all" else (str(each).replace("[0]", "") for each in written)
    conditions = re.sub(r"[(\[]0[)\]]", "", str(attribute_at(resource.values, "lifecycle")))
    is_guarded = resource.type in (CLUSTER, VPC, SUBNET)
    return frozenset(n for n in names if not (is_guarded and f"self.{n}" in conditions))


def _id_of(resource: Resource) -> Any:
    return resource.get("id") or reference(f"{resource.address}.id")


def _name_of(resource: Resource, resources: Sequence[Resource]) -> Any:
    if resource.type == "aws_eks_access_entry":
        arn = str(resource.get("principal_arn"))
        role = next((each for each in resources if arn == reference(f"{each.address}.arn")), None)
        return _name_of(role, ()) if role else arn if is_token(arn) else arn.rpartition("/")[2]
    names = map(resource.get, ("name", "node_group_name", "fargate_profile_name"))
    name, prefix = next(filter(None, names), None), resource.get("name_prefix")
    if is_token(name or prefix) and name != KNOWN_AFTER_APPLY:
        return reference(f"{resource.address}.name")
    return name or (prefix and generated_name(prefix))


def _vpc_of(cluster: Resource, resources: Sequence[Resource]) -> Setting | None:
    """A cluster's VPC: the one that its subnets and security groups were first in."""
    if "vpc_id" in cluster.places:
        return cluster.setting("vpc_id")
    written = str(cluster.values.get("vpc_config"))
    for each in resources:
        if each.type in ("aws_subnet", "aws_security_group") and str(_id_of(each)) in written:
            # The look-up of a subnet's VPC gives the same one for another of its subnets.
            return None if "data.aws_subnet." in str(each.get("vpc_id")) else each.setting("vpc_id")
    return None


def _launch_template(group: Resource, resources: Sequence[Resource]) -> Resource | None:
    used = group.get("launch_template.id")
    templates = (each for each in resources if each.type == "aws_launch_template")
    return next((each for each in templates if _id_of(each) == used), None) if used else None


def _controller_values(release: Resource) -> Iterator[tuple[str, Setting]]:
    """The controller's Helm values that bear on nodes.

    They are compared and never printed, so sensitive ones need no hiding here.
    """
    layers, unread = release.values.get("values") or [], []
    merged: dict[str, Any] = {}
    for layer in layers if isinstance(layers, list) else [layers]:
        if is_known_mapping(values := _decoded_values(layer)):
            merged = deep_merge(merged, values)
        elif values is not None:
            unread.append(layer)
    for name in ("set", "set_list", "set_sensitive"):
        entries = release.values.get(name) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            key = attribute_at(entry, "name")
            if is_token(key) or str(key).startswith(_VALUES_ON_NODES):
                unread.append(entry)
    place = release.place("values")
    for key in _VALUES_ON_NODES:
        yield f"{CONTROLLER_VALUES}.{key}", Setting(attribute_at(merged, key), place)
    yield CONTROLLER_VALUES, Setting(unread or None, place)


def _decoded_values(layer: Any) -> Any:
    with suppress(ConfigurationError):
        return next(iter(documents_in(layer)), None)
    return layer


def documents_in(value: Any) -> list[Any]:
    """The documents of JSON or YAML text, or data as it is. Raises ConfigurationError."""
    if not isinstance(value, str):
        return [] if value is None else [value]
    with suppress(ValueError):
        return [json.loads(value)]
    return [source.data for source in parse_yaml(value, "")]
