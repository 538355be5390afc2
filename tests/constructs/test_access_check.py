"""Which stacks check Helm's access to the cluster. tests/applied shows that the check works."""

import pytest
from cdktf_cdktf_provider_helm.provider import HelmProvider

from karpenter_constructs import KarpenterNodePools, KarpenterRelease
from karpenter_constructs.testing import synthesize
from tests.constructs.karpenter_kit import stack_with_providers
from tests.constructs.whole_stacks import pool, pools_stack

ARGOCD = {"delivery": "argocd", "argocd": {"repository": "https://example.com/r", "path": "apps"}}


def checks_in(stack):
    """Each check's provider, by name."""
    checks = synthesize(stack).config.get("data", {}).get("helm_template", {})
    return {name: check.get("provider") for name, check in checks.items()}


def add_release(stack):
    return KarpenterRelease(stack, "release", cluster_name="prod", karpenter_version="1.14.1")


def test_a_release_with_no_pools_is_checked():
    add_release(stack := stack_with_providers())
    result = synthesize(stack)
    check = result.config["data"]["helm_template"]["release_cluster_access"]
    assert check["validate"] is True
    assert check["depends_on"] == ["terraform_data.release_cluster_access"]
    crds = result.resources("helm_release")["release_crds"]
    assert crds["depends_on"] == ["data.helm_template.release_cluster_access"]


@pytest.mark.parametrize(
    ("arguments", "expected"), [({}, {"pools_cluster_access": None}), (ARGOCD, {})]
)
def test_pools_with_no_release_are_checked_if_helm_delivers_them(arguments, expected):
    assert checks_in(pools_stack(stack_with_providers(), **arguments)) == expected


def test_pools_share_the_check_of_their_release_unless_they_have_another_provider():
    release = add_release(stack := stack_with_providers())
    KarpenterNodePools(stack, "same", release=release, node_role="nodes", node_pools=[pool()])
    other = HelmProvider(stack, "other_helm", alias="other")
    KarpenterNodePools(stack, "other", release=release, provider=other)
    assert checks_in(stack) == {
        "release_cluster_access": None,
        "other_cluster_access": "helm.other",
    }
