"""In CI, with the reference data present, nothing may skip."""

import os
import subprocess
import sys

import pytest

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
    (tmp_path / "test_it.py").write_text(source)
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "CI": "true",
        "KARPENTER_REFERENCE": str(tmp_path / reference),
    }
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.conftest"]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.stdout.splitlines()[-1].startswith(outcome)
