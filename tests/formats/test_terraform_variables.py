"""A variable has the value that Terraform would give it, wherever that comes from."""

import shlex

import pytest
import yaml

from karpenter_constructs._inputs.inputs import read_inputs
from tests.formats.samples import errors, specs, write
from tests.programs import invoke
from tests.reference import FAULTS, needs_reference

MAIN = """\
variable "cpu" { default = 10 }
locals { weight = 1 }
module "pools" {
  source       = "github.com/provectus/sak-karpenter-provisioner"
  cluster_name = "shop"
  provisioners = { a = { ami_family = "AL2023", resources_limits = { cpu = var.cpu } } }
}
"""
OTHER_POOLS = '{ b = { ami_family = "AL2023", resources_limits = { cpu = 7 } } }'


def read_all(folder, files, *named):
    for name, text in ({"main.tf": MAIN} | files).items():
        write(folder, name, text)
    return read_inputs([str(folder / name) for name in named or ["."]])


@pytest.mark.parametrize(
    ("files", "named", "cpu"),
    [
        ({}, [], "10"),
        ({"prod.tfvars": "cpu = 1"}, [], "10"),
        ({"terraform.tfvars": ""}, [], "10"),
        ({"terraform.tfvars": "cpu = 1", "terraform.tfvars.json": '{"cpu": 2}'}, [], "2"),
        ({"b.auto.tfvars": "cpu = 1", "a.auto.tfvars.json": '{"cpu": 2}'}, [], "1"),
        ({"z.auto.tfvars": "cpu = 1", "env/a.tfvars": "cpu = 2"}, ["env/a.tfvars", "main.tf"], "2"),
        (
            {"a.tfvars": "cpu = 1", "b.tfvars.json": '{"cpu": 2}'},
            [".", "b.tfvars.json", "a.tfvars"],
            "1",
        ),
        ({"a/backend.tf": "terraform {}", "a/a.tfvars": "cpu = 1"}, ["main.tf", "a/a.tfvars"], "1"),
        ({"a_override.tf": 'variable "cpu" { default = 3 }'}, [], "3"),
        ({"override.tf": 'variable "cpu" { type = string }'}, ["main.tf"], "10"),
        ({"override.tf": f'module "pools" {{\nprovisioners = {OTHER_POOLS}\n}}'}, [], "7"),
        ({"terraform.tfvars": "cpu = 1.50"}, [], "1.5"),
    ],
)
def test_where_a_value_comes_from(tmp_path, files, named, cpu):
    pool, _ = specs(read_all(tmp_path, files, *named))
    assert str(pool["limits"]["cpu"]) == cpu


@pytest.mark.parametrize(
    ("name", "text"),
    [("other/a.tfvars", "cpu = 1"), ("prod.json", '{"cpu": 1}'), ("prod.vars", "cpu = 1")],
)
def test_a_named_variables_file_that_no_module_takes_is_refused(tmp_path, name, text):
    result = read_all(tmp_path, {"other/a.tf": "locals {}", name: text}, ".", name)
    refused = [each.file for each in result.findings if each.code == "input/unused-file"]
    assert refused == [str(tmp_path / name)]


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("override.tf.json", '{"variable": {"cpu": {"default": 3}}}', "input/not-evaluable"),
        ("override.tf", 'variable "cpu" { type = bool }', "input/not-evaluable"),
        ("override.tf", 'variable "cpu" {', "input/syntax"),
        ("terraform.tfvars.json", '{"cpu": [', "input/syntax"),
    ],
)
def test_a_value_that_may_be_another_is_refused(tmp_path, name, text, code):
    result = read_all(tmp_path, {name: text})
    assert ([found for found, _ in errors(result)], result.documents) == ([code], [])


def test_a_named_map_of_pools_is_read_once_and_leads_to_its_own_file(tmp_path):
    main = MAIN[: MAIN.index("  provisioners")] + "  provisioners = var.provisioners\n}"
    files = {"main.tf": main, "prod.tfvars": f"\nprovisioners = {OTHER_POOLS}"}
    pool, _ = read_all(tmp_path, files, "prod.tfvars", "main.tf").documents
    place = pool.place("spec", "limits", "cpu")
    assert (place.file, place.line) == (str(tmp_path / "prod.tfvars"), 2)


def run_first_line(folder, file, monkeypatch):
    monkeypatch.chdir(FAULTS / "files" / folder)
    with open(file, encoding="utf-8") as lines:  # noqa: PTH123
        return invoke(shlex.split(next(lines).removeprefix("#").partition(":")[0]))


