"""NodeOverlays that Karpenter never applies. Nodes launch all the same, so these are warnings."""

from collections.abc import Iterator

from karpenter_constructs._checks.candidates import types_meeting
from karpenter_constructs._checks.conflicts import describe, smallest_conflict
from karpenter_constructs._checks.parsed import ParsedOverlay
from karpenter_constructs._checks.rules.labels import syntax_errors
from karpenter_constructs._model.allocatable import EFA, GPU_RESOURCES, NEURON, NEURON_CORE, POD_ENI
from karpenter_constructs._model.catalogue import all_types
from karpenter_constructs._model.findings import Code, Finding

REJECTED = Code("overlays/rejected")
MATCHES_NOTHING = Code("overlays/matches-nothing")

_KARPENTERS_OWN = (EFA, NEURON, NEURON_CORE, POD_ENI, GPU_RESOURCES["habana"])


def rejected(overlay: ParsedOverlay) -> Iterator[Finding]:
    summary = f"Karpenter never applies {overlay.title}"
    for field, cause, remedy in syntax_errors(overlay.all_requirements):
        yield REJECTED.at(field.place, summary, cause, remedy)
    for name, field in overlay.spec["capacity"].entries().items():
        if name in _KARPENTERS_OWN:
            yield REJECTED.at(field.place, summary, f"only Karpenter may set {name}", "Remove it.")


def matches_nothing(overlay: ParsedOverlay) -> Iterator[Finding]:
    constraints = overlay.requirements.constraints
    if not types_meeting(constraints) and not any(rejected(overlay)):
        culprit, cause, remedy = describe(smallest_conflict(constraints, all_types()))
        summary = f"{overlay.title} matches no instance type in the catalogue"
        yield MATCHES_NOTHING.at(
            overlay.requirements.field_of(culprit).place, summary, cause, remedy
        )
