"""A repository with terraform-aws-modules and Karpenter's chart, and none of our constructs."""

import re
from pathlib import Path

import pytest

from karpenter_constructs import ConfigurationError, diff
from tests.diff.builders import codes, outcome, outcomes
from tests.diff.folders import CLASS, POOL, answer_for, applied, edited, tagged_with, write_files
from tests.programs import invoke

pytestmark = pytest.mark.usefixtures("in_empty_folder")

FILES = {
    "vpc.tf": """module "vpc" {
  source           = "terraform-aws-modules/vpc/aws"
  cidr             = "10.0.0.0/16"
  private_subnets  = ["10.0.1.0/24"]
  database_subnets = ["10.0.8.0/24"]
}
""",
    "eks.tf": """provider "aws" { region = local.region }
locals { region = "eu-west-1" }
module "eks" {
  source     = "terraform-aws-modules/eks/aws"
  version    = "21.0.0"
  name       = "shop"
  vpc_id     = module.vpc.vpc_id
  subnet_ids = module.vpc.private_subnets
  eks_managed_node_groups = {
    system = { instance_types = ["m5.large"], pre_bootstrap_user_data = "login hunter2" }
  }
  cluster_encryption_policy_description = "hunter4"
}
""",
    "karpenter.tf": """variable "release" { default = "1.6.4" }
resource "helm_release" "karpenter" {
  name    = "karpenter"
  chart   = "karpenter"
  version = var.release
}
""",
    "pools.tf": applied("class", CLASS) + applied("pool", POOL),
}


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
    answer = answer_for(FILES, {file: edit})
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
    answer = answer_for(FILES, {file: edit})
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
    (group,) = answer_for(FILES, {"eks.tf": edit}).node_groups
    assert (outcome(group), changes(group.reasons)) == ("all?", [expected])


NEWER_FIELD = {"pools.tf": ("role: nodes", "role: nodes\n  ipPrefixCount: 1")}
NOT_USED = "input/versions-not-read"


@pytest.mark.parametrize("path", [".", "pools.tf"])
def test_check_is_for_the_release_that_terraform_installs(path):
    write_files(".", edited(FILES, NEWER_FIELD))
    assert "came with Karpenter 1.8, and this is for 1.6" in invoke(["check", path]).output
    assert invoke(["check", path, "--karpenter-version", "1.8"]).exit_code == 0
    write_files(".", {"a.tfvars": 'release = "1.9.0"'})
    assert "for Karpenter 1.9: 0 errors" in invoke(["check", path, "a.tfvars"]).output


@pytest.mark.parametrize("command", ["explain", "convert"])
def test_other_commands_are_for_the_release_that_terraform_installs(command):
    write_files(".", edited(FILES, NEWER_FIELD))
    assert "came with Karpenter 1.8, and this is for 1.6" in invoke([command, "."]).output
    assert invoke([command, ".", "--karpenter-version", "1.8"]).exit_code == 0
    write_files(".", edited(FILES, {"karpenter.tf": ("1.6.4", "~1.6")}))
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
    answer = answer_for(edited(FILES, {"karpenter.tf": ('default = "1.6.4"', default)}), {})
    assert (codes(answer), outcomes(answer)) == ([NOT_USED], {"p": "none"})
    assert cause in answer.findings[0].cause
    assert cause in invoke(["check", "new"]).output
    for call in (["check", "new"], ["diff", "old", "new"]):
        assert NOT_USED not in invoke([*call, "--karpenter-version", "1.6"]).output


@pytest.mark.parametrize("call", [["check", "."], ["check", "pools.tf"], ["explain", "."]])
def test_a_release_in_a_file_with_a_syntax_error_is_not_passed_over_in_silence(call):
    write_files(".", FILES)
    assert NOT_USED not in invoke(call).output
    write_files(".", {"karpenter.tf": FILES["karpenter.tf"] + 'resource "a" "b" {\n'})
    printed = invoke(call).output
    assert re.search(rf"karpenter.tf:\d+: warning \[{NOT_USED}\]", printed)
    assert "cannot be read" in printed
    assert NOT_USED not in invoke([*call, "--karpenter-version", "1.6"]).output


