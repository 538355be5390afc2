"""What only a plan can tell of a cluster that exists. Each fails it before anything is made."""

from collections.abc import Collection, Mapping

from karpenter_constructs._constructs.cluster.lookups import Lookups
from karpenter_constructs._constructs.framework.core import (
    Fn,
    Op,
    Precondition,
    TerraformResourceLifecycle,
    Token,
)
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._stack.infra.props import InfraProps
from karpenter_constructs._stack.infra.rules import SECOND_ACCESS_ENTRY

_NO_ACCESS_ENTRIES = (
    "The cluster takes no access entries. Set its authentication mode to API_AND_CONFIG_MAP, or "
    "set create_access_entry to false and put the nodes' role into aws-auth."
)
_ENTRY_EXISTS = (
    "node_iam_role_arn is the role of a managed node group, and EKS gives that an access entry. "
    "Set create_access_entry to false. But if this stack holds the entry already, keep it, and "
    f"ignore {SECOND_ACCESS_ENTRY.name}."
)


class Preconditions:
    """They go on the resources. On the data source they would defer its read to apply time."""

    def __init__(
        self, props: InfraProps, lookups: Lookups | None, ignored: Collection[str]
    ) -> None:
        self._props, self._lookups, self._ignored = props, lookups, ignored

    def of_role(self) -> TerraformResourceLifecycle | None:
        """The CNI's policy follows the IP family, and is chosen before that can be looked up."""
        family = self._props.cluster_ip_family
        if not self._lookups or not self._props.node_iam_role_attach_cni_policy:
            return None
        message = f"The cluster's IP family is not {family}. Set ip_family on the cluster."
        return _requiring({message: Op.eq(self._lookups.ip_family, family)})

    def of_access_entry(self, existing_role: str | None) -> TerraformResourceLifecycle | None:
        if not self._lookups:
            return None
        conditions = {_NO_ACCESS_ENTRIES: Op.neq(self._lookups.authentication_mode, "CONFIG_MAP")}
        if existing_role and self._may_be_a_second_entry():
            taken = Fn.contains(self._lookups.node_group_role_names, existing_role)
            conditions[_ENTRY_EXISTS] = Op.not_(taken)
        return _requiring(conditions)

    def _may_be_a_second_entry(self) -> bool:
        props = self._props
        can_list_groups = not is_token(props.cluster_name)
        is_ignored = SECOND_ACCESS_ENTRY.name in self._ignored
        return can_list_groups and not props.adopt_from and not is_ignored


def _requiring(conditions: Mapping[str, object]) -> TerraformResourceLifecycle:
    return TerraformResourceLifecycle(
        precondition=[
            Precondition(condition=Token.as_string(condition), error_message=message)
            for message, condition in conditions.items()
        ]
    )
