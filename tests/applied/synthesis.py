"""Run a synth app as a user does, in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

from tests.reference import ROOT

APPS = ROOT / "apps"


def run_app(app: Path, directory: Path) -> Path:
    """Run the app in `directory`, and return the folder of its one stack."""
    environment = {name: value for name, value in os.environ.items() if "CDKTF_" not in name}
    subprocess.run([sys.executable, app], cwd=directory, env=environment, check=True)
    (stack,) = (directory / "cdktf.out" / "stacks").iterdir()
    return stack
