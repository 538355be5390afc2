"""Print the table of docs/performance.md. Exits with 1 if a target is missed."""

import argparse
import compileall
import importlib
import os
import pkgutil
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import topics
from benchmarks.measuring import METHOD, ROOT
from benchmarks.targets import Row


def _chosen_topics() -> list[str]:
    known = [module.name for module in pkgutil.iter_modules(topics.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"default: {' '.join(known)}")
    chosen: list[str] = parser.parse_args().topics
    if unknown := [name for name in chosen if name not in known]:
        parser.error(f"no topic is called {unknown[0]}; choose from {', '.join(known)}")
    return chosen or known


def _machine() -> str:
    node = subprocess.run(["node", "--version"], capture_output=True, text=True).stdout.strip()
    python = f"Python {platform.python_version()}"
    return (
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, {python}, Node {node}"
    )


def main() -> int:
    chosen = _chosen_topics()
    os.environ["PATH"] = os.pathsep.join([str(ROOT / ".tools/node/bin"), os.environ["PATH"]])
    # As pip does on install, and Python on first use unless it is told not to.
    compileall.compile_dir(ROOT / "karpenter_constructs", quiet=1)
    print("| Work | Against | Target | Measured | |\n| --- | --- | --- | --- | --- |")
    notes, all_met = [], True
    for name in chosen:
        topic = importlib.import_module(f"{topics.__name__}.{name}")
        with tempfile.TemporaryDirectory() as folder:
            for result in topic.results(Path(folder)):
                if isinstance(result, Row):
                    verdict = "met" if result.met else "**missed**"
                    print(f"| {' | '.join(result[:4])} | {verdict} |", flush=True)
                    all_met &= result.met
                else:
                    notes.append(result)
    print(f"\n{METHOD}, on {_machine()}.", *notes, sep="\n")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
