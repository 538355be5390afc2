"""The slips of someone who has read only the README."""

from pathlib import Path

import pytest

from tests.cli.configs import FOUR_LINES, POOL, run
from tests.programs import invoke

POD = "kind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: a}]}\n"


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("capacity_types: [spot]", "Add a requirement on karpenter.sh/capacity-type"),
        ("ami_alias: al2023@latest", "Write ami_selector_terms"),
        ("limits: {cpu: 8}", "Write total_cpu_limit"),
        ("termination_grace_period: 1h", "Write this pool under pools"),
        ("consolidate_after: 1m", "Move it under disruption."),
        ("zzz: 1", "The keys here are "),
    ],
)
def test_a_typed_pools_argument_in_the_map_is_shown_its_place(line, remedy):
    result = run("check", f"{FOUR_LINES}{POOL}    {line}\n")
    assert result.exit_code == 1
    assert remedy in result.stdout


@pytest.mark.parametrize("command", [["check"], ["explain", "--pod", "pod.yaml"]])
def test_a_folder_of_synthesized_stacks_is_said_not_to_be_read(command):
    Path("cdktf.out/stacks/prod").mkdir(parents=True)
    Path("cdktf.out/stacks/prod/cdk.tf.json").write_text("{}")
    Path("pod.yaml").write_text(POD)
    hint = f"karpenter-constructs {command[0]} cdktf.out/stacks/prod\n"
    assert hint in invoke([*command, "cdktf.out"]).stderr
    assert "synthesized" not in invoke([*command, "pod.yaml"]).stderr


def test_a_second_config_file_is_named_once():
    Path("a.yaml").write_text(FOUR_LINES)
    Path("b.yaml").write_text(FOUR_LINES)
    assert invoke(["convert", "."]).stderr.count("[config/several]") == 1
