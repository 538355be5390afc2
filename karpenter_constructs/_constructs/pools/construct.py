"""KarpenterNodePools."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from constructs import Construct

from karpenter_constructs._constructs.arguments.types import as_dataclass, require_types
from karpenter_constructs._constructs.arguments.values import agreed
from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import (
    ITerraformDependable,
    TerraformProvider,
    TerraformResource,
)
from karpenter_constructs._constructs.neighbours import in_same_stack
from karpenter_constructs._constructs.pools.by_argocd import ArgoCd
from karpenter_constructs._constructs.pools.delivery import (
    DeletionPolicy,
    Delivery,
    Method,
    check_delivery,
    deliver,
)
from karpenter_constructs._constructs.pools.destination import Destination
from karpenter_constructs._constructs.pools.gathering import (
    FromFile,
    Given,
    KarpenterObject,
    ManifestSource,
    gather,
)
from karpenter_constructs._constructs.pools.judging import (
    delivered_to,
    judge_gates,
    judge_objects,
    read_versions,
)
from karpenter_constructs._constructs.pools.objects import by_kind
from karpenter_constructs._constructs.pools.text import judge_text
from karpenter_constructs._constructs.release import KarpenterRelease
from karpenter_constructs._constructs.variables import with_tokens


class KarpenterNodePools(Construct):
    """NodePools, EC2NodeClasses and NodeOverlays, checked at synth and delivered as one set.

    A class with no role, subnets or security groups gets those of the cluster.

    Args:
        release: Supplies the version, the cluster, the role and the provider. The objects are
            made after its controller, and destroyed before it.
        node_pools: Typed objects, or the `node_pools` map of Cloud Posse's component.
        provisioners: The `provisioners` map of the sak module.
        manifests: Manifests as plain data, and files or folders in any shape that `check` reads.
        substitute: Values for the `${NAME}` placeholders in those manifests.
        tags: Tags for the nodes of Cloud Posse's map. A change replaces the nodes.
        context: Cloud Posse's context inputs, such as `namespace` and `stage`, for more such tags.
        delivery: `helm` works in a first apply. `kubernetes` shows drift, and needs the CRDs at
            plan time. `argocd` writes files into a GitOps checkout.
        deletion_policy: With `retain`, objects stay in the cluster when they leave this construct.
        take_over: Take over objects of the same names that exist. They are retained meanwhile.
        argocd: Where `delivery="argocd"` writes.
        name: The Helm release. By default, from this construct's id.
        namespace: Where Helm records the release. By default, Karpenter's namespace.
        timeout: How many seconds a destroy waits for the nodes to drain.
        ignore: Finding codes to silence for every object.
        karpenter_version: The version that is installed, where there is no `release`.
        kubernetes_version: The cluster's, where no `cluster` or `release` knows it.
        cluster: Supplies the selectors and the provider, where there is no `release`.
        cluster_name: The discovery tag's value, where there is neither.
        node_role: The name of the role for classes that have none. By default, the release's.
        provider: The helm or kubernetes provider. By default, that of the release or the cluster.
        depends_on: Resources of your own that the nodes need until they are gone.
    """

    manifests: list[dict[str, Any]]
    """The objects as they are delivered, with tokens in them."""
    resources: dict[str, TerraformResource]
    """The raw resources, by Terraform address."""
    _from_file = FromFile()

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        release: KarpenterRelease | None = None,
        node_pools: Sequence[KarpenterObject] | Mapping[str, Any] = (),
        provisioners: Mapping[str, Any] | None = None,
        manifests: Sequence[ManifestSource] = (),
        substitute: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        context: Mapping[str, Any] | None = None,
        delivery: Method = "helm",
        deletion_policy: DeletionPolicy = "delete",
        take_over: bool = False,
        argocd: ArgoCd | Mapping[str, Any] | None = None,
        name: str | None = None,
        namespace: str | None = None,
        timeout: int = 1800,
        ignore: Sequence[str] = (),
        karpenter_version: str | None = None,
        kubernetes_version: str | None = None,
        cluster: Cluster | None = None,
        cluster_name: str | None = None,
        node_role: str | None = None,
        provider: TerraformProvider | None = None,
        depends_on: Sequence[ITerraformDependable] = (),
    ) -> None:
        arguments = dict(locals())
        super().__init__(scope, id)
        faults = Faults(self, ignore)
        faults.choice("delivery", delivery, get_args(Method))
        faults.choice("deletion_policy", deletion_policy, get_args(DeletionPolicy))
        require_types(faults, _plain_annotations(), arguments)
        faults.settle()
        builder = Builder(self)

        cluster = cluster or (release.cluster if release else None)
        known_name = release.cluster_name if release else cluster.name if cluster else None
        destination = Destination(
            cluster=cluster,
            cluster_name=agreed(faults, "cluster_name", cluster_name, "the cluster", known_name),
            infra=release.infra if release else None,
            node_role=node_role,
            isolated=release.isolated_vpc if release else bool(cluster and cluster.isolated),
        )
        versions = read_versions(faults, release, cluster, karpenter_version, kubernetes_version)
        given = Given(
            node_pools=node_pools,
            provisioners=provisioners,
            manifests=manifests,
            substitute=substitute or {},
            context=context or {},
            tags=tags or {},
            from_file=self._from_file,
        )
        gathered = gather(faults, given, destination, by_argocd=delivery == "argocd")
        earlier = delivered_to(builder.record.stack, destination.cluster_name or provider)
        judge_objects(faults, gathered.judged, versions, earlier)
        faults.extend(judge_gates(gathered.judged, release) if release else ())
        faults.extend(found for each in gathered.judged for found in destination.judge(each))
        faults.extend(judge_text(gathered.documents, by_helm=delivery == "helm"))

        near, near_cluster = in_same_stack(self, release), in_same_stack(self, cluster)
        how = Delivery(
            method=delivery,
            retain=deletion_policy == "retain",
            take_over=take_over,
            argocd=None if argocd is None else as_dataclass(faults, ArgoCd, argocd, "argocd"),
            name=name,
            namespace=namespace or (release.namespace if release else "kube-system"),
            timeout=timeout,
            provider=provider or self._provider_for(delivery, near, cluster),
            depends_on=[*([near.controller] if near else ()), *depends_on],
            follows_release=near is not None,
            access_checked=near is not None and provider in (None, near.provider),
            cluster_endpoint=near_cluster.endpoint if near_cluster else None,
        )
        check_delivery(faults, builder, how)
        faults.settle()

        bodies = [document.body for document in gathered.documents]
        bodies = with_tokens(builder.record.stack, bodies, gathered.variables)
        objects = by_kind(bodies, how.annotations)
        deliver(faults, builder, objects, how)
        earlier |= {(doc.kind, doc.name): (faults.construct_path, doc) for doc in gathered.judged}
        self.manifests = [manifest for named in objects.values() for manifest in named.values()]
        self.resources = builder.resources

    def _provider_for(
        self, method: Method, release: KarpenterRelease | None, cluster: Cluster | None
    ) -> TerraformProvider | None:
        connected = in_same_stack(self, cluster._providers if cluster else None)
        if method == "helm":
            return release.provider if release else connected.helm if connected else None
        return connected.kubernetes if connected and method == "kubernetes" else None


def _plain_annotations() -> dict[str, Any]:
    """Not those of the maps, which their readers check, key by key."""
    maps = ("node_pools", "provisioners", "context")
    annotations = KarpenterNodePools.__init__.__annotations__
    return {name: kind for name, kind in annotations.items() if name not in maps}
