"""A chart's release: its name, its values and its place among the other charts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from karpenter_constructs._formats.records.scope import REPORTED, Argument
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS
from karpenter_constructs._stack.arguments.helm_values import check_values
from karpenter_constructs._stack.charts.props import ChartProps
from karpenter_constructs._stack.names import identifier
from karpenter_constructs._stack.pools.helm import is_release_name

Props = TypeVar("Props", bound=ChartProps)


def new_chart(props: Props, id: str, at: Argument) -> Props:
    """With the release's name filled in."""
    if props.name is None:
        props = replace(props, name=identifier(id).replace("_", "-"))
        is_release_name(at["name"], props.name)
    if props.name and REPORTED not in (props.name, props.namespace):
        at["name"].claim(("helm", props.namespace), props.name, "Give this release another name.")
    check_values(at["values"], props.values or {})
    return props


def check_after(props: ChartProps, others: Mapping[str, ChartProps], at: Argument) -> None:
    """`others` are the charts that this one waits for, by id."""
    for id, other in others.items():
        if props.before_pools and not other.before_pools:
            summary = f"the chart cannot come both before the pools and after {id}"
            cause, remedy = f"{id} comes after the pools", "Set before_pools on both, or neither."
            at.report(CONFLICTING_ARGUMENTS, summary, cause, remedy)
