"""Each file of the reference faults gives the result on its first line."""

import pytest

from tests.programs import check_findings
from tests.reference import FAULTS, needs_reference

pytestmark = needs_reference


def assert_first_line_holds(path, found):
    expected = path.read_text().splitlines()[0].removeprefix("# expect: ")
    severity, _, subjects = expected.partition(" about ")
    if not subjects:
        assert [f for f in found if expected == "clean" or f["severity"] == "error"] == []
        return
    texts = [f["path"] + f["message"] for f in found if severity in ("finding", f["severity"])]
    assert [each for each in subjects.split(", ") if each not in "\n".join(texts)] == []


@pytest.mark.parametrize("path", sorted(FAULTS.glob("manifests/*.yaml")), ids=lambda p: p.stem)
def test_manifests(path):
    assert_first_line_holds(path, check_findings(path, "--kubernetes-version", "1.33"))


def test_an_assumed_kubernetes_causes_no_error():
    found = check_findings(FAULTS / "files" / "assumed-kubernetes" / "template.yaml")
    assert "ami/depends-on-kubernetes" in [each["code"] for each in found]
    assert {each["severity"] for each in found} == {"warning"}


@pytest.mark.parametrize("path", sorted(FAULTS.glob("stacks/*.yaml")), ids=lambda p: p.stem)
def test_stacks(path):
    assert_first_line_holds(path, check_findings(path))
