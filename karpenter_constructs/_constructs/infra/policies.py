"""The controller's policies as plain data: the table of grants, filled in for one cluster."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from karpenter_constructs._constructs.iam import Statement, document
from karpenter_constructs._constructs.infra.options import PolicyOptions
from karpenter_constructs._model.plain_data import map_texts
from karpenter_constructs._model.releases.grants import (
    OPTIONAL_GRANTS,
    PUBLIC_IMAGE_PARAMETERS,
    SPOT_ROLE,
    Grant,
    grants_for,
)
from karpenter_constructs._model.unknowns import TOKEN

MAIN = "nodes"
"""The policy that keeps the sub-module's name, and that adopts the sub-module's policy."""
USERS = "extra"


def controller_policies(
    options: PolicyOptions,
    where: Mapping[str, str],
    *,
    node_role_arn: str,
    queue_arn: str | None,
    queue_key_arn: str | None,
) -> dict[str, list[Statement]]:
    """Statements by policy. `where` holds the partition, region, account and cluster."""
    public_images = [PUBLIC_IMAGE_PARAMETERS.format_map(where)]
    supplied = {
        "{node_role_arn}": [node_role_arn],
        "{queue_arn}": [queue_arn] if queue_arn else [],
        "{queue_key}": [queue_key_arn] if queue_key_arn else [],
        "{image_parameters}": options.image_parameters or public_images,
        "{volume_keys}": options.volume_keys,
        "{spot_role}": [SPOT_ROLE.format_map(where)] if options.spot_role else [],
    }
    policies: dict[str, list[Statement]] = {}
    for grant in (*grants_for(options.release), *OPTIONAL_GRANTS):
        first = grant.resources[0]
        resources = supplied[first] if first in supplied else _fill(grant.resources, where)
        if resources:
            policies.setdefault(grant.policy, []).append(_statement(grant, resources, where))
    if options.statements:
        policies[USERS] = list(options.statements)
    if options.inline:
        # A role's inline policies share one limit, so a split would only add to their size.
        return {MAIN: [statement for policy in policies.values() for statement in policy]}
    return policies


def size_of(statements: Sequence[Statement]) -> int:
    """The characters that IAM counts. A token counts for none, so this is the least."""
    text = json.dumps(document(statements), ensure_ascii=False, default=lambda _: "")
    return len("".join(TOKEN.sub("", text).split()))


def _statement(grant: Grant, resources: Sequence[str], where: Mapping[str, str]) -> Statement:
    statement = {
        "Sid": grant.sid,
        "Effect": "Allow",
        "Action": list(grant.actions),
        "Resource": list(resources),
    }
    if grant.conditions:
        return statement | {"Condition": _fill(grant.conditions, where)}
    return statement


def _fill(template: Any, where: Mapping[str, str]) -> Any:
    return map_texts(template, lambda text: text.format_map(where))
