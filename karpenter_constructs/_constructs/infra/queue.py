"""The interruption queue, and the rules that feed it."""

import json
import re
from dataclasses import dataclass

from karpenter_constructs._constructs.framework.aws import (
    CloudwatchEventRule,
    CloudwatchEventTarget,
    SqsQueue,
    SqsQueuePolicy,
)
from karpenter_constructs._constructs.iam import Statement, document
from karpenter_constructs._constructs.infra import limits
from karpenter_constructs._constructs.infra.site import InfraSite
from karpenter_constructs._constructs.tags import Tags
from karpenter_constructs._model.releases.events import EVENTS

# A Spot instance is gone two minutes after its warning, so older messages are of no use.
_RETENTION_SECONDS = 300

OWN_STATEMENTS: tuple[Statement, ...] = (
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


@dataclass(frozen=True)
class Interruptions:
    queue: SqsQueue
    arn: str
    policy: SqsQueuePolicy
    rules: dict[str, CloudwatchEventRule]


def add_interruptions(site: InfraSite) -> Interruptions:
    options, region = site.options.queue, site.options.region
    name = options.name or site.derived_name("queue", site.options.default_name, limits.QUEUE_NAME)
    queue = site.builder.add(
        SqsQueue,
        "",
        region=region,
        name=name,
        message_retention_seconds=_RETENTION_SECONDS,
        # The provider refuses even a false beside a key.
        sqs_managed_sse_enabled=options.managed_encryption or None,
        kms_master_key_id=options.key,
        kms_data_key_reuse_period_seconds=options.key_reuse_seconds,
        tags=site.tags.shared,
    )
    site.adopt(queue, "aws_sqs_queue.this[0]")
    arn = queue.arn
    statements = [
        statement if "NotResource" in statement else {"Resource": arn} | statement
        for statement in (*OWN_STATEMENTS, *options.statements)
    ]
    policy = site.builder.add(
        SqsQueuePolicy,
        "",
        region=region,
        queue_url=queue.url,
        policy=site.builder.json("queue_policy", document(statements)),
    )
    site.adopt(policy, "aws_sqs_queue_policy.this[0]")
    return Interruptions(queue, arn, policy, _add_rules(site, arn))


def _add_rules(site: InfraSite, queue_arn: str) -> dict[str, CloudwatchEventRule]:
    tags = Tags(site.builder, {"ClusterName": site.options.cluster_name}).plus(
        "rules", site.options.tags
    )
    rules = {}
    for key, event in EVENTS.items():
        rules[key] = rule = site.builder.add(
            CloudwatchEventRule,
            key,
            region=site.options.region,
            name_prefix=f"{site.options.queue.rule_name_prefix}{event.name}-",
            description=f"Tells Karpenter of each {event.detail_type}",
            event_pattern=json.dumps(
                {"detail-type": [event.detail_type], "source": [event.source]}
            ),
            tags=tags,
        )
        target = site.builder.add(
            CloudwatchEventTarget,
            key,
            region=site.options.region,
            rule=rule.name,
            target_id="KarpenterInterruptionQueueTarget",
            arn=queue_arn,
        )
        site.adopt(rule, f'aws_cloudwatch_event_rule.this["{key}"]')
        site.adopt(target, f'aws_cloudwatch_event_target.this["{key}"]')
    return rules


def queue_key_arn(site: InfraSite) -> str | None:
    """A policy must name a key by its ARN, while a queue also takes an id or an alias."""
    key = site.options.queue.key
    if not key or re.fullmatch(r"arn:.*:key/.+", key):
        return key
    from karpenter_constructs._constructs.framework.aws import DataAwsKmsKey

    return site.builder.add(DataAwsKmsKey, "queue", key_id=key, region=site.options.region).arn
