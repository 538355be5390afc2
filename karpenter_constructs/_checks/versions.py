"""Whether a Karpenter version and a Kubernetes version are real, known and fit for each other."""

from collections.abc import Iterator
from typing import NamedTuple

from karpenter_constructs._model.findings import Code, Finding, Place
from karpenter_constructs._model.releases.versions import (
    DISCOURAGED,
    NEWEST,
    OLDEST,
    RELEASES,
    Minor,
    oldest_release_for,
    parse_minor,
)
from karpenter_constructs._model.unknowns import is_token

INVALID_VERSION = Code("version/invalid")
TOO_OLD = Code("version/too-old")
NEWER_THAN_KNOWN = Code("version/newer-than-known")
DISCOURAGED_PATCH = Code("version/discouraged")
UNSUPPORTED_KUBERNETES = Code("version/unsupported-kubernetes")

_NOWHERE = Place()


class Versions(NamedTuple):
    """What to check for. `karpenter` is always a known release, even if there is an error."""

    karpenter: Minor
    kubernetes: Minor | None
    findings: list[Finding]


def check_versions(
    karpenter: str | None,
    kubernetes: str | None = None,
    *,
    karpenter_place: Place = _NOWHERE,
    kubernetes_place: Place = _NOWHERE,
) -> Versions:
    """Read both versions. One that is None or a token is not checked, and Karpenter's is then
    taken to be the newest known."""
    findings: list[Finding] = []
    release = _read("Karpenter", karpenter, "1.14.1", karpenter_place, findings)
    cluster = _read("Kubernetes", kubernetes, "1.33", kubernetes_place, findings)
    if release and karpenter:
        findings += _check_release(release, karpenter.strip().removeprefix("v"), karpenter_place)
    if cluster and (release is None or release in RELEASES):
        findings += _check_pair(release or NEWEST, cluster, kubernetes_place)
    return Versions(known_release(release or NEWEST), cluster, findings)


def known_release(release: Minor) -> Minor:
    """The known release that is nearest to this one."""
    return min(max(release, OLDEST), NEWEST)


def _read(
    product: str, text: str | None, example: str, place: Place, findings: list[Finding]
) -> Minor | None:
    if text is None or is_token(text):
        return None
    # A float has lost its trailing zero, so 1.30 cannot be told from 1.3.
    minor = parse_minor(text) if isinstance(text, str) else None
    if minor is None:
        findings.append(
            INVALID_VERSION.at(
                place,
                f"the {product} version cannot be read",
                f"{text!r} is not the text of a version",
                f'Give it as text, such as "{example}".',
            )
        )
    return minor


def _check_release(release: Minor, exact: str, place: Place) -> Iterator[Finding]:
    if release < OLDEST:
        yield TOO_OLD.at(
            place,
            f"Karpenter {exact} is not supported",
            f"the oldest release that this library knows is {OLDEST}",
            f"Choose a release from {OLDEST} to {NEWEST}.",
        )
    elif release > NEWEST:
        yield NEWER_THAN_KNOWN.at(
            place,
            f"Karpenter {exact} is newer than this library",
            f"it is treated as {NEWEST}, so later fields and IAM permissions are unknown",
            "Upgrade karpenter-constructs, or read Karpenter's upgrade guide for what changed.",
        )
    elif exact in DISCOURAGED:
        yield DISCOURAGED_PATCH.at(
            place,
            f"Karpenter {exact} has a known regression",
            "Karpenter's upgrade guide advises against this patch",
            f"Choose a later patch of {release}.",
        )


def _check_pair(release: Minor, kubernetes: Minor, place: Place) -> Iterator[Finding]:
    if kubernetes <= RELEASES[release]:
        return
    if release == NEWEST:
        yield NEWER_THAN_KNOWN.at(
            place,
            f"Kubernetes {kubernetes} is newer than this library",
            f"Karpenter {release} is known to support Kubernetes up to {RELEASES[release]}",
            "Look in Karpenter's compatibility matrix for a release that supports it.",
        )
        return
    needed = oldest_release_for(kubernetes)
    yield UNSUPPORTED_KUBERNETES.at(
        place,
        f"Karpenter {release} does not support Kubernetes {kubernetes}",
        f"it supports Kubernetes up to {RELEASES[release]}",
        f"Use Karpenter {needed} or later." if needed else f"Use a Karpenter later than {NEWEST}.",
    )
