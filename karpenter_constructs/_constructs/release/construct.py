"""KarpenterRelease."""

from collections.abc import Mapping, Sequence
from typing import Any

from constructs import Construct

from karpenter_constructs._constructs.access_check import add_access_check
from karpenter_constructs._constructs.arguments.types import check_provider, require_types
from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import (
    ITerraformDependable,
    TerraformProvider,
    TerraformResource,
)
from karpenter_constructs._constructs.framework.helm import Release
from karpenter_constructs._constructs.infra import KarpenterInfra
from karpenter_constructs._constructs.neighbours import claim_name, in_same_stack
from karpenter_constructs._constructs.release import rules
from karpenter_constructs._constructs.release.arguments import (
    check_helm_arguments,
    read_version,
    read_wiring,
)
from karpenter_constructs._constructs.release.provider import OWN_PROVIDER, choose_provider
from karpenter_constructs._constructs.release.values import Wiring, controller_values
from karpenter_constructs._model.releases.chart import CONTROLLER_CHART, CRD_CHART, REPOSITORY
from karpenter_constructs._model.releases.versions import Minor

# Deleting a CRD deletes every NodePool, and with them every node.
_KEEP = {"additionalAnnotations": {"helm.sh/resource-policy": "keep"}}
_MAX_HISTORY = 10
_POD_IDENTITY = "aws_eks_pod_identity_association."


