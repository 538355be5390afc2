"""The `explain` command."""

import json
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml

from karpenter_constructs._explain.explanation import explain
from tests.explain.builders import ARCH, AWS, node_class, pod, pool, rule
from tests.programs import invoke

BUDGETS = [{"nodes": "3"}, {"nodes": "0", "schedule": "30 9 * * 1", "duration": "2h"}]
POOLS = [
    pool(name="a" * 63, weight=5, limits={"cpu": 100}),
    pool(
        rule(ARCH, "In", "arm64"),
        rule(AWS + "instance-size", "NotIn", *(f"{size}xlarge" for size in range(30))),
        disruption={"consolidateAfter": "0s", "budgets": BUDGETS},
    ),
    node_class(),
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)
    pods = [pod({"nvidia.com/gpu": 1}, nodeSelector={ARCH: "amd64"}), pod({"memory": "1Ei"})]
    (tmp_path / "pools.yaml").write_text(yaml.safe_dump_all(POOLS))
    (tmp_path / "pods.yaml").write_text(yaml.safe_dump_all(pods))


def run(*arguments, **options):
    return invoke(["explain", *arguments], **options)


@pytest.mark.parametrize("more", [[], ["--pod", "pods.yaml"], ["--time-zone", "Asia/Tokyo"]])
def test_text_fits_80_columns_and_says_the_same_without_colour(more):
    plain, coloured = run("pools.yaml", *more), run("pools.yaml", *more, color=True)
    assert (plain.exit_code, plain.stderr) == (0, "")
    assert all(len(line) <= 80 and line == line.rstrip() for line in plain.stdout.splitlines())
    assert coloured.stdout != click.unstyle(coloured.stdout) == plain.stdout
    assert "Not modelled: DaemonSets" in plain.stdout


def test_no_color_is_honoured():
    assert "\x1b" not in run("pools.yaml", color=True, env={"NO_COLOR": "1"}).stdout


def test_the_chart_has_a_sign_for_each_hour():
    assert "    Mon  " + " ".join("a" * 9 + "###" + "a" * 12) in run("pools.yaml").stdout


def test_json_holds_the_answers_of_python():
    printed = json.loads(run("pools.yaml", "--pod", "pods.yaml", "--format", "json").stdout)
    answer = explain("pools.yaml", pod="pods.yaml")
    assert [(each["name"], tuple(each["instance_types"])) for each in printed["pools"]] == [
        (each.name, each.instance_types) for each in answer.pools
    ]
    assert [each["pool"] for each in printed["workloads"]] == ["a" * 63, None]
    assert printed["pools"][1]["placements"][0]["obstacles"][0]["kind"] == "selector"
    assert printed["pools"][1]["budgets"][0]["hours"][0][8:10] == ["3", "0"]


def test_a_warning_in_json_has_the_keys_that_check_gives_it():
    result = run("pools.yaml", "--karpenter-version", "1.99", "--format", "json")
    [warning] = json.loads(result.stdout)["warnings"]
    assert warning.keys() >= {"severity", "code", "file", "line", "path", "message"}
    assert warning["code"] == "version/newer-than-known"


@pytest.mark.slow
def test_the_release_is_the_options_or_else_the_config_files():
    versions = {"kubernetes_version": "1.33", "karpenter_version": "1.13.1"}
    config = {"name": "a", "region": "eu-west-1", "manifests": ["pools.yaml"], **versions}
    workload = pod({"vpc.amazonaws.com/pod-eni": 1}, nodeSelector={AWS + "instance-family": "m9g"})
    Path("config.yaml").write_text(yaml.safe_dump(config))
    Path("eni.yaml").write_text(yaml.safe_dump(workload))
    arguments = ("config.yaml", "--pod", "eni.yaml")
    assert "fits no pool" in run(*arguments).stdout
    assert "gets a node" in run(*arguments, "--karpenter-version", "1.14").stdout


def test_a_pod_cannot_drive_the_terminal():
    workload = pod(nodeSelector={"a\x1b[2J": "b"}) | {"metadata": {"name": "\x1b]0;title\x07"}}
    printed = run("pools.yaml", "--pod", "-", input=json.dumps(workload), color=True).stdout
    assert "\\x1b[2J" in printed
    assert "\x1b]" not in printed


@pytest.mark.parametrize(
    ("arguments", "text", "status", "words"),
    [
        (["-"], yaml.safe_dump(pool(weight="heavy")), 1, "error [schema/"),
        (["missing.yaml"], None, 1, "no such file"),
        (["pools.yaml", "--pod", "pools.yaml"], None, 1, "pod/not-found"),
        (["pools.yaml", "--time-zone", "Europe/Berlinn"], None, 2, "such as Europe/Berlin."),
        (["pools.yaml", "--time-zone", "tokyo"], None, 2, "such as Asia/Tokyo."),
        (["pools.yaml", "--time-zone", "CEST"], None, 2, "such as Europe/Berlin."),
        (["pools.yaml", "--time-zone", "Europe"], None, 2, "no time zone"),
        (["pools.yaml", "--week", "0001-01-01"], None, 2, "1970"),
        (["-", "--pod", "-"], "", 2, "only once"),
        (["pods.yaml"], None, 0, "nothing to explain"),
    ],
)
def test_messages_go_to_standard_error(arguments, text, status, words):
    result = run(*arguments, input=text)
    assert (result.exit_code, result.stdout) == (status, "")
    assert words in result.stderr


@pytest.mark.slow
def test_it_loads_nothing_that_starts_node():
    program = (
        "import sys; from karpenter_constructs._cli.main import main;"
        "main(['explain', 'pools.yaml', '--pod', 'pods.yaml'], standalone_mode=False);"
        "sys.exit('jsii' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
