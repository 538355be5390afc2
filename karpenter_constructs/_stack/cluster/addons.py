"""EKS add-ons: the four that Karpenter needs, and the user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

from karpenter_constructs._arguments.reading import Known, PassedOn
from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._model.findings import CONFLICTING_ARGUMENTS, INVALID_ARGUMENT, Code
from karpenter_constructs._model.plain_data import deep_merge, mapping_at, put
from karpenter_constructs._model.unknowns import is_known_mapping, is_token
from karpenter_constructs._model.wording import did_you_mean, listed, nearest, suggestion
from karpenter_constructs._stack.argument_checks import (
    IpFamily,
    RoleArn,
    check_values,
    distinct_addresses,
    text_format,
)
from karpenter_constructs._stack.network import NetworkModel

MISSPELT_ADDON = Code("cluster/misspelt-addon")
ADDON_WITHOUT_ENDPOINT = Code("cluster/addon-without-endpoint")
NO_ENI_CONFIGS = Code("cluster/custom-networking-without-eni-configs")
NEEDS_SETUP = Code("cluster/windows-needs-setup")

# The core add-ons, each with whether it comes before the nodes. A node is not ready without its
# network, and CoreDNS is not ready without a node.
CORE = {"vpc-cni": True, "kube-proxy": True, "eks-pod-identity-agent": True, "coredns": False}
EBS_DRIVER = "aws-ebs-csi-driver"

# The add-ons that must run on the controller's nodes, since a draining node needs them. Each has
# the place of its tolerations in its configuration, and its own ones, which configuring replaces.
_CRITICAL = {"key": "CriticalAddonsOnly", "operator": "Exists"}
_TOLERATIONS: dict[str, tuple[tuple[str, ...], list[Mapping[str, object]]]] = {
    "coredns": (
        ("tolerations",),
        [_CRITICAL, {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}],
    ),
    EBS_DRIVER: (
        ("controller", "tolerations"),
        [_CRITICAL, {"effect": "NoExecute", "operator": "Exists", "tolerationSeconds": 300}],
    ),
}
_is_name = text_format(
    "an add-on's name", r"[A-Za-z0-9][\w.-]*", "Write a name such as metrics-server."
)
_is_version = text_format(
    "an add-on's version",
    r"v\d+\.\d+\.\d+(-[\w.-]+)?",
    "Write it whole, such as v1.19.2-eksbuild.1.",
)

CLUSTER_POLICY = "AmazonEKSVPCResourceController"

_NOT_PLAIN = object()


class AddonRole(NamedTuple):
    """What an add-on needs in IAM, by the EKS user guide."""

    purpose: str
    """A part of the role's name."""
    namespace: str
    service_account: str
    policies: Mapping[str, str]
    """AWS-managed policies with their paths. The keys are parts of Terraform addresses."""


_EBS_POLICY = "AmazonEBSCSIDriverPolicyV2"
IN_OTHER_PARTITIONS = {_EBS_POLICY: "service-role/AmazonEBSCSIDriverPolicy"}
"""What stands in for a policy that is known to exist only in the partition `aws`."""

ROLES = {
    EBS_DRIVER: AddonRole(
        "ebs-csi", "kube-system", "ebs-csi-controller-sa", {"volumes": _EBS_POLICY}
    ),
    "aws-efs-csi-driver": AddonRole(
        "efs-csi",
        "kube-system",
        "efs-csi-controller-sa",
        {"volumes": "service-role/AmazonEFSCSIDriverPolicy"},
    ),
    "amazon-cloudwatch-observability": AddonRole(
        "cloudwatch",
        "amazon-cloudwatch",
        "cloudwatch-agent",
        {"agent": "CloudWatchAgentServerPolicy", "traces": "AWSXrayWriteOnlyAccess"},
    ),
}

# The services that add-ons call, beyond those that every isolated VPC gets endpoints for.
_ENDPOINTS = {
    "aws-efs-csi-driver": ("elasticfilesystem",),
    "amazon-cloudwatch-observability": ("logs",),
}


@dataclass(frozen=True, kw_only=True)
class Addon:
    """An EKS add-on's version and settings."""

    version: Annotated[str, _is_version] | None = None
    """Such as v1.19.2-eksbuild.1. By default, the one that is EKS's default when the cluster is
    made or its Kubernetes version changes."""
    configuration: PassedOn[Mapping[str, Any]] | None = None
    """The add-on's configuration values."""
    create_role: bool = False
    """Make a role with the add-on's AWS-managed policies, and give it to its service account
    through Pod Identity. For aws-ebs-csi-driver, aws-efs-csi-driver and
    amazon-cloudwatch-observability. With `fargate`, the EBS driver gets it through IRSA."""
    pod_identity: Known[Mapping[str, RoleArn]] | None = None
    """The role for each of the add-on's service accounts, through Pod Identity."""
    service_account_role_arn: RoleArn | None = None
    """The role for the add-on's service account, through IRSA."""
    before_compute: bool | None = None
    """Install the add-on before the controller's nodes. Only for an add-on that is a DaemonSet."""


def all_addons(
    given: Mapping[str, Addon | None],
    tolerations: Sequence[Mapping[str, str]],
    network: NetworkModel,
    at: Argument,
) -> dict[str, Addon]:
    """Every add-on by name, each knowing whether it comes before the nodes."""
    addons = dict.fromkeys(CORE, Addon())
    for name, addon in given.items():
        addons[name] = addon or Addon()
        _check(name, addons[name], at[name])
    distinct_addresses(at, addons)
    for name in _TOLERATIONS if tolerations else ():
        if name in addons:
            addons[name] = _tolerating(name, addons[name], tolerations, at[name])
    _check_custom_networking(addons["vpc-cni"], at["vpc-cni"])
    for name, services in _ENDPOINTS.items():
        if name in addons:
            check_endpoints(name, services, network, at[name])
    return {
        name: replace(addon, before_compute=CORE.get(name, addon.before_compute))
        for name, addon in addons.items()
    }


