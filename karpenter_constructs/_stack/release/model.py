"""A release's version and values, and what its pools can know of the stack that they go to."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._checks.versions import INVALID_VERSION, check_versions, why_unpatched
from karpenter_constructs._model.catalogue import instance_named, types_by_value
from karpenter_constructs._model.findings import CONFLICTING_ARGUMENTS, MISSING_ARGUMENT
from karpenter_constructs._model.node_labels import INSTANCE_TYPE
from karpenter_constructs._model.plain_data import deep_merge, value_at
from karpenter_constructs._model.releases.versions import DEFAULT_TOLERATION, Minor, parse_minor
from karpenter_constructs._model.unknowns import fact, is_known_mapping, is_token, with_expressions
from karpenter_constructs._stack.cluster.controller_nodes import CONTROLLER_LABEL, ControllerNodes
from karpenter_constructs._stack.cluster.fargate import CONTROLLER_SIZE, check_namespace, with_size
from karpenter_constructs._stack.cluster.model import (
    ZONAL_SHIFT_NOT_FOLLOWED,
    ClusterModel,
    ControllerPlacement,
)
from karpenter_constructs._stack.infra.model import InfraModel
from karpenter_constructs._stack.network import NetworkProps
from karpenter_constructs._stack.release import rules
from karpenter_constructs._stack.release.props import ReleaseProps

OWN_PROVIDER = "Connect each cluster to Providers of its own, or pass its helm provider."

_FIRST_WITH_ZONAL_SHIFT = Minor(1, 12)
_KUBERNETES_ANNOTATION = "karpenter-constructs/kubernetes-version"


class ReleaseModel(NamedTuple):
    props: ReleaseProps
    """The arguments, with what the cluster and the infra supply filled in."""
    cluster: ClusterModel | None
    infra: InfraModel | None
    version: str
    """The charts' version, such as 1.14.1."""
    values: dict[str, Any]
    """The controller's Helm values: the user's, merged over ours."""

    @property
    def cluster_name(self) -> str:
        return self.props.cluster_name or ""

    @property
    def namespace(self) -> str:
        return self.props.namespace or "kube-system"


def new_release(
    props: ReleaseProps, cluster: ClusterModel | None, infra: InfraModel | None, at: Argument
) -> ReleaseModel:
    version, minor = _read_version(props, cluster, infra, at["karpenter_version"])
    props = _with_neighbours(props, cluster, infra, at)
    if props.adopt_from and props.adopt_from == props.adopt_crds_from:
        summary, cause = "a release cannot be adopted twice", "adopt_from names the same release"
        remedy = "Leave it out: CRDs that came with the controller's chart are taken over anyway."
        at["adopt_crds_from"].report(CONFLICTING_ARGUMENTS, summary, cause, remedy)
    model = ReleaseModel(props, cluster, infra, version, {})
    at["provider"].claim(("helm", model.namespace), props.name, OWN_PROVIDER)
    if not rules.check_data(at["values"], props.values or {}):
        return model

    has_role = infra is not None and infra.has_controller_role
    placement = cluster.controller if cluster else ControllerPlacement(None, [], None)
    values = _controller_values(model, placement)
    if cluster and cluster.props.zonal_shift:
        values = _with_zonal_shift(values, minor, at["karpenter_version"])
    rules.check_keys(at["values"], props.values or {}, minor)
    rules.check_helm_values(at["values"], props.values or {}, minor)
    account = props.service_account if has_role else None
    rules.check_overrides(at, values, props.cluster_name, account)
    rules.check_against_stack(at, props, cluster, infra)
    rules.check_replicas(at, values, placement)
    rules.check_crds_kept(at, minor)
    rules.check_class_validation(at, values, version)
    if placement.on_fargate:
        rules.check_fargate_values(at["values"], values)
    if placement.on_fargate and not (has_role and infra and infra.cluster is cluster):
        check_namespace(at["namespace"], model.namespace)
    if props.isolated_vpc:
        lacks_profile = infra is not None and not infra.has_instance_profile
        rules.check_isolation(at, values, version, lacks_profile=lacks_profile)
    return model._replace(values=values)


