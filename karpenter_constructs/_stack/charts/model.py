"""A chart's release: its name, its values and its place among the other charts."""

from collections.abc import Mapping
from dataclasses import replace

from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS
from karpenter_constructs._stack.arguments.helm_values import check_values
from karpenter_constructs._stack.arguments.scope import REPORTED, Argument
from karpenter_constructs._stack.charts.props import ChartProps
from karpenter_constructs._stack.names import identifier
from karpenter_constructs._stack.pools.helm import is_release_name


def new_chart(
    props: ChartProps, id: str, after: Mapping[str, ChartProps], at: Argument
) -> ChartProps:
    """With the release's name filled in. `after` holds the charts that it waits for, by id."""
    if props.name is None:
        props = replace(props, name=identifier(id).replace("_", "-"))
        is_release_name(at["name"], props.name)
    if props.name and REPORTED not in (props.name, props.namespace):
        at["name"].claim(("helm", props.namespace), props.name, "Give this release another name.")
    check_values(at["values"], props.values or {})
    for other in (other for other, theirs in after.items() if not theirs.before_pools):
        if props.before_pools:
            summary = f"the chart cannot come both before the pools and after {other}"
            cause, remedy = (
                f"{other} comes after the pools",
                "Set before_pools on both, or neither.",
            )
            at["after"].report(CONFLICTING_ARGUMENTS, summary, cause, remedy)
    return props
