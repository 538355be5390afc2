"""A class's images and AMI family, against Kubernetes and against the pool."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedClass, ParsedPool
from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.ami_families import CUSTOM
from karpenter_constructs._model.catalogue import types_by_value
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.releases.versions import NEWEST, RELEASES, Minor
from karpenter_constructs._model.wording import in_words

LATEST = Code("ami/latest")
NO_SUCH_VERSION = Code("ami/invalid-version")
UNSUPPORTED_KUBERNETES = Code("ami/unsupported-kubernetes")
DEPENDS_ON_KUBERNETES = Code("ami/depends-on-kubernetes")
OLDER_THAN_KUBERNETES = Code("ami/older-than-kubernetes")
SPANS_KUBERNETES = Code("ami/spans-kubernetes-versions")
OTHER_KUBERNETES = Code("ami/other-kubernetes")
OTHER_ARCHITECTURE = Code("ami/other-architecture")
WRONG_FAMILY = Code("ami/wrong-family")
OTHER_SYSTEM = Code("ami/other-system")

# The earliest date of an Amazon Linux image for each Kubernetes version, by the changelog of
# awslabs/amazon-eks-ami.
FIRST_IMAGES = {
    Minor(1, 29): "v20240117",
    Minor(1, 30): "v20240514",
    Minor(1, 31): "v20240917",
    Minor(1, 32): "v20241225",
    Minor(1, 33): "v20250519",
    Minor(1, 34): "v20250915",
    Minor(1, 35): "v20260114",
    Minor(1, 36): "v20260512",  # Absent from v20260505, and the next entry is v20260610.
    Minor(1, 37): "v20260826",  # The day of Kubernetes 1.37.0. An image of v20260930 exists.
}

_OWNERS = ("amazon", "602401143452")
_EKS_PARAMETERS = "/aws/service/eks/optimized-ami/[^/]+"
# Users' own images are often named after AL2's, whatever they run, so it must match in full.
_AL2_NAME = r"amazon-eks-(gpu-|arm64-)?node-1\.[\d*?]+(-v?[\d*?]+)?$"
# How names and parameters start, by family. Under None, patterns that match several families.
_PREFIXES = {
    "AL2023": rf"amazon-eks-node-al2023[-*]|{_EKS_PARAMETERS}/amazon-linux-2023/",
    "AL2": rf"{_AL2_NAME}|{_EKS_PARAMETERS}/amazon-linux-2(-gpu|-arm64)?/",
    "Bottlerocket": r"bottlerocket-aws-k8s[-*]|/aws/service/bottlerocket/",
    "Windows": r"Windows_Server-|/aws/service/ami-windows-latest/",
    None: r"amazon-eks-((gpu-|arm64-)?node-?)?\*",
}
_KUBERNETES = re.compile(r"(?<![\w.])1\.(\d\d)(?![\d.])", re.ASCII)
_DATE = re.compile(r"v\d{8}", re.ASCII)

# The form of the versions that AWS publishes for an alias, and an example. Windows has none.
_VERSIONS = {
    "al2": (r"v\d{8}", "v20250915"),
    "al2023": (r"v\d{8}", "v20260304"),
    "bottlerocket": (r"v?\d+\.\d+\.\d+.*", "v1.47.0"),
}


class StockImage(NamedTuple):
    """One of AWS's images, as a selector names it. A fact that it leaves open is None."""

    field: Field
    family: str | None
    kubernetes: Minor | None
    architecture: str | None
    date: str | None  # of an Amazon Linux image, as in v20260114
    is_pattern: bool


def stock_image(term: Field) -> StockImage | None:
    """The AWS image that a selector term names; None for the user's own, of any name."""
    is_amazons = term["owner"].absent or term["owner"].text in _OWNERS
    field = term["name"] if is_amazons and term["ssmParameter"].absent else term["ssmParameter"]
    text = field.text or ""
    for family, prefix in _PREFIXES.items() if text else ():
        if re.match(prefix, text):
            version, date = _KUBERNETES.search(text), _DATE.search(text)
            return StockImage(
                field,
                family,
                Minor(1, int(version[1])) if version else None,
                _architecture(text, family),
                date[0] if date else None,
                is_pattern="*" in text or "?" in text,
            )
    return None


def _architecture(text: str, family: str | None) -> str | None:
    if "arm64" in text or "aarch64" in text:
        return "arm64"
    return "amd64" if "x86_64" in text or family in ("AL2", "Windows") else None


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
            f"Pin a version, in the form {alias}@{example}. In a config file or a construct, "
            f"{alias} with no version also keeps the nodes on one image.",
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
    if not family or not (family.newest_kubernetes or family.oldest_kubernetes):
        return
    if family.newest_kubernetes:
        cause = f"{family.alias} has no image after Kubernetes {family.newest_kubernetes}"
        remedy = "Move to al2023 or bottlerocket"
    else:
        cause = f"{family.alias} has no image before Kubernetes {family.oldest_kubernetes}"
        remedy = "Choose an earlier Windows"
    place = node_class.alias.place
    if target.kubernetes:
        if not family.supports(target.kubernetes):
            summary = f"{node_class.title} never becomes ready on Kubernetes {target.kubernetes}"
            yield UNSUPPORTED_KUBERNETES.at(place, summary, cause, f"{remedy}.")
    # At synth the cluster is real, and may run any version that the release supports.
    elif not family.supports(RELEASES[min(target.karpenter, NEWEST)]) or (
        target.deploying and family.oldest_kubernetes
    ):
        option = "kubernetes_version" if target.deploying else "--kubernetes-version"
        yield DEPENDS_ON_KUBERNETES.at(
            place,
            f"{node_class.title} may find no image",
            f"{cause}, and the cluster's version is not known",
            f"{remedy}, or give {option} so that this can be checked.",
        )


