"""How the helm and kubernetes providers reach an EKS cluster."""

from collections.abc import Mapping, Sequence
from typing import Any

from constructs import Construct

from karpenter_constructs._constructs.expressions import literal
from karpenter_constructs._constructs.framework.core import Fn, TerraformProvider
from karpenter_constructs._constructs.framework.helm import HelmProvider, HelmProviderRegistries

KUBERNETES_REQUIREMENT = {"source": "hashicorp/kubernetes", "version": ">= 2.30, < 4"}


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
    logins = [HelmProviderRegistries(**literal(login)) for login in registries]
    return HelmProvider(
        scope, "helm", alias=alias, kubernetes=dict(connection), registries=logins or None
    )


class KubernetesProvider(TerraformProvider):
    """hashicorp/kubernetes, without its bindings."""

    def __init__(
        self, scope: Construct, connection: Mapping[str, Any], *, alias: str | None = None
    ) -> None:
        super().__init__(
            scope,
            "kubernetes",
            terraform_resource_type="kubernetes",
            terraform_provider_source=KUBERNETES_REQUIREMENT["source"],
            terraform_generator_metadata={
                "provider_name": "kubernetes",
                "provider_version_constraint": KUBERNETES_REQUIREMENT["version"],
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
