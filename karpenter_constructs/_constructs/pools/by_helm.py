"""Deliver the objects as one Helm release of a tiny chart, which needs no cluster at plan time."""

from collections.abc import Sequence
from pathlib import Path

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.framework.core import (
    Fn,
    ITerraformDependable,
    TerraformLocal,
    TerraformProvider,
)
from karpenter_constructs._constructs.framework.helm import Release
from karpenter_constructs._constructs.helm_releases import MAX_HISTORY, local_chart
from karpenter_constructs._model.deployment import POOL_CHART
from karpenter_constructs._stack.pools.props import PoolsProps

_CHART = Path(__file__).with_name("chart")


def deliver(
    builder: Builder,
    objects: TerraformLocal,
    props: PoolsProps,
    provider: TerraformProvider | None,
    depends_on: Sequence[ITerraformDependable],
) -> None:
    values = [Fn.jsonencode(objects.expression)]
    release = builder.add(
        Release,
        "",
        name=props.name or "",
        namespace=props.namespace,
        chart="",
        values=[*values, "takeOver: true"] if props.take_over else values,
        # Never `atomic` or `upgrade_install`: each can delete pools that hold running nodes.
        take_ownership=props.take_over or None,
        # A failed install keeps its name but is not in the state. This lets the next apply go on.
        replace=props.take_over or None,
        max_history=MAX_HISTORY,
        # An uninstall then ends only when the classes' finalizers say that every node is gone.
        wait=True,
        timeout=props.timeout,
        provider=provider,
        depends_on=list(depends_on) or None,
    )
    release.chart = local_chart(builder.record.stack, POOL_CHART, _CHART)
