"""Folders: what deploys an object, all that it depends on, and the clusters that they hold."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from karpenter_constructs import diff
from tests.diff.builders import node_class, outcome, outcomes, pool
from tests.diff.folders import (
    CLASS,
    POOL,
    answer_for,
    applied,
    by_environment,
    from_file,
    tagged_with,
    write_files,
)
from tests.diff.test_command import CONFIG, commit
from tests.diff.test_terraform_json import configuration
from tests.programs import invoke

pytestmark = pytest.mark.usefixtures("in_empty_folder")

DEPENDENCIES = {
    "main.tf": tagged_with(
        'md5(join("-", [local.owner, module.naming.prefix, aws_iam_role.r.name]))'
    ),
    "locals.tf": """locals {
  owner  = "${data.aws_ssm_parameter.team.value}-${var.suffix}-${md5(file("salt.txt"))}"
  unused = "a"
}
variable "suffix" { default = "blue" }
variable "other" { default = "x" }
module "naming" {
  source = "./naming"
  stage  = "prod"
  spare  = 1
}
""",
    "aws.tf": """data "aws_ssm_parameter" "team" { name = "/team" }
resource "aws_iam_role" "r" {
  name_prefix = "nodes-"
  description = "For nodes"
}
resource "aws_iam_role" "ci" { name = "ci" }
""",
    "salt.txt": "1\n",
    "naming/main.tf": """variable "stage" {}
