"""The slips of someone who has read only the README."""

from pathlib import Path

import pytest

from tests.cli.configs import FOUR_LINES, POOL, run
from tests.programs import invoke

POD = "kind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: a}]}\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("capacity_types: [spot]", "Add a requirement on karpenter.sh/capacity-type"),
        ("ami_alias: al2023@latest", "Write ami_selector_terms"),
        ("limits: {cpu: 8}", "Write total_cpu_limit"),
        ("termination_grace_period: 1h", "Write this pool as manifests"),
        ("consolidate_after: 1m", "Move it under disruption."),
        ("zzz: 1", "Remove it."),
    ],
)
def test_a_typed_pools_argument_in_the_map_is_shown_its_place(line, remedy):
    result = run("check", f"{FOUR_LINES}{POOL}    {line}\n")
    assert result.exit_code == 1
    assert remedy in result.stdout


@pytest.mark.parametrize("command", [["check"], ["explain", "--pod", "pod.yaml"]])
@pytest.mark.parametrize("named", ["app.py", "out", "out/cdk.tf.json", "pod.yaml"])
def test_an_app_or_its_output_is_said_not_to_be_read(command, named):
    Path("out").mkdir()
    Path("out/cdk.tf.json").write_text("{}")
    Path("app.py").write_text("import os\n")
    Path("pod.yaml").write_text(POD)
    result = invoke([*command, named])
    assert (result.exit_code, result.stdout) == (0, "")
    assert ("are not read" in result.stderr) == (named != "pod.yaml")


def test_a_second_config_file_is_named_once():
    Path("a.yaml").write_text(FOUR_LINES)
    Path("b.yaml").write_text(FOUR_LINES)
    assert invoke(["check", "."]).stdout.count("[config/several]") == 1