def _read_version(
    props: ReleaseProps, cluster: ClusterModel | None, infra: InfraModel | None, at: Argument
) -> tuple[str, Minor]:
    """The charts' version, and the release that they are checked for."""
    of_infra = infra.props.karpenter_version if infra else None
    version = props.karpenter_version or of_infra
    kubernetes = cluster.props.kubernetes_version if cluster and version else None
    known = check_versions(version, kubernetes, karpenter_place=at.place, kubernetes_place=at.place)
    if not (infra and version == of_infra and cluster is infra.cluster):
        at.add(known.findings)
    if not version:
        summary = "no Karpenter version is given"
        cause = "it has no default, so that upgrading this library never upgrades Karpenter"
        remedy = 'Pass one, such as "1.14.1", to the KarpenterInfra or to the release.'
        at.report(MISSING_ARGUMENT, summary, cause, remedy)
        return "", known.karpenter
    version = version.strip().removeprefix("v")
    release, permitted = parse_minor(version), parse_minor(of_infra or "")
    if release and version.count(".") < 2:
        summary, cause = f"Karpenter {version} names no chart", "it has no patch number"
        at.report(INVALID_VERSION, summary, cause, f"Write one such as {version}.0.")
    if release and permitted and release != permitted:
        summary = f"Karpenter {release} would run with the IAM permissions of {permitted}"
        cause = "infra has another karpenter_version"
        at.report(CONFLICTING_ARGUMENTS, summary, cause, "Give it to infra alone.")
    if release and (problem := why_unpatched(release)):
        at.report(*problem)
    return version, known.karpenter


def _with_neighbours(
    props: ReleaseProps, cluster: ClusterModel | None, infra: InfraModel | None, at: Argument
) -> ReleaseProps:
    if cluster:
        props = replace(
            props,
            cluster_name=at["cluster_name"].agreed(props.cluster_name, "the cluster", cluster.name),
            cluster_endpoint=props.cluster_endpoint or fact("cluster_endpoint"),
            isolated_vpc=cluster.isolated if props.isolated_vpc is None else props.isolated_vpc,
        )
    if infra:
        theirs = infra.props
        if infra.has_controller_role:
            at["namespace"].agreed(props.namespace, "infra", theirs.namespace)
            at["service_account"].agreed(props.service_account, "infra", theirs.service_account)
        if props.queue_name and infra.has_queue:
            summary, cause = "there are two queues", "infra makes one, and gives access to it"
            at["queue_name"].report_mismatch(CONFLICTING_ARGUMENTS, summary, cause, "Leave it out.")
        named_at = at["cluster" if cluster else "cluster_name"]
        props = replace(
            props,
            cluster_name=named_at.agreed(props.cluster_name, "infra", theirs.cluster_name),
            namespace=props.namespace or theirs.namespace,
            service_account=props.service_account or theirs.service_account,
            queue_name=props.queue_name or (fact("queue_name") if infra.has_queue else None),
        )
    if not props.cluster_name:
        summary, cause = "no cluster is named", "the controller cannot start without its name"
        remedy = "Pass cluster, infra or cluster_name."
        at["cluster_name"].report(MISSING_ARGUMENT, summary, cause, remedy)
    return replace(props, service_account=props.service_account or "karpenter")


