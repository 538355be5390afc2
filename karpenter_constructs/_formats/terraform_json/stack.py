"""The cluster, Karpenter's release and the controller's nodes among Terraform's resources."""

from collections.abc import Mapping, Sequence
from typing import Any

from karpenter_constructs._formats.terraform_json.resources import Resource
from karpenter_constructs._model.deployment import (
    KNOWN_AFTER_APPLY,
    Setting,
    StackFacts,
    sensitive_name,
)
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.releases.versions import parse_minor
from karpenter_constructs._model.unknowns import is_token

VERSIONS_NOT_READ = Code("input/versions-not-read")

STACK_TYPES = (
    "aws_eks_cluster",
    "aws_eks_node_group",
    "aws_eks_fargate_profile",
    "aws_launch_template",
)

_CONTROLLER_LABEL = "karpenter.sh/controller"
_ROLLING_ARGUMENTS = (
    "version",
    "ami_type",
    "release_version",
    "instance_types",
    "capacity_type",
)


def stack_facts(resources: Sequence[Resource]) -> tuple[StackFacts, list[Finding]]:
    def of_type(kind: str) -> list[Resource]:
        return [resource for resource in resources if resource.type == kind]

    clusters = of_type("aws_eks_cluster")
    releases = [each for each in of_type("helm_release") if _is_controller(each.values)]
    groups = [each for each in of_type("aws_eks_node_group") if _runs_controller(each.values)]
    profiles = [each for each in of_type("aws_eks_fargate_profile") if _selects_controller(each)]
    on_fargate = Setting({"fargate": True}, profiles[0].place()) if profiles else None
    if several := clusters[1:] or releases[1:]:
        finding = VERSIONS_NOT_READ.at(
            several[0].place(),
            "the versions of Kubernetes and Karpenter are not read",
            "there are several clusters, and their objects are taken as one cluster's set",
            "Keep each cluster in a stack of its own.",
        )
        return StackFacts(), [finding]
    facts = StackFacts(
        cluster_name=_setting(clusters, "name"),
        is_cluster_destroyed=any(cluster.is_destroyed for cluster in clusters),
        kubernetes_version=_setting(clusters, "version"),
        karpenter_version=_setting([*filter(_has_plain_version, releases)], "version"),
        controller_nodes=_controller_nodes(groups[0], resources) if groups else on_fargate,
    )
    return facts, []


def _is_controller(release: Mapping[str, Any]) -> bool:
    return str(release.get("chart")).rpartition("/")[2] == "karpenter"


def _has_plain_version(release: Resource) -> bool:
    """Helm also takes a range, such as ~1.6."""
    version = str(release.values.get("version"))
    return is_token(version) or parse_minor(version) is not None


def _runs_controller(group: Mapping[str, Any]) -> bool:
    return _CONTROLLER_LABEL in (group.get("labels") or ())


def _selects_controller(profile: Resource) -> bool:
    return _CONTROLLER_LABEL in str(profile.values.get("selector"))


def _setting(resources: Sequence[Resource], attribute: str) -> Setting | None:
    for resource in resources:
        if value := resource.values.get(attribute):
            shown = sensitive_name(value) if resource.marks(attribute) else value
            return Setting(shown, resource.place(attribute))
    return None


def _controller_nodes(group: Resource, resources: Sequence[Resource]) -> Setting:
    """A message names what differs here, and never its value, which may be sensitive."""
    facts = {name: group.values.get(name) for name in _ROLLING_ARGUMENTS} | {"fargate": False}
    if facts["release_version"] in (None, KNOWN_AFTER_APPLY):
        del facts["release_version"]  # It follows the version and the AMI type.
    used = group.values.get("launch_template")
    if isinstance(used, list):
        # A plan or a state: any change to the template gives it another version.
        facts["launch_template"] = [each.get("version") for each in used]
    elif isinstance(used, Mapping):
        for template in resources:
            if template.type == "aws_launch_template" and f"[{template.address}.id]" in used["id"]:
                specifications = template.values.get("tag_specifications") or [{}]
                facts["tags"] = specifications[0].get("tags")
                volumes = template.values.get("block_device_mappings") or [{}]
                facts["disk_size"] = (volumes[0].get("ebs") or {}).get("volume_size")
                facts["launch_template_arguments"] = {
                    name: value
                    for name, value in template.values.items()
                    if name not in ("//", "tags", "tag_specifications", "depends_on", "provider")
                }
    return Setting(facts, group.place())
