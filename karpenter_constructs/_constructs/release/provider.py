"""Which helm provider installs a release, and whether it reaches the right cluster."""

from constructs import Construct

from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import TerraformProvider
from karpenter_constructs._constructs.neighbours import find_provider, in_same_stack
from karpenter_constructs._constructs.providers import Providers
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.unknowns import is_token

WRONG_CLUSTER = Code("karpenter/wrong-cluster")

OWN_PROVIDER = "Connect each cluster to Providers of its own, or pass its helm provider."


def choose_provider(
    faults: Faults,
    release: Construct,
    given: TerraformProvider | None,
    cluster: Cluster | None,
    cluster_name: str,
) -> TerraformProvider | None:
    """The given provider, else the cluster's; None for the stack's default."""
    if given is None and (connected := in_same_stack(release, cluster and cluster._providers)):
        return connected.helm
    provider = given or find_provider(release, "helm")
    owner = provider.node.scope if provider else None
    if isinstance(owner, Providers) and owner.cluster:
        reached = owner.cluster.name
        if reached != cluster_name and not is_token(reached) and not is_token(cluster_name):
            summary = f"Karpenter for {cluster_name} would be installed in {reached}"
            cause = f"its helm provider is that of {owner.node.path}"
            faults.add(WRONG_CLUSTER, "provider", summary, cause, OWN_PROVIDER)
    return given
