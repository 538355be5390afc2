"""Print the table of docs/performance.md. Exits with 1 if a target is missed."""

import compileall
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.inputs import write_inputs
from benchmarks.measuring import Command, Cost, medians, megabytes_together, run

_RUNS = 5
_ROOT = Path(__file__).parent.parent
_APP = _ROOT / "apps" / "complete.py"
_PROGRAM = Path(sys.executable).with_name("karpenter-constructs")
_EMPTY_APP = "import cdktf; app = cdktf.App(); cdktf.TerraformStack(app, 'empty'); app.synth()"
# What is compared runs in turn, with nothing else between to cool its caches.
_GROUPS = (
    ("complete", "empty", "eager", "eager, no collector"),
    ("check 1", "imports"),
    ("check 500", "check 5000"),
    ("synth 1", "synth 500", "synth 5000"),
)
_UNCOLLECTED = f"import gc, runpy; gc.disable(); runpy.run_path({str(_APP)!r}, None, '__main__')"
_IMPORTS = "from pydantic import BaseModel; import yaml"


class Row(NamedTuple):
    work: str
    against: str
    target: str
    measured: str
    met: bool


def _commands(folder: Path) -> dict[str, Command]:
    outdir = {"CDKTF_OUTDIR": str(folder / "cdktf.out")}
    eager = {**outdir, "KARPENTER_CONSTRUCTS_EAGER": "1"}
    commands = {
        "complete": Command([sys.executable, _APP], outdir),
        "eager": Command([sys.executable, _APP], eager),
        "eager, no collector": Command([sys.executable, "-c", _UNCOLLECTED], eager),
        "empty": Command([sys.executable, "-c", _EMPTY_APP], outdir),
        "imports": Command([sys.executable, "-c", _IMPORTS]),
    }
    for pools in (1, 500, 5000):
        config, objects = write_inputs(folder, pools)
        out = folder / f"out-{pools}"
        commands[f"check {pools}"] = Command([_PROGRAM, "check", objects])
        commands[f"synth {pools}"] = Command([_PROGRAM, "synth", config, "--out", out])
    return commands


def _slower(work: str, against: str, cost: Cost, base: Cost, most: float) -> Row:
    ratio = cost.seconds / base.seconds
    measured = f"{ratio:.2f} times ({cost.seconds:.2f} s, {base.seconds:.2f} s)"
    return Row(work, against, f"at most {most} times the time", measured, ratio <= most)


def _rows(cost: dict[str, Cost]) -> Iterator[Row]:
    app, name = cost["complete"], "`apps/complete.py`"
    gain = cost["eager"].seconds / app.seconds
    measured = f"{gain:.1f} times ({app.seconds:.2f} s, {cost['eager'].seconds:.2f} s)"
    yield Row(
        name, "`KARPENTER_CONSTRUCTS_EAGER=1`", "at least 8 times faster", measured, gain >= 8
    )
    measured = f"{app.megabytes:.0f} MB"
    yield Row(name, "", "largest process at most 250 MB", measured, app.megabytes <= 250)
    yield _slower(name, "an empty CDKTF app", app, cost["empty"], 2.5)
    check = "`check` of one pool and class"
    yield _slower(check, "importing pydantic and yaml", cost["check 1"], cost["imports"], 3)
    yield _slower("`synth`, 500 pools", "one pool", cost["synth 500"], cost["synth 1"], 2)
    for command in ("check", "synth"):
        large, small = cost[f"{command} 5000"], cost[f"{command} 500"]
        work = f"`{command}`, 5,000 pools"
        yield _slower(work, "500 pools", large, small, 11)
        ratio = large.megabytes / small.megabytes
        measured = f"{ratio:.2f} times ({large.megabytes:.0f} MB, {small.megabytes:.0f} MB)"
        yield Row(work, "500 pools", "at most 11 times the memory", measured, ratio <= 11)


def _machine() -> str:
    node = subprocess.run(["node", "--version"], capture_output=True, text=True).stdout.strip()
    python = f"Python {platform.python_version()}"
    return (
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, {python}, Node {node}"
    )


def main() -> int:
    # As pip does on install, and Python on first use unless it is told not to.
    compileall.compile_dir(_ROOT / "karpenter_constructs", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        commands = _commands(Path(scratch))
        costs: dict[str, Cost] = {}
        for group in _GROUPS:
            costs |= medians({name: commands[name] for name in group}, _RUNS)
        rows = list(_rows(costs))
        app, empty = commands["complete"], commands["empty"]
        together = megabytes_together(app), megabytes_together(empty)
        cold_cache = {"JSII_RUNTIME_PACKAGE_CACHE_ROOT": f"{scratch}/cold"}
        cold = run(Command(app.arguments, {**app.environment, **cold_cache}))
    print("| Work | Against | Target | Measured | |\n| --- | --- | --- | --- | --- |")
    for row in rows:
        print(f"| {' | '.join(row[:4])} | {'met' if row.met else '**missed**'} |")
    print(f"\nMedians of {_RUNS} runs on {_machine()}.")
    print(f"All processes of the app together: {together[0]:.0f} MB (empty: {together[1]:.0f} MB).")
    print(f"The first run, with jsii's cache empty: {cold.seconds:.1f} s.")
    uncollected = costs["eager, no collector"].seconds
    gain = uncollected / costs["complete"].seconds
    print(f"Against the ordinary import with no collector: {gain:.1f} times ({uncollected:.2f} s).")
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
