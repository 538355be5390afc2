"""What `convert` prints for other projects' own samples, before a real API server."""

import pytest
import yaml

from karpenter_constructs._model.releases.versions import NEWEST
from tests.programs import invoke
from tests.reference import REFERENCE, needs_reference

pytestmark = [pytest.mark.local_env, needs_reference]

REFUSED = {
    "v1alpha5/al2-custom-ami.yaml": '"ami456" is not',
    "v1alpha5/custom-family.yaml": '"ami456" is not',
    "v1alpha5/ubuntu-kubelet-log-query.yaml": "convert/ubuntu",
    "v1beta1/ubuntu-kubelet-log-query.yaml": "convert/ubuntu",
}


@pytest.fixture(scope="module")
def server(kube):
    kube.install_crds(NEWEST)
    return kube


def run(path):
    arguments = [str(path), "--cluster-name", "shop", "--role", "nodes"]
    return invoke(["convert", *arguments])


def accepted(server, path):
    """How many objects the file gives. The server has to take each."""
    result = run(path)
    assert result.exit_code == 0, result.stderr
    bodies = list(yaml.safe_load_all(result.stdout))
    for body in bodies:
        answer = server.dry_run(body)
        assert answer.accepted, f"{path}: {answer.message}"
    return len(bodies)


@pytest.mark.parametrize(("folder", "files"), [("v1alpha5", 16), ("v1beta1", 21), ("atmos", 2)])
def test_samples(server, folder, files):
    paths = sorted((REFERENCE / "samples" / folder).glob("*.yaml"))
    assert len(paths) == files
    for path in paths:
        if reason := REFUSED.get(f"{folder}/{path.name}"):
            result = run(path)
            assert (result.exit_code, result.stdout) == (1, "")
            assert reason in result.stderr
        else:
            assert (accepted(server, path) >= 2) == (path.name != "disabled.yaml")
