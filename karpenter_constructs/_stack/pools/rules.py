"""Objects that do not fit the stack's network, role or release."""

import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from karpenter_constructs._model.discovery import DISCOVERY_TAG
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.unknowns import FACT, VARIABLE, is_unknown
from karpenter_constructs._stack.arguments.scope import REPORTED
from karpenter_constructs._stack.infra.model import InfraModel
from karpenter_constructs._stack.network.props import NetworkProps
from karpenter_constructs._stack.pools.defaults import SUBNETS
from karpenter_constructs._stack.pools.destination import Destination
from karpenter_constructs._stack.release.values import value_at

FEATURE_GATE_OFF = Code("pools/feature-gate-off")
ROLE_NOT_PASSABLE = Code("pools/role-not-passable")
ROLE_WITHOUT_IAM = Code("pools/role-in-isolated-vpc")
OTHER_DISCOVERY_TAG = Code("pools/other-discovery-tag")

Resolve = Callable[[str], str]

_ROLE_RESOURCE = re.compile(r"\$\{(aws_iam_role\.[\w-]+)\.\w+\}")
_INPUT_VARIABLE = re.compile(r"\$\{var\.[\w-]+\}")


def check_against(
    destination: Destination, document: Document, resolve: Resolve
) -> Iterator[Finding]:
    yield from _feature_gate(destination, document)
    spec = document.body.get("spec")
    if document.kind == "EC2NodeClass" and isinstance(spec, dict):
        yield from _discovery_tag(destination, document, spec.get(SUBNETS))
        if isinstance(role := spec.get("role"), str) and role != REPORTED:
            yield from _role(destination, document, role, resolve)


def _feature_gate(destination: Destination, document: Document) -> Iterator[Finding]:
    if document.kind == "NodeOverlay":
        gate, place = "nodeOverlay", document.place()
    elif value_at(document.body, "spec.replicas") is not None:
        gate, place = "staticCapacity", document.place("spec", "replicas")
    else:
        return
    release, off = destination.release, (None, False, "false")
    if release and value_at(release.values, f"settings.featureGates.{gate}") in off:
        yield FEATURE_GATE_OFF.at(
            place,
            f"Karpenter would ignore {document.title}",
            f"it needs the feature gate {gate}, which is off",
            f"Set settings.featureGates.{gate} to true in the release's values.",
        )


def _discovery_tag(
    destination: Destination, document: Document, terms: object
) -> Iterator[Finding]:
    """We know the tags only of a network that we make."""
    name = destination.cluster_name or ""
    network = destination.cluster.network if destination.cluster else None
    if not (network and isinstance(network.props, NetworkProps)) or is_unknown(name):
        return
    match terms:
        case [{"tags": {"karpenter.sh/discovery": str(value)}}] if not (
            is_unknown(value) or fnmatchcase(name, value)
        ):
            yield OTHER_DISCOVERY_TAG.at(
                document.place("spec", SUBNETS),
                f"{document.title} finds none of this network's subnets",
                f'it wants {DISCOVERY_TAG} to be "{value}", and theirs is the cluster\'s name',
                f'Select by "{name}".',
            )


def _role(
    destination: Destination, document: Document, role: str, resolve: Resolve
) -> Iterator[Finding]:
    if destination.isolated:
        yield ROLE_WITHOUT_IAM.at(
            document.place("spec", "role"),
            f"{document.title} names a role, in an isolated VPC",
            "the controller has no route to IAM, to make an instance profile for it",
            "Name an instance profile, or let KarpenterInfra make one and name neither.",
        )
    infra = destination.infra
    if infra and not FACT.fullmatch(role) and _is_another_role(infra, role, resolve):
        if "iam:PassRole" in str(infra.controller_statements):
            return
        theirs = "another one that Terraform supplies" if is_unknown(role) else role
        ours = infra.node_role_name or "that of KarpenterInfra"
        ours += "- followed by digits" * bool(infra.node_role_is_prefixed and infra.node_role_name)
        yield ROLE_NOT_PASSABLE.at(
            document.place("spec", "role"),
            f"{document.title} names a role that the controller may not pass",
            f"it is {theirs}, and the nodes' role is {ours}",
            "Leave the role out, give it to KarpenterInfra as node_iam_role_arn, "
            "or allow iam:PassRole for it in iam_policy_statements.",
        )


def _is_another_role(infra: InfraModel, role: str, resolve: Resolve) -> bool:
    """Whether this is certainly not the nodes' role."""
    name = infra.node_role_name
    if not is_unknown(role):
        if name and infra.node_role_is_prefixed:
            return not role.startswith(f"{name}-") or role == f"{name}-"
        return bool(name) and role != name
    expression = resolve(role)
    given = _ROLE_RESOURCE.fullmatch(resolve(infra.props.node_iam_role_arn or ""))
    ours = infra.node_role_address or (given and given[1])
    if ours and (resource := _ROLE_RESOURCE.fullmatch(expression)):
        return resource[1] != ours
    # A variable cannot name a role whose name is yet to be generated.
    is_input = VARIABLE.fullmatch(role) or _INPUT_VARIABLE.fullmatch(expression)
    return bool(is_input) and infra.node_role_is_prefixed
