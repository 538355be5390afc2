"""Changes to a config file, and the verdict that `synth` gives on them."""

import pytest

from karpenter_constructs import ConfigurationError, diff
from tests.diff.builders import codes, node_class, outcomes, pool, write
from tests.diff.test_properties import CONFIG, PINNED
from tests.programs import invoke

BASE = CONFIG | {"node_pools": {"p": PINNED}}
ROLL, STEP = "diff/controller-nodes-roll", "diff/kubernetes-version-step"
PUBLIC = {"node_pools": {"p": PINNED | {"private_subnets_enabled": False}}}
RETAIN = {"deletion_policy": "retain"}


def team(default):
    return {"variables": {"team": {"default": default}}, "tags": {"team": "${var.team}"}}


@pytest.mark.parametrize(
    ("before", "after", "expected", "findings"),
    [
        ({}, {"kubernetes_version": "1.34"}, "all", [ROLL]),
        ({}, {"kubernetes_version": "1.35"}, "all", [STEP, ROLL]),
        ({}, {"kubernetes_version": "1.32"}, "all", [STEP, ROLL]),
        ({"karpenter_version": "1.11.3"}, {}, "all?", []),
        ({"karpenter_version": "1.12.0"}, {}, "none", []),
        ({}, {"tags": {"team": "a"}}, "all", [ROLL]),
        (team("a"), team("b"), "all?", [ROLL]),
        ({}, {"cluster": {"controller_nodes": {"instance_types": ["m6i.large"]}}}, "none", [ROLL]),
        ({}, {"cluster": {"controller_nodes": {"size": 3}}}, "none", []),
        ({}, {"karpenter": {"node_iam_role_name": "other"}}, "all", []),
        (
            {"karpenter_version": "1.6.8"},
            {"karpenter_version": "1.6.8", "karpenter": {"node_iam_role_name": "other"}},
            "all",
            ["diff/refused-change"],
        ),
        ({}, {"name": "other"}, "deleted", [ROLL]),
        ({}, {"pool_release": {"name": "other"}}, "deleted", []),
        (RETAIN, {"pool_release": {"name": "other"}, "take_over": True}, "none", []),
        ({}, {"node_pools": {}}, "deleted", []),
        ({}, {"node_pools": {}} | RETAIN, "deleted", []),
        (RETAIN, {"node_pools": {}}, "none", []),
        ({}, PUBLIC, "some?", []),
        (PUBLIC, PUBLIC | {"network": {"zones": 4}}, "none", []),
        (PUBLIC, PUBLIC | {"network": {"zones": 2}}, "some?", []),
        (
            {"network": {"vpc_id": "vpc-0123abcd"}},
            {"network": {"vpc_id": "vpc-0123abce"}},
            "some?",
            [],
        ),
    ],
)
def test_a_changed_config_file(before, after, expected, findings, tmp_path):
    answer = diff(
        write(tmp_path / "old.json", BASE | before), write(tmp_path / "new.json", BASE | after)
    )
    assert (outcomes(answer), codes(answer)) == ({"p": expected}, findings)


def test_a_dump_of_the_cluster_shows_whether_a_take_over_is_safe(tmp_path):
    bare = node_class(role=None, subnetSelectorTerms=None, securityGroupSelectorTerms=None)
    write(tmp_path / "pools.json", [pool(), bare])

    def taking_over(**karpenter):
        settings = {"manifests": ["pools.json"], "take_over": True, "karpenter": karpenter}
        return outcomes(diff([pool(), node_class()], write(tmp_path / "c.json", CONFIG | settings)))

    role = "arn:aws:iam::111122223333:role/nodes"
    assert taking_over(create_node_iam_role=False, node_iam_role_arn=role) == {"p": "none"}
    assert taking_over() == {"p": "all"}


def test_a_refused_argument_is_never_compared_as_its_default(tmp_path):
    good = write(tmp_path / "old.json", BASE)
    with pytest.raises(ConfigurationError, match="deletion_policy"):
        diff(good, write(tmp_path / "new.json", BASE | {"deletion_policy": "keep"}))


@pytest.mark.slow
def test_synth_gives_the_verdict_against_the_files_that_are_there(tmp_path):
    def synth(settings, *options):
        config = write(tmp_path / "cluster.json", BASE | {"cluster": {"existing": True}} | settings)
        return invoke(["synth", config, "--out", str(tmp_path / "out"), *options]).stderr

    assert "This change" not in synth({})
    for options in (["--check"], []):
        assert 'This change replaces every node of pool "p".\n' in synth(
            {"tags": {"a": "b"}}, *options
        )
    (tmp_path / "out" / "cdk.tf.json").write_text("<<<<<<< HEAD\n")
    assert "does to nodes is not known" in synth({}, "--check")
