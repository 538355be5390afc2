"""Run the command line: in this process, or as a user does, in one of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from karpenter_constructs._cli.main import main

PROGRAM = Path(sys.executable).with_name("karpenter-constructs")


def invoke(arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def check_findings(*arguments, **options):
    """The findings of `check`, as it prints them in JSON."""
    result = invoke(["check", *map(str, arguments), "--format", "json"], **options)
    return json.loads(result.stdout)["findings"]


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


def listed_codes():
    """Each finding code with its severity, as the `code` command lists them."""
    rows = map(str.split, invoke(["code"]).stdout.splitlines())
    return {code: severity for severity, code in rows}
