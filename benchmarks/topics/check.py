"""`check` starts quickly, and grows no faster than its input."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import FOUR_LINE_CONFIG, write_inputs
from benchmarks.measuring import Command, cli, measure, python
from benchmarks.targets import Row, memory_ratio, time_ratio


def _check(folder: Path, pools: int) -> Command:
    _, manifests = write_inputs(folder, pools)
    return cli("check", manifests)


def results(folder: Path) -> Iterator[Row]:
    imports = python("-c", "from pydantic import BaseModel; import yaml")
    config = folder / "four-lines.yaml"
    config.write_text(FOUR_LINE_CONFIG)
    one, bare, whole_stack = measure(_check(folder, 1), imports, cli("check", config))
    work = "`check` of one pool and class"
    yield time_ratio(work, "importing pydantic and yaml", one, bare, at_most=3)
    yield time_ratio("`check` of the four-line config", "one pool", whole_stack, one, at_most=1.5)

    large, small = measure(_check(folder, 5000), _check(folder, 500))
    yield time_ratio("`check`, 5,000 pools", "500 pools", large, small, at_most=11)
    yield memory_ratio("`check`, 5,000 pools", "500 pools", large, small, at_most=11)
