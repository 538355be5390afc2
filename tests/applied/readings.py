"""Questions to the local AWS and Kubernetes, asked the way Karpenter would ask them."""

import re

from tests.local_env.aws.account import REGION
from tests.local_env.environment import LocalEnvironment


def selected_subnets(
    local_env: LocalEnvironment, node_class: dict, region: str = REGION
) -> list[dict]:
    describe = local_env.aws.client("ec2", region).describe_subnets
    return [
        subnet
        for term in node_class["spec"]["subnetSelectorTerms"]
        for subnet in describe(Filters=_filters(term, "subnet-id"))["Subnets"]
    ]


def selected_security_groups(
    local_env: LocalEnvironment, node_class: dict, region: str = REGION
) -> list[dict]:
    describe = local_env.aws.client("ec2", region).describe_security_groups
    return [
        group
        for term in node_class["spec"]["securityGroupSelectorTerms"]
        for group in describe(Filters=_filters(term, "group-id"))["SecurityGroups"]
    ]


def node_access_type(
    local_env: LocalEnvironment, cluster: str, node_class: dict, region: str = REGION
) -> str:
    """The type of the access entry by which the class's nodes join the cluster."""
    role = local_env.aws.client("iam").get_role(RoleName=node_class["spec"]["role"])["Role"]
    eks = local_env.aws.client("eks", region)
    entry = eks.describe_access_entry(clusterName=cluster, principalArn=role["Arn"])
    return entry["accessEntry"]["type"]


def controller_role(local_env: LocalEnvironment, cluster: str, region: str = REGION) -> str:
    """The name of the role that Pod Identity gives the controller's service account."""
    associations = local_env.aws.client("eks", region).list_pod_identity_associations(
        clusterName=cluster
    )
    (summary,) = (
        association
        for association in associations["associations"]
        if (association["namespace"], association["serviceAccount"]) == ("kube-system", "karpenter")
    )
    described = local_env.aws.client("eks", region).describe_pod_identity_association(
        clusterName=cluster, associationId=summary["associationId"]
    )
    return described["association"]["roleArn"].rpartition("/")[2]


def permissions(local_env: LocalEnvironment, role: str) -> set[tuple[str, str]]:
    """Each action and resource that the role's attached policies allow."""
    iam, allowed = local_env.aws.client("iam"), set()
    for attached in iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"]:
        arn = attached["PolicyArn"]
        version = iam.get_policy(PolicyArn=arn)["Policy"]["DefaultVersionId"]
        document = iam.get_policy_version(PolicyArn=arn, VersionId=version)["PolicyVersion"]
        for statement in _listed(document["Document"]["Statement"]):
            actions, resources = _listed(statement["Action"]), _listed(statement["Resource"])
            if statement["Effect"] == "Allow":
                allowed |= {(action, resource) for action in actions for resource in resources}
    return allowed


def is_waiting_only_for(address: str, output: str) -> bool:
    """Whether Terraform has destroyed all that it can, and reported this resource as slow."""
    started = set(re.findall(r"^(\S+): Destroying", output, re.MULTILINE))
    ended = set(re.findall(r"^(\S+): Destruction complete", output, re.MULTILINE))
    last_line = output.rstrip().rpartition("\n")[2]
    return started - ended == {address} and last_line.startswith(f"{address}: Still destroying")


def _filters(term: dict, id_filter: str) -> list[dict]:
    if "id" in term:
        return [{"Name": id_filter, "Values": [term["id"]]}]
    return [{"Name": f"tag:{key}", "Values": [value]} for key, value in term["tags"].items()]


def _listed(value: object) -> list:
    return value if isinstance(value, list) else [value]
