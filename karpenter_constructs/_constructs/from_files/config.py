"""The stack of a config file. Its constructs' ids are part of users' Terraform addresses."""

from karpenter_constructs._constructs.cluster.construct import build_cluster
from karpenter_constructs._constructs.framework.core import App, TerraformStack
from karpenter_constructs._constructs.from_files.backend import AnyBackend
from karpenter_constructs._constructs.from_files.stack import add_outputs, new_stack
from karpenter_constructs._constructs.infra.construct import build_infra
from karpenter_constructs._constructs.network.construct import build_network
from karpenter_constructs._constructs.pools.construct import build_pools
from karpenter_constructs._constructs.providers.construct import build_providers
from karpenter_constructs._constructs.release.construct import build_release
from karpenter_constructs._constructs.variables import declare_variable
from karpenter_constructs._stack.config.backends import settings_as_typed
from karpenter_constructs._stack.config.model import StackModel


def stack_of_config(app: App, model: StackModel) -> TerraformStack:
    """The model must have no errors."""
    stack = new_stack(app, model.settings.name)
    for name, block in model.variables.items():
        declare_variable(stack, name, block)
    for kind in model.settings.backend:
        AnyBackend(stack, kind, settings_as_typed(model.source.child("backend", kind)) or {})
    network = model.cluster.network
    cluster = build_cluster(
        stack,
        "cluster",
        model.cluster,
        build_network(stack, "network", network) if network else None,
    )
    build_providers(stack, "providers", model.providers, cluster)
    infra = release = None
    if model.release and model.release.infra:
        infra = build_infra(stack, "karpenter", model.release.infra, cluster)
        release = build_release(stack, "release", model.release, cluster, infra)
    build_pools(stack, "pools", model.pools, release, cluster)
    add_outputs(
        stack,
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
    return stack
