"""Time and weigh whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parent.parent
COMPLETE_APP = ROOT / "apps" / "complete.py"

_MEGABYTE = 1000 * 1000
_FEWEST_ROUNDS, _MOST_ROUNDS, _ENOUGH_SECONDS = 3, 7, 12
CLOSE_ROUNDS = 41
"""For a target within a few percent of what is measured, which a few runs cannot resolve."""
METHOD = (
    f"Medians of {_FEWEST_ROUNDS} to {_MOST_ROUNDS} rounds, the more for quicker commands, "
    f"and of {CLOSE_ROUNDS} for the apps"
)


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)
    exit_status: int = 0
    """Any other status stops the benchmark, since a run that failed proves nothing."""

    def start(self, output: int) -> subprocess.Popen[bytes]:
        environment = {**os.environ, **self.environment}
        return subprocess.Popen(self.arguments, env=environment, stdout=output, stderr=output)


def cli(*arguments: str | Path, exit_status: int = 0) -> Command:
    program = Path(sys.executable).with_name("karpenter-constructs")
    return Command([program, *arguments], exit_status=exit_status)


def python(*arguments: str | Path, **environment: str) -> Command:
    return Command([sys.executable, *arguments], environment)


@dataclass(frozen=True)
class Cost:
    seconds_by_round: Sequence[float]
    megabytes: float
    """The peak resident size of the largest process, Python or Node."""

    @property
    def seconds(self) -> float:
        return median(self.seconds_by_round)

    def times_the_time_of(self, base: "Cost") -> float:
        """The median of each round's ratio, so that a slow minute counts on both sides."""
        pairs = zip(self.seconds_by_round, base.seconds_by_round, strict=True)
        return median(own / theirs for own, theirs in pairs)


def run(command: Command) -> Cost:
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = command.start(output.fileno())
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != command.exit_status:
            output.seek(0)
            raise SystemExit(f"{command.arguments} failed:\n{output.read().decode()[-2000:]}")
    return Cost([seconds], usage.ru_maxrss * 1024 / _MEGABYTE)


def measure(*commands: Command, fewest_rounds: int = _FEWEST_ROUNDS) -> list[Cost]:
    """The cost of each command.

    They run in turn, so that a busy moment falls on all, and every other round runs backwards, so
    that none gains by its place. The median leaves out a cold first run.
    """
    runs: list[list[Cost]] = [[] for _ in commands]
    turns = list(zip(commands, runs, strict=True))
    deadline = time.monotonic() + _ENOUGH_SECONDS
    for done in range(max(fewest_rounds, _MOST_ROUNDS)):
        if done >= fewest_rounds and time.monotonic() > deadline:
            break
        for command, costs in turns:
            costs.append(run(command))
        turns.reverse()
    return [
        Cost([cost.seconds for cost in costs], median(cost.megabytes for cost in costs))
        for costs in runs
    ]


def megabytes_together(command: Command) -> float:
    """The peak of Python and its Node processes added up, shared pages counted once. Linux only."""
    process, peak = command.start(subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(OSError, IndexError):
            peak = max(peak, _proportional_kibibytes(process.pid))
        time.sleep(0.01)
    return peak * 1024 / _MEGABYTE


def _proportional_kibibytes(pid: int) -> int:
    own = Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0]
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for each in lists for child in each.read_text().split()]
    return int(own) + sum(map(_proportional_kibibytes, children))
