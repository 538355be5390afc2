"""A repository with terraform-aws-modules and Karpenter's chart, and none of our constructs."""

import pytest

from karpenter_constructs import ConfigurationError, diff
from tests.diff.builders import codes, outcome, outcomes
from tests.diff.folders import CLASS, POOL, REPOSITORY, answer_for, applied, edited, write_files
from tests.programs import invoke

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def changes(reasons):
    return [(each.path, each.before, each.after) for each in reasons]


@pytest.mark.parametrize(
    ("file", "edit", "may_delete", "expected"),
    [
        ("vpc.tf", ("10.0.1.0", "10.0.2.0"), False, "all?"),
        ("vpc.tf", ("10.0.8.0", "10.0.9.0"), False, "none"),
        ("vpc.tf", ("0.0/16", "0.0/17"), True, "deleted?"),
    ],
)
def test_only_the_vpc_s_own_range_may_replace_the_cluster(file, edit, may_delete, expected):
    answer = answer_for(REPOSITORY, {file: edit})
    assert ("may replace the cluster" in answer.verdict) is may_delete
    assert outcomes(answer) == {"p": expected}
    assert answer.replaces_nodes is (expected != "none")


@pytest.mark.parametrize(
    ("file", "edit", "expected"),
    [
        ("eks.tf", ("21.0.0", "21.1.0"), ("module.eks.version", "21.0.0", "21.1.0")),
        (
            "vpc.tf",
            ("10.0.1.0", "10.0.2.0"),
            ("module.vpc.private_subnets", ["10.0.1.0/24"], ["10.0.2.0/24"]),
        ),
        (
            "eks.tf",
            ("hunter4", "hunter5"),
            ("module.eks.cluster_encryption_policy_description", "(not shown)", "(not shown)"),
        ),
        (
            "eks.tf",
            ("eks/aws", "eks/aws?sshkey=hunter2"),
            ("module.eks.source", "(not shown)", "(not shown)"),
        ),
    ],
)
def test_an_argument_of_a_module_is_shown_if_it_can_hold_no_secret(file, edit, expected):
    answer = answer_for(REPOSITORY, {file: edit})
    assert expected in changes(answer.stack)
    assert "hunter" not in repr(answer)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("m5.large", "m6i.large"), ("instance_types", ["m5.large"], ["m6i.large"])),
        (("hunter2", "hunter3"), ("pre_bootstrap_user_data", "(not shown)", "(not shown)")),
    ],
)
def test_a_change_to_a_node_group_names_its_input(edit, expected):
    (group,) = answer_for(REPOSITORY, {"eks.tf": edit}).node_groups
    assert (outcome(group), changes(group.reasons)) == ("all?", [expected])


def test_an_upgrade_from_a_release_older_than_we_know_shows_both_versions():
    files = edited(REPOSITORY, {"karpenter.tf": ("1.6.4", "1.0.2")})
    (pool,) = answer_for(files, {"karpenter.tf": ("1.0.2", "1.8.1")}).pools
    assert outcome(pool) == "all?"
    assert changes(pool.reasons) == [("karpenter_version", "1.0.2", "1.8.1")]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [("", "deleted"), ('region = "eu-west-1"', "all?"), ("providers = {aws = aws.b}", "all?")],
)
def test_another_region_for_the_cluster_s_provider_replaces_the_cluster(argument, expected):
    files = edited(REPOSITORY, {"eks.tf": ("  version ", f"  {argument}\n  version ")})
    answer = answer_for(files, {"eks.tf": ('eu-west-1" }', 'eu-west-2" }')})
    assert outcomes(answer) == {"p": expected}
    assert ("provider.aws.region", "eu-west-1", "eu-west-2") in changes(answer.stack)


def test_removing_the_controller_s_release_is_said_in_so_many_words():
    (reason,) = answer_for(REPOSITORY, {"karpenter.tf": None}).stack
    assert (reason.path, outcome(reason)) == ("release", "all?")
    assert "controller is removed" in reason.message


def test_a_syntax_error_in_a_file_of_the_stack_is_an_error_and_no_deletion():
    with pytest.raises(ConfigurationError, match=r"new/vpc\.tf:\d+: error \[input/syntax"):
        answer_for(REPOSITORY, {"vpc.tf": REPOSITORY["vpc.tf"] + 'resource "x" {\n'})
    assert codes(diff("new", "old")) == ["diff/old-side-error"]
    assert not diff("new", "new").replaces_nodes


_OLDER_POOL = """apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata: {name: p}
spec:
  template:
    spec: {kubelet: {maxPods: ${var.pods}}, nodeClassRef: {name: c}, requirements: []}
"""
_OLDER_CLASS = """apiVersion: karpenter.k8s.aws/v1beta1
kind: EC2NodeClass
metadata: {name: c}
spec:
  amiFamily: AL2023
  role: ${aws_iam_role.nodes.name}
  subnetSelectorTerms: [{tags: {a: b}}]
  securityGroupSelectorTerms: [{tags: {a: b}}]
"""
WITH_KUBELET = {
    "m/main.tf": 'variable "pods" {}\nresource "aws_iam_role" "nodes" { name = "one" }\n'
    + applied("pool", _OLDER_POOL)
    + applied("class", _OLDER_CLASS),
    **{f"{env}/main.tf": 'module "k" {\n  source = "../m"\n  pods = 20\n}\n' for env in "ab"},
}


def test_an_older_pool_s_kubelet_settings_go_to_the_class_of_its_own_module():
    answer = answer_for(WITH_KUBELET, {"b/main.tf": ("20", "30")})
    assert [changes(each.reasons) for each in answer.pools if each.reasons] == [
        [("spec.kubelet.maxPods", 20, 30)]
    ]
    assert not answer.stack
    write_files("both", edited(WITH_KUBELET, {"b/main.tf": ("20", "30")}))
    assert "Checked 4 objects" in invoke(["check", "both"]).output


def test_a_class_that_took_kubelet_settings_still_follows_its_references():
    answer = answer_for(WITH_KUBELET, {"m/main.tf": ('"one"', '"two"')})
    assert ["spec.role" in [r.path for r in each.reasons] for each in answer.pools] == [True, True]


@pytest.mark.parametrize("blank", ["", "\n", "# Nothing yet.\n"])
def test_a_blank_variables_file_leaves_the_defaults(blank):
    pools = applied("class", CLASS.replace("role: nodes", "role: ${var.role}"))
    files = {"main.tf": 'variable "role" { default = "a" }\n' + pools + applied("pool", POOL)}
    write_files("set", {**files, "dev.tfvars": 'role = "b"\n'})
    write_files("blank", {**files, "dev.tfvars": blank})
    assert diff("blank", "blank").verdict == "This change replaces no node."
    reasons = [reason for pool in diff("set", "blank").pools for reason in pool.reasons]
    assert changes(reasons) == [("spec.role", "b", "a")]
