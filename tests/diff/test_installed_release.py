"""Which Karpenter release each command takes from a repository of plain Terraform."""

import re
from pathlib import Path

import pytest

from tests.diff.builders import codes, outcomes
from tests.diff.folders import (
    REPOSITORY,
    answer_for,
    edited,
    write_files,
)
from tests.programs import invoke

pytestmark = pytest.mark.usefixtures("in_empty_folder")


NEWER_FIELD = {"pools.tf": ("role: nodes", "role: nodes\n  ipPrefixCount: 1")}
NOT_USED = "input/versions-not-read"
IGNORE_FILE = ".karpenter-constructs-ignore"


@pytest.mark.parametrize("path", [".", "pools.tf"])
def test_check_is_for_the_release_that_terraform_installs(path):
    write_files(".", edited(REPOSITORY, NEWER_FIELD))
    assert "came with Karpenter 1.8, and this is for 1.6" in invoke(["check", path]).output
    assert invoke(["check", path, "--karpenter-version", "1.8"]).exit_code == 0
    write_files(".", {"a.tfvars": 'release = "1.9.0"'})
    assert "for Karpenter 1.9: 0 errors" in invoke(["check", path, "a.tfvars"]).output


@pytest.mark.parametrize("command", ["explain", "convert"])
def test_other_commands_are_for_the_release_that_terraform_installs(command):
    write_files(".", edited(REPOSITORY, NEWER_FIELD))
    assert "came with Karpenter 1.8, and this is for 1.6" in invoke([command, "."]).output
    assert invoke([command, ".", "--karpenter-version", "1.8"]).exit_code == 0
    write_files(".", edited(REPOSITORY, {"karpenter.tf": ("1.6.4", "~1.6")}))
    assert NOT_USED in invoke([command, "."]).output


@pytest.mark.parametrize(
    ("default", "cause"),
    [
        ("", "only Terraform knows"),
        ('default = "~1.6"', "~1.6, names no single release"),
        ('default = "0.37.0"', "is 0.37.0, and this library knows none before"),
    ],
)
def test_a_release_that_cannot_be_used_is_never_passed_over_in_silence(default, cause):
    answer = answer_for(edited(REPOSITORY, {"karpenter.tf": ('default = "1.6.4"', default)}), {})
    assert (codes(answer), outcomes(answer)) == ([NOT_USED], {"p": "none"})
    assert cause in answer.findings[0].cause
    assert cause in invoke(["check", "new"]).output
    for call in (["check", "new"], ["diff", "old", "new"]):
        assert NOT_USED not in invoke([*call, "--karpenter-version", "1.6"]).output


@pytest.mark.parametrize("call", [["check", "."], ["check", "pools.tf"], ["explain", "."]])
def test_a_release_in_a_file_with_a_syntax_error_is_not_passed_over_in_silence(call):
    write_files(".", REPOSITORY)
    assert NOT_USED not in invoke(call).output
    write_files(".", {"karpenter.tf": REPOSITORY["karpenter.tf"] + 'resource "a" "b" {\n'})
    printed = invoke(call).output
    assert re.search(rf"karpenter.tf:\d+: warning \[{NOT_USED}\]", printed)
    assert "cannot be read" in printed
    assert NOT_USED not in invoke([*call, "--karpenter-version", "1.6"]).output


def test_of_several_releases_check_takes_the_newest_and_names_the_others():
    write_files("prod", REPOSITORY)
    write_files("dev", edited(REPOSITORY, {"karpenter.tf": ("1.6.4", "1.9.0")}))
    printed = invoke(["check", "."]).output
    assert f"prod/karpenter.tf:5: warning [{NOT_USED}]" in printed
    assert "for Karpenter 1.9: 0 errors" in printed


@pytest.mark.parametrize("folder", ["examples", ".archive"])
def test_a_release_in_a_folder_that_is_left_out_does_not_count(folder):
    write_files(".", {**edited(REPOSITORY, NEWER_FIELD), IGNORE_FILE: "examples/"})
    write_files(folder, edited(REPOSITORY, {"karpenter.tf": ("1.6.4", "1.9.0")}))
    printed = invoke(["check", "."]).output
    assert "came with Karpenter 1.8, and this is for 1.6" in printed
    assert NOT_USED not in printed
    assert "for Karpenter 1.9: 0 errors" in invoke(["check", folder]).output


@pytest.mark.parametrize("folder", ["modules", ".modules"])
def test_a_release_in_a_folder_that_is_left_out_counts_if_its_module_is_called(folder):
    call = f'module "k" {{\n  source = "./{folder}/k"\n  release = "1.9.0"\n}}\n'
    write_files(".", {**REPOSITORY, "karpenter.tf": call, IGNORE_FILE: "modules/"})
    write_files(f"{folder}/k", {"main.tf": REPOSITORY["karpenter.tf"]})
    printed = invoke(["check", "."]).output
    assert "for Karpenter 1.9: 0 errors" in printed
    assert NOT_USED not in printed


@pytest.mark.parametrize("path", [".", "pools.tf"])
@pytest.mark.parametrize("override", ["a_override.tf", "override.tf"])
def test_an_override_file_sets_the_release_of_a_file_that_has_no_variables(path, override):
    release = 'resource "helm_release" "karpenter" {\n'
    write_files(".", edited(REPOSITORY, NEWER_FIELD))
    write_files(".", {"karpenter.tf": release + 'chart = "karpenter"\nversion = "1.9.0"\n}\n'})
    assert "for Karpenter 1.9: 0 errors" in invoke(["check", path]).output
    write_files(".", {override: release + 'version = "1.6.4"\n}\n'})
    assert "came with Karpenter 1.8, and this is for 1.6" in invoke(["check", path]).output


def test_a_neighbour_that_cannot_be_opened_does_not_hide_the_release():
    write_files(".", REPOSITORY)
    Path("link.tf").symlink_to("gone")
    Path("folder.tf").mkdir()
    assert "for Karpenter 1.6" in invoke(["check", "pools.tf"]).output
