"""Time and weigh whole processes."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

_MEGABYTE = 1000 * 1000


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)

    def start(self, output: int) -> subprocess.Popen[bytes]:
        environment = {**os.environ, **self.environment}
        return subprocess.Popen(self.arguments, env=environment, stdout=output, stderr=output)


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
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{command.arguments} failed:\n{output.read().decode()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss * 1024 / _MEGABYTE)


def medians(commands: Mapping[str, Command], runs: int) -> dict[str, Cost]:
    """Run the commands in turn, so that a busy moment falls on all. The first round warms up."""
    rounds = [{name: run(command) for name, command in commands.items()} for _ in range(runs + 1)]
    return {
        name: Cost(
            median(costs[name].seconds for costs in rounds[1:]),
            median(costs[name].megabytes for costs in rounds[1:]),
        )
        for name in commands
    }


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