ROLE = {
    **edited(FILES, {"pools.tf": ("role: nodes", "role: ${local.role}")}),
    "karpenter.tf": FILES["karpenter.tf"].replace("1.6.4", "1.9.0"),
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
        ({"eks.tofu": FILES["eks.tf"].replace("shop", "other")}, "deleted"),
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


def test_of_several_releases_check_takes_the_newest_and_names_the_others():
    write_files("prod", FILES)
    write_files("dev", edited(FILES, {"karpenter.tf": ("1.6.4", "1.9.0")}))
    printed = invoke(["check", "."]).output
    assert f"prod/karpenter.tf:5: warning [{NOT_USED}]" in printed
    assert "for Karpenter 1.9: 0 errors" in printed


@pytest.mark.parametrize("folder", ["examples", ".archive"])
def test_a_release_in_a_folder_that_is_left_out_does_not_count(folder):
    write_files(".", {**edited(FILES, NEWER_FIELD), ".karpenter-constructs-ignore": "examples/"})
    write_files(folder, edited(FILES, {"karpenter.tf": ("1.6.4", "1.9.0")}))
    printed = invoke(["check", "."]).output
    assert "came with Karpenter 1.8, and this is for 1.6" in printed
    assert NOT_USED not in printed
    assert "for Karpenter 1.9: 0 errors" in invoke(["check", folder]).output


@pytest.mark.parametrize("folder", ["modules", ".modules"])
def test_a_release_in_a_folder_that_is_left_out_counts_if_its_module_is_called(folder):
    call = f'module "k" {{\n  source = "./{folder}/k"\n  release = "1.9.0"\n}}\n'
    write_files(".", {**FILES, "karpenter.tf": call, ".karpenter-constructs-ignore": "modules/"})
    write_files(f"{folder}/k", {"main.tf": FILES["karpenter.tf"]})
    printed = invoke(["check", "."]).output
    assert "for Karpenter 1.9: 0 errors" in printed
    assert NOT_USED not in printed


@pytest.mark.parametrize("path", [".", "pools.tf"])
@pytest.mark.parametrize("override", ["a_override.tf", "override.tf"])
def test_an_override_file_sets_the_release_of_a_file_that_has_no_variables(path, override):
    release = 'resource "helm_release" "karpenter" {\n'
    write_files(".", edited(FILES, NEWER_FIELD))
    write_files(".", {"karpenter.tf": release + 'chart = "karpenter"\nversion = "1.9.0"\n}\n'})
    assert "for Karpenter 1.9: 0 errors" in invoke(["check", path]).output
    write_files(".", {override: release + 'version = "1.6.4"\n}\n'})
    assert "came with Karpenter 1.8, and this is for 1.6" in invoke(["check", path]).output


def test_an_override_of_the_cluster_is_not_a_second_cluster():
    cluster = 'resource "aws_eks_cluster" "a" {\nname = "shop"\n}\n'
    files = {"pools.tf": FILES["pools.tf"], "eks.tf": cluster, "override.tf": cluster}
    answer = answer_for(files, {"override.tf": ("shop", "store")})
    assert (outcomes(answer), codes(answer)) == ({"p": "deleted"}, [])


def test_an_upgrade_from_a_release_older_than_we_know_shows_both_versions():
    files = edited(FILES, {"karpenter.tf": ("1.6.4", "1.0.2")})
    (pool,) = answer_for(files, {"karpenter.tf": ("1.0.2", "1.8.1")}).pools
    assert outcome(pool) == "all?"
    assert changes(pool.reasons) == [("karpenter_version", "1.0.2", "1.8.1")]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [("", "deleted"), ('region = "eu-west-1"', "all?"), ("providers = {aws = aws.b}", "all?")],
)
def test_another_region_for_the_cluster_s_provider_replaces_the_cluster(argument, expected):
    files = edited(FILES, {"eks.tf": ("  version ", f"  {argument}\n  version ")})
    answer = answer_for(files, {"eks.tf": ('eu-west-1" }', 'eu-west-2" }')})
    assert outcomes(answer) == {"p": expected}
    assert ("provider.aws.region", "eu-west-1", "eu-west-2") in changes(answer.stack)


