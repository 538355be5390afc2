"""Subnets and security groups that we do not own: finding and tagging them."""

from collections.abc import Mapping, Sequence

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.framework.core import (
    Fn,
    Postcondition,
    TerraformIterator,
    TerraformResource,
    TerraformResourceLifecycle,
    Token,
)
from karpenter_constructs._constructs.neighbours import detached, expression_of
from karpenter_constructs._model.discovery import DISCOVERY_TAG
from karpenter_constructs._model.unknowns import is_token

PRIVATE_ROLE = {"kubernetes.io/role/internal-elb": "1"}
PUBLIC_ROLE = {"kubernetes.io/role/elb": "1"}


def vpc_of(builder: Builder, subnet_ids: Sequence[str]) -> str:
    from karpenter_constructs._constructs.framework.aws import DataAwsSubnet

    first = Fn.element(subnet_ids, 0) if is_token(subnet_ids) else subnet_ids[0]
    return builder.add(DataAwsSubnet, "", id=detached(builder, "first_subnet_id", first)).vpc_id


def find_subnets(
    builder: Builder, name: str, vpc_id: str, tags: Mapping[str, str], remedy: str = ""
) -> list[str]:
    """The VPC's subnets that carry some tags. With a remedy, finding none fails the plan."""
    from karpenter_constructs._constructs.framework.aws import DataAwsSubnets

    message = f"No subnet of the VPC has the tag {', '.join(tags)}. {remedy}"
    some = Postcondition(condition="${length(self.ids) > 0}", error_message=message)
    found = builder.add(
        DataAwsSubnets,
        name,
        filter=[{"name": "vpc-id", "values": [vpc_id]}],
        tags=tags,
        lifecycle=TerraformResourceLifecycle(postcondition=[some]) if remedy else None,
    )
    # EC2 answers in any order, and each order would be a change to the node classes.
    return Fn.sort(found.ids)


def tag_for_discovery(
    builder: Builder, ids: Sequence[str], cluster_name: str
) -> list[TerraformResource]:
    from karpenter_constructs._constructs.framework.aws import Ec2Tag

    def tag(name: str, target: str, each: TerraformIterator | None = None) -> TerraformResource:
        return builder.add(
            Ec2Tag, name, resource_id=target, key=DISCOVERY_TAG, value=cluster_name, for_each=each
        )

    if is_token(ids):
        each = TerraformIterator.from_list(ids)
        return [tag("discovery", Token.as_string(each.value), each)]
    return [tag(f"discovery_{expression_of(builder.record.stack, each)}", each) for each in ids]
