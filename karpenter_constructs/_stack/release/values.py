"""The controller chart's values: ours, with the user's merged over them."""

from typing import Any

from karpenter_constructs._model.merging import deep_merge
from karpenter_constructs._model.releases.chart import DEFAULT_TOLERATION
from karpenter_constructs._model.unknowns import is_known_mapping, is_token
from karpenter_constructs._stack.cluster.controller_nodes import CONTROLLER_LABEL
from karpenter_constructs._stack.cluster.fargate import CONTROLLER_SIZE, with_size
from karpenter_constructs._stack.cluster.model import ControllerPlacement
from karpenter_constructs._stack.release.props import ReleaseProps

IRSA_ANNOTATION = "eks.amazonaws.com/role-arn"


def controller_values(
    props: ReleaseProps, placement: ControllerPlacement, irsa_role_arn: str | None
) -> dict[str, Any]:
    annotations = {IRSA_ANNOTATION: irsa_role_arn} if irsa_role_arn else None
    ours = _without_empty(
        # The node's resolver: CoreDNS may be waiting for a node that only Karpenter can launch.
        dnsPolicy="Default",
        nodeSelector=placement.selector,
        podLabels=dict(CONTROLLER_LABEL) if placement.on_fargate else None,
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
    if placement.on_fargate and is_known_mapping(controller):
        resources = with_size(controller.get("resources"), CONTROLLER_SIZE)
        values["controller"] = {**controller, "resources": resources}
    # A list replaces the one below it, and without these the controller would never start.
    tolerations = values.get("tolerations", [DEFAULT_TOLERATION]) or []
    if placement.tolerations and not is_token(tolerations):
        missing = [each for each in placement.tolerations if each not in tolerations]
        values["tolerations"] = [*tolerations, *missing]
    return values


def _without_empty(**values: object) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
