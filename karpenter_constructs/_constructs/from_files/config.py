"""The stack of a config file. Its constructs' ids are part of users' Terraform addresses."""

from typing import Any

from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.framework.core import App, TerraformStack
from karpenter_constructs._constructs.from_files.backend import AnyBackend
from karpenter_constructs._constructs.from_files.keywords import POOL_MAPS
from karpenter_constructs._constructs.from_files.places import in_config
from karpenter_constructs._constructs.from_files.pools import PoolsOfFile
from karpenter_constructs._constructs.from_files.sections import read_arguments, refers_to_existing
from karpenter_constructs._constructs.from_files.stack import add_outputs, new_stack
from karpenter_constructs._constructs.infra import KarpenterInfra
from karpenter_constructs._constructs.network import ClusterNetwork
from karpenter_constructs._constructs.pools.gathering import FromFile
from karpenter_constructs._constructs.providers import Providers
from karpenter_constructs._constructs.release import KarpenterRelease
from karpenter_constructs._constructs.stacks import record_of
from karpenter_constructs._constructs.variables import declare_variable
from karpenter_constructs._formats.backends import settings_as_typed
from karpenter_constructs._formats.config import Config
from karpenter_constructs._formats.substitution import values_of_variables
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS
from karpenter_constructs._model.findings import ConfigurationError


def stack_of_config(app: App, config: Config) -> TerraformStack:
    """Errors, and the stack's warnings, name the lines of the file."""
    stack = new_stack(app, config.settings.name)
    for name, variable in config.variables.items():
        declare_variable(stack, name, variable.block(config.source.child("variables", name)))
    for kind in config.settings.backend:
        AnyBackend(stack, kind, settings_as_typed(config.source.child("backend", kind)) or {})
    try:
        _Assembly(stack, config).build()
    except ConfigurationError as error:
        raise ConfigurationError(in_config(f, config.source) for f in error.findings) from None
    record = record_of(stack)
    record.warnings = [in_config(warning, config.source) for warning in record.warnings]
    return stack


class _Assembly:
    def __init__(self, stack: TerraformStack, config: Config) -> None:
        self._stack, self._config = stack, config
        self._given = read_arguments(stack, config)

    def build(self) -> None:
        cluster = self._cluster(self._network())
        region = self._given["region"]
        Providers(self._stack, "providers", region=region, cluster=cluster, **self._given["aws"])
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
        arguments = self._given[section]
        return {**arguments, "tags": {**self._given["tags"], **arguments.get("tags", {})}}

    def _network(self) -> ClusterNetwork | None:
        name = self._given["name"]
        if not refers_to_existing(self._config, "network"):
            return ClusterNetwork(
                self._stack, "network", cluster_name=name, **self._tagged("network")
            )
        if arguments := self._given["network"]:
            return ClusterNetwork.existing(self._stack, "network", cluster_name=name, **arguments)
        return None

    def _cluster(self, network: ClusterNetwork | None) -> Cluster:
        given = {key: self._given[key] for key in ("name", "kubernetes_version")}
        given["network"] = network
        if not refers_to_existing(self._config, "cluster"):
            return Cluster(self._stack, "cluster", **given | self._tagged("cluster"))
        return Cluster.existing(self._stack, "cluster", **given | self._given["cluster"])

    def _release(self, cluster: Cluster) -> KarpenterRelease | None:
        version = self._config.settings.karpenter_version
        if refers_to_existing(self._config, "release"):
            self._refuse_unused_infra()
            return None
        arguments = {"cluster": cluster, "karpenter_version": version, **self._tagged("karpenter")}
        infra = KarpenterInfra(self._stack, "karpenter", **arguments)
        return KarpenterRelease(
            self._stack, "release", cluster=cluster, infra=infra, **self._given["release"]
        )

    def _refuse_unused_infra(self) -> None:
        if self._given["karpenter"]:
            fault = CONFLICTING_ARGUMENTS.at(
                self._config.source.place("karpenter"),
                "karpenter would not be used",
                "a release that exists has its roles and its queue already",
                "Remove it, and name the nodes' role in release.node_role.",
            )
            raise ConfigurationError([fault])

    def _pools(self, cluster: Cluster, release: KarpenterRelease | None) -> None:
        settings = self._config.settings
        maps = {key: self._given[key] for key in POOL_MAPS if self._given[key]}
        types = {name: declared.type for name, declared in self._config.variables.items()}
        PoolsOfFile(
            self._stack,
            FromFile(maps=maps),
            release=release,
            cluster=cluster,
            karpenter_version=None if release else settings.karpenter_version,
            manifests=self._config.manifest_paths,
            substitute=values_of_variables(types) | self._given["substitute"],
            tags=self._given["tags"] if "node_pools" in maps else None,
            delivery=settings.delivery,
            deletion_policy=settings.deletion_policy,
            take_over=settings.take_over,
            argocd=self._given["argocd"] or None,
            **self._given["pool_release"],
            **({} if release else self._given["release"]),
        )
