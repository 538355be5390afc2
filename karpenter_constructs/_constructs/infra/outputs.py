"""The sub-module's outputs and the raw resources. Each is None where it was not made.

They are read on demand, since every attribute of a resource is a trip to Node.
"""

from typing import TYPE_CHECKING

from karpenter_constructs._constructs.infra.node import Nodes
from karpenter_constructs._constructs.infra.queue import Interruptions

if TYPE_CHECKING:
    from karpenter_constructs._constructs.framework.aws import (
        CloudwatchEventRule,
        IamInstanceProfile,
        IamRole,
        SqsQueue,
    )


class Outputs:
    _controller_role: "IamRole | None" = None
    _nodes: Nodes
    _windows_nodes: Nodes | None = None
    _interruptions: Interruptions | None = None

    @property
    def iam_role(self) -> "IamRole | None":
        """The controller's role."""
        return self._controller_role

    @property
    def iam_role_name(self) -> str | None:
        return self.iam_role.name if self.iam_role else None

    @property
    def iam_role_arn(self) -> str | None:
        return self.iam_role.arn if self.iam_role else None

    @property
    def iam_role_unique_id(self) -> str | None:
        return self.iam_role.unique_id if self.iam_role else None

    @property
    def queue(self) -> "SqsQueue | None":
        return self._interruptions.queue if self._interruptions else None

    @property
    def queue_arn(self) -> str | None:
        return self.queue.arn if self.queue else None

    @property
    def queue_name(self) -> str | None:
        return self.queue.name if self.queue else None

    @property
    def queue_url(self) -> str | None:
        return self.queue.url if self.queue else None

    @property
    def event_rules(self) -> "dict[str, CloudwatchEventRule]":
        """The rules, under the sub-module's keys, such as `spot_interrupt`."""
        return dict(self._interruptions.rules) if self._interruptions else {}

    @property
    def node_iam_role(self) -> "IamRole | None":
        return self._nodes.role

    @property
    def node_iam_role_name(self) -> str | None:
        """The name of the nodes' role, whether it is made here or exists."""
        return self._nodes.role_name

    @property
    def node_iam_role_arn(self) -> str | None:
        return self._nodes.role_arn

    @property
    def node_iam_role_unique_id(self) -> str | None:
        return self.node_iam_role.unique_id if self.node_iam_role else None

    @property
    def node_access_entry_arn(self) -> str | None:
        entry = self._nodes.access_entry
        return entry.access_entry_arn if entry else None

    @property
    def instance_profile(self) -> "IamInstanceProfile | None":
        return self._nodes.instance_profile

    @property
    def instance_profile_arn(self) -> str | None:
        return self.instance_profile.arn if self.instance_profile else None

    @property
    def instance_profile_id(self) -> str | None:
        return self.instance_profile.id if self.instance_profile else None

    @property
    def instance_profile_name(self) -> str | None:
        return self.instance_profile.name if self.instance_profile else None

    @property
    def instance_profile_unique(self) -> str | None:
        return self.instance_profile.unique_id if self.instance_profile else None

    @property
    def windows_node_iam_role_name(self) -> str | None:
        """The role of Windows nodes, where the cluster has `windows`."""
        return self._windows_nodes.role_name if self._windows_nodes else None

    @property
    def windows_node_iam_role_arn(self) -> str | None:
        return self._windows_nodes.role_arn if self._windows_nodes else None

    @property
    def windows_instance_profile_name(self) -> str | None:
        profile = self._windows_nodes.instance_profile if self._windows_nodes else None
        return profile.name if profile else None
