"""The controller's feature gates and interruption queue, against the pools that need them."""

from collections.abc import Iterator

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.label_values import not_in_catalogue
from karpenter_constructs._checks.parsed import (
    ParsedClass,
    ParsedObject,
    ParsedPool,
    ParsedSet,
    SetFindings,
)
from karpenter_constructs._checks.rules.kubelet import expression_needs_gate
from karpenter_constructs._checks.schema.validation import KUBELET_REFUSED
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.node_labels import CAPACITY_TYPE
from karpenter_constructs._model.plain_data import mapping_at, value_at
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.unknowns import is_unknown
from karpenter_constructs._stack.release.model import Destination
from karpenter_constructs._stack.release.rules import go_boolean

GATE_OFF = Code("pools/feature-gate-off")
GATE_UNUSED = Code("pools/feature-gate-no-effect")
NO_QUEUE = Code("pools/spot-without-queue")

_RESERVATIONS = "capacityReservationSelectorTerms"
_FEWEST_CHEAPER_TYPES = 15
_RESERVED_BY_DEFAULT_SINCE = Minor(1, 6)


def _gate(
    stack: Destination, name: str, *, default: bool = False, section: str = "featureGates"
) -> bool | None:
    """Whether the gate is on; None if that is not known."""
    gates = value_at(stack.values, "settings", section)
    if not stack.values or is_unknown(gates):
        return None
    return go_boolean(mapping_at(gates).get(name, default))


def _allows_spot(pool: ParsedPool) -> bool:
    return pool.requirements.allowed_for(CAPACITY_TYPE).has("spot")


def spot_without_queue(stack: Destination, pool: ParsedPool) -> Iterator[Finding]:
    """A Spot pool where the stack's infra makes no interruption queue, and none is named."""
    if not (stack.values and stack.infra) or stack.infra.has_queue:
        return
    controller = stack.values.get("controller")
    may_be_in_env = is_unknown(controller) or value_at(controller, "envFrom")
    is_named = value_at(stack.values, "settings", "interruptionQueue")
    if is_named or may_be_in_env or "INTERRUPTION_QUEUE" in str(controller):
        return
    if pool.on_ec2 and pool.requirements.is_complete and _allows_spot(pool):
        written = pool.requirements.on(CAPACITY_TYPE)
        yield NO_QUEUE.at(
            (written[0].field if written else pool.node_spec["requirements"]).place,
            f"the Spot nodes of {pool.title} end without being drained",
            "the controller has no interruption queue, so it gets no warning from EC2",
            "Leave enable_spot_termination on, or allow only on-demand capacity.",
        )


def spot_to_spot(stack: Destination, pool: ParsedPool) -> Iterator[Finding]:
    if not (_gate(stack, "spotToSpotConsolidation") and pool.on_ec2 and _allows_spot(pool)):
        return
    policy = pool.spec["disruption"]["consolidationPolicy"].text
    count, constraints = pool.candidates.bit_count(), pool.requirements.constraints
    may_have_more = any(not_in_catalogue(each.key, each.values) for each in constraints)
    consolidates = pool.spec["replicas"].absent and policy != "WhenEmpty"
    if consolidates and 0 < count < _FEWEST_CHEAPER_TYPES and not may_have_more:
        yield GATE_UNUSED.at(
            pool.node_spec["requirements"].place,
            f"spotToSpotConsolidation never replaces a single node of {pool.title}",
            f"that needs {_FEWEST_CHEAPER_TYPES} cheaper instance types, and the pool allows "
            f"{count} in all",
            "Allow more families and sizes, or silence this code for the pool.",
        )


def gates_that_are_off(stack: Destination, objects: ParsedSet) -> SetFindings:
    needs: list[tuple[ParsedObject, Field, str]] = [
        *((each, each.root, "nodeOverlay") for each in objects.overlays),
        *((each, each.spec["replicas"], "staticCapacity") for each in objects.pools),
        *((each, each.spec[_RESERVATIONS], "reservedCapacity") for each in objects.classes),
    ]
    reserved_by_default = objects.target.karpenter >= _RESERVED_BY_DEFAULT_SINCE
    for parsed, field, gate in needs:
        is_reserved = gate == "reservedCapacity"
        is_written = field.known_data() not in (None, []) or is_unknown(field.raw)
        if is_written and _gate(stack, gate, default=is_reserved and reserved_by_default) is False:
            ignored = f"the reservations of {parsed.title}" if is_reserved else parsed.title
            finding = GATE_OFF.at(
                field.place,
                f"Karpenter would ignore {ignored}",
                f"it needs the feature gate {gate}, which is off",
                f"Set settings.featureGates.{gate} to true in the release's values.",
            )
            yield parsed, finding


def kubelet_expressions(stack: Destination, node_class: ParsedClass) -> Iterator[Finding]:
    for field in node_class.expressions:
        if (is_on := _gate(stack, "nodeClassCEL", section="awsFeatureGates")) is None:
            yield expression_needs_gate(node_class, field)
        elif not is_on:
            yield KUBELET_REFUSED.at(
                field.place,
                f"{node_class.title} fails Karpenter's validation, and launches no node",
                f'"{field.raw}" is text, so a CEL expression, and the gate nodeClassCEL is off',
                "Write a plain amount, or set settings.awsFeatureGates.nodeClassCEL to true in the "
                "release's values.",
            )
