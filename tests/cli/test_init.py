"""`init`. tests/test_packaging.py takes both forms to an apply."""

import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from karpenter_constructs._model.releases.versions import NEWEST, NEWEST_PATCH, parse_minor
from tests.programs import invoke
from tests.reference import ROOT

REGIONS = (ROOT / "karpenter_constructs/_model/regions.csv").read_text().splitlines()[1:]
FIRST_COMMENT = '### This change replaces no node; adds pool "default".\n\n#### `default`: added\n'


def init(*options, name="prod", region="eu-west-1"):
    return invoke(["init", "--region", region, *options, "--", name])


def files():
    return {str(path): path.read_text() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "region"),
    [
        *(("prod", row.partition(",")[0]) for row in REGIONS),
        *((name, "eu-west-1") for name in ("null", "012", "1e3", "A_b-c", "x" * 100)),
    ],
)
def test_the_project_passes_strict(name, region):
    assert init(name=name, region=region).exit_code == 0
    result = invoke(["check", ".", "--strict"])
    assert (result.exit_code, result.stdout) == (0, "")
    assert "Checked 2 objects" in result.stderr
    assert yaml.safe_load(invoke(["merge", "cluster.yaml"]).stdout)["name"] == name


def test_it_installs_the_newest_release():
    assert parse_minor(NEWEST_PATCH) == NEWEST


@pytest.mark.slow
def test_both_forms_write_the_same_stack_with_the_backend_uncommented(tmp_path):
    from cdktf import App

    from karpenter_constructs import vendor

    init()
    init("--python")
    for file in map(Path, ("cluster.yaml", "main.py")):
        file.write_text(file.read_text().replace("# backend", "backend").replace("#   s3", "  s3"))
    assert invoke(["synth", "cluster.yaml", "--strict", "--out", "a"]).exit_code == 0
    vendor(runpy.run_path("main.py")["build"](App(outdir=str(tmp_path / "out"))), "b")
    config, in_python = (json.loads(Path(each, "cdk.tf.json").read_text()) for each in "ab")
    assert config == in_python
    assert config["terraform"]["backend"]["s3"]["key"] == "prod.tfstate"
    assert ".partition}:iam::aws:policy/AmazonSSMManagedInstanceCore" in str(config)
    assert "metrics-server" in str(config["resource"]["aws_eks_addon"])
    assert len(config["resource"]["aws_vpc_endpoint"]) == 1


def git(*arguments):
    call = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments)
    return subprocess.run(call, capture_output=True, text=True, check=True).stdout.split()


def test_git_leaves_out_the_state_and_nothing_else():
    init()
    git("init")
    state = ["terraform/terraform.tfstate", "terraform.prod.tfstate.backup", "cdktf.out/a"]
    kept = ["terraform/cdk.tf.json", "terraform/.terraform.lock.hcl", *files()]
    assert git("check-ignore", *state, *kept) == state


def workflow_commands():
    """The commands of the workflow's steps, but for those that wait for a file that is absent."""
    workflow = yaml.safe_load(Path(".github/workflows/nodes.yaml").read_text())
    for step in workflow["jobs"]["nodes"]["steps"]:
        needed = re.findall(r"hashFiles\('(.*)'\)", step.get("if", ""))
        if "run" in step and all(Path(each).exists() for each in needed):
            yield step["run"]


def test_the_workflows_commands_pass_a_new_project_and_stop_a_deleted_pool():
    git("init")
    git("commit", "--allow-empty", "--message", "Start")
    init()
    lines = list(workflow_commands())
    ours = [line for line in lines if line.startswith("karpenter-constructs")]

    def results():
        typed = (each.partition(">")[0].replace("origin/$GITHUB_BASE_REF", "HEAD") for each in ours)
        return [invoke(shlex.split(line)[1:]) for line in typed]

    def statuses():
        return [each.exit_code for each in results()]

    assert statuses() == [0, 0]
    assert results()[1].output == FIRST_COMMENT
    git("add", ".")
    git("commit", "--message", "Add the cluster")
    config = Path("cluster.yaml")
    config.write_text(config.read_text().replace("pools:\n  default:", "pools:\n  renamed:"))
    assert statuses() == [0, 1]

    # The manual's way to remove a pool: add another, retire this one, then leave it out.
    text = config.read_text().replace("  renamed:", "  default:")
    config.write_text(text.replace("pools:\n", "pools:\n  old: {node_class: default}\n"))
    git("commit", "--all", "--message", "Add a pool")
    config.write_text(config.read_text().replace("old: {", "old: {retire: true, "))
    assert statuses() == [0, 0]
    git("commit", "--all", "--message", "Retire it")
    for rest, status in (("", 0), ("delete_pools: [old]\n", 1)):
        config.write_text(text + rest)
        assert statuses() == [0, status]

    # With no source, the step stops before pip can ask an index.
    (install,) = (line for line in lines if line.startswith("pip"))
    unset = subprocess.run(
        ["/bin/sh", "-c", install], env={"SOURCE": "", "PATH": ""}, capture_output=True
    )
    assert unset.returncode != 0
    assert b"KARPENTER_CONSTRUCTS_SOURCE" in unset.stderr


