"""`synth` grows no faster than its input."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import write_inputs
from benchmarks.measuring import Command, cli, measure
from benchmarks.targets import Row, memory_ratio, time_ratio


def _synth(folder: Path, pools: int) -> Command:
    config, _ = write_inputs(folder, pools)
    return cli("synth", config, "--out", folder / f"out-{pools}")


def results(folder: Path) -> Iterator[Row]:
    one, small, large = measure(_synth(folder, 1), _synth(folder, 500), _synth(folder, 5000))
    yield time_ratio("`synth`, 500 pools", "one pool", small, one, at_most=2)
    yield time_ratio("`synth`, 5,000 pools", "500 pools", large, small, at_most=11)
    yield memory_ratio("`synth`, 5,000 pools", "500 pools", large, small, at_most=11)
