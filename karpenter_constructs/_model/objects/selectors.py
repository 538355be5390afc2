"""How a class finds things in EC2. A term matches what meets all of its fields; terms add up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from karpenter_constructs._model.objects.base import Part


@dataclass(frozen=True, kw_only=True, repr=False)
class AmiSelector(Part):
    """Selects images. A node gets the newest one that suits its instance type.

    Args:
        alias: An EKS image as `family@version`. It must be the class's only term.
        id: One image. Stands alone in its term.
        name: An image's name, in which `*` matches anything.
        owner: An account's id, `self`, `amazon` or `aws-marketplace`.
        tags: Tags that the image has. The value `*` matches any.
        ssm_parameter: The name or ARN of a parameter that holds an image's id (Karpenter 1.4).
    """

    alias: str | None = None
    id: str | None = None
    name: str | None = None
    owner: str | None = None
    tags: Mapping[str, str] | None = None
    ssm_parameter: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class SubnetSelector(Part):
    """Selects the subnets that nodes start in.

    Args:
        id: One subnet. Stands alone in its term.
        tags: Tags that the subnets have. The value `*` matches any.
    """

    id: str | None = None
    tags: Mapping[str, str] | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class SecurityGroupSelector(Part):
    """Selects security groups, by one of its arguments. A node gets all that are selected.

    Args:
        id: One group.
        name: A group's name, which is not its `Name` tag.
        tags: Tags that the groups have. The value `*` matches any.
    """

    id: str | None = None
    name: str | None = None
    tags: Mapping[str, str] | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class CapacityReservationSelector(Part):
    """Selects capacity reservations, for pools that allow the capacity type `reserved`.

    Args:
        id: One reservation. Stands alone in its term.
        tags: Tags that the reservations have. The value `*` matches any.
        owner_id: The account that owns them.
        instance_match_criteria: Only open, or only targeted, reservations (Karpenter 1.8).
    """

    id: str | None = None
    tags: Mapping[str, str] | None = None
    owner_id: str | None = None
    instance_match_criteria: Literal["open", "targeted"] | None = None
