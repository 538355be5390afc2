"""The add-ons' resources."""

from collections.abc import Mapping

from karpenter_constructs._constructs.cluster.context import ClusterContext
from karpenter_constructs._constructs.framework.aws import (
    DataAwsEksAddonVersion,
    EksAddon,
    EksAddonPodIdentityAssociation,
)
from karpenter_constructs._constructs.framework.core import TerraformResource
from karpenter_constructs._stack.cluster.addons import CORE, EBS_DRIVER, Addon

# Their pods stay when the add-on goes. A node that is draining needs its network and DNS, and
# Karpenter does not terminate it before its volumes are detached.
_PRESERVED = (*CORE, EBS_DRIVER)


class AddonSet:
    """Installs the add-ons in two steps: before and after the controller's nodes."""

    def __init__(
        self,
        context: ClusterContext,
        addons: Mapping[str, Addon],
        cluster_name: str,
    ) -> None:
        self._context, self._addons = context, addons
        self._cluster_name = cluster_name
        self.core: list[TerraformResource] = []
        """The controller waits for these alone: the others may need the nodes that it launches."""

    def add_before_nodes(self) -> list[TerraformResource]:
        return [self._add(name) for name, addon in self._addons.items() if addon.before_compute]

    def add_after(self, node_group: TerraformResource) -> None:
        for name, addon in self._addons.items():
            if not addon.before_compute:
                self._add(name, [node_group])

    def _add(self, name: str, after: list[TerraformResource] | None = None) -> TerraformResource:
        addon, builder = self._addons[name], self._context.builder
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
            tags=self._context.tags.shared,
            depends_on=after,
        )
        if name in CORE:
            self.core.append(made)
        return made

    def _default_version(self, name: str) -> str:
        """EKS's default, kept in the state: it moves with Kubernetes, not when AWS publishes."""

        builder, kubernetes = self._context.builder, self._context.props.kubernetes_version
        default = builder.add(
            DataAwsEksAddonVersion, name, addon_name=name, kubernetes_version=kubernetes
        )
        kept = self._context.remember(
            f"{name}_version",
            {"version": default.version},
            until={"kubernetes_version": kubernetes},
        )
        return kept.get_string_attribute("input.version")
