"""VPC endpoints: how nodes and the controller reach AWS without a way to the internet."""

from collections.abc import Iterable

from cdktf import TerraformResource
from cdktf_cdktf_provider_aws.data_aws_region import DataAwsRegion
from cdktf_cdktf_provider_aws.data_aws_vpc_endpoint_service import DataAwsVpcEndpointService
from cdktf_cdktf_provider_aws.security_group import SecurityGroup
from cdktf_cdktf_provider_aws.security_group_rule import SecurityGroupRule
from cdktf_cdktf_provider_aws.vpc_endpoint import VpcEndpoint

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.network.tags import Tags
from karpenter_constructs._constructs.network.vpc import VpcResources

_GATEWAY_SERVICES = frozenset({"dynamodb", "s3"})
# In China, some services have the second prefix and some the first.
_NAME_PREFIXES = ("com.amazonaws", "cn.com.amazonaws")


def add_endpoints(
    builder: Builder, tags: Tags, name: str, cidr: str, vpc: VpcResources, services: Iterable[str]
) -> list[TerraformResource]:
    region = builder.add(DataAwsRegion, "").region
    group_id = builder.add(
        SecurityGroup,
        "endpoints",
        name_prefix=f"endpoints-{name}-",
        description="VPC endpoints",
        vpc_id=vpc.id,
        tags=tags.plus("endpoints", {"Name": f"{name}-endpoints"}),
    ).id
    made: list[TerraformResource] = [
        builder.add(
            SecurityGroupRule,
            "endpoints",
            description="VPC to endpoints",
            security_group_id=group_id,
            type="ingress",
            protocol="tcp",
            from_port=443,
            to_port=443,
            cidr_blocks=[cidr],
        )
    ]
    for service in services:
        gateway = service in _GATEWAY_SERVICES
        kind = "Gateway" if gateway else "Interface"
        names = [f"{prefix}.{region}.{service}" for prefix in _NAME_PREFIXES]
        found = builder.add(
            DataAwsVpcEndpointService,
            service,
            service_type=kind,
            filter=[{"name": "service-name", "values": names}],
        )
        endpoint = builder.add(
            VpcEndpoint,
            service,
            vpc_id=vpc.id,
            service_name=found.service_name,
            vpc_endpoint_type=kind,
            route_table_ids=vpc.private_route_table_ids if gateway else None,
            subnet_ids=None if gateway else vpc.subnet_ids("private"),
            security_group_ids=None if gateway else [group_id],
            private_dns_enabled=None if gateway else True,
            tags=tags.plus(f"endpoint_{service}", {"Name": f"{name}-{service}"}),
        )
        made.append(endpoint)
    return made
