"""Providers: aws, and helm and kubernetes as they reach one cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from constructs import Construct

from karpenter_constructs._constructs.arguments.forms import REGION, ROLE_ARN, Form
from karpenter_constructs._constructs.arguments.types import read_structure, require_types
from karpenter_constructs._constructs.arguments.values import check_known
from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.expressions import literal
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.aws import AwsProvider, AwsProviderAssumeRole
from karpenter_constructs._constructs.framework.core import TerraformProvider
from karpenter_constructs._constructs.framework.helm import HelmProvider
from karpenter_constructs._constructs.neighbours import find_provider, in_same_stack
from karpenter_constructs._constructs.providers.connection import (
    KubernetesProvider,
    cluster_connection,
    helm_provider,
)
from karpenter_constructs._constructs.providers.logins import (
    Registry,
    add_logins,
    check_public_login,
    read_registries,
)
from karpenter_constructs._constructs.tags import check_default_tags
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS, INVALID_ARGUMENT
from karpenter_constructs._model.findings import Code, ConfigurationError, Place
from karpenter_constructs._model.unknowns import is_token

DUPLICATE = Code("providers/duplicate")
NOT_CONNECTED = Code("providers/not-connected")
WRONG_REGION = Code("providers/wrong-region")

_ALIAS = Form("an alias", r"[A-Za-z][\w-]*", "Use letters, digits, hyphens and underscores.")
_ACCOUNT = Form("an account's id", r"\d{12}", "Write its 12 digits as text, in quotes.")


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

    aws: AwsProvider
    region: str
    cluster: Cluster | None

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
        arguments = dict(locals())
        super().__init__(scope, id)
        faults = Faults(self)
        require_types(faults, Providers.__init__.__annotations__, arguments)
        REGION.check(faults, "region", region)
        check_known(faults, "alias", alias)
        _ALIAS.check_given(faults, "alias", alias)
        role = _read_role(faults, assume_role)
        _ACCOUNT.check_each(faults, "allowed_account_ids", allowed_account_ids)
        # A cluster that names no provider makes its roles with the stack's default one.
        near = in_same_stack(self, cluster)
        makes_roles = bool(near and near.controller_node_role_arn and not (alias or near.provider))
        check_default_tags(faults, default_tags, in_iam=makes_roles)
        check_public_login(faults, ecr_public_login, region)
        self._registries = read_registries(faults, registries)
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
        self.cluster = None
        if cluster is not None:
            self.connect(cluster)

    def connect(self, cluster: Cluster) -> None:
        """Point helm at a cluster. Its release and its pools then use these providers."""
        faults = Faults(self)
        require_types(faults, {"cluster": Cluster}, {"cluster": cluster})
        if cluster is self.cluster:
            return
        if self.cluster is not None:
            summary, cause = "one helm provider reaches one cluster", "it is connected already"
            remedy = "Give the other cluster Providers of its own, with an alias."
            faults.add(CONFLICTING_ARGUMENTS, "cluster", summary, cause, remedy)
        else:
            self._refuse_duplicate(faults, "helm")
            self._check_region(faults, cluster)
        faults.settle()
        self.cluster, cluster._providers = cluster, self
        logins = add_logins(self._builder, self._ecr_public_login, self._registries)
        self._helm = helm_provider(self, self._connection(), alias=self._alias, registries=logins)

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

    def _refuse_duplicate(self, faults: Faults, kind: str) -> None:
        if other := find_provider(self, kind, self._alias):
            which = f"the alias {self._alias}" if self._alias else "no alias"
            summary = f"the stack would have two {kind} providers with {which}"
            remedy = "Give these Providers an alias of their own."
            faults.add(DUPLICATE, "alias", summary, f"{other.node.path} is one", remedy)

    def _check_region(self, faults: Faults, cluster: Cluster) -> None:
        if not in_same_stack(self, cluster):
            return
        theirs = getattr(cluster.provider or find_provider(self, "aws"), "region", None)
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
    role = read_structure(faults, AssumeRole, fields, "assume_role")
    ROLE_ARN.check(faults, "assume_role", role.role_arn)
    return role
