"""The environment that Terraform runs in: nothing inherited, and no way out to the network."""

import functools
import json
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from tests.bed.processes import LOOPBACK, reserve_port
from tests.bed.tools import BED_BIN, PROVIDERS, tool


def sandbox_environment(home: Path) -> dict[str, str]:
    """Fill `home` with what Terraform needs. The PATH has `home/bin`, and no Python or Node."""
    (home / "bin").mkdir(parents=True)
    mirror = json.dumps(str(_write_mirror(home / "providers")))
    settings = home / "terraformrc"
    settings.write_text(
        f"provider_installation {{\n  filesystem_mirror {{ path = {mirror} }}\n}}\n"
    )
    # Nothing listens there, so any request that is not for loopback fails at once.
    dead_end = f"http://{LOOPBACK}:{reserve_port()}"
    return {
        "HOME": str(home),
        "PATH": f"{home / 'bin'}:{BED_BIN}",
        "LANG": "C.UTF-8",
        "HTTP_PROXY": dead_end,
        "HTTPS_PROXY": dead_end,
        "NO_PROXY": LOOPBACK,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CHECKPOINT_DISABLE": "1",
        "DISABLE_VERSION_CHECK": "1",
        "TF_CLI_CONFIG_FILE": str(settings),
        "TF_CLI_ARGS": "-no-color",
        "TF_IN_AUTOMATION": "1",
        "TF_INPUT": "0",
        # Switches for the AWS provider's own tests, which remove its sleeps between polls.
        "VCR_MODE": "REPLAY_ONLY",
        "VCR_PATH": str(home / "vcr"),
        # The AWS provider spends much of its start-up collecting garbage.
        "GOGC": "400",
    }


def write_launcher(path: Path, *command: str | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


def _write_mirror(mirror: Path) -> Path:
    # Every Terraform command hashes its providers, and the AWS one is 1.3 GB: give it launchers.
    for provider in PROVIDERS.glob("*/*/*/*/*/terraform-provider-*"):
        _, *place = provider.relative_to(PROVIDERS).parts
        for program in ("terraform", "tofu"):
            write_launcher(mirror.joinpath(_default_host(program), *place), provider)
    return mirror


@functools.cache
def _default_host(program: str) -> str:
    """The top folder under which a program looks for `hashicorp/aws` in a mirror."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.tf").write_text('provider "aws" {}')
        listing = subprocess.check_output(
            [tool(program), "providers"],
            cwd=folder,
            env={"HOME": folder, "CHECKPOINT_DISABLE": "1"},
            text=True,
        )
    return re.search(r"provider\[([^/]+)/", listing)[1]
