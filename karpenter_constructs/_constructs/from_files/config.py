"""The stack of a config file. Its constructs' ids are part of users' Terraform addresses."""

from dataclasses import replace
from typing import Any, NoReturn

from cdktf import TerraformBackend, TerraformStack

from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.faults import CONFLICTING_ARGUMENTS
from karpenter_constructs._constructs.from_files import keywords
from karpenter_constructs._constructs.from_files.places import in_config
from karpenter_constructs._constructs.from_files.sections import forms_of, read_sections
from karpenter_constructs._constructs.from_files.stack import add_outputs, new_stack
from karpenter_constructs._constructs.infra import KarpenterInfra
from karpenter_constructs._constructs.network import ClusterNetwork
from karpenter_constructs._constructs.pools import KarpenterNodePools
from karpenter_constructs._constructs.providers import Providers
from karpenter_constructs._constructs.release import KarpenterRelease
from karpenter_constructs._constructs.stacks import record_of
from karpenter_constructs._constructs.variables import declare_variable, with_tokens
from karpenter_constructs._formats.config import Config
from karpenter_constructs._formats.source import text_of
from karpenter_constructs._model.findings import ConfigurationError


class _Backend(TerraformBackend):
    """Any backend, with its settings as the user wrote them."""

    def get_remote_state_data_source(self, *_: Any) -> NoReturn:
        raise TypeError("The app of a config file has no other stack to read this one.")


def stack_of_config(config: Config, outdir: str | None) -> TerraformStack:
    """Errors, and the stack's warnings, name the lines of the file."""
    stack = new_stack(outdir, config.settings.name, config.settings.ignore)
    try:
        _declare(stack, config)
        _Assembly(stack, config).build()
    except ConfigurationError as error:
        raise ConfigurationError(in_config(f, config.source) for f in error.findings) from None
    record = record_of(stack)
    record.warnings = [in_config(warning, config.source) for warning in record.warnings]
    return stack


def _declare(stack: TerraformStack, config: Config) -> None:
    for name, variable in config.variables.items():
        block = variable.given()
        if variable.type == "string" and isinstance(variable.default, int | float):
            block["default"] = text_of(
                variable.default, config.source, ("variables", name, "default")
            )
        declare_variable(stack, name, block)
    for kind, settings in config.settings.backend.items():
        backend = _Backend(stack, "backend", kind)
        for key, value in (settings or {}).items():
            backend.add_override(key, value)


class _Assembly:
    def __init__(self, stack: TerraformStack, config: Config) -> None:
        self._stack, self._config = stack, config
        self._forms, self._sections = forms_of(config), read_sections(stack, config)
        top = {"name", "region", "kubernetes_version", "tags", "substitute"}
        self._top = with_tokens(stack, {key: getattr(config.settings, key) for key in top})

    def build(self) -> None:
        cluster = self._cluster(self._network())
        region = self._top["region"]
        Providers(self._stack, "providers", region=region, cluster=cluster, **self._sections["aws"])
        release = self._release(cluster)
        self._pools(cluster, release)
        infra = release.infra if release else None
        add_outputs(
            self._stack,
            {
                "cluster_name": (cluster.live_name, "The cluster's name"),
                "cluster_endpoint": (cluster.endpoint, "The address of the cluster's API"),
                "cluster_certificate_authority_data": (
                    cluster.certificate_authority_data,
                    "The cluster's certificate authority, in base64",
                ),
                "iam_role_arn": (infra and infra.iam_role_arn, "The controller's role"),
                "queue_name": (infra and infra.queue_name, "The interruption queue"),
                "node_iam_role_name": (infra and infra.node_iam_role_name, "The nodes' role"),
                "node_iam_role_arn": (infra and infra.node_iam_role_arn, "The ARN of that role"),
            },
        )

    def _tagged(self, section: str) -> dict[str, Any]:
        arguments = self._sections[section]
        return {**arguments, "tags": {**self._top["tags"], **arguments.get("tags", {})}}

    def _network(self) -> ClusterNetwork | None:
        name = self._top["name"]
        if self._forms["network"] is keywords.NETWORK:
            return ClusterNetwork(
                self._stack, "network", cluster_name=name, **self._tagged("network")
            )
        if arguments := self._sections["network"]:
            return ClusterNetwork.existing(self._stack, "network", cluster_name=name, **arguments)
        return None

    def _cluster(self, network: ClusterNetwork | None) -> Cluster:
        given = {key: self._top[key] for key in ("name", "kubernetes_version")}
        given["network"] = network
        if self._forms["cluster"] is keywords.CLUSTER:
            return Cluster(self._stack, "cluster", **given | self._tagged("cluster"))
        return Cluster.existing(self._stack, "cluster", **given | self._sections["cluster"])

    def _release(self, cluster: Cluster) -> KarpenterRelease | None:
        version = self._config.settings.karpenter_version
        if self._forms["release"] is keywords.EXISTING_RELEASE:
            self._refuse_unused_infra()
            return None
        arguments = {"cluster": cluster, "karpenter_version": version, **self._tagged("karpenter")}
        infra = KarpenterInfra(self._stack, "karpenter", **arguments)
        return KarpenterRelease(
            self._stack, "release", cluster=cluster, infra=infra, **self._sections["release"]
        )

    def _refuse_unused_infra(self) -> None:
        if self._sections["karpenter"]:
            fault = CONFLICTING_ARGUMENTS.at(
                self._config.source.place("karpenter"),
                "karpenter would not be used",
                "a release that exists has its roles and its queue already",
                "Remove it, and name the nodes' role in release.node_role.",
            )
            raise ConfigurationError([fault])

    def _pools(self, cluster: Cluster, release: KarpenterRelease | None) -> None:
        config, settings = self._config, self._config.settings
        maps: dict[str, Any] = {
            key: replace(source, data=with_tokens(self._stack, source.data))
            for key in ("node_pools", "provisioners", "context")
            if (source := config.pool_map(key))
        }
        KarpenterNodePools(
            self._stack,
            "pools",
            release=release,
            cluster=cluster,
            karpenter_version=None if release else settings.karpenter_version,
            manifests=config.manifest_paths,
            substitute=self._top["substitute"],
            tags=self._top["tags"],
            delivery=settings.delivery,
            deletion_policy=settings.deletion_policy,
            take_over=settings.take_over,
            argocd=self._sections["argocd"] or None,
            **maps,
            **self._sections["pool_release"],
            **({} if release else self._sections["release"]),
        )
