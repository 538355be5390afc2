"""`explain`: what pools can launch, where pods land, and when nodes may be disrupted."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._explain import instance_types
from karpenter_constructs._explain.answers import Explanation, PoolExplanation
from karpenter_constructs._explain.budgets import Week, budget_charts, expiry_notes
from karpenter_constructs._explain.cluster import Zones
from karpenter_constructs._explain.daemon_sets import device_plugin_notes, startup_taint_notes
from karpenter_constructs._explain.inputs import (
    ExplainInputs,
    PodSource,
    PoolSource,
    read_inputs,
    read_week,
)
from karpenter_constructs._explain.node_templates import NodeClaimTemplate, Overlays, templates_of
from karpenter_constructs._explain.placement import SinglePod
from karpenter_constructs._explain.pods.workload import Workload
from karpenter_constructs._explain.pools import join_pools
from karpenter_constructs._explain.scheduling.scheduler import Scheduler, node_groups, packing_of
from karpenter_constructs._explain.summary import Summary
from karpenter_constructs._model.findings import ConfigurationError
from karpenter_constructs._model.node_labels import ZONE
from karpenter_constructs._model.releases.crds import DEFAULT_EXPIRE_AFTER

NOT_MODELLED = (
    "DaemonSets outside the input",
    "running nodes",
    "prices",
    "EC2's spare capacity",
    "affinity between pods",
    "changes by autoscalers and admission",
)


def explain(
    pools: PoolSource | Iterable[PoolSource],
    *,
    pod: PodSource | Iterable[PodSource] | None = None,
    karpenter_version: str | None = None,
    time_zone: str = "UTC",
    week: date | None = None,
    region: str | None = None,
) -> Explanation:
    """Say, offline, what each pool can launch and which nodes the workloads take.

    Args:
        pools: Pools, their classes and overlays: typed objects, v1 manifests as data, or the paths
            of anything that `check` reads. One, or a list that may mix them.
        pod: A Pod or a workload, as a manifest or the path of a file or a folder. One, or a list.
            DaemonSets, StorageClasses, claims and volumes count in either argument.
        karpenter_version: The release that you run, which decides the fields that are accepted and
            the types that have a network bandwidth or pod ENIs. By default a config file's, or
            else the newest known.
        time_zone: The IANA name of the zone for the budget charts. Schedules themselves are UTC.
        week: Any day of the week to chart. By default today.
        region: The AWS region, whose zones and instance types then count. A config file's wins.

    Raises:
        ConfigurationError: Something cannot be read, or the API server would refuse it.
    """
    charted = read_week(week, time_zone)
    inputs = read_inputs(pools, pod, karpenter_version, region)
    if inputs.errors:
        raise ConfigurationError(inputs.errors)
    return answer(inputs, charted)


def answer(inputs: ExplainInputs, week: Week) -> Explanation:
    """The explanation of all that could be read."""
    setup, controller = inputs.setup, inputs.setup.controller
    zones = Zones.of(setup, _named_zones(inputs))
    pools, left_out = join_pools(inputs.pools, inputs.classes, setup, zones)
    overlays = Overlays(inputs.overlays, pools, controller.applies_overlays)
    templates = templates_of(overlays.added, inputs.daemon_sets)
    workloads = inputs.workloads
    if controller.ignores_preferences:
        workloads = [w if w.is_daemon_set else _without_preferences(w) for w in workloads]

    pods = [SinglePod(each, templates, inputs.daemon_sets) for each in workloads]
    scheduled = [pod for pod in pods if not (pod.workload.is_daemon_set or pod.ignored)]
    schedule = Scheduler(templates, {pod.workload: pod.fitting for pod in scheduled})
    packing = packing_of(schedule.nodes)
    is_input_whole = inputs.is_whole and not controller.notes
    summary = Summary(schedule, scheduled, zones, is_input_whole=is_input_whole)
    startup_notes = (note for template in templates for note in startup_taint_notes(template))
    return Explanation(
        pools=tuple(_explain_pool(template, week, pods) for template in templates),
        workloads=tuple(map(summary.of, pods)),
        nodes=node_groups(packing),
        packing=packing,
        addresses=inputs.addresses,
        time_zone=str(week.zone),
        week=week.monday,
        notes=(*left_out, *inputs.notes, *controller.notes, *overlays.notes, *startup_notes),
        not_modelled=NOT_MODELLED if setup.region else (*NOT_MODELLED, "regional availability"),
        warnings=tuple(inputs.warnings),
    )


def _named_zones(inputs: ExplainInputs) -> set[str]:
    constraints = [each for pool in inputs.pools for each in pool.all_requirements.constraints]
    for workload in inputs.workloads:
        own_volumes = (term for terms in workload.volumes_by_replica.values() for term in terms)
        terms = (workload.selector, *workload.required, *workload.preferred, *workload.volumes)
        constraints += (each for term in (*terms, *own_volumes) for each in term.constraints)
    return {zone for c in constraints if (c.key, c.operator) == (ZONE, "In") for zone in c.values}


def _without_preferences(workload: Workload) -> Workload:
    return replace(workload, preferred=(), rules=tuple(r for r in workload.rules if r.is_required))


def _budgets(budgets: Field) -> list[dict[str, Any]] | None:
    """The budgets as data. Unknown values stay, so that the chart can name what it leaves out."""
    if budgets.known_data() is None:
        return None
    written = (each for each in budgets.items() if each.known_data() is not None)
    return [each.raw | {"reasons": each["reasons"].known_data()} for each in written]


def _explain_pool(
    template: NodeClaimTemplate, week: Week, pods: Sequence[SinglePod]
) -> PoolExplanation:
    pool, parsed = template.pool, template.pool.parsed
    ordered = instance_types.by_size(pool.types)
    charts, budget_notes = budget_charts(_budgets(parsed.spec["disruption"]["budgets"]), week)
    limits, expiry = parsed.spec["limits"].known_data() or {}, parsed.node_spec["expireAfter"]
    expire_after = DEFAULT_EXPIRE_AFTER if expiry.absent else expiry.text
    return PoolExplanation(
        name=pool.name,
        instance_types=instance_types.names(pool.types),
        file=parsed.document.place().file,
        weight=pool.weight,
        replicas=pool.replicas,
        node_class=pool.class_name,
        ami_family=pool.family.name if pool.family else None,
        funnel=pool.funnel,
        families=instance_types.family_ranges(pool.types),
        limits={name: str(limit) for name, limit in limits.items()},
        daemon_sets=tuple(each.name for each in template.daemon_sets),
        smallest=instance_types.node_count(ordered[0], template) if ordered else None,
        largest=instance_types.node_count(ordered[-1], template) if ordered else None,
        budgets=charts,
        expire_after=expire_after,
        placements=tuple(pod.outcomes[template].placement for pod in pods),
        notes=(
            *pool.notes,
            *instance_types.type_notes(template),
            *device_plugin_notes(template, pool.types),
            *budget_notes,
            *expiry_notes(expire_after, charts),
        ),
    )
