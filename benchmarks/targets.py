"""The rows of the table: a target, and what was measured against it."""

from typing import NamedTuple

from benchmarks.measuring import Cost


class Row(NamedTuple):
    work: str
    against: str
    target: str
    measured: str
    met: bool


def time_ratio(work: str, against: str, cost: Cost, base: Cost, *, at_most: float) -> Row:
    ratio = cost.times_the_time_of(base)
    measured = f"{ratio:.2f} times ({cost.seconds:.2f} s, {base.seconds:.2f} s)"
    return Row(work, against, f"at most {at_most} times the time", measured, ratio <= at_most)


def memory_ratio(work: str, against: str, cost: Cost, base: Cost, *, at_most: float) -> Row:
    ratio = cost.megabytes / base.megabytes
    measured = f"{ratio:.2f} times ({cost.megabytes:.0f} MB, {base.megabytes:.0f} MB)"
    return Row(work, against, f"at most {at_most} times the memory", measured, ratio <= at_most)
