"""The constructs beside a user's own providers, backend, resources, assets and stacks."""

import re
from pathlib import Path

import pytest

from karpenter_constructs import Cluster, ClusterNetwork, ConfigurationError, Providers, vendor
from karpenter_constructs.testing import new_stack, synthesize
from tests.constructs.whole_stacks import CHART, add_karpenter, config_in, pool, pools_stack

# isort: split
from cdktf import (
    App,
    LocalBackend,
    S3Backend,
    TerraformAsset,
    TerraformOutput,
    TerraformProvider,
    TerraformStack,
)
from cdktf_cdktf_provider_aws.provider import AwsProvider
from cdktf_cdktf_provider_aws.ssm_parameter import SsmParameter
from cdktf_cdktf_provider_helm.provider import HelmProvider

HELM = {"source": "hashicorp/helm", "version": ">= 3.1, < 4"}
REMOTE_OUTPUT = re.compile(r"terraform_remote_state\.[\w-]+\.outputs\.([\w-]+)")


def with_helm(stack=None):
    stack = pools_stack(stack)
    HelmProvider(stack, "helm")
    return stack


def settings_of(stack):
    return synthesize(stack).config["terraform"]


def test_a_users_prebuilt_provider_gets_a_range_and_a_full_source():
    assert settings_of(with_helm()) == {
        "required_version": ">= 1.5.7",
        "required_providers": {"helm": HELM},
    }


@pytest.mark.parametrize("before", [True, False])
def test_a_users_constraints_win_whenever_they_are_set(before):
    stack = new_stack() if before else with_helm()
    stack.add_override("terraform.required_version", "~> 1.9")
    stack.add_override("terraform.required_providers.helm.version", "3.1.2")
    assert settings_of(with_helm(stack) if before else stack) == {
        "required_version": "~> 1.9",
        "required_providers": {"helm": {**HELM, "version": "3.1.2"}},
    }


def test_bindings_that_a_user_generated_keep_their_version_beside_prebuilt_ones():
    class Generated(TerraformProvider):
        pass

    stack = new_stack()
    Generated(
        stack,
        "mine",
        terraform_resource_type="helm",
        terraform_provider_source="example.com/mirror/helm",
        terraform_generator_metadata={"provider_name": "helm", "provider_version": "3.2.0"},
    )
    HelmProvider(stack, "prebuilt", alias="other")
    assert settings_of(pools_stack(stack))["required_providers"] == {
        "helm": {"source": "example.com/mirror/helm", "version": "3.2.0"}
    }


def test_looking_at_a_stack_with_none_of_our_constructs_does_not_change_it():
    stack = new_stack()
    HelmProvider(stack, "helm")
    before = stack.to_terraform()["terraform"]
    assert settings_of(stack) == settings_of(stack) == before


def test_a_users_backend_is_kept():
    stack = with_helm()
    S3Backend(stack, bucket="state", key="prod")
    assert settings_of(stack)["backend"] == {"s3": {"bucket": "state", "key": "prod"}}


@pytest.mark.parametrize("path", ["prod.tfstate", "/srv/state/terraform.test.tfstate"])
def test_a_users_local_backend_is_kept_even_if_it_looks_like_the_default(path):
    stack = with_helm()
    LocalBackend(stack, path=path)
    assert settings_of(stack)["backend"] == {"local": {"path": path}}


def test_only_the_made_up_path_leaves_a_local_backend():
    stack = with_helm()
    LocalBackend(stack, workspace_dir="states")
    assert settings_of(stack)["backend"] == {"local": {"workspace_dir": "states"}}


def test_a_backend_given_as_an_override_outlives_the_default_one(tmp_path, monkeypatch):
    stack = with_helm()
    stack.add_override("terraform.backend.s3", {"bucket": "state"})
    App.of(stack).synth()
    monkeypatch.chdir(tmp_path)
    assert settings_of(stack)["backend"] == {"s3": {"bucket": "state"}}


def test_hcl_output_is_refused_since_it_would_drop_blocks(monkeypatch):
    monkeypatch.setenv("SYNTH_HCL_OUTPUT", "true")
    with pytest.raises(ConfigurationError, match="setup/hcl-output"):
        pools_stack()


