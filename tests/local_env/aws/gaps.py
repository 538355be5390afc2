"""What moto lacks outside EKS: IAM's size limits, ECR Public, AMI parameters, and a few fixes."""

import base64
import re
import time

from moto.ec2.models.subnets import Subnet

from tests.local_env.aws import backends
from tests.local_env.aws.calls import AwsError, Call

_MANAGED_POLICY_LIMIT = 6144
_INLINE_POLICIES_LIMIT = 10240
_TRUST_POLICY_LIMIT = 2048
_AMI_PARAMETERS = ("/aws/service/eks/", "/aws/service/bottlerocket/")
_MOTOS_FILTER_VALUE = Subnet.get_filter_value


def fill_gap(call: Call) -> dict | None:
    """The answer to a call that moto cannot serve. Raises AwsError for one that AWS refuses."""
    given = call.parameters
    match call.name:
        case "iam:CreatePolicy" | "iam:CreatePolicyVersion":
            _limit(_MANAGED_POLICY_LIMIT, given["PolicyDocument"])
        case "iam:CreateRole":
            _limit(_TRUST_POLICY_LIMIT, given["AssumeRolePolicyDocument"])
        case "iam:UpdateAssumeRolePolicy":
            _limit(_TRUST_POLICY_LIMIT, given["PolicyDocument"])
        case "iam:PutRolePolicy":
            role = backends.iam(call.region).roles
            inline = next((r.policies for r in role.values() if r.name == given["RoleName"]), {})
            after = inline | {given["PolicyName"]: given["PolicyDocument"]}
            _limit(_INLINE_POLICIES_LIMIT, "".join(after.values()))
        case "ecr-public:GetAuthorizationToken":
            token = base64.b64encode(b"AWS:password").decode()
            expiry = time.time() + 12 * 3600
            return {"authorizationData": {"authorizationToken": token, "expiresAt": expiry}}
        case "ssm:GetParameter" if given["Name"].startswith(_AMI_PARAMETERS):
            name = given["Name"]
            value = "ami-0123456789abcdef0" if name.endswith("image_id") else "1.0.0-20250101"
            return {"Parameter": {"Name": name, "Type": "String", "Value": value, "Version": 1}}
        case "ec2:DescribeLaunchTemplates" | "ec2:DescribeLaunchTemplateVersions":
            _mend_launch_templates(call.region)
        case "ec2:CreateSubnet":
            Subnet.get_filter_value = _filter_value
            Subnet.ipv6_cidr_block_association_set = property(_ipv6_ranges)
    return None


def _limit(limit: int, document: str) -> None:
    if (size := len(re.sub(r"\s", "", document))) > limit:
        raise AwsError(409, "LimitExceeded", f"Cannot exceed quota of {limit}: the size is {size}")


def _filter_value(subnet: Subnet, name: str, *others: str) -> object:
    """The provider waits for a subnet's IPv6 range through a filter that moto lacks."""
    if name == "ipv6-cidr-block-association.association-id":
        return list(subnet.ipv6_cidr_block_associations)
    return _MOTOS_FILTER_VALUE(subnet, name, *others)


def _ipv6_ranges(subnet: Subnet) -> list[dict]:
    """moto's own answer wraps each state in one more mapping."""
    return list(subnet.ipv6_cidr_block_associations.values())


def _mend_launch_templates(region: str) -> None:
    """moto reads a template's own tags only once, and copies them into its data."""
    for template in backends.ec2(region).launch_templates.values():
        template.tags = template.get_tags()
        for version in template.versions:
            specifications = version.data.get("TagSpecifications", [])
            specifications[:] = [
                s for s in specifications if s["ResourceType"] != "launch-template"
            ]