class KarpenterRelease(Construct):
    """Karpenter's CRDs and its controller, as two Helm releases of one version.

    Args:
        cluster: The cluster; by default that of `infra`. Without either, pass `cluster_name`.
        infra: Supplies the version, the queue, the namespace and the service account.
        karpenter_version: Such as `1.14.1`, if `infra` has none.
        values: Values of the controller's chart, merged deeply over ours.
        repository: Where both charts are; change it for a mirror.
        wait: Whether an apply waits until the controller is ready.
        timeout: How many seconds Helm may take over each release.
        name: The controller's Helm release. That of the CRDs adds `-crd`.
        isolated_vpc: The controller has no route to the internet. By default, as the cluster's
            network says.
        cluster_name: The cluster's name, where there is no `cluster` and no `infra`.
        cluster_endpoint: Its API's address. Without it, the controller asks EKS.
        queue_name: The interruption queue, where `infra` has none.
        namespace: The namespace of both releases; by default that of `infra`, else `kube-system`.
        service_account: The controller's; by default that of `infra`, else `karpenter`.
        adopt_from: The address of the controller's `helm_release` in this state, such as
            `helm_release.karpenter`, which becomes this construct's. Its CRDs are taken over.
        adopt_crds_from: The address of a `helm_release` of the CRD chart, if there is one too.
        provider: The helm provider: by default that of the cluster's Providers, else the stack's.
        depends_on: Resources of your own that the controller needs until it is gone.
    """

    cluster: Cluster | None
    infra: KarpenterInfra | None
    karpenter_version: str
    cluster_name: str
    namespace: str
    isolated_vpc: bool
    values: dict[str, Any]
    """The controller's values, after the merge."""
    provider: TerraformProvider | None
    """The helm provider; None for the stack's default."""
    crds: Release
    controller: Release
    resources: dict[str, TerraformResource]
    """The raw resources, by Terraform address."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        cluster: Cluster | None = None,
        infra: KarpenterInfra | None = None,
        karpenter_version: str | None = None,
        values: Mapping[str, Any] | None = None,
        repository: str = REPOSITORY,
        wait: bool = True,
        timeout: int = 600,
        name: str = "karpenter",
        isolated_vpc: bool | None = None,
        cluster_name: str | None = None,
        cluster_endpoint: str | None = None,
        queue_name: str | None = None,
        namespace: str | None = None,
        service_account: str | None = None,
        adopt_from: str | None = None,
        adopt_crds_from: str | None = None,
        provider: TerraformProvider | None = None,
        depends_on: Sequence[ITerraformDependable] = (),
    ) -> None:
        arguments = dict(locals())
        super().__init__(scope, id)
        faults = Faults(self)
        require_types(
            faults, KarpenterRelease.__init__.__annotations__, arguments, passed_on=["wait"]
        )
        self.infra = infra
        self.cluster = cluster = cluster or (infra.cluster if infra else None)
        self.karpenter_version, minor = read_version(faults, karpenter_version, cluster, infra)
        wiring = read_wiring(
            faults,
            cluster,
            infra,
            cluster_name=cluster_name,
            cluster_endpoint=cluster_endpoint,
            queue_name=queue_name,
            namespace=namespace,
            service_account=service_account,
            isolated_vpc=isolated_vpc,
        )
        self.cluster_name, self.namespace = wiring.cluster_name, wiring.namespace
        self.isolated_vpc = wiring.isolated_vpc
        check_helm_arguments(faults, name, repository, timeout, adopt_from, adopt_crds_from)
        check_provider(faults, provider, "helm")
        self.values = self._read_values(faults, wiring, values or {}, minor)
        faults.settle()

        self.provider = choose_provider(faults, self, provider, cluster, wiring.cluster_name)
        builder = Builder(self, self.provider)
        alias = self.provider.alias if self.provider else None
        claim_name(faults, builder, "provider", (alias, "helm", self.namespace, name), OWN_PROVIDER)
        faults.settle()

        near_cluster, near_infra = in_same_stack(self, cluster), in_same_stack(self, infra)
        # Never atomic: a failed install would then delete the CRDs that it took over.
        shared: dict[str, Any] = {
            "repository": repository.rstrip("/"),
            "version": self.karpenter_version,
            "namespace": self.namespace,
            "create_namespace": self.namespace != "kube-system",
            "max_history": _MAX_HISTORY,
            "timeout": timeout,
        }
        # The cluster's dependencies hold the caller's access too, which Helm needs to the end.
        access = [*(near_cluster.dependencies if near_cluster else ()), *depends_on]
        access_check = add_access_check(
            builder,
            cluster=wiring.cluster_endpoint or wiring.cluster_name,
            namespace=self.namespace,
            provider=self.provider,
            depends_on=access,
        )
        in_aws = near_infra.resources if near_infra else {}
        # A pod gets its identity as it is created, or never, and EKS takes seconds to spread a new
        # association. Installing the CRDs in between gives it that time.
        identity = [made for at, made in in_aws.items() if at.startswith(_POD_IDENTITY)]
        self.crds = builder.add(
            Release,
            "crds",
            name=f"{name}-crd",
            chart=CRD_CHART,
            take_ownership=True,
            values=[builder.json("crds_values", _KEEP)],
            depends_on=[access_check, *access, *identity],
            **shared,
        )
        self.controller = builder.add(
            Release,
            "controller",
            name=name,
            chart=CONTROLLER_CHART,
            skip_crds=True,
            wait=wait,
            values=[builder.json("controller_values", self.values)],
            depends_on=[self.crds, *access, *in_aws.values()],
            **shared,
        )
        adopted = ((adopt_from, self.controller), (adopt_crds_from, self.crds))
        if moves := {old: builder.address(release) for old, release in adopted if old}:
            builder.moved(moves)
        self.resources = builder.resources

    def _read_values(
        self, faults: Faults, wiring: Wiring, given: Mapping[str, Any], minor: Minor
    ) -> dict[str, Any]:
        if not rules.check_data(faults, given):
            return {}
        values = controller_values(wiring, given)
        rules.check_keys(faults, given, minor)
        has_role = self.infra is not None and self.infra.iam_role is not None
        rules.check_overrides(
            faults,
            values,
            cluster_name=wiring.cluster_name,
            service_account=wiring.service_account if has_role else None,
        )
        rules.check_replicas(faults, values, wiring.home)
        rules.check_crds_kept(faults, minor)
        rules.check_class_validation(faults, values, self.karpenter_version)
        if wiring.isolated_vpc:
            lacks_profile = self.infra is not None and self.infra.instance_profile is None
            rules.check_isolation(
                faults, values, self.karpenter_version, lacks_profile=lacks_profile
            )
        return values
