"""How KarpenterInfra fits with the cluster and with the rest of the stack."""

import re
from dataclasses import replace

from constructs import Construct

from karpenter_constructs._constructs.arguments.values import agreed
from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.infra.options import Options
from karpenter_constructs._constructs.neighbours import claim_name, spelt
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.unknowns import is_token

SECOND_ACCESS_ENTRY = Code("karpenter/second-access-entry")

_NODE_GROUP_ROLE = re.compile(r"\baws_eks_node_group\.[^}]+\.node_role_arn\}")


def wire_to_cluster(faults: Faults, options: Options, cluster: Cluster) -> Options:
    """Fill in what the cluster knows."""
    trust, node = options.trust, options.node
    if trust.irsa and not trust.oidc_provider_arn:
        trust = replace(trust, oidc_provider_arn=cluster.oidc_provider_arn)
    if cluster.isolated:
        # The controller cannot reach IAM, to make profiles itself.
        node = replace(node, instance_profile=True)
    if node.ip_family == "ipv4":
        node = replace(node, ip_family=cluster.ip_family)
    elif node.ip_family == "ipv6" and cluster.ip_family != "ipv6":
        summary, cause = "the nodes would get the wrong CNI policy", "the cluster is IPv4"
        remedy = "Leave cluster_ip_family out, and set ip_family on the cluster."
        faults.add(CONFLICTING_ARGUMENTS, "cluster_ip_family", summary, cause, remedy)
    name = agreed(faults, "cluster_name", options.cluster_name, "the cluster", cluster.name)
    return replace(options, cluster_name=name or "", trust=trust, node=node)


def check_access_entry(
    faults: Faults, scope: Construct, options: Options, cluster: Cluster | None
) -> None:
    node = options.node
    if node.role.create or not node.access_entry or not is_token(node.role_arn):
        return
    role = spelt(scope, node.role_arn or "")
    controller_nodes = cluster.controller_node_role_arn if cluster else None
    if _NODE_GROUP_ROLE.search(role) or role == spelt(scope, controller_nodes or ""):
        faults.add(
            SECOND_ACCESS_ENTRY,
            "node_iam_role_arn",
            "the node role would get a second access entry",
            "it is a managed node group's role, and EKS gives it one",
            "Set create_access_entry=False.",
        )


def claim_names(faults: Faults, builder: Builder, options: Options, provider: object) -> None:
    """Names that the provider completes are unique anyway."""
    controller, node, policy = options.controller, options.node.role, options.policy
    has_policy = controller.create and not policy.inline
    for argument, is_exact, scope, name in (
        ("iam_role", controller.create and not controller.use_name_prefix, "role", controller.name),
        ("node_iam_role", node.create and not node.use_name_prefix, "role", node.name),
        ("iam_policy", has_policy and not policy.use_name_prefix, "policy", policy.name),
        ("queue", options.queue.create, ("queue", options.region), options.queue.name),
    ):
        if is_exact:
            key = (provider, scope, name or options.default_name)
            claim_name(faults, builder, f"{argument}_name", key, f"Choose another {argument}_name.")