variable "spare" {}
resource "random_pet" "name" { prefix = var.stage }
output "prefix" { value = random_pet.name.id }
output "spare" { value = var.spare }
""",
}


@pytest.mark.parametrize(
    ("file", "edit", "line"),
    [
        ("locals.tf", ("-${var.suffix}", "+${var.suffix}"), 2),
        ("locals.tf", ('"blue"', '"green"'), 5),
        ("locals.tf", ('"prod"', '"dev"'), 9),
        ("aws.tf", ("/team", "/group"), 1),
        ("aws.tf", ("nodes-", "workers-"), 3),
        ("salt.txt", "2\n", None),
        ("naming/main.tf", ("prefix = var.stage", 'prefix = "x"'), 3),
        ("terraform.tfvars", 'suffix = "red"\n', None),
    ],
)
def test_a_change_to_what_an_unknown_value_reaches_is_may_with_its_place(file, edit, line):
    answer = answer_for(DEPENDENCIES, {file: edit})
    assert outcomes(answer) == {"p": "all?"}
    if line:
        assert (f"new/{file}", line) in [(r.file, r.line) for r in answer.pools[0].reasons]


@pytest.mark.parametrize(
    ("file", "edit"),
    [
        ("main.tf", ('resource "kubectl_manifest" "c', '# Why.\n\nresource "kubectl_manifest" "c')),
        ("main.tf", ("cpu: 10", "cpu: 20")),
        ("locals.tf", ("owner  = ", "/* ours */ owner = ")),
        ("locals.tf", ('unused = "a"', 'unused = "b"')),
        ("locals.tf", ('"x"', '"y"')),
        ("locals.tf", ("spare  = 1", "spare  = 2")),
        ("aws.tf", ("For nodes", "For Karpenter")),
        ("aws.tf", ('name = "ci"', 'name = "builds"')),
        ("logs.tf", 'resource "aws_s3_bucket" "logs" { bucket = "logs" }\n'),
        ("prod.tfvars", 'other = "z"\n'),
        ("vpc.tf", 'module "data" { source = "terraform-aws-modules/vpc/aws" }\n'),
    ],
)
def test_a_change_that_no_pool_depends_on_is_proved_harmless(file, edit):
    assert answer_for(DEPENDENCIES, {file: edit}).verdict == "This change replaces no node."


def test_an_operand_of_an_expression_that_is_left_to_terraform_counts():
    loop = 'for_each = {a = {salt = "x", size = 1}}'
    text = CLASS.replace("role: nodes", "role: ${bcrypt(each.value.salt)}")
    files = {"main.tf": applied("class", text, loop) + applied("pool", POOL)}
    assert outcomes(answer_for(files, {"main.tf": ('"x"', '"y"')})) == {"p": "all?"}
    assert outcomes(answer_for(files, {"main.tf": ("size = 1", "size = 2")})) == {"p": "none"}


def test_a_class_is_found_by_the_name_of_its_resource():
    named = POOL.replace("name: c", "name: ${kubectl_manifest.class.name}")
    files = {"main.tf": applied("class", CLASS) + applied("pool", named)}
    assert outcomes(answer_for(files, {"main.tf": ("role: nodes", "role: b")})) == {"p": "all"}
    harmless = ("role: nodes", "role: nodes\n  ipPrefixCount: 1")
    assert outcomes(answer_for(files, {"main.tf": harmless})) == {"p": "none"}


def test_a_class_is_found_by_the_name_in_its_resource_s_manifest():
    def resource(name, manifest):
        return (
            f'resource "kubernetes_manifest" "{name}" {{\nmanifest = {json.dumps(manifest)}\n}}\n'
        )

    named = pool(node_class="${kubernetes_manifest.class.manifest.metadata.name}")
    files = {"main.tf": resource("class", node_class(ipPrefixCount=1)) + resource("pool", named)}
    assert outcomes(answer_for(files, {"main.tf": ('Count": 1', 'Count": 2')})) == {"p": "none"}


def test_an_unknown_argument_of_a_module_that_we_convert_is_traced():
    files = {
        "main.tf": """module "pools" {
  source       = "github.com/provectus/sak-karpenter-provisioner"
  cluster_name = data.aws_ssm_parameter.cluster.value
  provisioners = { web = { ami_family = "Bottlerocket" } }
}
data "aws_ssm_parameter" "cluster" { name = "/a" }
"""
    }
    assert outcomes(answer_for(files, {"main.tf": ('data "', '# Why.\ndata "')})) == {"web": "none"}
    assert outcomes(answer_for(files, {"main.tf": ("/a", "/b")})) == {"web": "all?"}


def test_a_sensitive_variable_is_compared_and_shown_only_on_request():
    variable = 'variable "key" {\nsensitive = true\ndefault = "hunter2"\n}\n'
    answer = answer_for({"main.tf": variable + tagged_with("var.key")}, {"main.tf": ("r2", "r3")})
    assert outcomes(answer) == {"p": "all?"}
    assert "hunter" not in repr(answer)
    assert diff("old", "new", show_values=True).pools[0].reasons[0].after == "hunter3"


def test_a_change_to_a_base_is_answered_for_each_file_that_extends_it():
    files = {
        "base.yaml": CONFIG.replace("name: prod\n", "") + "tags: {team: a}\n",
        "dev/cluster.yaml": "extends: ../base.yaml\nname: dev\n",
        "prod/cluster.yaml": "extends: ../base.yaml\nname: prod\ntags: {team: c}\n",
    }
    answer = answer_for(files, {"base.yaml": ("team: a", "team: b")})
    assert by_environment(answer) == {"dev/cluster.yaml": "all", "prod/cluster.yaml": "none"}


EKS = """module "eks" {
  source             = "terraform-aws-modules/eks/aws"
  version            = "21.0.0"
  name               = "prod"
  kubernetes_version = local.version
  enable_irsa        = true
  node_security_group_tags = { "karpenter.sh/discovery" = local.name, Team = "a" }
  eks_managed_node_groups = { system = { instance_types = ["m5.large"], max_size = 3 } }
}
locals { version = "1.34" }
provider "aws" { region = "eu-west-1" }
locals { name = lower("PROD") }
module "karpenter" {
  source     = "terraform-aws-modules/eks/aws//modules/karpenter"
  queue_name = "q"
}
resource "helm_release" "karpenter" {
  chart   = "karpenter"
  version = "1.11.3"
  values  = [yamlencode({ replicas = 2, settings = { featureGates = { nodeRepair = false } } })]
}
"""


@pytest.mark.parametrize(
    ("edit", "of_pool", "of_group"),
    [
        (('"1.34"', '"1.35"'), "all", "all"),
        (('"prod"', '"other"'), "deleted", "deleted"),
        (("21.0.0", "22.0.0"), "all?", None),
        (("enable_irsa        = true", "enable_irsa = false"), "none", None),
        (("enable_irsa        = true", "create_iam_role = false"), "all?", None),
        (('Team = "a"', 'Team = "b"'), "none", None),
        (("eu-west-1", "us-east-1"), "deleted", "deleted"),
        (("PROD", "DEV"), "all?", None),
        (("1.11.3", "1.0.2"), "all?", None),
        (("m5.large", "m6i.large"), "none", "all?"),
        (("max_size = 3", "max_size = 4"), "none", None),
        (("system =", "other ="), "none", "deleted"),
        (('queue_name = "q"', 'queue_name = "r"'), "none", None),
        (('queue_name = "q"', 'node_iam_role_path = "/a/"'), "all?", None),
        (("1.11.3", "1.12.0"), "all?", None),
        (("replicas = 2", "replicas = 3"), "none", None),
        (("nodeRepair = false", "nodeRepair = true"), "all?", None),
    ],
)
def test_the_cluster_s_own_blocks(edit, of_pool, of_group):
    files = {"eks.tf": EKS, "main.tf": tagged_with("module.karpenter.node_iam_role_name")}
    answer = answer_for(files, {"eks.tf": edit})
    assert outcomes(answer) == {"p": of_pool}
    assert [outcome(each) for each in answer.node_groups] == [of_group] * bool(of_group)


RESOURCES = """resource "aws_subnet" "a" {
  cidr_block = "10.0.0.0/20"
  tags       = { "karpenter.sh/discovery" = "prod", Team = "a" }
}
resource "aws_eks_cluster" "c" {
  name = "prod"
  kubernetes_network_config { ip_family = "ipv4" }
  vpc_config { endpoint_public_access = true }
}
"""


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("10.0.0.0", "10.0.16.0"), "all?"),
        (('discovery" = "prod"', 'discovery" = "other"'), "some?"),
        (('Team = "a"', 'Team = "b"'), "none"),
        (("ipv4", "ipv6"), "deleted"),
        (("access = true", "access = false"), "none"),
    ],
)
def test_the_stack_s_resources_in_terraform_source(edit, expected):
    files = {"aws.tf": RESOURCES, "pool.yaml": POOL, "class.yaml": CLASS}
    assert outcomes(answer_for(files, {"aws.tf": edit})) == {"p": expected}


FROM_FILES = {
    "main.tf": from_file("class") + from_file("pool"),
    "pool.yaml": POOL,
    "class.yaml": CLASS,
}
RENAMED = from_file("class") + from_file("pool").replace('"pool"', '"web"')
FORGOTTEN = "removed {\nfrom = kubectl_manifest.pool\nlifecycle { destroy = false }\n}\n"


@pytest.mark.parametrize(
    ("main", "expected"),
    [
        (from_file("class"), "deleted"),
        (None, "deleted"),
        (from_file("class") + FORGOTTEN, "none"),
        (RENAMED, "deleted?"),
        (RENAMED + "moved {\nfrom = kubectl_manifest.pool\nto = kubectl_manifest.web\n}\n", "none"),
    ],
)
def test_an_object_counts_only_while_a_resource_deploys_it(main, expected):
    assert outcomes(answer_for(FROM_FILES, {"main.tf": main})) == {"p": expected}


def test_an_object_in_a_local_leaves_with_its_resource():
    local = f"locals {{\npool = {json.dumps(pool())}\n}}\n"
    resource = 'resource "kubernetes_manifest" "p" { manifest = local.pool }\n'
    files = {"main.tf": local + resource, "class.yaml": CLASS}
    assert outcomes(answer_for(files, {"main.tf": local})) == {"p": "deleted"}


def test_a_count_that_is_not_known_is_traced():
    count = "count = data.aws_ssm_parameter.on.value == 1 ? 1 : 0"
    data = 'data "aws_ssm_parameter" "on" { name = "/on" }\n'
    files = {"main.tf": data + applied("pool", POOL, count) + applied("class", CLASS)}
    assert outcomes(answer_for(files, {})) == {"p": "none"}
    assert outcomes(answer_for(files, {"main.tf": ("/on", "/off")})) == {"p": "all?"}


def test_each_tfvars_file_is_an_environment_that_may_be_used():
    files = {
        "main.tf": 'variable "team" { default = "a" }\nvariable "cpu" { default = 1 }\n'
        + tagged_with("var.team").replace("cpu: 10", "cpu: ${var.cpu}"),
        "envs/prod.tfvars": 'team = "b"\ncpu = 2\n',
        "envs/dev.tfvars": 'team = "c"\n',
    }
    answer = answer_for(files, {"envs/prod.tfvars": ('"b"', '"d"')})
    assert by_environment(answer) == {"envs/prod.tfvars": "all?", "": "none"}
    assert not answer_for(files, {"envs/prod.tfvars": ("cpu = 2", "cpu = 3")}).replaces_nodes


def test_pools_that_only_a_tfvars_file_names_are_compared():
    main = 'variable "names" { default = [] }\n' + applied("class", CLASS)
    main += applied(
        "pool", POOL.replace("name: p", "name: ${each.key}"), "for_each = toset(var.names)"
    )
    files = {"main.tf": main, "prod.tfvars": 'names = ["a", "b"]\n'}
    answer = answer_for(files, {"prod.tfvars": 'names = ["a"]\n'})
    assert outcomes(answer) == {"a": "none", "b": "deleted?"}


def call(name, source):
    return f'module "{name}" {{\nsource = "{source}"\nteam = "a" # {name}\n}}\n'


@pytest.mark.parametrize(
    ("callers", "changed", "expected"),
    [
        (
            {f"{name}/main.tf": call(name, "../pools") for name in ("dev", "prod")},
            "prod/main.tf",
            {"dev": "none", "prod": "all"},
        ),
        (
            {"main.tf": call("dev", "./pools") + call("prod", "./pools")},
            "main.tf",
            {"module.dev": "none", "module.prod": "all"},
        ),
    ],
)
def test_a_module_with_two_callers_is_two_clusters(callers, changed, expected):
    files = {"pools/main.tf": 'variable "team" {}\n' + tagged_with("var.team"), **callers}
    assert by_environment(answer_for(files, {changed: ('"a" # prod', '"b"')})) == expected


def test_a_cluster_whose_folder_is_removed_is_seen_with_no_pool_in_it():
    files = {f"{name}/main.tf": RESOURCES.replace("prod", name) for name in ("dev", "live")}
    verdict = answer_for(files, {"live/main.tf": None}).verdict
    assert verdict.startswith("This change may destroy the cluster of live, and with it every node")


LISTED = CONFIG + "manifests: [pool.yaml, class.yaml]\n"


def test_a_file_that_a_config_file_does_not_list():
    files = {"cluster.yaml": LISTED, "pool.yaml": POOL, "class.yaml": CLASS}
    files["spare.yaml"] = yaml.safe_dump(pool("spare"))
    answer = answer_for(files, {"cluster.yaml": ("pool.yaml, ", ""), "spare.yaml": None})
    assert outcomes(answer) == {"p": "deleted", "spare": "deleted?"}


def test_a_config_file_s_references_are_followed_into_the_files_beside_it():
    files = {
        "cluster.yaml": CONFIG
        + "variables: {team: {default: a}}\n"
        + "tags: {a: '${var.team}', b: {$tf: local.b}}\n",
        "own.tf": 'locals {\nb = "1"\nc = "2"\n}\n',
    }
    for edits, expected in (
        ({"own.tf": ('"1"', '"3"')}, "all?"),
        ({"own.tf": ('"2"', '"3"')}, "none"),
        ({"prod.tfvars": 'team = "b"\n'}, "all?"),
    ):
        assert outcomes(answer_for(files, edits)) == {"default": expected}


OUTPUT = json.dumps(configuration(pool(), node_class(tags={"a": "${var.a}-${local.b}"})))


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"own.tf": ('"1"', '"3"')}, "all?"),
        ({"own.tf": ('"2"', '"3"')}, "none"),
        ({"terraform.tfvars": 'a = "b"\n'}, "all?"),
        ({"a_override.tf": 'resource "aws_eks_cluster" "cluster" { name = "b" }\n'}, "all?"),
        ({"a_override.tf": 'resource "aws_sqs_queue" "karpenter" { name = "b" }\n'}, "none"),
    ],
)
def test_the_files_beside_a_vendored_stack(edits, expected):
    files = {"cdk.tf.json": OUTPUT, "own.tf": 'locals {\nb = "1"\nc = "2"\n}\n'}
    assert outcomes(answer_for(files, edits)) == {"p": expected}


def test_a_terraform_file_that_is_named_alone_has_its_neighbours():
    answer_for({"eks.tf": EKS, "main.tf": tagged_with("var.a")}, {"eks.tf": ('"1.34"', '"1.35"')})
    assert outcomes(diff("old/main.tf", "new/main.tf")) == {"p": "all"}


def base_answer(path):
    result = invoke(["diff", "--base", "HEAD", path, "--format", "json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_base_answers_for_every_environment_and_follows_a_move():
    def effects(path):
        return {each["environment"]: each["effect"] for each in base_answer(path)["pools"]}

    write_files("envs", {f"{name}.yaml": CONFIG.replace("prod", name) for name in ("a", "b", "c")})
    commit()
    Path("envs/a.yaml").write_text(CONFIG.replace("prod", "a") + "tags: {team: a}\n")
    Path("envs/c.yaml").unlink()
    Path("envs/live").mkdir()
    subprocess.run(["git", "mv", "envs/b.yaml", "envs/live/b.yaml"], check=True)
    assert effects("envs") == {"a.yaml": "all", "live/b.yaml": "none", "c.yaml": "deleted"}
    assert 'pool "default" in a.yaml' in base_answer("envs")["verdict"]
    assert effects("envs/live/b.yaml") == effects("envs/b.yaml") == {"": "none"}
    assert "/tmp" not in json.dumps(base_answer("envs"))
    shutil.rmtree("envs/live")
    assert effects("envs/b.yaml") == {"": "deleted"}


@pytest.mark.parametrize(("flag", "effect"), [("true", "deleted"), ("false", "none")])
def test_force_new_deletes_a_pool_for_any_edit(flag, effect):
    files = {"main.tf": applied("pool", POOL, f"force_new = {flag}") + applied("class", CLASS)}
    (answer,) = answer_for(files, {"main.tf": ("cpu: 10", "cpu: 20")}).pools
    assert answer.effect == effect
    assert not answer_for(files, {}).replaces_nodes


@pytest.mark.parametrize(
    ("old", "new", "effect"), [("false", "true", "deleted"), ("true", "false", "none")]
)
def test_force_new_counts_as_it_is_after_the_edit(old, new, effect):
    def files(flag, text):
        return {"main.tf": applied("pool", text, f"force_new = {flag}") + applied("class", CLASS)}

    (answer,) = answer_for(files(old, POOL), files(new, POOL.replace("cpu: 10", "cpu: 20"))).pools
    assert answer.effect == effect


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("terraform.tfvars", {"": "all"}),
        ("prod.auto.tfvars", {"": "all"}),
        ("prod.terraform.tfvars", {"": "none", "prod.terraform.tfvars": "all?"}),
    ],
)
def test_only_terraform_s_own_names_count_as_loaded_always(name, expected):
    main = 'variable "team" { default = "a" }\n' + tagged_with("var.team")
    answer = answer_for({"main.tf": main, name: 'team = "b"\n'}, {name: ('"b"', '"c"')})
    assert by_environment(answer) == expected


def test_a_json_file_with_a_trailing_comma_is_compared_as_text():
    files = {"main.tf": tagged_with("local.team"), "team.tf.json": '{"locals": {"team": "a",}}'}
    assert outcomes(answer_for(files, {})) == {"p": "none"}
    assert outcomes(answer_for(files, {"team.tf.json": ('"a"', '"b"')})) == {"p": "all?"}
