"""The catalogue, narrowed by each requirement of a pool and then by its class."""

from collections.abc import Mapping
from typing import Any

from karpenter_constructs._explain.answers import FunnelStep
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.ami_families import alias_family, family_of, runnable_types
from karpenter_constructs._model.catalogue import all_types, types_by_value, types_with_bandwidth
from karpenter_constructs._model.class_features import features_of
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.selection import Allowed, Constraint, types_allowing
from karpenter_constructs._model.unknowns import is_unknown

_UNRESERVED = (
    Constraint(labels.CAPACITY_TYPE, "NotIn", ("reserved",)),
    *(Constraint(key, "DoesNotExist") for key in labels.RESERVATION_LABELS),
)


class Funnel:
    """The types and label values that are left, and the steps that led there."""

    def __init__(self, karpenter: Minor) -> None:
        self._karpenter = karpenter
        self.types = all_types()
        self.allowed: dict[str, Allowed] = {}
        self.min_values: dict[str, int] = {}
        self.steps = [FunnelStep(rule="the whole catalogue", left=self.types.bit_count())]
        self.notes: list[str] = []

    def apply_template(self, template: Mapping[str, Any]) -> None:
        for requirement in template["spec"].get("requirements", ()):
            if constraint := Constraint.read(requirement):
                self._note_unknown_bandwidths(constraint)
                self.require_quietly(constraint)
                self._step(str(constraint), always=True)
            else:
                self._pass_over(str(requirement.get("key")))
        for key, value in template["metadata"]["labels"].items():
            if is_unknown(key) or is_unknown(value):
                self._pass_over(key)
            else:
                self.require_quietly(Constraint.label(key, value))
                self._step(f"label {key}={value}")
        self.notes += [
            f"Karpenter merges the rules for {key} so that a node without that label passes. "
            "It may launch such nodes, which are not counted here."
            for key, allowed in self.allowed.items()
            if allowed.forgets_presence and _may_be_absent(key)
        ]

    def apply_class(self, name: str, spec: Mapping[str, Any], kubernetes: Minor | None) -> None:
        if family := family_of(spec):
            self.require_quietly(*family.constraints)
            self.types &= runnable_types(spec)
            self._step(f'AMI family {family.name} of class "{name}"', always=True)
        alias = alias_family(spec)
        if alias and kubernetes and not alias.supports(kubernetes):
            self.types = 0
            self._step(f"no {alias.alias} image for Kubernetes {kubernetes}")
        if not spec.get("capacityReservationSelectorTerms"):
            self.require_quietly(*_UNRESERVED)
            self._step(f'class "{name}" selects no capacity reservation')
        for feature in features_of(spec):
            self.types &= feature.types
            self._step(f'{feature.path[-1]} of class "{name}"')

    def require_quietly(self, *constraints: Constraint) -> None:
        for constraint in constraints:
            key = constraint.key
            self.allowed[key] = self.allowed.get(key, Allowed()) & constraint.allowed
            self.types &= types_allowing(key, self.allowed[key], self._karpenter)
            if constraint.min_values:
                self.min_values[key] = max(constraint.min_values, self.min_values.get(key, 0))

    def _note_unknown_bandwidths(self, constraint: Constraint) -> None:
        if constraint.key != labels.NETWORK_BANDWIDTH or constraint.allowed.absent:
            return
        if lacking := (self.types & ~types_with_bandwidth(self._karpenter)).bit_count():
            self.notes.append(
                f"The rule on network bandwidth drops {lacking} of the types only because "
                f"Karpenter {self._karpenter} has no figure for them."
            )

    def _pass_over(self, key: str) -> None:
        self.allowed.setdefault(labels.normalise(key), Allowed())
        self._step(f"{key} is not known offline, and is passed over", always=True)

    def _step(self, rule: str, *, always: bool = False) -> None:
        left = self.types.bit_count()
        if always or left != self.steps[-1].left:
            self.steps.append(FunnelStep(rule=rule, left=left))


def _may_be_absent(key: str) -> bool:
    if key in labels.TYPE_LABELS:
        return None in types_by_value(key)
    return key not in labels.WELL_KNOWN
