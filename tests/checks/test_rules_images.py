"""AWS's images, selected by alias, name or parameter, against the cluster and the pool."""

import pytest

from karpenter_constructs._model.releases.versions import Minor
from tests.checks.manifests import codes, node_class, pool

SPANS, OTHER = "ami/spans-kubernetes-versions", "ami/other-kubernetes"
TOO_OLD = "ami/older-than-kubernetes"
X86 = "amazon-eks-node-al2023-x86_64-standard"
ARM = "amazon-eks-node-al2023-arm64-standard"
PARAMETER = (
    "/aws/service/eks/optimized-ami/{}/amazon-linux-2023/x86_64/standard/recommended/image_id"
)


def selecting(*names, family="AL2023", **term):
    terms = [{"ssmParameter" if name.startswith("/") else "name": name} | term for name in names]
    return node_class(amiFamily=family, amiSelectorTerms=terms)


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (selecting(f"{X86}-*"), SPANS),
        (selecting(f"{X86}-1.3?-v20260304"), SPANS),
        (selecting("amazon-eks-node-*"), SPANS),
        (selecting("bottlerocket-aws-k8s-*-x86_64-v1.47.0-*", family="Bottlerocket"), SPANS),
        (selecting("bottlerocket-aws-k8s-1.35-x86_64-v1.47.0-*", family="Bottlerocket"), ""),
        (selecting(f"{X86}-*", owner="self"), ""),
        (selecting("our-eks-node-*"), ""),
        (selecting(f"{X86}-${{VERSION}}-*"), ""),
        (selecting(f"{X86}-1.35-v20260304"), ""),
        (selecting(f"{X86}-1.33-v20260304"), OTHER),
        (selecting(f"{X86}-1.36-*"), OTHER),
        (selecting(PARAMETER.format("1.34")), OTHER),
        (selecting(PARAMETER.format("1.35")), ""),
        (selecting(f"{X86}-1.35-v20250915"), TOO_OLD),
        (node_class("al2023@v20260107"), TOO_OLD),
        (node_class("al2023@v20260114"), ""),
    ],
)
def test_an_image_against_kubernetes(manifest, expected):
    assert codes(manifest, kubernetes=Minor(1, 35)) == expected


def test_no_image_is_held_against_a_version_that_nobody_gave():
    assert codes(node_class("al2023@v20240807")) == ""
    assert codes(selecting(f"{X86}-1.30-v20240807")) == ""


@pytest.mark.parametrize(
    ("requirement", "images", "expected"),
    [
        ("family In m7g", [X86], "ami/other-architecture"),
        ("arch In amd64", [ARM], "ami/other-architecture"),
        ("family In m7g", [X86, ARM], ""),
        ("family In m7g m7i", [X86], ""),
        ("family In m7g", [X86, "ours"], ""),
    ],
)
def test_an_image_against_the_pool(requirement, images, expected):
    assert codes(pool(requirement), selecting(*(f"{i}-1.35-*" for i in images))) == expected


@pytest.mark.parametrize(("rest", "expected"), [("v*", "ami/wrong-family"), ("hardened-*", "")])
def test_an_image_of_ones_own_may_be_named_after_al2(rest, expected):
    assert codes(selecting(f"amazon-eks-node-1.30-{rest}")) == expected
