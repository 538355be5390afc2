"""The catalogue, narrowed by each requirement of a pool, by its class and by its region."""

from karpenter_constructs._checks.parsed import ParsedClass
from karpenter_constructs._checks.requirements import RequirementSet
from karpenter_constructs._checks.stock_images import stock_image
from karpenter_constructs._explain.answers import FunnelStep
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.catalogue import all_types, types_by_value, types_with_bandwidth
from karpenter_constructs._model.class_features import features_of
from karpenter_constructs._model.regions import region_named
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.selection import Allowed, Constraint, types_allowing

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
        self.doubts: list[str] = []

    def apply_requirements(self, requirements: RequirementSet) -> None:
        for constraint, _, is_label in requirements:
            self._note_unknown_bandwidths(constraint)
            self.require_quietly(constraint)
            if is_label:
                self._step(f"label {constraint.key}={constraint.values[0]}")
            else:
                self._step(str(constraint), always=True)
        for constraint, _, _ in requirements.partly_known:
            self._pass_over(constraint.key)
        self.notes += [
            f"Karpenter merges the rules for {key} so that a node without that label passes. "
            "It may launch such nodes, which are not counted here."
            for key, allowed in self.allowed.items()
            if allowed.forgets_presence and _may_be_absent(key)
        ]

    def apply_class(self, node_class: ParsedClass) -> None:
        name, kubernetes = node_class.name, node_class.target.kubernetes
        if family := node_class.family:
            self.require_quietly(*family.constraints)
            self.types &= node_class.runnable
            self._step(f'AMI family {family.name} of class "{name}"', always=True)
        images = map(stock_image, node_class.spec["amiSelectorTerms"].items())
        architectures = [image.architecture if image else None for image in images]
        if architectures and all(architectures):
            self.require_quietly(Constraint(labels.ARCH, "In", tuple(filter(None, architectures))))
            self._step(f'the architecture of the images that class "{name}" names')
        alias = node_class.stock_image
        if alias and kubernetes and not alias.supports(kubernetes):
            self.types = 0
            self._step(f"no {alias.alias} image for Kubernetes {kubernetes}")
        if not node_class.spec["capacityReservationSelectorTerms"].raw:
            self.require_quietly(*_UNRESERVED)
            self._step(f'class "{name}" selects no capacity reservation')
        for feature in features_of(node_class.spec.known_data() or {}):
            self.types &= feature.types
            self._step(f'{feature.path[-1]} of class "{name}"')

    def apply_location(self, region_name: str | None, zones: tuple[str, ...] | None) -> None:
        if region_name:
            self.require_quietly(Constraint.label(labels.REGION, region_name))
            self._step(f"the cluster is in {region_name}")
        if region := region_named(region_name or ""):
            if self.types and not self.types & region.types:
                self.doubts.append(f"AWS may have added these types to {region.name} since.")
            self.types &= region.types
            self._step(f"offered in {region.name}, when last recorded", always=True)
        if zones is not None:
            self.require_quietly(Constraint(labels.ZONE, "In", zones))
            self._step(f"the cluster's zones are among {', '.join(zones)}")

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
