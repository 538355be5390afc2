"""Rules for what the API server accepts, one topic a module."""

from collections.abc import Iterator, Sequence

from karpenter_constructs._checks.rules import (
    ami,
    budgets,
    instance,
    instance_types,
    kubelet,
    label_values,
    labels,
    limits,
    overlap,
    overlays,
    placeholders,
    references,
    selectors,
    taints,
    unreadable,
    user_data,
    volumes,
)
from karpenter_constructs._checks.subjects import NodeClass, Overlay, Pool, Subject
from karpenter_constructs._model.findings import Finding

# For the pools of any cloud, EKS Auto Mode's included.
_POOL_RULES = (
    references.generated_name,
    references.long_name,
    references.foreign_class_kind,
    unreadable.in_pool,
    labels.invalid_labels,
    labels.invalid_annotations,
    taints.invalid_taints,
    taints.repeated_taints,
    taints.meant_for_startup,
    budgets.judge_budgets,
    budgets.short_life,
    limits.unknown_resources,
    limits.replicas_against_limit,
)

# In this order: a rule sets aside the label that it finds at fault, so one fault is one finding.
_EC2_POOL_RULES = (
    labels.wrong_domain,
    label_values.impossible_values,
    label_values.bounds_meant_as_gib,
    label_values.zones_of_other_regions,
    labels.contradictions,
    ami.other_system,
    instance_types.no_reservation,
    instance_types.no_instance_type,
    instance_types.features_of_class,
    instance_types.min_values,
    limits.below_one_node,
    kubelet.no_room_for_pods,
)

_CLASS_RULES = (
    references.generated_name,
    references.long_name,
    unreadable.in_class,
    placeholders.left_in,
    selectors.idle_terms,
    instance.no_spec,
    instance.profile_not_a_name,
    instance.metadata_service_off,
    instance.invalid_tags,
    ami.alias_version,
    ami.unsupported_kubernetes,
    ami.wrong_family,
    user_data.missing_bootstrap,
    user_data.too_large,
    user_data.against_family,
    volumes.judge_volumes,
    kubelet.negative_grace_periods,
    kubelet.no_pods,
    kubelet.image_thresholds,
    kubelet.missing_units,
    kubelet.without_effect,
)


def judge_pool(pool: Pool) -> list[Finding]:
    rules = _POOL_RULES + _EC2_POOL_RULES if pool.on_ec2 else _POOL_RULES
    return [finding for rule in rules for finding in rule(pool)]


def judge_class(node_class: NodeClass) -> list[Finding]:
    return [finding for rule in _CLASS_RULES for finding in rule(node_class)]


def judge_overlay(overlay: Overlay) -> list[Finding]:
    idle = list(overlays.rejected(overlay)) or overlays.matches_nothing(overlay)
    return [*references.generated_name(overlay), *idle]


def judge_set(
    pools: Sequence[Pool], classes: Sequence[NodeClass], all_overlays: Sequence[Overlay]
) -> Iterator[tuple[Subject, Finding]]:
    """The rules that compare objects. Each finding comes with the object that may silence it."""
    for kind in (pools, classes, all_overlays):
        yield from references.duplicate_names(kind)
    yield from references.missing_classes(pools, classes)
    yield from overlap.overlapping_pools(pools)
    yield from overlap.conflicting_overlays(all_overlays)
