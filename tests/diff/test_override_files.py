"""Files that change or replace others in a module: override files, and OpenTofu's own."""

import pytest

from karpenter_constructs import ConfigurationError, diff
from tests.diff.builders import codes, outcomes
from tests.diff.folders import REPOSITORY, answer_for, edited, tagged_with, write_files
from tests.programs import invoke

pytestmark = pytest.mark.usefixtures("in_empty_folder")


ROLE = {
    **edited(REPOSITORY, {"pools.tf": ("role: nodes", "role: ${local.role}")}),
    "karpenter.tf": REPOSITORY["karpenter.tf"].replace("1.6.4", "1.9.0"),
    "locals.tf": 'locals { role = "nodes" }\n',
}
OTHER_ROLE = 'locals { role = "hunter2" }\n'


def outcome_of_adding(before, added):
    write_files("old", before)
    write_files("new", before | added)
    return diff("old", "new")


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ({"locals.tofu": OTHER_ROLE}, "all"),
        ({"a_override.tofu": OTHER_ROLE}, "all"),
        ({"a_override.tofu.json": '{"locals": {"role": "other"}}'}, "all?"),
        ({"eks.tofu": REPOSITORY["eks.tf"].replace("shop", "other")}, "deleted"),
        ({"other.tofu": "locals { unused = 1 }\n"}, "none"),
    ],
)
def test_a_module_with_a_tofu_file_is_read_as_opentofu_reads_it(added, expected):
    assert outcomes(outcome_of_adding(ROLE, added)) == {"p": expected}


@pytest.mark.parametrize(
    ("text", "expected"), [(OTHER_ROLE, "all?"), (f"# Note\n{ROLE['locals.tf']}", "none")]
)
def test_a_change_to_a_file_that_only_terraform_reads_may_replace_nodes(text, expected):
    answer = outcome_of_adding(ROLE | {"locals.tofu": ROLE["locals.tf"]}, {"locals.tf": text})
    assert outcomes(answer) == {"p": expected}
    assert "hunter" not in repr(answer)


@pytest.mark.parametrize("text", [ROLE["pools.tf"], "locals { unused = 1 }\n"])
def test_objects_in_a_file_that_only_terraform_reads_are_not_read(text):
    with pytest.raises(ConfigurationError, match=r"OpenTofu reads new/pools\.tofu in its place"):
        outcome_of_adding(ROLE, {"pools.tofu": text})
    result = invoke(["check", "new"])
    assert (result.exit_code, "pools.tf: warning [input/not-read]" in result.output) == (0, True)


def test_an_override_of_the_cluster_is_not_a_second_cluster():
    cluster = 'resource "aws_eks_cluster" "a" {\nname = "shop"\n}\n'
    files = {"pools.tf": REPOSITORY["pools.tf"], "eks.tf": cluster, "override.tf": cluster}
    answer = answer_for(files, {"override.tf": ("shop", "store")})
    assert (outcomes(answer), codes(answer)) == ({"p": "deleted"}, [])


IMAGE = 'data "aws_ami" "a" {\n%s\n}\n'
FILTER = 'filter {\nname = "%s"\n}'
CLUSTER = 'resource "aws_eks_cluster" "a" {\n%s\n}\n'
SERVICES = 'kubernetes_network_config {\nservice_ipv4_cidr = "10.%d.0.0/16"\n}'
AWS = 'provider "aws" {\n%s\n}\n'


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        (IMAGE % (FILTER % "b"), "all?"),
        (IMAGE % (FILTER % "a"), "none"),
        (CLUSTER % (SERVICES % 2), "deleted"),
        (CLUSTER % (SERVICES % 1), "none"),
        (CLUSTER % 'tags = { a = "b" }', "none"),
        (AWS % 'alias = "ecr"\nmax_retries = 3', "none"),
    ],
)
def test_an_override_file_is_merged_into_the_block_that_it_names(override, expected):
    files = {
        "pools.tf": tagged_with("data.aws_ami.a.id"),
        "image.tf": IMAGE % (FILTER % "a"),
        "cluster.tf": CLUSTER % f'name = "shop"\n{SERVICES % 1}',
        "aws.tf": AWS % 'region = "eu-west-1"' + AWS % 'alias = "ecr"\nregion = "us-east-1"',
    }
    assert outcomes(answer_for(files, {"override.tf": override})) == {"p": expected}


@pytest.mark.parametrize(
    ("override", "edit", "expected"),
    [
        ('{"resource": {"aws_eks_cluster": {"a": {"name": "one"}}}}', "two", "deleted?"),
        ('{"resource": {"aws_eks_cluster": {"a": {"name": "one"}}}}', "one", "none"),
        ('{"resource": {"aws_eks_cluster": {"a": {"tags": {"a": "one"}}}}}', "two", "none"),
        ('{"module": {"eks": {"name": "one"}}}', "two", "deleted?"),
        ('{"module": {"eks": {"name": "one"}}}', "one", "none"),
    ],
)
def test_an_edit_of_an_override_in_json_is_seen(override, edit, expected):
    files = {"pools.tf": REPOSITORY["pools.tf"], "cluster.tf": CLUSTER % 'name = "shop"'}
    files = (REPOSITORY if "module" in override else files) | {"override.tf.json": override}
    assert outcomes(answer_for(files, {"override.tf.json": ("one", edit)})) == {"p": expected}


def test_an_override_keeps_the_lifecycle_arguments_that_it_does_not_set():
    ignoring = f'name = "shop"\n{SERVICES % 1}\nlifecycle {{\nignore_changes = all\n}}'
    files = {"pools.tf": REPOSITORY["pools.tf"], "cluster.tf": CLUSTER % ignoring}
    override = CLUSTER % f"{SERVICES % 2}\nlifecycle {{\ncreate_before_destroy = true\n}}"
    assert outcomes(answer_for(files, {"override.tf": override})) == {"p": "none"}


@pytest.mark.parametrize("neighbour", ["eks.tf", "eks.tofu"])
def test_a_file_that_is_named_alone_brings_the_other_files_of_its_module(neighbour):
    for side, name in (("old", "shop"), ("new", "other")):
        cluster = CLUSTER % f'name = "{name}"'
        write_files(side, {"pools.tf": REPOSITORY["pools.tf"], neighbour: cluster})
    assert outcomes(diff("old/pools.tf", "new/pools.tf")) == {"p": "deleted"}
