"""Who may use the cluster: its admins, and access entries with less than they have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._model.findings import (
    CONFLICTING_ARGUMENTS,
    INVALID_ARGUMENT,
    MISSING_ARGUMENT,
    NO_EFFECT,
    Code,
)
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._model.wording import did_you_mean
from karpenter_constructs._stack.argument_checks import (
    Distinct,
    distinct_addresses,
    known_items,
    text_format,
)
from karpenter_constructs._stack.names import principal_name

NO_ADMIN = Code("cluster/no-admin")
UNKNOWN_POLICY = Code("cluster/unknown-access-policy")

ADMIN_POLICY = "AmazonEKSClusterAdminPolicy"
# The access policies for people. EKS has more, for its own services.
_POLICIES = (
    "AmazonEKSViewPolicy",
    "AmazonEKSEditPolicy",
    "AmazonEKSAdminPolicy",
    "AmazonEKSAdminViewPolicy",
    ADMIN_POLICY,
)

_is_principal = text_format(
    "a role or user that EKS admits",
    r"arn:[\w-]+:iam::\d{12}:(root|(role(?!/aws-service-role/)|user)/[\w+=,.@/-]+)",
    "Write arn:<partition>:iam::<account>:role/<name> or user/<name>, with its path if it has "
    "one. Sessions, groups and service-linked roles do not work here.",
)
_is_policy = text_format(
    "an access policy's name",
    r"[A-Z][\w-]+",
    f"Write the name alone, without its ARN, such as {', '.join(_POLICIES[:2])} or {_POLICIES[2]}.",
)
_is_namespaces = text_format(
    "a namespace or a pattern of them",
    r"[a-z0-9*][a-z0-9*-]{0,62}",
    "Use at most 63 lower-case letters, digits and hyphens, as in shop or team-*.",
)
_is_group = text_format(
    "a group that EKS accepts",
    r"(?!system:)\S.*",
    "Name a group of your own RBAC bindings. EKS refuses those that begin with system:.",
)

Principal = Annotated[str, _is_principal]


@dataclass(frozen=True, kw_only=True)
class AccessEntry:
    """What one IAM role or user may do in the cluster. It has a policy, groups or both."""

    principal_arn: Principal
    """The ARN of the IAM role or user."""
    policy: Annotated[str, _is_policy] | None = None
    """The name of an EKS access policy, such as AmazonEKSViewPolicy or AmazonEKSEditPolicy."""
    namespaces: Distinct[Annotated[str, _is_namespaces]] | None = None
    """Where the policy applies, such as shop or team-*. By default, in the whole cluster."""
    groups: Distinct[Annotated[str, _is_group]] = ()
    """Kubernetes groups, for your own RBAC bindings to name."""


def check_access(
    admins: Sequence[str], entries: Mapping[str, AccessEntry], creator_admin: bool, at: Argument
) -> None:
    if not creator_admin and not admins and not any(map(_may_be_admin, entries.values())):
        at["creator_admin"].report(
            NO_ADMIN,
            "nobody could install Karpenter",
            "creator_admin is false, and admins is empty",
            "Put the role that runs Terraform into admins.",
        )
    arns = [arn for _, arn in known_items(admins, at)]
    distinct_addresses(at["admins"], arns, key=principal_name)
    distinct_addresses(at["access_entries"], entries)
    earlier = dict.fromkeys(() if is_token(admins) else admins, "admins")
    for name, entry in entries.items():
        place = at["access_entries"][name]
        _check_entry(entry, place)
        if other := earlier.get(entry.principal_arn):
            summary, cause = "EKS takes one access entry for a principal", f"{other} has it too"
            place["principal_arn"].report(CONFLICTING_ARGUMENTS, summary, cause, "Remove one.")
        earlier.setdefault(entry.principal_arn, name)


def _may_be_admin(entry: AccessEntry) -> bool:
    has_policy = entry.policy == ADMIN_POLICY or is_token(entry.policy)
    return bool(entry.groups) or (has_policy and not entry.namespaces)


def _check_entry(entry: AccessEntry, at: Argument) -> None:
    if entry.namespaces == []:
        remedy = "Name a namespace, or leave it out for the whole cluster."
        summary = "the policy would apply nowhere"
        at["namespaces"].report(INVALID_ARGUMENT, summary, "it is empty", remedy)
    elif entry.namespaces and not entry.policy:
        summary, cause = "namespaces limits nothing", "it is for a policy, and there is none"
        remedy = "Set policy. RBAC bindings decide where groups apply."
        at["policy"].report(MISSING_ARGUMENT, summary, cause, remedy)
    elif not entry.policy and not entry.groups:
        summary, cause = "the access entry allows nothing", "it has neither policy nor groups"
        at.report(NO_EFFECT, summary, cause, "Set one of them.")
    if entry.policy and not is_token(entry.policy) and entry.policy not in _POLICIES:
        at["policy"].report(
            UNKNOWN_POLICY,
            f"EKS may have no access policy {entry.policy}",
            "it is not one of the five policies that this library knows",
            did_you_mean(entry.policy, _POLICIES) or "Check its spelling.",
        )
