"""Rules for what the API server accepts, one topic a module. A rule changes nothing."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from karpenter_constructs._checks.parsed import (
    ParsedClass,
    ParsedObject,
    ParsedOverlay,
    ParsedPool,
    ParsedSet,
    SetFindings,
)
from karpenter_constructs._checks.rules import (
    ami,
    disruption,
    instance,
    instance_types,
    kubelet,
    labels,
    limits,
    overlap,
    references,
    user_data,
    values,
    volumes,
)
from karpenter_constructs._model.findings import Finding

# A rule that compares objects.
SetRule = Callable[[ParsedSet], SetFindings]

# For the pools of any cloud, EKS Auto Mode's included.
_POOL_RULES = (
    references.generated_name,
    values.left_in,
    references.long_name,
    references.foreign_class_kind,
    values.in_pool,
    labels.invalid_labels,
    labels.invalid_annotations,
    labels.invalid_taints,
    labels.repeated_taints,
    labels.meant_for_startup,
    disruption.check_budgets,
    disruption.short_life,
    disruption.in_pool,
    limits.unknown_resources,
    limits.replicas_against_limit,
)

_EC2_POOL_RULES = (
    labels.wrong_domain,
    labels.values_that_never_match,
    labels.bounds_meant_as_gib,
    labels.zones_of_other_regions,
    labels.contradictions,
    ami.other_system,
    ami.other_architecture,
    instance_types.no_reservation,
    instance_types.no_instance_type,
    instance_types.features_of_class,
    instance_types.min_values,
    limits.below_one_node,
    limits.gpus_on_neuron_types,
    volumes.unused_instance_store,
    volumes.boot_volume_of_gpu_image,
    kubelet.no_room_for_pods,
)

_CLASS_RULES = (
    references.generated_name,
    references.long_name,
    values.in_class,
    values.left_in,
    instance.terms_that_match_nothing,
    instance.no_spec,
    instance.profile_not_a_name,
    instance.metadata_service_off,
    instance.invalid_tags,
    ami.alias_version,
    ami.unsupported_kubernetes,
    ami.older_than_kubernetes,
    ami.kubernetes_in_name,
    ami.wrong_family,
    user_data.missing_bootstrap,
    user_data.too_large,
    user_data.against_family,
    user_data.parts_without_effect,
    volumes.check_volumes,
    kubelet.negative_grace_periods,
    kubelet.no_pods,
    kubelet.image_thresholds,
    kubelet.missing_units,
    kubelet.refused_for_family,
    kubelet.expressions,
    kubelet.without_effect,
)


_OVERLAY_RULES = (
    references.generated_name,
    values.left_in,
    instance_types.rejected,
    instance_types.matches_nothing,
)

SET_RULES: tuple[SetRule, ...] = (
    references.duplicate_names,
    references.missing_classes,
    overlap.overlapping_pools,
    overlap.conflicting_overlays,
)


def rules_for(parsed: ParsedObject) -> Sequence[Callable[[Any], Iterable[Finding]]]:
    if isinstance(parsed, ParsedPool):
        return _POOL_RULES + _EC2_POOL_RULES if parsed.on_ec2 else _POOL_RULES
    if isinstance(parsed, ParsedClass):
        return _CLASS_RULES
    return _OVERLAY_RULES if isinstance(parsed, ParsedOverlay) else ()
