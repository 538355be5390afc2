"""Helm's logins to the registries that hold the charts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from karpenter_constructs._constructs.arguments.forms import Form
from karpenter_constructs._constructs.arguments.types import read_structure
from karpenter_constructs._constructs.arguments.values import check_known, items
from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS, MISSING_ARGUMENT
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.unknowns import is_token

PLAIN_PASSWORD = Code("providers/plain-password")

_PUBLIC_ECR = "oci://public.ecr.aws"
_PUBLIC_ECR_REGION = "us-east-1"
_OTHER_PARTITIONS = ("cn-", "us-gov-", "us-iso", "eu-iso", "eusc-")
_PRIVATE_ECR = re.compile(r"oci://\d{12}\.dkr\.ecr(?:-fips)?\.(?P<region>[\w-]+)\.")

_REGISTRY_URL = Form("a registry's address", r"oci://[^\s/]+(/\S*)?", "Write oci://<host>.")


@dataclass(frozen=True, kw_only=True)
class Registry:
    """A login to a private mirror of the charts. A private ECR registry needs only its url.

    Args:
        url: Such as oci://charts.example.com.
        username: Whom to log in as.
        password: Pass a sensitive Terraform variable: plain text is written into the JSON.
    """

    url: str
    username: str | None = None
    password: str | None = None


def check_public_login(faults: Faults, wanted: bool, region: str) -> None:
    if wanted and region.startswith(_OTHER_PARTITIONS):
        summary = "there is no login to the public ECR from this partition"
        cause = f"its tokens come from {_PUBLIC_ECR_REGION}, where credentials of {region} fail"
        remedy = "Pull anonymously, or from a mirror."
        faults.add(CONFLICTING_ARGUMENTS, "ecr_public_login", summary, cause, remedy)


def read_registries(
    faults: Faults, given: Sequence[Registry | Mapping[str, Any]]
) -> list[Registry]:
    check_known(faults, "registries", given)
    registries = []
    for at, value in items(faults, "registries", given):
        registry = read_structure(faults, Registry, value, at)
        _REGISTRY_URL.check(faults, f"{at}.url", registry.url)
        by_token = _PRIVATE_ECR.match(registry.url) and registry == Registry(url=registry.url)
        if not by_token and not (registry.username and registry.password):
            summary, cause = "the login is incomplete", "only a private ECR needs no credentials"
            faults.add(MISSING_ARGUMENT, at, summary, cause, "Set both username and password.")
        if registry.password and not is_token(registry.password):
            summary, cause = "a password is written into the Terraform JSON", "it is plain text"
            remedy = "Pass a sensitive Terraform variable."
            faults.add(PLAIN_PASSWORD, f"{at}.password", summary, cause, remedy)
        registries.append(registry)
    return registries


def add_logins(
    builder: Builder, ecr_public: bool, registries: Sequence[Registry]
) -> list[dict[str, str]]:
    """helm's `registries`. There, unlike on a release, a fresh token is no change to plan."""
    logins = [_public_ecr_login(builder)] if ecr_public else []
    return logins + [
        vars(registry) if registry.password else _private_ecr_login(builder, registry.url)
        for registry in registries
    ]


def _public_ecr_login(builder: Builder) -> dict[str, str]:
    from karpenter_constructs._constructs.framework.aws import (
        DataAwsEcrpublicAuthorizationToken,
    )

    token = builder.add(DataAwsEcrpublicAuthorizationToken, "", region=_PUBLIC_ECR_REGION)
    return {"url": _PUBLIC_ECR, "username": token.user_name, "password": token.password}


def _private_ecr_login(builder: Builder, url: str) -> dict[str, str]:
    from karpenter_constructs._constructs.framework.aws import (
        DataAwsEcrAuthorizationToken,
    )

    region = _PRIVATE_ECR.findall(url)[0]
    token = builder.add(DataAwsEcrAuthorizationToken, url.removeprefix("oci://"), region=region)
    return {"url": url, "username": token.user_name, "password": token.password}