def test_removing_the_controller_s_release_is_said_in_so_many_words():
    (reason,) = answer_for(FILES, {"karpenter.tf": None}).stack
    assert (reason.path, outcome(reason)) == ("release", "all?")
    assert "controller is removed" in reason.message


@pytest.mark.parametrize(
    ("moved", "expected"),
    [("moved {\nfrom = module.eks\nto = module.main\n}\n", "none"), ("", "deleted?")],
)
def test_a_module_that_is_renamed_with_a_moved_block_changes_nothing(moved, expected):
    edits = {"eks.tf": ('module "eks"', f'{moved}module "main"')}
    answer = answer_for(FILES, edits)
    assert (outcomes(answer), answer.replaces_nodes) == ({"p": expected}, not moved)


_REFERRING = FILES | {
    "helm.tf": 'provider "kubectl" { host = module.eks.cluster_endpoint }\n',
    "karpenter.tf": FILES["karpenter.tf"].replace(
        "  name ", '  values = ["settings:\\n  clusterName: ${module.eks.cluster_name}"]\n  name '
    ),
    "pools.tf": 'locals { owner = "team-${module.eks.cluster_name}" }\n'
    + tagged_with("local.owner"),
}


def renamed(name, *, is_moved=True):
    files = {
        file: text.replace(f"module.{name}.", "module.main.").replace(f'"{name}" {{', '"main" {')
        for file, text in _REFERRING.items()
    }
    moved = f"moved {{\nfrom = module.{name}\nto = module.main\n}}\n"
    return files | {"moved.tf": moved if is_moved else None}


@pytest.mark.parametrize("name", ["eks", "vpc"])
def test_references_follow_a_moved_module_while_the_block_comes_stays_and_goes(name):
    steps = [_REFERRING, renamed(name), renamed(name), renamed(name, is_moved=False)]
    for number, files in enumerate(steps):
        write_files(str(number), files)
    for old, new in ("01", "12", "23"):
        assert diff(old, new).verdict == "This change replaces no node."
    assert outcomes(diff("0", "3")) == {"p": "deleted?"}


def test_an_unknown_value_in_the_controller_s_yaml_is_followed_to_its_definition():
    files = edited(FILES, {"karpenter.tf": _REFERRING["karpenter.tf"]})
    files = edited(files, {"karpenter.tf": ("module.eks.cluster_name", "data.a_b.c.value")})
    files["look-up.tf"] = 'data "a_b" "c" { name = "one" }\n'
    (reason,) = answer_for(files, {"look-up.tf": ("one", "other")}).stack
    assert (reason.path, reason.file) == ("release.values.settings.clusterName", "new/look-up.tf")


def test_a_moved_module_whose_inputs_change_too_may_replace_nodes():
    edits = edited(renamed("vpc"), {"vpc.tf": ("0.0/16", "0.0/17")})
    assert outcomes(answer_for(_REFERRING, edits)) == {"p": "deleted?"}


def key(name, usage="ENCRYPT_DECRYPT"):
    return f'resource "aws_kms_key" "{name}" {{\nkey_usage = "{usage}"\n}}\n'


def using(name):
    return tagged_with(f"aws_kms_key.{name}.arn")


def giving(name):
    return f'output "arn" {{ value = aws_kms_key.{name}.arn }}\n'


MOVE = "moved {\nfrom = aws_kms_key.a\nto = aws_kms_key.b\n}\n"
CALL = 'module "m" { source = "./m" }\n'
CALLER = CALL + tagged_with("module.m.arn")
OTHER = key("b", "SIGN_VERIFY")