def _stock_images(node_class: ParsedClass) -> list[StockImage | None]:
    terms = node_class.spec["amiSelectorTerms"]
    return [] if node_class.stock_image or terms.refused else list(map(stock_image, terms.items()))


def older_than_kubernetes(node_class: ParsedClass) -> Iterator[Finding]:
    images = filter(None, _stock_images(node_class))
    dated = [(image.field, image.date, image.kubernetes) for image in images]
    family, kubernetes = node_class.stock_image, node_class.target.kubernetes
    if family and kubernetes and family.supports(kubernetes):
        date = re.fullmatch(r"al2(?:023)?@(v\d{8})", node_class.alias.text or "")
        dated.append((node_class.alias, date and date[1], kubernetes))
    for field, version, its_kubernetes in dated:
        first = FIRST_IMAGES.get(its_kubernetes) if its_kubernetes else None
        if version and first and version < first:
            yield OLDER_THAN_KUBERNETES.at(
                field.place,
                f"{node_class.title} finds no image for Kubernetes {its_kubernetes}",
                f"{version} is from before EKS had Kubernetes {its_kubernetes}",
                f"Pin a release of awslabs/amazon-eks-ami that lists it, no older than {first}.",
            )


def kubernetes_in_name(node_class: ParsedClass) -> Iterator[Finding]:
    cluster = node_class.target.kubernetes
    for image in filter(None, _stock_images(node_class)):
        if image.is_pattern and not image.kubernetes:
            yield SPANS_KUBERNETES.at(
                image.field.place,
                f"{node_class.title} may boot an image for another Kubernetes version",
                f"{image.field.text} matches every version's images, and Karpenter takes the "
                "newest by date, replacing every node each time that changes",
                "Use a pinned alias, or write one image's full name with the cluster's version.",
            )
        elif cluster and image.kubernetes and image.kubernetes != cluster:
            risk = "a kubelet must not be newer than its control plane"
            if image.kubernetes < cluster:
                risk = "Kubernetes supports a kubelet only up to three versions behind"
            yield OTHER_KUBERNETES.at(
                image.field.place,
                f"{node_class.title} selects an image for Kubernetes {image.kubernetes}",
                f"the cluster runs {cluster}, and {risk}",
                f"Select the image for {cluster}, or use an alias, which follows the cluster.",
            )


def wrong_family(node_class: ParsedClass) -> Iterator[Finding]:
    family = node_class.family
    if not family or family is CUSTOM:
        return
    images = {image and image.family for image in _stock_images(node_class)}
    family_name = "Windows" if family.os == "windows" else family.name
    if len(images) == 1 and (image := images.pop()) not in (None, family_name):
        yield WRONG_FAMILY.at(
            node_class.spec["amiFamily"].place,
            f"nodes of {node_class.title} cannot join the cluster",
            f"Karpenter writes user data for {family.name}, and the image is {image}",
            f"Name the image's family, or select an image of {family.name}.",
        )


def other_architecture(pool: ParsedPool) -> Iterator[Finding]:
    if not pool.node_class:
        return
    architectures = {image and image.architecture for image in _stock_images(pool.node_class)}
    if len(architectures) != 1 or not (architecture := architectures.pop()):
        return
    if pool.candidates and not pool.candidates_or_all & types_by_value(known.ARCH)[architecture]:
        other = "arm64" if architecture == "amd64" else "amd64"
        yield OTHER_ARCHITECTURE.at(
            pool.class_ref["name"].place,
            f"{pool.title} can launch nothing",
            f"its instance types are {other}, and the amiSelectorTerms of "
            f"{pool.node_class.title} select only {architecture} images",
            f"Add a term for the {other} image, or use an alias, which covers both.",
        )


def other_system(pool: ParsedPool) -> Iterator[Finding]:
    if pool.os_mismatch and pool.node_class and (family := pool.family):
        constraint, field, _ = pool.os_mismatch
        build = family.windows_build if constraint.key == known.WINDOWS_BUILD else None
        yield OTHER_SYSTEM.at(
            field.place,
            f"{pool.title} can launch nothing",
            f"{in_words(constraint)}, but {pool.node_class.title} is {family.name}, "
            f"which Karpenter treats as {build or family.os}",
            "Change the requirement, or use a class of another AMI family.",
        )
