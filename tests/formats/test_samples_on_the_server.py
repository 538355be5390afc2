"""What `convert` prints for other projects' own examples, before a real API server."""

import re

import pytest
import yaml
from click.testing import CliRunner

from karpenter_constructs._cli.convert import convert
from karpenter_constructs._model.releases.versions import NEWEST
from tests.formats.samples import write
from tests.reference import REFERENCE, SOURCES, needs_reference

pytestmark = [pytest.mark.bed, needs_reference]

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
    return CliRunner().invoke(convert, arguments, catch_exceptions=False)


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


def test_cloud_posses_examples(server, tmp_path):
    page = (SOURCES / "cloudposse-node-pool.txt").read_text()
    direct, looked_up, whole = re.findall(r"^components:\n(?: .*\n)+", page, re.MULTILINE)
    assert "input/hcl-in-yaml" in run(write(tmp_path, "as-printed.yaml", whole)).stderr
    whole = whole.replace('" = "', '": "')
    # The first two leave their pools to the reader.
    pools = whole[whole.index("        node_pools:") :]
    examples = [direct + pools, looked_up[: looked_up.index("        node_pools:")] + pools, whole]
    for example in examples:
        assert accepted(server, write(tmp_path, "stack.yaml", example)) == 2


def mended(hcl):
    hcl = hcl.replace("# matches all resources with the tag", "")
    hcl = re.sub("[\u201c\u201d]", '"', hcl)
    hcl = re.sub(r'"([\w.]+) =', r'"\1" =', hcl)
    hcl = re.sub(r"(?<= )(example.com/owner)(?= =)", r'"\1"', hcl)
    return re.sub(r"= (\w+-optimized|my-team|1000Gi|containerd)\b", r'= "\1"', hcl)


def test_saks_examples(server, tmp_path):
    page = (SOURCES / "sak-provisioner.txt").read_text()
    modules = re.findall(r"^module .*?^\]\n\}", page, re.MULTILINE | re.DOTALL)
    maps = re.findall(r"(?<=Example\n)provisioners = .*?= true\n\},\n\}", page, re.DOTALL)
    assert (len(modules), len(maps)) == (2, 4)
    for name, examples in (("main.tf", modules), ("pools.tfvars", maps)):
        for example in examples:
            assert "input/curly-quotes" in run(write(tmp_path, name, example)).stderr
            assert accepted(server, write(tmp_path, name, mended(example))) == 2


def test_saks_example_of_each_key(server, tmp_path):
    page = (SOURCES / "sak-provisioner.txt").read_text()
    lines = re.findall(r"^(\w+) = (.*)", page[page.index("\n- requirements\n") :], re.MULTILINE)
    # The page shows the soft thresholds under the key of the hard ones, and flattens a heredoc.
    values = {key: value.removesuffix(" - cluster_dns") for key, value in lines}
    values["kubelet_eviction_soft"] = values["kubelet_eviction_hard"]
    script = values["user_data"].removeprefix("<<EOF ").removesuffix(" EOF")
    values["user_data"] = f"<<EOT\n{script}\nEOT"
    assert len(values) == 30
    entry = "\n".join(f"{key} = {value}" for key, value in values.items())
    text = mended(f"provisioners = {{\nall = {{\n{entry}\n}}\n}}")
    assert accepted(server, write(tmp_path, "all.tfvars", text)) == 2
