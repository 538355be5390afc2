"""Providers: aws, and helm and kubernetes as they reach one cluster."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cdktf import Fn, TerraformProvider, TerraformStack
from cdktf_cdktf_provider_aws.provider import AwsProvider, AwsProviderAssumeRole
from cdktf_cdktf_provider_helm.provider import HelmProvider
from constructs import Construct

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.expressions import literal
from karpenter_constructs._constructs.faults import (
    CONFLICTING_ARGUMENTS,
    INVALID_ARGUMENT,
    MISSING_ARGUMENT,
    Faults,
)
from karpenter_constructs._constructs.network.shapes import ROLE_ARN, Shape, check_known, items
from karpenter_constructs._constructs.network.tags import check_tags
from karpenter_constructs._model.findings import Code, ConfigurationError, Place
from karpenter_constructs._model.unknowns import is_token

DUPLICATE = Code("providers/duplicate", "error")
NOT_CONNECTED = Code("providers/not-connected", "error")
WRONG_REGION = Code("providers/wrong-region", "error")
PLAIN_PASSWORD = Code("providers/plain-password", "warning")

_PUBLIC_ECR = "oci://public.ecr.aws"
_PUBLIC_ECR_REGION = "us-east-1"
_OTHER_PARTITIONS = ("cn-", "us-gov-", "us-iso", "eu-iso", "eusc-")
_PRIVATE_ECR = re.compile(r"oci://\d{12}\.dkr\.ecr(?:-fips)?\.(?P<region>[\w-]+)\.")

_REGION = Shape("a region", r"[a-z]+(-[a-z]+)+-\d+", "Write one such as eu-west-1.")
_ALIAS = Shape("an alias", r"[A-Za-z][\w-]*", "Use letters, digits, hyphens and underscores.")
_ACCOUNT = Shape("an account's id", r"\d{12}", "Write its 12 digits as text, in quotes.")
_REGISTRY_URL = Shape("a registry's address", r"oci://[^\s/]+(/\S*)?", "Write oci://<host>.")


@dataclass(frozen=True, kw_only=True)
class AssumeRole:
    """A role for Terraform and Helm to act as.

    Args:
        role_arn: The role.
        session_name: The name of the aws provider's session.
        duration: How long that session lasts, such as 1h.
    """

    role_arn: str
    session_name: str | None = None
    duration: str | None = None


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


def cluster_connection(
    *,
    name: str,
    endpoint: str,
    certificate_authority_data: str,
    region: str | None = None,
    profile: str | None = None,
    role_arn: str | None = None,
) -> dict[str, Any]:
    """How the helm and kubernetes providers reach an EKS cluster, with all text escaped.

    The AWS CLI makes a token for each call, since one lasts 15 minutes and a first apply longer.
    """
    options = {"--cluster-name": name, "--region": region, "--profile": profile}
    options |= {"--role-arn": role_arn, "--output": "json"}
    arguments = [word for flag, value in options.items() if value for word in (flag, value)]
    return {
        "host": literal(endpoint),
        "cluster_ca_certificate": Fn.base64decode(certificate_authority_data),
        "exec": {
            "api_version": "client.authentication.k8s.io/v1beta1",
            "command": "aws",
            "args": literal(["eks", "get-token", *arguments]),
        },
    }


def helm_provider(
    scope: Construct,
    connection: Mapping[str, Any],
    *,
    alias: str | None = None,
    registries: Sequence[Mapping[str, str]] = (),
) -> HelmProvider:
    provider = HelmProvider(scope, "helm", alias=alias)
    # As overrides: the bindings write these nested attributes in camel case.
    provider.add_override("kubernetes", connection)
    if registries:
        provider.add_override("registries", literal(registries))
    return provider


class KubernetesProvider(TerraformProvider):
    """hashicorp/kubernetes, without its bindings."""

    def __init__(
        self, scope: Construct, connection: Mapping[str, Any], *, alias: str | None = None
    ) -> None:
        super().__init__(
            scope,
            "kubernetes",
            terraform_resource_type="kubernetes",
            terraform_provider_source="hashicorp/kubernetes",
            terraform_generator_metadata={
                "provider_name": "kubernetes",
                "provider_version_constraint": ">= 2.30, < 4",
            },
        )
        self._alias = alias
        for key, value in {**connection, "alias": alias}.items():
            if value is not None:
                self.add_override(key, value)

    @property
    def alias(self) -> str | None:
        return self._alias

    @alias.setter
    def alias(self, value: str | None) -> None:
        self._alias = value
        self.add_override("alias", value)


class Providers(Construct):
    """The aws provider, and a helm provider that reaches a cluster as the same identity.

    Args:
        region: The AWS region.
        cluster: The cluster that Helm talks to. Where it needs `aws` first, call `connect` later.
        alias: Tells these providers from the stack's others. One set can do without.
        profile: A profile of the AWS configuration files.
        assume_role: A role to act as, or just its ARN.
        allowed_account_ids: Refuse to run in any other account.
        default_tags: Tags for everything that the aws provider makes.
        ecr_public_login: Log in to the public ECR, for its higher rate limits.
        registries: Logins to private mirrors of the charts.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        region: str,
        cluster: Cluster | None = None,
        alias: str | None = None,
        profile: str | None = None,
        assume_role: str | AssumeRole | Mapping[str, Any] | None = None,
        allowed_account_ids: Sequence[str] | None = None,
        default_tags: Mapping[str, str] | None = None,
        ecr_public_login: bool = False,
        registries: Sequence[Registry | Mapping[str, Any]] = (),
    ) -> None:
        super().__init__(scope, id)
        faults = Faults(self)
        _REGION.check(faults, "region", region)
        check_known(faults, "alias", alias)
        _ALIAS.check_given(faults, "alias", alias)
        role = _read_role(faults, assume_role)
        _ACCOUNT.check_each(faults, "allowed_account_ids", allowed_account_ids)
        check_tags(faults, "default_tags", default_tags)
        _check_public_login(faults, ecr_public_login, region)
        self._registries = _read_registries(faults, registries)
        self.region, self._alias, self._profile = region, alias, profile
        self._role_arn = role.role_arn if role else None
        self._ecr_public_login = ecr_public_login
        self._refuse_duplicate(faults, "aws")
        faults.settle()

        self.aws = AwsProvider(
            self,
            "aws",
            alias=alias,
            region=literal(region),
            profile=literal(profile),
            assume_role=[AwsProviderAssumeRole(**literal(vars(role)))] if role else None,
            allowed_account_ids=literal(allowed_account_ids),
            default_tags=[{"tags": literal(default_tags)}] if default_tags else None,
        )
        self._builder = Builder(self, self.aws if alias else None)
        self.resources = self._builder.resources
        self.cluster: Cluster | None = None
        if cluster is not None:
            self.connect(cluster)

    def connect(self, cluster: Cluster) -> None:
        """Point helm at a cluster. Its release and its pools then use these providers."""
        if cluster is self.cluster:
            return
        faults = Faults(self)
        if not isinstance(cluster, Cluster):
            summary, remedy = "cluster is not a Cluster", "Pass one, or Cluster.existing(...)."
            faults.add(INVALID_ARGUMENT, "cluster", summary, f"it is {cluster!r}", remedy)
        elif self.cluster is not None:
            summary, cause = "one helm provider reaches one cluster", "it is connected already"
            remedy = "Give the other cluster Providers of its own, with an alias."
            faults.add(CONFLICTING_ARGUMENTS, "cluster", summary, cause, remedy)
        else:
            self._refuse_duplicate(faults, "helm")
            self._check_region(faults, cluster)
        faults.settle()
        self.cluster, cluster.providers = cluster, self
        self._helm = helm_provider(
            self, self._connection(), alias=self._alias, registries=self._logins()
        )

    @property
    def helm(self) -> HelmProvider:
        self._connected()
        return self._helm

    @cached_property
    def kubernetes(self) -> TerraformProvider:
        """A hashicorp/kubernetes provider. The stack has one only once this is read."""
        faults = Faults(self)
        self._refuse_duplicate(faults, "kubernetes")
        faults.settle()
        return KubernetesProvider(self, self._connection(), alias=self._alias)

    def _connected(self) -> Cluster:
        if self.cluster is None:
            fault = NOT_CONNECTED.at(
                Place(construct=self.node.path, path="cluster"),
                "these providers reach no cluster",
                "they were given none",
                "Pass cluster, or call connect(cluster) first.",
            )
            raise ConfigurationError([fault])
        return self.cluster

    def _connection(self) -> dict[str, Any]:
        cluster = self._connected()
        return cluster_connection(
            name=cluster.live_name,
            endpoint=cluster.endpoint,
            certificate_authority_data=cluster.certificate_authority_data,
            region=self.region,
            profile=self._profile,
            role_arn=self._role_arn,
        )

    def _logins(self) -> list[dict[str, str]]:
        logins = [_public_ecr_login(self._builder)] if self._ecr_public_login else []
        for registry in self._registries:
            if registry.username and registry.password:
                logins.append(vars(registry))
            else:
                logins.append(_private_ecr_login(self._builder, registry.url))
        return logins

    def _find(self, kind: str, alias: str | None) -> TerraformProvider | None:
        providers = TerraformStack.of(self).all_providers()
        return next(
            (p for p in providers if p.terraform_resource_type == kind and p.alias == alias), None
        )

    def _refuse_duplicate(self, faults: Faults, kind: str) -> None:
        if other := self._find(kind, self._alias):
            which = f"the alias {self._alias}" if self._alias else "no alias"
            summary = f"the stack would have two {kind} providers with {which}"
            remedy = "Give these Providers an alias of their own."
            faults.add(DUPLICATE, "alias", summary, f"{other.node.path} is one", remedy)

    def _check_region(self, faults: Faults, cluster: Cluster) -> None:
        if TerraformStack.of(cluster) is not TerraformStack.of(self):
            return
        theirs = getattr(cluster.provider or self._find("aws", None), "region", None)
        if theirs and theirs != self.region and not is_token(theirs) and not is_token(self.region):
            faults.add(
                WRONG_REGION,
                "region",
                "the cluster is in another region than these providers",
                f"its aws provider is in {theirs}, not {self.region}",
                "Pass provider=providers.aws to its network, or to Cluster.existing.",
            )