@pytest.mark.slow
def test_the_workflow_fails_while_the_committed_terraform_is_stale():
    init()
    assert not any("synth" in line for line in workflow_commands())
    invoke(["synth", "cluster.yaml", "--out", "terraform"])
    (step,) = (shlex.split(line)[1:] for line in workflow_commands() if "synth" in line)
    assert invoke(step).exit_code == 0
    config = Path("cluster.yaml")
    config.write_text(config.read_text().replace("cpu: 100", "cpu: 200"))
    assert invoke(step).exit_code == 1


def python_workflow_statuses():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "GITHUB_BASE_REF": "main"}
    return [
        subprocess.run(["/bin/sh", "-ec", line], env=variables, check=False).returncode
        for line in workflow_commands()
        # tests/test_packaging.py installs the package, and runs the snapshot test.
        if not re.match("pip|python3 -m pytest|gh", line)
    ]


@pytest.mark.slow
def test_the_python_workflow_says_that_a_new_project_only_adds():
    git("init")
    git("commit", "--allow-empty", "--message", "Start")
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    init("--python")
    assert python_workflow_statuses() == [0, 0]
    assert Path("nodes.md").read_text() == FIRST_COMMENT
    assert invoke(["check", "cdktf.out/stacks/prod", "--strict"]).exit_code == 0


@pytest.mark.slow
def test_the_python_workflow_passes_only_the_retired_one_of_two_removed_pools():
    git("init")
    init("--python", name="A_b-c")
    app = Path("main.py")
    text = app.read_text()
    others = (
        'NodePool(name="old", node_class=nodes, retire=True), '
        'NodePool(name="busy", node_class=nodes)'
    )
    app.write_text(text.replace("[pool]", f"[pool, {others}]"))
    git("add", ".")
    git("commit", "--message", "Add the cluster")
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    app.write_text(text)
    assert python_workflow_statuses() == [0, 1]
    assert Path("nodes.md").read_text().splitlines()[0] == (
        '### This change deletes pool "busy" and drains all its nodes; removes retired pool "old".'
    )


@pytest.mark.parametrize(("options", "file"), [((), "cluster.yaml"), (("--python",), "main.py")])
def test_a_project_that_exists_is_refused(options, file):
    Path(file).write_text("mine")
    result = init(*options)
    assert (result.exit_code, files()) == (1, {file: "mine"})
    assert f"{file} exists already" in result.stderr


def test_other_files_that_exist_are_left_and_named():
    Path(".gitignore").write_text("mine")
    result = init()
    assert (result.exit_code, files()[".gitignore"]) == (0, "mine")
    assert "Left .gitignore as it was. Make sure that it keeps *.tfstate* out." in result.stderr


def test_a_file_that_cannot_be_written_leaves_none():
    Path(".github").write_text("a file")
    with pytest.raises(NotADirectoryError):
        init()
    assert files() == {".github": "a file"}


def test_below_the_top_of_a_repository_it_says_where_the_workflow_belongs(monkeypatch):
    git("init")
    Path("infra").mkdir()
    monkeypatch.chdir("infra")
    assert "Move .github to the repository's top" in init().stderr


@pytest.mark.parametrize(
    "given",
    [
        *({"name": name} for name in ("", "a b", 'a"', "a\n", "-a", "${var.x}", "x" * 101)),
        *({"region": region} for region in ("", "Ireland", "eu-west-1a", "${stack.region}")),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(given):
    result = init(**given)
    assert (result.exit_code, files()) == (2, {})
    assert f"Invalid value for {'NAME' if 'name' in given else '--region'}" in result.stderr
