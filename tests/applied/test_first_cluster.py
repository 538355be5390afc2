"""The README's first steps and the manual's AWS commands, as typed, with the real AWS CLI."""

import re

import pytest

from tests.local_env.aws.account import REGION
from tests.local_env.tools import AWS_CLI
from tests.manual import README, block_of, shell_example
from tests.programs import run_cli

pytestmark = pytest.mark.local_env

CONFIG = block_of(README, "# cluster.yaml")


@pytest.fixture(scope="module")
def deployer(local_env):
    made = local_env.aws.client("iam").create_role(RoleName="deploy", AssumeRolePolicyDocument="{}")
    return made["Role"]["Arn"]


@pytest.fixture(scope="module")
def session(local_env, deployer, tmp_path_factory):
    """The environment of someone who has assumed that role."""
    assumed = local_env.aws.client("sts").assume_role(RoleArn=deployer, RoleSessionName="shell")
    (programs := tmp_path_factory.mktemp("bin")).joinpath("aws").symlink_to(AWS_CLI)
    return {
        "PATH": f"{programs}:{local_env.environment['PATH']}",
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": assumed["Credentials"]["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": assumed["Credentials"]["SecretAccessKey"],
        "AWS_SESSION_TOKEN": assumed["Credentials"]["SessionToken"],
    }


def synth(folder, config):
    (folder / "cluster.yaml").write_text(config)
    result = run_cli("synth", "cluster.yaml", "--out", "terraform", cwd=folder)
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def project(local_env, session, tmp_path_factory):
    synth(folder := tmp_path_factory.mktemp("project"), CONFIG)
    answered = {"TF_CLI_ARGS_apply": "-auto-approve -parallelism=30"}
    local_env.workspace(folder).shell(shell_example("apply"), env=session | answered)
    return folder


def test_four_lines_and_one_apply_give_a_cluster_with_a_pool(local_env, deployer, project):
    assert local_env.kube.names("NodePool") == local_env.kube.names("EC2NodeClass") == ["default"]
    assert local_env.kube.controller_values()["settings"]["clusterName"] == "prod"
    assert (
        deployer
        in local_env.aws.client("eks").list_access_entries(clusterName="prod")["accessEntries"]
    )


def test_the_creator_becomes_a_named_admin_with_nothing_to_apply(
    local_env, deployer, session, project
):
    synth(project, f"{CONFIG}cluster: {{creator_admin: false, admins: ['{deployer}']}}\n")
    terraform = local_env.workspace(project / "terraform")
    terraform.shell(shell_example("name the creator"), env=session)
    assert terraform.plan_is_empty(env=session)


def test_the_commands_for_the_newest_images_each_print_one(local_env, session, tmp_path):
    printed = local_env.workspace(tmp_path).shell(shell_example("newest images"), env=session)
    assert re.fullmatch(r'("[\w.-]+"\n){2}', printed)
