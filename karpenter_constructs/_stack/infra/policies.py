"""The policies as plain data: the table of IAM permissions, filled in for one cluster."""

from collections.abc import Mapping, Sequence
from typing import Any

from karpenter_constructs._model.plain_data import map_texts
from karpenter_constructs._model.releases.permissions import (
    OPTIONAL_PERMISSIONS,
    PUBLIC_IMAGE_PARAMETERS,
    SPOT_ROLE,
    Permission,
    permissions_for,
)
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._stack.infra.props import InfraProps
from karpenter_constructs._stack.statements import Statement

MAIN = "nodes"
"""The policy that keeps the sub-module's name, and that adopts the sub-module's policy."""
USERS = "extra"

QUEUE_STATEMENTS: tuple[Statement, ...] = (
    {
        "Sid": "SqsWrite",
        "Effect": "Allow",
        "Principal": {"Service": ["events.amazonaws.com", "sqs.amazonaws.com"]},
        "Action": "sqs:SendMessage",
    },
    {
        "Sid": "DenyHTTP",
        "Effect": "Deny",
        "Principal": "*",
        "Action": "sqs:*",
        "Condition": {"Bool": {"aws:SecureTransport": "false"}},
    },
)


def controller_policies(
    props: InfraProps,
    release: Minor | None,
    users_statements: Sequence[Statement],
    where: Mapping[str, str],
    *,
    node_role_arns: Sequence[str],
    queue_arn: str | None,
    queue_key_arn: str | None,
) -> dict[str, list[Statement]]:
    """Statements by policy. `where` holds the partition, region, account and cluster."""
    public_images = [PUBLIC_IMAGE_PARAMETERS.format_map(where)]
    spot_role = [SPOT_ROLE.format_map(where)]
    supplied = {
        "{node_role_arn}": node_role_arns,
        "{queue_arn}": [queue_arn] if queue_arn else [],
        "{queue_key}": [queue_key_arn] if queue_key_arn else [],
        "{image_parameters}": props.ami_id_ssm_parameter_arns or public_images,
        "{volume_keys}": props.ebs_kms_key_arns,
        "{spot_role}": spot_role if props.allow_spot_service_linked_role else [],
    }
    policies: dict[str, list[Statement]] = {}
    for permission in (*permissions_for(release), *OPTIONAL_PERMISSIONS):
        first = permission.resources[0]
        resources = supplied[first] if first in supplied else _fill(permission.resources, where)
        if resources:
            policies.setdefault(permission.policy, []).append(
                _statement(permission, resources, where)
            )
    if users_statements:
        policies[USERS] = list(users_statements)
    if props.enable_inline_policy:
        # A role's inline policies share one limit, so a split would only add to their size.
        return {MAIN: [statement for policy in policies.values() for statement in policy]}
    return policies


def _statement(
    permission: Permission, resources: Sequence[str], where: Mapping[str, str]
) -> Statement:
    statement = {
        "Sid": permission.sid,
        "Effect": "Allow",
        "Action": list(permission.actions),
        "Resource": list(resources),
    }
    if permission.conditions:
        return statement | {"Condition": _fill(permission.conditions, where)}
    return statement


def _fill(template: Any, where: Mapping[str, str]) -> Any:
    return map_texts(template, lambda text: text.format_map(where))
