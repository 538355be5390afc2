"""karpenter_constructs.testing, as a user's suite uses it."""

import json
import os
import subprocess
import sys

import pytest

from karpenter_constructs import Providers
from karpenter_constructs.testing import new_stack, synthesize
from tests.constructs.whole_stacks import karpenter_stack, pool, pools_stack

# isort: split
from cdktf_cdktf_provider_helm.provider import HelmProvider

SCRIPT = '#!/bin/bash\necho "${HOME}" $${literal} %{ if } é\n'
DELIVERIES = {
    "helm": {},
    "kubernetes": {},
    "argocd": {"argocd": {"repository": "https://example.com/gitops.git", "path": "prod"}},
}
USERS_TEST = """
from karpenter_constructs import KarpenterInfra, Providers
from karpenter_constructs.testing import new_stack, synthesize

def test_stack(snapshot):
    stack = new_stack()
    Providers(stack, "providers", region="eu-west-1")
    KarpenterInfra(stack, "karpenter", cluster_name="prod", karpenter_version="1.14.1")
    assert synthesize(stack).config == snapshot
"""


def synthesized_pools(**arguments):
    stack = pools_stack(**arguments)
    HelmProvider(stack, "helm")
    return synthesize(stack)


@pytest.fixture(scope="module")
def whole():
    return synthesize(karpenter_stack())


def test_a_snapshot_of_a_stack(snapshot):
    assert synthesized_pools().config == snapshot


def test_synthesizing_twice_gives_the_same_and_the_text_is_the_config():
    stack = new_stack()
    Providers(stack, "providers", region="eu-west-1")
    first = synthesize(stack)
    assert synthesize(stack) == first
    assert json.loads(first.text) == first.config
    assert first.manifests == []


def test_resources_come_by_name_with_policies_and_values_as_data(whole):
    trust = whole.resources("aws_iam_role")["karpenter_controller"]["assume_role_policy"]
    assert trust["Statement"][0]["Principal"] == {"Service": "pods.eks.amazonaws.com"}
    values = whole.resources("helm_release")["release_controller"]["values"][0]
    assert values["settings"]["interruptionQueue"] == "${aws_sqs_queue.karpenter.name}"
    assert whole.resources("aws_vpc") == {}


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_manifests_hold_the_users_text_whatever_the_delivery(delivery):
    node_pool = pool(user_data=SCRIPT)
    synthesized = synthesized_pools(node_pool=node_pool, delivery=delivery, **DELIVERIES[delivery])
    node_class, manifest = synthesized.manifests
    assert node_class["spec"]["userData"] == SCRIPT
    assert manifest == node_pool.to_manifest()


def test_warnings_are_findings():
    assert synthesized_pools().warnings == ()
    warnings = synthesized_pools(node_pool=pool(ami_alias="al2023@latest")).warnings
    assert [warning.code for warning in warnings] == ["ami/latest"]


@pytest.mark.slow
def test_a_users_snapshot_holds_in_another_folder_and_leaves_no_litter(tmp_path):
    def run_pytest(folder, seed, *options):
        environment = {**os.environ, "PYTHONHASHSEED": seed, "PYTHONDONTWRITEBYTECODE": "1"}
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        call = [sys.executable, "-m", "pytest", "-p", "syrupy", "-p", "no:cacheprovider", *options]
        subprocess.run(call, cwd=folder, env=environment, check=True)

    (first := tmp_path / "first").mkdir()
    (first / "test_stack.py").write_text(USERS_TEST)
    run_pytest(first, "1", "--snapshot-update")
    run_pytest(second := first.rename(tmp_path / "second"), "2")
    assert {path.name for path in second.iterdir()} == {"test_stack.py", "__snapshots__"}
