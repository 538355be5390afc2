"""The managed node group that the controller runs on, since it cannot run on nodes of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from karpenter_constructs._constructs.arguments.forms import POLICY_ARN, SUBNET_ID
from karpenter_constructs._constructs.arguments.types import read_structure
from karpenter_constructs._constructs.arguments.values import check_range, entries
from karpenter_constructs._constructs.cluster.machines import check_release, choose_ami_type
from karpenter_constructs._constructs.cluster.site import ClusterSite
from karpenter_constructs._constructs.cluster.taints import EFFECTS, KEY, VALUE, read_taints
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.aws import (
    EksNodeGroup,
    IamRole,
    LaunchTemplate,
    LaunchTemplateTagSpecifications,
)
from karpenter_constructs._constructs.framework.core import (
    ITerraformDependable,
    Op,
    TerraformResource,
    TerraformResourceLifecycle,
    Token,
)
from karpenter_constructs._constructs.iam import allow_ipv6_cni
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS
from karpenter_constructs._model.objects.scheduling import Taint
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.unknowns import is_token

CONTROLLER_LABEL = {"karpenter.sh/controller": "true"}

_AT = "controller_nodes"
_LARGEST_GROUP = 449  # EKS's quota is 450, and an update takes one more.


@dataclass(frozen=True, kw_only=True)
class ControllerNodes:
    """The on-demand nodes that run Karpenter and CoreDNS.

    Args:
        size: How many nodes. Each replica of the controller needs one of its own.
        instance_types: Their types, in order of preference and of one architecture.
        ami_type: An AMI type of EKS. By default, Bottlerocket for the types' architecture.
        release_version: The AMI's release. By default, the newest when the group is made or
            Kubernetes is upgraded.
        labels: More labels for the nodes.
        taints: Keep other pods off the nodes. CoreDNS and the controller tolerate them.
        subnet_ids: Where they run. By default, the private subnets as they were at the start.
        additional_policies: The ARNs of more policies for their role, each under a name.
    """

    size: int = 2
    instance_types: Sequence[str] = ("m5.large",)
    ami_type: str | None = None
    release_version: str | None = None
    labels: Mapping[str, str] | None = None
    taints: Sequence[Taint | Mapping[str, Any]] = ()
    subnet_ids: Sequence[str] | None = None
    additional_policies: Mapping[str, str] | None = None


class ControllerGroup:
    """Checks a ControllerNodes at once, and builds it when asked."""

    def __init__(
        self,
        faults: Faults,
        given: ControllerNodes | Mapping[str, Any] | None,
        kubernetes: Minor | None,
        ip_family: str,
    ) -> None:
        nodes = self._nodes = read_structure(faults, ControllerNodes, given or {}, _AT)
        self._ipv6 = ip_family == "ipv6"
        self.size = nodes.size
        self.taints = read_taints(faults, f"{_AT}.taints", nodes.taints)
        self._ami_type = choose_ami_type(
            faults, nodes.instance_types, nodes.ami_type, kubernetes, ip_family
        )
        check_range(faults, f"{_AT}.size", nodes.size, 1, _LARGEST_GROUP)
        check_release(faults, nodes.release_version, self._ami_type, kubernetes)
        SUBNET_ID.check_each(faults, f"{_AT}.subnet_ids", nodes.subnet_ids)
        for name, arn in entries(faults, f"{_AT}.additional_policies", nodes.additional_policies):
            POLICY_ARN.check(faults, f"{_AT}.additional_policies.{name}", arn)
        for key, value in entries(faults, f"{_AT}.labels", nodes.labels):
            _check_label(faults, key, value)

    def add_role(self, site: ClusterSite) -> tuple[IamRole, list[TerraformResource]]:
        """The nodes' role, and the grants that they need in order to join."""
        role = site.add_role(_AT, "system", "ec2", ["sts:AssumeRole"])
        policies = {
            "worker": site.aws_policy("AmazonEKSWorkerNodePolicy"),
            "registry": site.aws_policy("AmazonEC2ContainerRegistryReadOnly"),
            **({} if self._ipv6 else {"cni": site.aws_policy("AmazonEKS_CNI_Policy")}),
            **{f"extra_{k}": arn for k, arn in (self._nodes.additional_policies or {}).items()},
        }
        grants = [site.attach(f"{_AT}_{name}", role, arn) for name, arn in policies.items()]
        if self._ipv6:
            name = f"{_AT}_cni_ipv6"
            grants.append(
                allow_ipv6_cni(site.builder, name, role=role.name, partition=site.partition)
            )
        return role, grants

    def add_group(
        self,
        site: ClusterSite,
        *,
        cluster_name: str,
        kubernetes_version: str,
        role_arn: str,
        subnet_ids: Sequence[str],
        security_group_id: str,
        after: list[ITerraformDependable],
    ) -> TerraformResource:

        nodes = self._nodes
        tags = site.tags.plus(_AT, {"Name": f"{site.name}-controller"})
        template = site.builder.add(
            LaunchTemplate,
            _AT,
            name_prefix=site.name_prefix("controller"),
            update_default_version=True,
            vpc_security_group_ids=[security_group_id],
            # With one hop, pods cannot borrow the node's role.
            metadata_options={
                "http_endpoint": "enabled",
                "http_tokens": "required",
                "http_put_response_hop_limit": 1,
            },
            tag_specifications=[
                LaunchTemplateTagSpecifications(resource_type=kind, tags=tags)
                for kind in ("instance", "network-interface", "volume")
            ],
            tags=site.tags.shared,
        )
        largest = Token.as_number(Op.add(nodes.size, 1)) if is_token(nodes.size) else nodes.size + 1
        taints = [
            {"key": t.key, "value": t.value, "effect": EFFECTS[t.effect]} for t in self.taints
        ]
        return site.builder.add(
            EksNodeGroup,
            _AT,
            cluster_name=cluster_name,
            node_group_name_prefix=site.name_prefix("controller"),
            version=kubernetes_version,
            node_role_arn=role_arn,
            subnet_ids=nodes.subnet_ids or subnet_ids,
            ami_type=self._ami_type,
            release_version=nodes.release_version,
            instance_types=nodes.instance_types,
            capacity_type="ON_DEMAND",
            scaling_config={
                "min_size": nodes.size,
                "desired_size": nodes.size,
                "max_size": largest,
            },
            update_config={"max_unavailable_percentage": 33},
            launch_template={
                "id": template.id,
                "version": template.get_string_attribute("latest_version"),
            },
            labels={**(nodes.labels or {}), **CONTROLLER_LABEL},
            taint=taints or None,
            tags=tags,
            depends_on=after,
            # New nodes come before the old go, and a new zone is no reason for new nodes.
            lifecycle=TerraformResourceLifecycle(
                create_before_destroy=True,
                ignore_changes=None if nodes.subnet_ids else ["subnet_ids"],
            ),
        )


def _check_label(faults: Faults, key: str, value: str) -> None:
    at = f"{_AT}.labels.{key}"
    KEY.check(faults, at, key)
    VALUE.check(faults, at, value)
    if key == "karpenter.sh/nodepool" or CONTROLLER_LABEL.get(key, value) != value:
        summary = "the controller would not run on its own nodes"
        faults.add(
            CONFLICTING_ARGUMENTS, at, summary, "it chooses them by this label", "Remove it."
        )
