"""`explain`: what pools can launch, where pods land, and when nodes may be disrupted."""

from collections.abc import Iterable, Sequence
from datetime import date

from karpenter_constructs._explain import survivors
from karpenter_constructs._explain.answers import Explanation, Placement, PoolExplanation
from karpenter_constructs._explain.budgets import Week, budget_charts
from karpenter_constructs._explain.placement import place
from karpenter_constructs._explain.pools import Pool, join_pools
from karpenter_constructs._explain.sources import PodSource, PoolSource, read_sources, read_week

NOT_MODELLED = (
    "DaemonSets",
    "topology spread",
    "affinity between pods",
    "running nodes",
    "prices",
    "regional availability",
)


def explain(
    pools: PoolSource | Iterable[PoolSource],
    *,
    pod: PodSource | Iterable[PodSource] | None = None,
    karpenter_version: str | None = None,
    time_zone: str = "UTC",
    week: date | None = None,
) -> Explanation:
    """Say, offline, what each pool can launch and which pods it takes.

    Args:
        pools: Pools and their classes: typed objects, v1 manifests as data, or the paths of
            anything that `check` reads. One, or a list that may mix them.
        pod: A Pod or a workload, as a manifest or the path of a file of them. One, or a list.
        karpenter_version: The release that you run, which decides the fields that are accepted and
            the types that have a network bandwidth or pod ENIs. By default a config file's, or
            else the newest known.
        time_zone: The IANA name of the zone for the budget charts. Schedules themselves are UTC.
        week: Any day of the week to chart. By default today.

    Raises:
        ConfigurationError: Something cannot be read, or the API server would refuse it.
    """
    charted = read_week(week, time_zone)
    inputs, parsed, workloads = read_sources(pools, pod, karpenter_version)
    joined, left_out = join_pools(parsed)
    placed = [place(workload, joined) for workload in workloads]
    return Explanation(
        pools=tuple(
            _explain_pool(pool, charted, [placements[index] for _, placements in placed])
            for index, pool in enumerate(joined)
        ),
        workloads=tuple(answer for answer, _ in placed),
        time_zone=str(charted.zone),
        week=charted.monday,
        notes=tuple(left_out),
        not_modelled=NOT_MODELLED,
        warnings=tuple(inputs.findings),
    )


def _explain_pool(pool: Pool, week: Week, placements: Sequence[Placement]) -> PoolExplanation:
    ordered = survivors.by_size(pool.types)
    charts, budget_notes = budget_charts(pool.spec, week)
    return PoolExplanation(
        name=pool.name,
        instance_types=survivors.names(pool.types),
        file=pool.file,
        weight=pool.weight,
        replicas=pool.replicas,
        node_class=pool.class_name,
        ami_family=pool.family.name if pool.family else None,
        funnel=pool.funnel,
        families=survivors.family_ranges(pool.types),
        limits={name: str(limit) for name, limit in pool.spec["limits"].items()},
        smallest=survivors.node_count(ordered[0], pool) if ordered else None,
        largest=survivors.node_count(ordered[-1], pool) if ordered else None,
        budgets=charts,
        placements=tuple(placements),
        notes=(*pool.notes, *survivors.survivor_notes(pool), *budget_notes),
    )
