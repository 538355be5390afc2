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
METHOD = f"Medians of {_FEWEST_ROUNDS} to {_MOST_ROUNDS} runs, the more for quicker commands"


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
    seconds: float
    megabytes: float
    """The peak resident size of the largest process, Python or Node."""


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
    return Cost(seconds, usage.ru_maxrss * 1024 / _MEGABYTE)


def measure(*commands: Command) -> list[Cost]:
    """The median cost of each command.

    They run in turn, so that a busy moment falls on all. The median leaves out a cold first run.
    """
    rounds: list[list[Cost]] = []
    deadline = time.monotonic() + _ENOUGH_SECONDS
    while len(rounds) < (_MOST_ROUNDS if time.monotonic() < deadline else _FEWEST_ROUNDS):
        rounds.append([run(command) for command in commands])
    return [
        Cost(median(cost.seconds for cost in costs), median(cost.megabytes for cost in costs))
        for costs in zip(*rounds, strict=True)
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