def _check(name: str, addon: Addon, at: Argument) -> None:
    if name not in CORE and (meant := nearest(name, CORE, cutoff=0.85)):
        summary, cause = f"there is no add-on {name}", f"EKS calls it {meant}"
        at.report(MISSPELT_ADDON, summary, cause, suggestion(meant))
    else:
        _is_name(at, name)
    check_values(at["configuration"], addon.configuration, f"{name} cannot be configured")
    if addon.create_role:
        _check_create_role(name, addon, at["create_role"])
    if name in CORE and addon.before_compute not in (None, CORE[name]):
        cause = f"it must come {'before' if CORE[name] else 'after'} the nodes"
        summary = f"the cluster would never be ready with {name} in that order"
        at["before_compute"].report(CONFLICTING_ARGUMENTS, summary, cause, "Remove it.")


def _check_create_role(name: str, addon: Addon, at: Argument) -> None:
    own_roles = addon.pod_identity or {}
    if name not in ROLES:
        at.report(
            INVALID_ARGUMENT,
            f"no role can be made for {name}",
            f"policies are known only for {', '.join(ROLES)}",
            did_you_mean(name, ROLES, cutoff=0.85) or "Give its service account a PodRole (roles).",
        )
    elif addon.service_account_role_arn or ROLES[name].service_account in own_roles:
        other = "service_account_role_arn" if addon.service_account_role_arn else "pod_identity"
        summary = f"{ROLES[name].service_account} would have two roles"
        cause = f"{other} gives it one"
        at.report(CONFLICTING_ARGUMENTS, summary, cause, "Remove one of the two.")


def check_endpoints(who: str, services: Sequence[str], network: NetworkModel, at: Argument) -> None:
    """Check that an isolated VPC which the stack makes has endpoints for what `who` calls."""
    if missing := network.missing_endpoints(*services):
        at.report_mismatch(
            ADDON_WITHOUT_ENDPOINT,
            f"{who} cannot reach AWS",
            f"the VPC is isolated, and has no endpoint for {listed(missing, 'or')}",
            f"Add {listed(missing)} to the network's endpoints.",
        )


def _check_custom_networking(cni: Addon, at: Argument) -> None:
    key, settings = "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", mapping_at(cni.configuration)
    is_custom = str(mapping_at(settings, "env").get(key)).lower() == "true"
    if is_custom and not settings.get("eniConfig"):
        at["configuration"]["env"][key].report(
            NO_ENI_CONFIGS,
            "pods get no IP address until each zone has an ENIConfig",
            "custom networking is on and the add-on makes none, so a first apply waits for CoreDNS",
            "Describe them under eniConfig in this configuration. For more addresses alone, use "
            "the network's secondary_cidrs instead.",
        )


def _tolerating(
    name: str, addon: Addon, needed: Sequence[Mapping[str, str]], at: Argument
) -> Addon:
    path, defaults = _TOLERATIONS[name]
    own = _setting_at(addon, path, defaults)
    if not isinstance(own, list | tuple) or is_token(own):
        at["configuration"].report(
            CONFLICTING_ARGUMENTS,
            f"{name} cannot be given tolerations for the controller's taints",
            "its tolerations are not a plain list in a plain mapping",
            "Write the mapping and the list out; the values in them may be tokens.",
        )
        return addon
    return _with_setting(addon, path, [*own, *(each for each in needed if each not in own)])


def with_setting(addon: Addon, key: str, value: str, reason: str, at: Argument) -> Addon:
    """The add-on with a setting that the argument `reason` needs. Refuses another value for it."""
    path, at = key.split("."), at["configuration"]
    theirs = _setting_at(addon, path, value)
    if theirs is _NOT_PLAIN:
        summary = f"{reason} cannot set {key} in this add-on"
        cause = "its configuration is not a plain mapping"
        remedy = "Write the mapping out; the values in it may be left to Terraform."
        at.report(CONFLICTING_ARGUMENTS, summary, cause, remedy)
        addon = replace(addon, configuration=None)
    elif str(theirs).lower() != value.lower():
        summary, cause = f"{key} has two values", f'{reason} sets it to "{value}"'
        at.below(*path).report(CONFLICTING_ARGUMENTS, summary, cause, "Remove it.")
    return _with_setting(addon, path, value)


def _setting_at(addon: Addon, path: Sequence[str], default: object) -> object:
    found: Any = addon.configuration
    for step in path:
        if found is not None and not is_known_mapping(found):
            return _NOT_PLAIN
        found = (found or {}).get(step)
    return default if found is None else found


def _with_setting(addon: Addon, path: Sequence[str], value: object) -> Addon:
    setting: dict[str, Any] = {}
    put(setting, path, value)
    return replace(addon, configuration=deep_merge(addon.configuration or {}, setting))


def check_windows(ip_family: IpFamily | None, at: Argument, *, cluster_exists: bool) -> None:
    if ip_family == "ipv6":
        summary, cause = "EKS has no Windows nodes in an IPv6 cluster", "ip_family is ipv6"
        at.report(CONFLICTING_ARGUMENTS, summary, cause, "Remove windows, or use IPv4.")
    elif cluster_exists:
        at.report(
            NEEDS_SETUP,
            "Windows pods get no IP address until the cluster is set up for them",
            "the cluster exists, and this stack owns neither its role nor its CNI",
            f"Attach {CLUSTER_POLICY} to the cluster's role, and set enableWindowsIpam to "
            '"true" in its vpc-cni add-on. Then ignore this code.',
        )