def _controller_values(release: ReleaseModel, placement: ControllerPlacement) -> dict[str, Any]:
    props, infra, made = release.props, release.infra, release.cluster and release.cluster.made
    uses_irsa = infra and infra.has_controller_role and infra.props.enable_irsa
    annotations = {rules.IRSA_ANNOTATION: fact("iam_role_arn")} if uses_irsa else None
    on_fargate = placement.on_fargate
    ours = _without_empty(
        # The node's resolver: CoreDNS may be waiting for a node that only Karpenter can launch.
        dnsPolicy="Default",
        nodeSelector=placement.selector,
        podLabels=on_fargate and dict(CONTROLLER_LABEL),
        # A pod on Fargate keeps the kubelet that it started with, and EKS may then refuse the next
        # upgrade. A new annotation restarts the controller.
        podAnnotations=on_fargate and made and {_KUBERNETES_ANNOTATION: made.kubernetes_version},
        serviceAccount=_without_empty(name=props.service_account, annotations=annotations),
        settings=_without_empty(
            clusterName=props.cluster_name,
            clusterEndpoint=props.cluster_endpoint,
            interruptionQueue=props.queue_name,
            isolatedVPC=props.isolated_vpc,
        ),
    )
    values = deep_merge(ours, props.values or {})
    controller = values.get("controller") or {}
    if on_fargate and is_known_mapping(controller):
        resources = with_size(controller.get("resources"), CONTROLLER_SIZE)
        values["controller"] = {**controller, "resources": resources}
    elif made and made.controller_nodes:
        values = _with_requests(values, _requests_that_fit(made.controller_nodes))
    # A list replaces the one below it, and without these the controller would never start.
    tolerations = values.get("tolerations", [DEFAULT_TOLERATION]) or []
    if placement.tolerations and not is_token(tolerations):
        missing = [each for each in placement.tolerations if each not in tolerations]
        values["tolerations"] = [*tolerations, *missing]
    return values


def _with_zonal_shift(values: dict[str, Any], release: Minor, at: Argument) -> dict[str, Any]:
    if release >= _FIRST_WITH_ZONAL_SHIFT:
        return deep_merge({"settings": {"enableZonalShift": True}}, values)
    at.report(
        ZONAL_SHIFT_NOT_FOLLOWED,
        f"Karpenter {release} goes on launching nodes in a zone that traffic has left",
        f"the cluster has zonal_shift, which Karpenter follows from {_FIRST_WITH_ZONAL_SHIFT} on",
        "Upgrade Karpenter.",
    )
    return values


def _requests_that_fit(nodes: ControllerNodes) -> dict[str, str]:
    """The controller's requests: a quarter of the smallest node, up to 1 CPU and 1 GiB.

    Those two figures are from Karpenter's own guide.
    """
    names = nodes.instance_types or ()
    known = [instance_named(name) for name in names if name in types_by_value(INSTANCE_TYPE)]
    sizes = [(each.cpu, each.memory_mib) for each in known]
    if not known or len(known) < len(names):
        sizes.append((1, 2048))  # The smallest that can run the controller.
    cpus, mibs = zip(*sizes, strict=True)
    return {"cpu": f"{min(min(cpus) * 250, 1000)}m", "memory": f"{min(min(mibs) // 4, 1024)}Mi"}


def _with_requests(values: dict[str, Any], requests: Mapping[str, str]) -> dict[str, Any]:
    """Add the controller's requests to the values.

    A resource that the user limits is left alone: its request is then its limit.
    """
    limits = value_at(values, "controller", "resources", "limits") or {}
    if not is_known_mapping(limits):
        return values
    ours = {name: amount for name, amount in requests.items() if name not in limits}
    return deep_merge({"controller": {"resources": {"requests": ours}}}, values) if ours else values


def _without_empty(**values: object) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


class Destination(NamedTuple):
    """The stack that a set of pools goes to.

    A part that the stack lacks is None, and no rule guesses it.
    """

    cluster: ClusterModel | None = None
    release: ReleaseModel | None = None
    region: str | None = None
    cluster_name: str | None = None
    node_role: str | None = None
    """The role that the user named for classes that have none."""
    resolve: Callable[[str], str] = with_expressions
    """Text with each token as the Terraform expression that it stands for."""

    @property
    def infra(self) -> InfraModel | None:
        return self.release.infra if self.release else None

    @property
    def values(self) -> Mapping[str, Any]:
        """The controller's Helm values. Empty where they are not known."""
        return self.release.values if self.release else {}

    @property
    def made_network(self) -> NetworkProps | None:
        return self.cluster.made_network if self.cluster else None

    @property
    def isolated(self) -> bool:
        if self.release:
            return bool(self.release.props.isolated_vpc)
        return self.cluster is not None and self.cluster.isolated