def own_stack(stack, folder):
    """Nothing but aliased providers of the user's, with a resource and an asset."""
    aws = AwsProvider(stack, "aws", region="eu-west-1", alias="ireland")
    helm = HelmProvider(stack, "helm", alias="prod")
    (folder / "motd").write_text("hello")
    asset = TerraformAsset(stack, "motd", path=str(folder / "motd"))
    parameter = SsmParameter(
        stack, "owner", name="owner", type="String", insecure_value=asset.path, provider=aws
    )
    node_pool = pool(tags={"Owner": parameter.name})
    pools_stack(stack, node_pool=node_pool, provider=helm, depends_on=[parameter])
    return asset


def test_a_users_aliases_resources_and_assets_are_used_and_written(tmp_path):
    stack = new_stack()
    asset = own_stack(stack, tmp_path)
    vendor(stack, tmp_path / "out")

    synthesized = synthesize(stack)
    release = synthesized.resources("helm_release")["pools"]
    assert release["provider"] == "helm.prod"
    assert release["depends_on"] == [
        "aws_ssm_parameter.owner",
        "data.helm_template.pools_cluster_access",
    ]
    assert synthesized.manifests[0]["spec"]["tags"] == {"Owner": "${aws_ssm_parameter.owner.name}"}
    assert synthesized.resources("aws_ssm_parameter")["owner"]["provider"] == "aws.ireland"
    assert (tmp_path / "out" / asset.path).read_text() == "hello"
    assert (tmp_path / "out" / CHART / "Chart.yaml").is_file()


def two_stacks(folder: Path, *, backends: bool):
    """The network and the cluster in one stack; Karpenter and its pools in another."""
    app = App(outdir=str(folder / "cdktf.out"))
    base, top = TerraformStack(app, "base"), TerraformStack(app, "top")
    for stack in (base, top) if backends else ():
        LocalBackend(stack, path=f"../{stack.node.id}/terraform.tfstate")
    network = ClusterNetwork(base, "network", cluster_name="prod")
    cluster = Cluster(base, "cluster", name="prod", kubernetes_version="1.35", network=network)
    Providers(base, "providers", region="eu-west-1")
    Providers(top, "providers", region="eu-west-1", cluster=cluster)
    TerraformOutput(top, "queue", value=add_karpenter(top, cluster).queue_name)
    return base, top


@pytest.mark.slow
def test_vendoring_gives_what_the_app_gives_less_its_metadata(tmp_path):
    def without_metadata(value):
        if isinstance(value, dict):
            return {key: without_metadata(item) for key, item in value.items() if key != "//"}
        return value

    stacks = two_stacks(tmp_path, backends=True)
    vendored = [synthesize(stack).config for stack in stacks]
    App.of(stacks[0]).synth()
    for stack, config in zip(stacks, vendored, strict=True):
        written = config_in(tmp_path / "cdktf.out" / "stacks" / stack.node.id)
        assert config == without_metadata(written)


@pytest.mark.slow
def test_a_reference_to_a_stack_with_no_backend_cannot_be_vendored(tmp_path):
    _, top = two_stacks(tmp_path, backends=False)
    with pytest.raises(ConfigurationError, match="vendor/local-state-reference"):
        vendor(top, tmp_path / "top")
    assert not (tmp_path / "top").exists()


def test_terraform_finds_both_stacks_valid_and_each_reference_has_its_output(workspace, tmp_path):
    for stack in two_stacks(tmp_path, backends=True):
        vendor(stack, tmp_path / stack.node.id)
        assert workspace(tmp_path / stack.node.id).validate() == []
    outputs = config_in(tmp_path / "base")["output"]
    read = set(REMOTE_OUTPUT.findall((tmp_path / "top" / "cdk.tf.json").read_text()))
    assert len(read) > 2
    assert read == outputs.keys()


def test_terraform_accepts_aliases_in_a_module_and_a_users_versions_beside_a_root(
    workspace, tmp_path
):
    stack = new_stack()
    own_stack(stack, tmp_path)
    vendor(stack, tmp_path / "root" / "child", module=True)
    vendor(with_helm(), tmp_path / "root")
    (tmp_path / "root" / "versions_override.tf").write_text(
        'terraform {\n required_providers {\n aws = { source = "hashicorp/aws" }\n }\n}\n'
    )
    (tmp_path / "root" / "main.tf").write_text(
        'provider "aws" {}\n'
        'module "child" {\n source = "./child"\n'
        " providers = { aws.ireland = aws, helm.prod = helm }\n}\n"
    )
    assert workspace(tmp_path / "root").validate() == []
