"""The AMI alias and family, against Kubernetes and against the pool."""

import re
from collections.abc import Iterator

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedClass, ParsedPool
from karpenter_constructs._checks.wording import stated
from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.ami_families import CUSTOM
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.releases.versions import RELEASES

LATEST = Code("ami/latest")
NO_SUCH_VERSION = Code("ami/invalid-version")
UNSUPPORTED_KUBERNETES = Code("ami/unsupported-kubernetes")
DEPENDS_ON_KUBERNETES = Code("ami/depends-on-kubernetes")
WRONG_FAMILY = Code("ami/wrong-family")
OTHER_SYSTEM = Code("ami/other-system")

# The form of the versions that AWS publishes for an alias, and an example. Windows has none.
_DATED = (r"v\d{8}", "v20260714")
_VERSIONS = {"al2": _DATED, "al2023": _DATED, "bottlerocket": (r"v?\d+\.\d+\.\d+.*", "v1.62.0")}

# How the names and SSM parameters of AWS's own images start, by the bootstrap that they take.
_IMAGES = {
    "AL2023": r"amazon-eks-node-al2023-|/aws/service/eks/optimized-ami/[^/]+/amazon-linux-2023/",
    "AL2": r"amazon-eks-(gpu-|arm64-)?node-1\.|/aws/service/eks/optimized-ami/[^/]+/amazon-linux-2"
    r"(-gpu|-arm64)?/",
    "Bottlerocket": r"bottlerocket-aws-k8s-|/aws/service/bottlerocket/",
    "Windows": r"Windows_Server-|/aws/service/ami-windows-latest/",
}


def alias_version(node_class: ParsedClass) -> Iterator[Finding]:
    alias, _, version = (node_class.alias.text or "").partition("@")
    if alias not in _VERSIONS:
        return
    form, example = _VERSIONS[alias]
    if version == "latest":
        yield LATEST.at(
            node_class.alias.place,
            f"{node_class.title} follows the newest image",
            "each time that AWS publishes one, Karpenter replaces every node with it, untested",
            f"Pin a version, in the form {alias}@{example}.",
        )
    elif not re.fullmatch(form, version):
        yield NO_SUCH_VERSION.at(
            node_class.alias.place,
            f"{node_class.title} finds no image",
            f'no {alias} image has a version like "{version}"',
            f"Write it in the form {alias}@{example}.",
        )


def unsupported_kubernetes(node_class: ParsedClass) -> Iterator[Finding]:
    family, target = node_class.stock_image, node_class.target
    kubernetes = target.kubernetes or RELEASES[target.karpenter]
    # At synth the cluster is real, and if its version is not known it may be any earlier one.
    is_in_doubt = target.deploying and not target.kubernetes
    if not family or (
        family.supports(kubernetes) and not (is_in_doubt and family.oldest_kubernetes)
    ):
        return
    if family.newest_kubernetes:
        cause = f"{family.alias} has no image after Kubernetes {family.newest_kubernetes}"
        remedy = "Move to al2023 or bottlerocket"
    else:
        cause = f"{family.alias} has no image before Kubernetes {family.oldest_kubernetes}"
        remedy = "Choose an earlier Windows"
    if is_in_doubt:
        yield DEPENDS_ON_KUBERNETES.at(
            node_class.alias.place,
            f"{node_class.title} may find no image",
            f"{cause}, and the cluster's version is not known at synth",
            "Give kubernetes_version, so that this can be checked.",
        )
        return
    if not target.kubernetes:
        remedy += f", or give the cluster's Kubernetes version if it is not {kubernetes}"
    summary = f"{node_class.title} never becomes ready on Kubernetes {kubernetes}"
    yield UNSUPPORTED_KUBERNETES.at(node_class.alias.place, summary, cause, f"{remedy}.")


def wrong_family(node_class: ParsedClass) -> Iterator[Finding]:
    family = node_class.family
    if not family or family is CUSTOM or node_class.stock_image:
        return
    images = {_family_of_image(term) for term in node_class.spec["amiSelectorTerms"].items()}
    stated_family = "Windows" if family.os == "windows" else family.name
    if len(images) == 1 and (image := images.pop()) not in (None, stated_family):
        yield WRONG_FAMILY.at(
            node_class.spec["amiFamily"].place,
            f"nodes of {node_class.title} cannot join the cluster",
            f"Karpenter writes user data for {family.name}, and the image is {image}",
            f"Name the image's family, or select an image of {family.name}.",
        )


def _family_of_image(term: Field) -> str | None:
    """None unless the term leads to one of AWS's images. The user's own may have any name."""
    is_amazons = term["owner"].absent or term["owner"].text == "amazon"
    text = term["ssmParameter"].text or (is_amazons and term["name"].text) or ""
    return next((name for name, start in _IMAGES.items() if re.match(start, text)), None)


def other_system(pool: ParsedPool) -> Iterator[Finding]:
    if pool.os_mismatch and pool.node_class and (family := pool.node_class.family):
        constraint, field, _ = pool.os_mismatch
        build = family.windows_build if constraint.key == known.WINDOWS_BUILD else None
        yield OTHER_SYSTEM.at(
            field.place,
            f"{pool.title} can launch nothing",
            f"{stated(constraint)}, but {pool.node_class.title} is {family.name}, "
            f"which Karpenter takes for {build or family.os}",
            "Change the requirement, or use a class of another AMI family.",
        )