def _read_role(
    faults: Faults, given: str | AssumeRole | Mapping[str, Any] | None
) -> AssumeRole | None:
    if given is None:
        return None
    if isinstance(given, Mapping) and "external_id" in given:
        summary, cause = "Helm could not assume the role", "aws eks get-token takes no external id"
        remedy = "Put role_arn and external_id in an AWS profile, and set profile instead."
        faults.add(INVALID_ARGUMENT, "assume_role.external_id", summary, cause, remedy)
        return None
    fields = {"role_arn": given} if isinstance(given, str) else given
    role = faults.structure(AssumeRole, fields, "assume_role")
    ROLE_ARN.check(faults, "assume_role", role.role_arn)
    return role


def _check_public_login(faults: Faults, wanted: bool, region: str) -> None:
    check_known(faults, "ecr_public_login", wanted)
    if wanted and str(region).startswith(_OTHER_PARTITIONS):
        summary = "there is no login to the public ECR from this partition"
        cause = f"its tokens come from {_PUBLIC_ECR_REGION}, where credentials of {region} fail"
        remedy = "Pull anonymously, or from a mirror."
        faults.add(CONFLICTING_ARGUMENTS, "ecr_public_login", summary, cause, remedy)


def _read_registries(
    faults: Faults, given: Sequence[Registry | Mapping[str, Any]]
) -> list[Registry]:
    check_known(faults, "registries", given)
    registries = []
    for at, value in items(faults, "registries", given):
        registry = faults.structure(Registry, value, at)
        _REGISTRY_URL.check(faults, f"{at}.url", registry.url)
        by_token = _PRIVATE_ECR.match(str(registry.url)) and registry == Registry(url=registry.url)
        if not by_token and not (registry.username and registry.password):
            summary, cause = "the login is incomplete", "only a private ECR needs no credentials"
            faults.add(MISSING_ARGUMENT, at, summary, cause, "Set both username and password.")
        if registry.password and not is_token(registry.password):
            summary, cause = "a password is written into the Terraform JSON", "it is plain text"
            remedy = "Pass a sensitive Terraform variable."
            faults.add(PLAIN_PASSWORD, f"{at}.password", summary, cause, remedy)
        registries.append(registry)
    return registries


def _public_ecr_login(builder: Builder) -> dict[str, str]:
    from cdktf_cdktf_provider_aws.data_aws_ecrpublic_authorization_token import (
        DataAwsEcrpublicAuthorizationToken,
    )

    token = builder.add(DataAwsEcrpublicAuthorizationToken, "", region=_PUBLIC_ECR_REGION)
    return {"url": _PUBLIC_ECR, "username": token.user_name, "password": token.password}


def _private_ecr_login(builder: Builder, url: str) -> dict[str, str]:
    from cdktf_cdktf_provider_aws.data_aws_ecr_authorization_token import (
        DataAwsEcrAuthorizationToken,
    )

    region = _PRIVATE_ECR.findall(url)[0]
    token = builder.add(DataAwsEcrAuthorizationToken, url.removeprefix("oci://"), region=region)
    return {"url": url, "username": token.user_name, "password": token.password}
