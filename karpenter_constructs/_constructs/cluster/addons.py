"""EKS add-ons: the four that Karpenter needs, and the user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from karpenter_constructs._constructs.arguments.forms import ROLE_ARN, Form
from karpenter_constructs._constructs.arguments.types import read_structure
from karpenter_constructs._constructs.arguments.values import entries
from karpenter_constructs._constructs.cluster.site import ClusterSite
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.aws import (
    DataAwsEksAddonVersion,
    EksAddon,
    EksAddonPodIdentityAssociation,
)
from karpenter_constructs._constructs.framework.core import TerraformResource
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.suggestions import nearest
from karpenter_constructs._model.unknowns import is_token

MISSPELT_ADDON = Code("cluster/misspelt-addon")
ADDON_WITHOUT_ROLE = Code("cluster/addon-without-role")

# Each with whether it comes before the nodes. A node is not ready without its network, and
# CoreDNS is not ready without a node.
CORE = {"vpc-cni": True, "kube-proxy": True, "eks-pod-identity-agent": True, "coredns": False}

_EBS_DRIVER = "aws-ebs-csi-driver"
# Their pods stay when the add-on goes. A node that is draining needs its network and DNS, and
# Karpenter does not terminate it before its volumes are detached.
_PRESERVED = (*CORE, _EBS_DRIVER)

# Configuring tolerations replaces these, which are the add-on's own.
_COREDNS_TOLERATIONS = (
    {"key": "CriticalAddonsOnly", "operator": "Exists"},
    {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"},
)
_NAME = Form("an add-on's name", r"[A-Za-z0-9][\w.-]*", "Write a name such as metrics-server.")
_VERSION = Form(
    "an add-on's version",
    r"v\d+\.\d+\.\d+(-[\w.-]+)?",
    "Write it whole, such as v1.19.2-eksbuild.1.",
)


@dataclass(frozen=True, kw_only=True)
class Addon:
    """An EKS add-on's version and settings.

    Args:
        version: Such as v1.19.2-eksbuild.1. By default, the one that is EKS's default when the
            cluster is made or its Kubernetes version changes.
        configuration: The add-on's configuration values.
        pod_identity: The role for each of the add-on's service accounts, through Pod Identity.
        service_account_role_arn: The role for its service account, through IRSA.
        before_compute: Install it before the controller's nodes. Only for a DaemonSet.
    """

    version: str | None = None
    configuration: Mapping[str, Any] | None = None
    pod_identity: Mapping[str, str] | None = None
    service_account_role_arn: str | None = None
    before_compute: bool | None = None


def read_addons(
    faults: Faults,
    given: Mapping[str, Addon | Mapping[str, Any]] | None,
    tolerations: Sequence[Mapping[str, str]],
) -> dict[str, Addon]:
    """Every add-on by name, each knowing its turn."""
    addons = dict.fromkeys(CORE, Addon())
    for name, value in entries(faults, "addons", given):
        fields = {} if value is None else value
        addons[name] = read_structure(faults, Addon, fields, f"addons.{name}", ["configuration"])
        _check(faults, name, addons[name])
    if tolerations:
        addons["coredns"] = _tolerate(faults, addons["coredns"], tolerations)
    return {
        name: replace(addon, before_compute=CORE.get(name, addon.before_compute))
        for name, addon in addons.items()
    }


def _check(faults: Faults, name: str, addon: Addon) -> None:
    at = f"addons.{name}"
    if name not in CORE and (meant := nearest(name, CORE, cutoff=0.85)):
        summary, cause = f"there is no add-on {name}", f"EKS calls it {meant}"
        faults.add(MISSPELT_ADDON, at, summary, cause, f"Write {meant}.")
    else:
        _NAME.check(faults, at, name)
    _VERSION.check_given(faults, f"{at}.version", addon.version)
    ROLE_ARN.check_given(faults, f"{at}.service_account_role_arn", addon.service_account_role_arn)
    for account, role_arn in entries(faults, f"{at}.pod_identity", addon.pod_identity):
        ROLE_ARN.check(faults, f"{at}.pod_identity.{account}", role_arn)
    if name == _EBS_DRIVER and not addon.pod_identity and not addon.service_account_role_arn:
        faults.add(
            ADDON_WITHOUT_ROLE,
            at,
            f"{name} would never become ready",
            "it has no role, and pods cannot borrow that of their node",
            "Set pod_identity, with a role for the service account ebs-csi-controller-sa.",
        )
    if name in CORE and addon.before_compute not in (None, CORE[name]):
        cause = f"it must come {'before' if CORE[name] else 'after'} the nodes"
        summary = f"the cluster would never be ready with {name} in that turn"
        faults.add(CONFLICTING_ARGUMENTS, f"{at}.before_compute", summary, cause, "Remove it.")


def _tolerate(faults: Faults, coredns: Addon, needed: Sequence[Mapping[str, str]]) -> Addon:
    settings = coredns.configuration or {}
    own = settings.get("tolerations", _COREDNS_TOLERATIONS) if not is_token(settings) else None
    if not isinstance(own, list | tuple) or is_token(own):
        faults.add(
            CONFLICTING_ARGUMENTS,
            "addons.coredns.configuration",
            "CoreDNS cannot be given tolerations for the controller's taints",
            "its tolerations are not a plain list in a plain mapping",
            "Write the mapping and the list out; the values in them may be tokens.",
        )
        return coredns
    tolerations = [*own, *(each for each in needed if each not in own)]
    return replace(coredns, configuration={**settings, "tolerations": tolerations})


class AddonSet:
    """Installs the add-ons in two turns, one on each side of the controller's nodes."""

    def __init__(
        self,
        site: ClusterSite,
        addons: Mapping[str, Addon],
        cluster_name: str,
        kubernetes_version: str,
    ) -> None:
        self._site, self._addons = site, addons
        self._cluster_name, self._kubernetes_version = cluster_name, kubernetes_version
        self.core: list[TerraformResource] = []
        """The controller waits for these alone: the others may need the nodes that it launches."""

    def add_before_nodes(self) -> list[TerraformResource]:
        return [self._add(name) for name, addon in self._addons.items() if addon.before_compute]

    def add_after(self, node_group: TerraformResource) -> None:
        for name, addon in self._addons.items():
            if not addon.before_compute:
                self._add(name, [node_group])

    def _add(self, name: str, after: list[TerraformResource] | None = None) -> TerraformResource:

        addon, builder = self._addons[name], self._site.builder
        configuration = None
        if addon.configuration is not None:
            configuration = builder.json(f"addon_{name}", addon.configuration)
        associations = [
            EksAddonPodIdentityAssociation(service_account=account, role_arn=role_arn)
            for account, role_arn in (addon.pod_identity or {}).items()
        ]
        made = builder.add(
            EksAddon,
            name,
            cluster_name=self._cluster_name,
            addon_name=name,
            addon_version=addon.version or self._default_version(name),
            configuration_values=configuration,
            pod_identity_association=associations or None,
            service_account_role_arn=addon.service_account_role_arn,
            resolve_conflicts_on_create="NONE",
            resolve_conflicts_on_update="OVERWRITE",
            preserve=name in _PRESERVED,
            tags=self._site.tags.shared,
            depends_on=after,
        )
        if name in CORE:
            self.core.append(made)
        return made

    def _default_version(self, name: str) -> str:
        """EKS's default, kept in the state: it moves with Kubernetes, not when AWS publishes."""

        builder, kubernetes = self._site.builder, self._kubernetes_version
        default = builder.add(
            DataAwsEksAddonVersion, name, addon_name=name, kubernetes_version=kubernetes
        )
        kept = self._site.remember(
            f"{name}_version",
            {"version": default.version},
            until={"kubernetes_version": kubernetes},
        )
        return kept.get_string_attribute("input.version")
