"""The rules for a whole run: nothing skips in CI, and no shell example goes unused."""

import os
import subprocess
import sys

import pytest

from tests.manual import SHELL_EXAMPLES
from tests.reference import ROOT

pytestmark = pytest.mark.slow

IN_A_TEST = "import pytest\ndef test_it(): pytest.skip()"
ON_IMPORT = "import pytest\npytest.skip(allow_module_level=True)"


@pytest.mark.parametrize(
    ("source", "reference", "outcome"),
    [(IN_A_TEST, ".", "1 failed"), (ON_IMPORT, ".", "1 error"), (IN_A_TEST, "gone", "1 skipped")],
    ids=["in a test", "on import", "without the data"],
)
def test_a_skip_in_ci(tmp_path, source, reference, outcome):
    run = run_suite(tmp_path, source, CI="true", KARPENTER_REFERENCE=str(tmp_path / reference))
    assert run.stdout.splitlines()[-1].startswith(outcome)


@pytest.mark.parametrize(("names", "status"), [("SHELL_EXAMPLES", 0), ("[*SHELL_EXAMPLES][1:]", 1)])
def test_a_shell_example_that_no_test_uses_fails_the_run(tmp_path, names, status):
    source = f"from tests.manual import *\ndef test_it(): list(map(shell_example, {names}))"
    run = run_suite(tmp_path, source, PYTEST_ADDOPTS="-p xdist -n 1")
    assert run.returncode == status, run.stdout
    assert (f"shell examples: {[*SHELL_EXAMPLES][:1]}" in run.stderr) == bool(status)


def run_suite(folder, source, **variables):
    """Run a suite of one file under our conftest.py."""
    (folder / "test_it.py").write_text(source)
    (folder / "pytest.ini").write_text("[pytest]\ntestpaths = test_it.py")
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        **variables,
    }
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.conftest"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
