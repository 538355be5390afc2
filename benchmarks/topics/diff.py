"""`diff` costs about what checking both sides does, and grows no faster than its input."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import write_inputs
from benchmarks.measuring import Command, cli, measure
from benchmarks.targets import Row, time_ratio


def _diff(folder: Path, pools: int) -> Command:
    """Every pool changes, in a limit and in a requirement, and every class in its disk."""
    _, old = write_inputs(folder, pools)
    new = old.with_stem(f"changed-{pools}")
    changed = old.read_text().replace("{cpu: ", "{cpu: 1").replace("gp3", "gp2")
    new.write_text(changed.replace("[spot, on-demand]", "[spot]"))
    return cli("diff", old, new)


def results(folder: Path) -> Iterator[Row]:
    _, manifests = write_inputs(folder, 500)
    large, small, check = measure(_diff(folder, 5000), _diff(folder, 500), cli("check", manifests))
    yield time_ratio("`diff`, 500 changed pools", "their `check`", small, check, at_most=3)
    yield time_ratio("`diff`, 5,000 changed pools", "500 pools", large, small, at_most=11)
