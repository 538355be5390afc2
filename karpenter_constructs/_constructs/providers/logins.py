"""Helm's logins to the registries that hold the charts."""

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._stack.providers import PRIVATE_ECR, PUBLIC_ECR_REGION, ProvidersProps

_PUBLIC_ECR = "oci://public.ecr.aws"


def add_logins(builder: Builder, props: ProvidersProps) -> list[dict[str, str]]:
    """helm's `registries`. There, unlike on a release, a fresh token is no change to plan."""
    logins = [_public_ecr_login(builder)] if props.ecr_public_login else []
    return logins + [
        vars(registry) if registry.password else _private_ecr_login(builder, registry.url)
        for registry in props.registries
    ]


def _public_ecr_login(builder: Builder) -> dict[str, str]:
    from karpenter_constructs._constructs.framework.aws import (
        DataAwsEcrpublicAuthorizationToken,
    )

    token = builder.add(DataAwsEcrpublicAuthorizationToken, "", region=PUBLIC_ECR_REGION)
    return {"url": _PUBLIC_ECR, "username": token.user_name, "password": token.password}


def _private_ecr_login(builder: Builder, url: str) -> dict[str, str]:
    from karpenter_constructs._constructs.framework.aws import (
        DataAwsEcrAuthorizationToken,
    )

    region = PRIVATE_ECR.findall(url)[0]
    token = builder.add(DataAwsEcrAuthorizationToken, url.removeprefix("oci://"), region=region)
    return {"url": url, "username": token.user_name, "password": token.password}