@pytest.mark.parametrize(
    ("root", "inner", "expected"),
    [
        ((CALLER, CALLER), (key("a") + giving("a"), key("b") + giving("b") + MOVE), "none"),
        ((CALLER, CALLER), (key("a") + giving("a"), OTHER + giving("b") + MOVE), "all?"),
        ((CALL, CALL), (key("a") + using("a"), key("b") + using("b") + MOVE), "none"),
        ((CALL, CALL), (key("a") + using("a"), OTHER + using("b") + MOVE), "all?"),
        # The block that is moved is only a namesake of the one in the tag.
        (
            (CALL + key("a") + using("a"), CALL + key("b") + using("b")),
            (key("a"), key("b") + MOVE),
            "all?",
        ),
        (
            (CALLER + key("a"), CALLER + key("b") + MOVE),
            (key("a") + giving("a"), key("b") + giving("b")),
            "all?",
        ),
        ((CALLER + key("a"), CALLER + key("b") + MOVE), (key("a") + giving("a"),) * 2, "none"),
        ((CALL + key("a"), CALL + key("b") + MOVE), (key("a") + using("a"),) * 2, "none"),
    ],
)
def test_a_moved_block_holds_only_in_its_own_module(root, inner, expected):
    old, new = ({"main.tf": a, "m/main.tf": b} for a, b in zip(root, inner, strict=True))
    assert outcomes(answer_for(old, new)) == {"p": expected}


def test_a_moved_block_does_not_hold_in_another_root_module():
    cluster = 'resource "aws_eks_cluster" "a" { name = "shop" }\n'
    old = {"eks/main.tf": cluster + key("a"), "pools/main.tf": key("a") + using("a")}
    new = {"eks/main.tf": cluster + key("b") + MOVE, "pools/main.tf": key("b") + using("b")}
    assert outcomes(answer_for(old, new)) == {"p": "all?"}


def test_a_moved_block_s_name_in_a_file_that_is_read_is_text():
    main = tagged_with("local.sum") + 'locals { sum = filesha1("boot.sh") }\n'
    old = {"main.tf": main + key("a"), "boot.sh": "# From aws_kms_key.a"}
    new = {"main.tf": main + key("b") + MOVE, "boot.sh": "# From aws_kms_key.b"}
    assert outcomes(answer_for(old, new)) == {"p": "all?"}


def test_a_syntax_error_in_a_file_of_the_stack_is_an_error_and_no_deletion():
    with pytest.raises(ConfigurationError, match=r"new/vpc\.tf:\d+: error \[input/syntax"):
        answer_for(FILES, {"vpc.tf": FILES["vpc.tf"] + 'resource "x" {\n'})
    assert codes(diff("new", "old")) == ["diff/old-side-error"]
    assert not diff("new", "new").replaces_nodes


def test_a_neighbour_that_cannot_be_opened_does_not_hide_the_release():
    write_files(".", FILES)
    Path("link.tf").symlink_to("gone")
    Path("folder.tf").mkdir()
    assert "for Karpenter 1.6" in invoke(["check", "pools.tf"]).output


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
    files = {"pools.tf": FILES["pools.tf"], "cluster.tf": CLUSTER % 'name = "shop"'}
    files = (FILES if "module" in override else files) | {"override.tf.json": override}
    assert outcomes(answer_for(files, {"override.tf.json": ("one", edit)})) == {"p": expected}


def test_an_override_keeps_the_lifecycle_arguments_that_it_does_not_set():
    ignoring = f'name = "shop"\n{SERVICES % 1}\nlifecycle {{\nignore_changes = all\n}}'
    files = {"pools.tf": FILES["pools.tf"], "cluster.tf": CLUSTER % ignoring}
    override = CLUSTER % f"{SERVICES % 2}\nlifecycle {{\ncreate_before_destroy = true\n}}"
    assert outcomes(answer_for(files, {"override.tf": override})) == {"p": "none"}


def test_check_is_for_the_release_that_an_override_file_installs():
    release = 'resource "helm_release" "karpenter" {\n%s\n}\n'
    files = {
        "karpenter.tf": release % 'chart = "karpenter"\nversion = "1.6.4"',
        "override.tf": release % 'version = "1.9.1"',
    }
    write_files(".", files | {"pools.tf": FILES["pools.tf"]})
    assert "for Karpenter 1.9:" in invoke(["check", "."]).output
