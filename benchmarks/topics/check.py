"""`check` starts quickly, and grows no faster than its input."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import write_inputs
from benchmarks.measuring import Command, cli, measure, python
from benchmarks.targets import Row, memory_ratio, time_ratio


def _check(folder: Path, pools: int) -> Command:
    _, manifests = write_inputs(folder, pools)
    return cli("check", manifests)


def results(folder: Path) -> Iterator[Row]:
    imports = python("-c", "from pydantic import BaseModel; import yaml")
    one, bare = measure(_check(folder, 1), imports)
    work = "`check` of one pool and class"
    yield time_ratio(work, "importing pydantic and yaml", one, bare, at_most=3)

    large, small = measure(_check(folder, 5000), _check(folder, 500))
    yield time_ratio("`check`, 5,000 pools", "500 pools", large, small, at_most=11)
    yield memory_ratio("`check`, 5,000 pools", "500 pools", large, small, at_most=11)
