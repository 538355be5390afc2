"""A `kubectl_manifest` whose secret no mark, reference or variable of the plan leads to."""

import copy
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import yaml

from karpenter_constructs import diff
from karpenter_constructs._model.plain_data import texts_in
from tests.diff.builders import ZONE, node_class, outcomes, pool, requirement, write
from tests.diff.test_terraform_json import change, plan, state
from tests.programs import check_findings, invoke

pytestmark = pytest.mark.usefixtures("in_empty_folder")

MARKER = "hunter2"
ARCH = "kubernetes.io/arch"


def full_pool(arch="amd64", expiry="720h", zone="eu-west-1a"):
    requirements = [requirement("team", "In", "web"), requirement(ARCH, "In", arch)]
    template = {
        "requirements": [*requirements, requirement(ZONE, "In", zone)],
        "taints": [{"key": "team", "value": "web", "effect": "NoSchedule"}],
        "expireAfter": expiry,
    }
    budgets = [{"nodes": "10%", "schedule": "0 9 * * mon-fri", "duration": "8h"}]
    disruption = {"consolidateAfter": "1m", "budgets": budgets}
    made = pool(template=template, labels={"tier": "a"}, limits={"cpu": "9"}, disruption=disruption)
    made["metadata"]["labels"] = {"owner": "web"}
    return made


def full_class(size="50Gi", alias="al2023@v20250915", subnet="subnet-0a"):
    volume = {"volumeSize": size, "volumeType": "gp3", "kmsKeyID": "alias/nodes"}
    return node_class(
        amiSelectorTerms=[{"alias": alias}],
        subnetSelectorTerms=[{"id": subnet}],
        blockDeviceMappings=[{"deviceName": "/dev/xvda", "ebs": volume}],
        kubelet={"kubeReserved": {"cpu": "100m"}, "clusterDomain": "cluster.local"},
        tags={"Team": "web", "key": "a", "kind": "b"},
        context="a",
        userData="#!/bin/bash\necho\n",
    )


def held(manifest):
    text = yaml.safe_dump(manifest)
    return {"yaml_body": text, "yaml_body_parsed": text}


def planned(olds, news, *, as_constants=False):
    """For `sensitive("text")`, as for any call, a plan has an expression with no constant."""
    marks = {f"{side}_sensitive": {"yaml_body": True} for side in ("before", "after")}
    changes = [
        change(f"kubectl_manifest.r{at}", held(old), held(new), **marks)
        for at, (old, new) in enumerate(zip(olds, news, strict=True))
    ]
    blocks = []
    for each in changes:
        text = each["change"]["after"]["yaml_body"]
        expression = {"constant_value": text} if as_constants else {}
        blocks.append({"address": each["address"], "expressions": {"yaml_body": expression}})
    return plan(*changes) | {"configuration": {"root_module": {"resources": blocks}}}


def as_state(manifests):
    return state("kubectl_manifest", *map(held, manifests))


def with_text(manifests, path, text):
    edited = copy.deepcopy(manifests)
    reduce(getitem, path[:-1], edited)[path[-1]] = text
    return edited


PLAIN = [full_pool(), full_class()]
# Every text, but for the names of objects, labels and taints.
PLACES = [
    path
    for path, text in texts_in(PLAIN)
    if text != path[-1]
    if "tags" in path or path[-1] not in ("apiVersion", "kind", "group", "name", "key")
]


@pytest.mark.parametrize("path", PLACES, ids=lambda path: ".".join(map(str, path[1:])))
def test_no_command_prints_free_text_that_may_be_a_secret(path):
    secret = with_text(PLAIN, path, MARKER)
    inputs = {
        "state": as_state(secret),
        "plain": as_state(PLAIN),
        "literal": planned(PLAIN, secret),
        "removed": planned(secret, PLAIN, as_constants=True),
    }
    for name, data in inputs.items():
        write(Path(f"{name}.json"), data)
    calls = [
        *(["diff", f"{name}.json"] for name in ("literal", "removed")),
        ["diff", "state.json", "plain.json"],
        ["diff", "plain.json", "state.json"],
        ["check", "state.json"],
        ["check", "literal.json"],
        ["explain", "state.json"],
    ]
    for call in calls:
        result = invoke([*call, "--format", "json"])
        assert result.exit_code in (0, 1)
        assert MARKER not in result.output, call


def test_hidden_text_is_compared_and_is_printed_on_request():
    secret = with_text(PLAIN, (1, "spec", "tags", "Login"), "12345678")
    answer = diff(planned(secret, PLAIN, as_constants=True))
    (reason,) = answer.pools[0].reasons
    assert outcomes(answer) == {"p": "all"}
    assert (reason.path, reason.before, reason.after) == ("spec.tags.Login", "(sensitive)", None)
    assert outcomes(diff(planned(secret, secret))) == {"p": "none"}

    file = write(Path("plan.json"), planned(PLAIN, secret))
    assert "--show-values prints them" in invoke(["diff", file]).stdout
    assert "12345678" in invoke(["diff", file, "--show-values"]).stdout
    assert "12345678" in invoke(["convert", file]).stdout


def test_settings_are_printed_beside_hidden_text():
    new = [
        full_pool("arm64", "Never", "eu-west-1b"),
        full_class("80Gi", "al2023@v20260714", "subnet-0b"),
    ]
    reasons = diff(planned(PLAIN, new)).pools[0].reasons
    assert {str(each.after) for each in reasons} == {
        f"{ARCH} In arm64",
        f"{ZONE} In eu-west-1b",
        "Never",
        "80Gi",
        "[{'alias': 'al2023@v20260714'}]",
        "[{'id': 'subnet-0b'}]",
    }


def test_hidden_text_is_checked_and_only_a_constant_is_quoted():
    invalid = [pool(labels={"a": f"{MARKER}!"}, weight=101), node_class()]

    def causes(**options):
        findings = check_findings(write(Path("plan.json"), planned(invalid, invalid, **options)))
        errors = (each for each in findings if each["code"] == "schema/invalid-value")
        return {each["path"].rpartition(".")[2]: each["message"] for each in errors}

    assert "101 is out of range" in causes()["weight"]
    assert "details are not shown" in causes()["a"]
    assert MARKER in causes(as_constants=True)["a"]


def test_a_mistake_in_hidden_text_has_its_field_and_its_words_where_values_are_printed():
    file = write(Path("plan.json"), planned(PLAIN, [full_pool(expiry="30d"), full_class()]))
    hidden = invoke(["diff", file])
    assert hidden.exit_code == 1
    assert "spec.template.spec.expireAfter: the details are not shown" in hidden.output
    assert "30d" not in hidden.output
    for call in (["diff", file, "--show-values"], ["convert", file]):
        assert '"30d" is not a duration' in invoke(call).output


def test_a_finding_that_needs_no_hidden_text_keeps_its_words():
    family = requirement("karpenter.k8s.aws/instance-family", "In", "m5")
    requirements = [family, requirement(ARCH, "In", "arm64")]
    manifests = [pool(template={"requirements": requirements}, labels={"a": MARKER}), node_class()]
    output = invoke(["check", write(Path("state.json"), as_state(manifests))]).stdout
    assert 'NodePool "p" can launch nothing' in output
