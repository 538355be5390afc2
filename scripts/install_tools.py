"""Install the programs that synthesis and the tests need into .tools/, with no conda or root.

    python scripts/install_tools.py node local_env aws cdktf cdktn

A set is installed again only when its pins change.
"""

import argparse
import asyncio
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

import rattler

TOOLS = Path(__file__).resolve().parent.parent / ".tools"

CONDA_SETS = {
    "node": ("nodejs=22",),
    "local_env": (
        "etcd=3.4.16",
        "jq=1.8.2",
        "kubernetes-client=1.34.3",
        "kubernetes-helm=4.2.0",
        "kubernetes-server=1.34.3",
        "opentofu=1.11.5",
        "terraform=1.15.5",
        "terraform-provider-aws=6.46.0",
        "terraform-provider-helm=3.1.2",
        "terraform-provider-kubernetes=3.1.0",
        "terraform-provider-local=2.9.0",
    ),
    # Apart from the local environment, whose PATH must have no Python.
    "aws": ("awscli=2.36.47",),
}
NPM_SETS = {"cdktf": ("cdktf-cli@0.21.0",), "cdktn": ("cdktn-cli@0.24.0",)}


async def install_from_conda_forge(pins: Sequence[str], prefix: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"], pins, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


def install_from_npm(pins: Sequence[str], prefix: Path) -> None:
    install("node")
    node = TOOLS / "node" / "bin"
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    subprocess.run(
        [node / "npm", "install", "--global", "--prefix", prefix, *options, *pins],
        env={**os.environ, "PATH": f"{node}{os.pathsep}{os.environ['PATH']}"},
        check=True,
    )


def install(name: str) -> None:
    pins = (CONDA_SETS | NPM_SETS)[name]
    prefix = TOOLS / name
    receipt = prefix / "pins.txt"
    if receipt.is_file() and tuple(receipt.read_text().split()) == pins:
        return
    print(f"Installing {', '.join(pins)}", flush=True)
    if name in CONDA_SETS:
        asyncio.run(install_from_conda_forge(pins, prefix))
    else:
        install_from_npm(pins, prefix)
    receipt.write_text("\n".join(pins) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description="Install pinned programs into .tools/.")
    parser.add_argument("sets", nargs="+", choices=[*CONDA_SETS, *NPM_SETS])
    for name in parser.parse_args().sets:
        install(name)


if __name__ == "__main__":
    main()
    # rattler's threads can crash an interpreter that is shutting down, after all the work is done.
    os._exit(0)
