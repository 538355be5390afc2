"""The fixtures that tests/bed/__init__.py describes, and the rules for a whole run."""

import compileall
import gc
import os
import sys

import pytest

from tests.bed.tools import BED_BIN, NODE_BIN
from tests.manual import ShellExampleCoverage
from tests.reference import REFERENCE, ROOT

# Node inherits these when it starts. CDKTF's `import_from` has it run `terraform version`.
os.environ["PATH"] = os.pathsep.join([str(NODE_BIN), str(BED_BIN), os.environ["PATH"]])
os.environ["CHECKPOINT_DISABLE"] = "1"

# The bindings and boto3 load millions of objects, which the collector would scan again and again.
gc.set_threshold(100_000)
# With PYTHONDONTWRITEBYTECODE set, every run would compile the tests anew, and every process that a
# test starts would compile the package.
sys.dont_write_bytecode = False
compileall.compile_dir(ROOT / "karpenter_constructs", quiet=2)


def pytest_configure(config):
    config.pluginmanager.register(ShellExampleCoverage())


def _refuse_skip(report):
    if report.skipped and os.environ.get("CI") == "true" and REFERENCE.is_dir():
        reason = getattr(report, "wasxfail", None) or report.longrepr
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI: {reason}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"bed", "workspace"} & set(item.fixturenames):
            item.add_marker(pytest.mark.bed)


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


# The fixtures import the bed themselves, so that other tests do not wait for boto3 to load.


@pytest.fixture(scope="session")
def _shared_bed(tmp_path_factory):
    from tests.bed.bed import Bed

    with Bed(tmp_path_factory.mktemp("bed")) as running:
        yield running


@pytest.fixture(scope="module")
def bed(_shared_bed):
    yield _shared_bed
    _shared_bed.reset()


@pytest.fixture(scope="module")
def kube(bed):
    return bed.kube


@pytest.fixture
def clean_bed(bed):
    bed.reset()
    return bed


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """`workspace(folder, program="terraform")`, for commands that need no AWS and no cluster."""
    from tests.bed.sandbox import sandbox_environment
    from tests.bed.terraform import Workspace

    environment = sandbox_environment(tmp_path_factory.mktemp("home"))
    made = []

    def make(directory, *, program="terraform"):
        made.append(Workspace(directory, environment, program=program))
        return made[-1]

    yield make
    for each in made:
        each.stop()
