"""The terraform-aws-eks sub-module's recorded state, and the same resources in the local AWS."""

import json

from tests.reference import REFERENCE

CLUSTER = "ex-karpenter"
TAGS = {"Example": CLUSTER, "GithubOrg": "terraform-aws-modules", "GithubRepo": "terraform-aws-eks"}
INPUTS = {
    "tags": TAGS,
    "node_iam_role_use_name_prefix": False,
    "node_iam_role_name": CLUSTER,
    "node_iam_role_additional_policies": {
        "AmazonSSMManagedInstanceCore": "arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"
    },
}


def recorded_state() -> dict:
    return json.loads((REFERENCE / "upstream" / "karpenter-module.tfstate").read_bytes())


def instances(state: dict, kind: str) -> list[dict]:
    found = (each for each in state["resources"] if each["type"] == kind)
    return [instance["attributes"] for each in found for instance in each["instances"]]


def recreate(aws) -> dict:
    """Make the cluster and all that the state records. Returns the state, with the new ids."""
    state = recorded_state()
    _recreate_iam(aws.client("iam"), state)
    _recreate_events(aws.client("sqs"), aws.client("events"), state)
    _recreate_cluster(aws, state)
    return state


def _tag_list(resource: dict) -> list[dict]:
    return [{"Key": key, "Value": value} for key, value in resource["tags"].items()]


def _recreate_iam(iam, state: dict) -> None:
    for role in instances(state, "aws_iam_role"):
        iam.create_role(
            RoleName=role["name"],
            Description=role["description"],
            AssumeRolePolicyDocument=role["assume_role_policy"],
            Tags=_tag_list(role),
        )
    for policy in instances(state, "aws_iam_policy"):
        iam.create_policy(
            PolicyName=policy["name"],
            Description=policy["description"],
            PolicyDocument=policy["policy"],
            Tags=_tag_list(policy),
        )
    for each in instances(state, "aws_iam_role_policy_attachment"):
        iam.attach_role_policy(RoleName=each["role"], PolicyArn=each["policy_arn"])


def _recreate_events(sqs, events, state: dict) -> None:
    (queue,), (policy,) = (instances(state, f"aws_sqs_queue{end}") for end in ("", "_policy"))
    attributes = {
        "MaximumMessageSize": str(queue["max_message_size"]),
        "MessageRetentionPeriod": str(queue["message_retention_seconds"]),
        "SqsManagedSseEnabled": "true",
        "Policy": policy["policy"],
    }
    made = sqs.create_queue(QueueName=queue["name"], Attributes=attributes, tags=queue["tags"])
    state.update(json.loads(json.dumps(state).replace(queue["url"], made["QueueUrl"])))
    for rule in instances(state, "aws_cloudwatch_event_rule"):
        events.put_rule(
            Name=rule["name"],
            Description=rule["description"],
            EventPattern=rule["event_pattern"],
            Tags=_tag_list(rule),
        )
    for each in instances(state, "aws_cloudwatch_event_target"):
        events.put_targets(
            Rule=each["rule"], Targets=[{"Id": each["target_id"], "Arn": each["arn"]}]
        )


def _recreate_cluster(aws, state: dict) -> None:
    eks = aws.client("eks")
    role = aws.client("iam").create_role(RoleName="cluster", AssumeRolePolicyDocument="{}")
    subnets = aws.client("ec2").describe_subnets()["Subnets"]
    eks.create_cluster(
        name=CLUSTER,
        roleArn=role["Role"]["Arn"],
        resourcesVpcConfig={"subnetIds": [subnet["SubnetId"] for subnet in subnets]},
        accessConfig={"authenticationMode": "API"},
    )
    (entry,) = instances(state, "aws_eks_access_entry")
    eks.create_access_entry(
        clusterName=CLUSTER, principalArn=entry["principal_arn"], type=entry["type"], tags=TAGS
    )
    (identity,) = instances(state, "aws_eks_pod_identity_association")
    made = eks.create_pod_identity_association(
        clusterName=CLUSTER,
        namespace=identity["namespace"],
        serviceAccount=identity["service_account"],
        roleArn=identity["role_arn"],
        disableSessionTags=identity["disable_session_tags"],
        tags=TAGS,
    )
    new_id = made["association"]["associationId"]
    state.update(json.loads(json.dumps(state).replace(identity["association_id"], new_id)))
