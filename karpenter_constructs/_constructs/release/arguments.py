"""Read KarpenterRelease's arguments, each from itself or from the cluster and the infra."""

from karpenter_constructs._checks.versions import INVALID_VERSION, check_versions
from karpenter_constructs._constructs.arguments.forms import (
    CLUSTER_NAME,
    NAMESPACE,
    QUEUE_NAME,
    SERVICE_ACCOUNT,
    Form,
    check_address,
)
from karpenter_constructs._constructs.arguments.values import agreed, check_range
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.infra import KarpenterInfra
from karpenter_constructs._constructs.release.values import Home, Wiring
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS, MISSING_ARGUMENT
from karpenter_constructs._model.releases.versions import Minor, parse_minor

# Helm allows 53 characters, and the CRDs' release adds four.
_RELEASE_NAME = Form(
    "a release's name",
    r"[a-z0-9]([a-z0-9-]{0,47}[a-z0-9])?",
    "Use at most 49 lower-case letters, digits and hyphens.",
)
_REPOSITORY = Form(
    "a chart repository", r"[\w+-]+://\S+|[\w-]+", "Write one such as oci://<host>/karpenter."
)
_ENDPOINT = Form("an API server's address", r"https://\S+", "Write it with https://.")


def read_version(
    faults: Faults, given: str | None, cluster: Cluster | None, infra: KarpenterInfra | None
) -> tuple[str, Minor]:
    """The charts' version, and the known release that it is treated as."""
    argument, granted = "karpenter_version", infra.karpenter_version if infra else None
    version = given or granted
    place = faults.place(argument)
    kubernetes = cluster.kubernetes_version if cluster and version else None
    judged = check_versions(version, kubernetes, karpenter_place=place, kubernetes_place=place)
    if not (infra and version == granted and cluster is infra.cluster):
        faults.extend(judged.findings)
    if not version:
        summary = "no Karpenter version is given"
        cause = "it has no default, so that upgrading this library never upgrades Karpenter"
        remedy = 'Pass one, such as "1.14.1", to the KarpenterInfra or to the release.'
        faults.add(MISSING_ARGUMENT, argument, summary, cause, remedy)
        return "", judged.karpenter
    version = version.strip().removeprefix("v")
    release, granted_release = parse_minor(version), parse_minor(granted or "")
    if release and version.count(".") < 2:
        summary, cause = f"Karpenter {version} names no chart", "it has no patch number"
        faults.add(INVALID_VERSION, argument, summary, cause, f"Write one such as {version}.0.")
    if release and granted_release and release != granted_release:
        summary = f"Karpenter {release} would run with the grants of {granted_release}"
        cause = "infra has another karpenter_version"
        faults.add(CONFLICTING_ARGUMENTS, argument, summary, cause, "Give it to infra alone.")
    return version, judged.karpenter


def read_wiring(
    faults: Faults,
    cluster: Cluster | None,
    infra: KarpenterInfra | None,
    *,
    cluster_name: str | None,
    cluster_endpoint: str | None,
    queue_name: str | None,
    namespace: str | None,
    service_account: str | None,
    isolated_vpc: bool | None,
) -> Wiring:
    CLUSTER_NAME.check_given(faults, "cluster_name", cluster_name)
    _ENDPOINT.check_given(faults, "cluster_endpoint", cluster_endpoint)
    QUEUE_NAME.check_given(faults, "queue_name", queue_name)
    NAMESPACE.check_given(faults, "namespace", namespace)
    SERVICE_ACCOUNT.check_given(faults, "service_account", service_account)
    home = Home()
    if cluster:
        cluster_name = agreed(faults, "cluster_name", cluster_name, "the cluster", cluster.name)
        cluster_endpoint = cluster_endpoint or cluster.endpoint
        home = Home(
            labels=cluster.controller_node_selector or {},
            tolerations=cluster.controller_tolerations,
            nodes=cluster._controller_node_count,
        )
    if infra:
        argument = "cluster" if cluster else "cluster_name"
        cluster_name = agreed(faults, argument, cluster_name, "infra", infra.cluster_name)
        if infra.iam_role:
            agreed(faults, "namespace", namespace, "infra", infra.namespace)
            agreed(faults, "service_account", service_account, "infra", infra.service_account)
        namespace = namespace or infra.namespace
        service_account = service_account or infra.service_account
        if queue_name and infra.queue:
            summary, cause = "there are two queues", "infra makes one, and grants access to it"
            faults.add(CONFLICTING_ARGUMENTS, "queue_name", summary, cause, "Leave it out.")
        queue_name = queue_name or infra.queue_name
    if not cluster_name:
        summary, cause = "no cluster is named", "the controller cannot start without its name"
        remedy = "Pass cluster, infra or cluster_name."
        faults.add(MISSING_ARGUMENT, "cluster_name", summary, cause, remedy)
    return Wiring(
        cluster_name=cluster_name or "",
        cluster_endpoint=cluster_endpoint,
        queue_name=queue_name,
        namespace=namespace or "kube-system",
        service_account=service_account or "karpenter",
        irsa_role_arn=infra.iam_role_arn if infra and infra._uses_irsa else None,
        isolated_vpc=bool(cluster and cluster.isolated) if isolated_vpc is None else isolated_vpc,
        home=home,
    )


def check_helm_arguments(
    faults: Faults,
    name: str,
    repository: str,
    timeout: int,
    adopt_from: str | None,
    adopt_crds_from: str | None,
) -> None:
    _RELEASE_NAME.check(faults, "name", name)
    _REPOSITORY.check(faults, "repository", repository)
    check_range(faults, "timeout", timeout, 1, 86_400)
    check_address(faults, "adopt_from", adopt_from, "helm_release")
    check_address(faults, "adopt_crds_from", adopt_crds_from, "helm_release")
    if adopt_from and adopt_from == adopt_crds_from:
        summary, cause = "one release cannot become two", "adopt_from names the same one"
        remedy = "Leave it out: CRDs that came with the controller's chart are taken over anyway."
        faults.add(CONFLICTING_ARGUMENTS, "adopt_crds_from", summary, cause, remedy)