@needs_reference
@pytest.mark.parametrize(
    ("folder", "file", "index", "path", "expected"),
    [
        ("optional-defaults", "main.tf", 0, ["weight"], "10"),
        ("optional-defaults", "main.tf", 0, ["limits", "cpu"], "100"),
        ("tfvars-json", "main.tf", 0, ["limits", "cpu"], "1000"),
        ("named-tfvars", "main.tf", 0, ["limits", "cpu"], "1000"),
        ("override-file", "main.tf", 0, ["limits", "cpu"], "1000"),
        (
            "bool-as-text",
            "main.tf",
            0,
            ["disruption", "consolidationPolicy"],
            "WhenEmptyOrUnderutilized",
        ),
        ("atmos-overrides", "stacks/prod.yaml", 1, ["tags", "Team"], "data"),
    ],
)
def test_known_wrong_values(monkeypatch, folder, file, index, path, expected):
    value = list(yaml.safe_load_all(run_first_line(folder, file, monkeypatch).stdout))[index][
        "spec"
    ]
    for key in path:
        value = value[key]
    assert str(value) == expected


@needs_reference
def test_known_hostile_patterns(monkeypatch):
    assert run_first_line("regex-that-backtracks", "stack.yaml", monkeypatch).exit_code == 0
    assert (
        "input/invalid-value" in run_first_line("regex-too-large", "stack.yaml", monkeypatch).output
    )


UNDECLARED = MAIN.partition("\n")[2]


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"main.tf": UNDECLARED, "a.tf": 'variable "cpu" { default = 1 }}'}, "input/syntax"),
        ({"other.tf": 'variable "cpu" { default = 1 }'}, "input/not-evaluable"),
        (
            {"main.tf": MAIN.replace("var.cpu", "local.weight"), "z.tf": "locals { weight = 2 }"},
            "input/not-evaluable",
        ),
        ({"terraform.tfvars": "cpu = 1\ncpu = 2\n"}, "input/duplicate-key"),
        (
            {"root/main.tf.json": '{"module": {"a": {"source": "../", "cpu": 6}}}'},
            "input/not-evaluable",
        ),
    ],
    ids=["broken declaration", "two variables", "two locals", "two values", "caller in JSON"],
)
def test_no_value_is_guessed(tmp_path, files, code):
    result = read_all(tmp_path, files)
    assert ({found for found, _ in errors(result)}, result.documents) == ({code}, [])


@pytest.mark.parametrize("name", ["terraform.tfvars", "override.tf"])
def test_a_broken_link_may_have_set_the_value(tmp_path, name):
    (tmp_path / name).symlink_to("gone")
    assert errors(read_all(tmp_path, {}, "main.tf")) == [("input/unreadable", None)]


@pytest.mark.parametrize(
    ("value", "code"),
    [
        ("+".join("1" * 30_000), "input/too-large"),
        ('"' + "${1}" * 8000 + '"', "input/too-large"),
        ('"' + '\\"' * 30_000, "input/syntax"),
    ],
    ids=["operators", "interpolations", "open quote"],
)
def test_a_very_long_expression_is_refused(tmp_path, value, code):
    assert errors(read_all(tmp_path, {"main.tf": MAIN.replace("var.cpu", value)})) == [(code, 6)]


KEY = 'variable "key" {\n%s\n}\n'
KEY_IN_JSON = '{"variable": {"key": {"sensitive": %s}}}'


@pytest.mark.parametrize(
    ("files", "is_sensitive"),
    [
        ({"key.tf": KEY % "sensitive = true"}, True),
        ({"key.tf": KEY % 'sensitive = "true"'}, True),
        ({"key.tf": KEY % "sensitive = (true)"}, True),
        ({"key.tf.json": KEY_IN_JSON % "true"}, True),
        ({"key.tf": KEY % "", "override.tf.json": KEY_IN_JSON % "true"}, True),
        ({"key.tf": KEY % ""}, False),
        ({"key.tf": KEY % 'sensitive = "false"'}, False),
        ({"key.tf.json": KEY_IN_JSON % "false"}, False),
    ],
)
def test_a_sensitive_variable_is_withheld_however_it_is_marked(tmp_path, files, is_sensitive):
    main = MAIN.replace('"AL2023"', '"AL2023", labels = { key = var.key }')
    inputs = read_all(tmp_path, files | {"main.tf": main, "terraform.tfvars": 'key = "hunter2"'})
    assert not errors(inputs)
    assert ("hunter2" not in repr([each.body for each in inputs.documents])) is is_sensitive
