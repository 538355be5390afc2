"""Run the command line as a user does, in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("karpenter-constructs")


def run_cli(*arguments, cwd, env=None):
    environment = {key: value for key, value in os.environ.items() if key != "CDKTF_OUTDIR"}
    return subprocess.run(
        [PROGRAM, *arguments],
        cwd=cwd,
        env=environment | (env or {}),
        capture_output=True,
        text=True,
        check=False,
    )
