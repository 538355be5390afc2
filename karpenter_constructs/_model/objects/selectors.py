"""How a class finds things in EC2. A term matches what meets all of its fields; terms add up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from karpenter_constructs._model.objects.base import Part


@dataclass(frozen=True, kw_only=True, repr=False)
class AmiSelector(Part):
    """Selects images. A node gets the newest one that suits its instance type."""

    alias: str | None = None
    """An EKS image as `family@version`. It must be the class's only term."""
    id: str | None = None
    """One image. Stands alone in its term."""
    name: str | None = None
    """An image's name, in which `*` matches anything."""
    owner: str | None = None
    """An account's id, `self`, `amazon` or `aws-marketplace`."""
    tags: Mapping[str, str] | None = None
    """Tags that the image has. The value `*` matches any."""
    ssm_parameter: str | None = None
    """The name or ARN of a parameter that holds an image's id (Karpenter 1.4)."""


@dataclass(frozen=True, kw_only=True, repr=False)
class SubnetSelector(Part):
    """Selects the subnets that nodes start in."""

    id: str | None = None
    """One subnet. Stands alone in its term."""
    tags: Mapping[str, str] | None = None
    """Tags that the subnets have. The value `*` matches any."""


@dataclass(frozen=True, kw_only=True, repr=False)
class SecurityGroupSelector(Part):
    """Selects security groups, by one of its arguments. A node gets all that are selected."""

    id: str | None = None
    """One group."""
    name: str | None = None
    """A group's name, which is not its `Name` tag."""
    tags: Mapping[str, str] | None = None
    """Tags that the groups have. The value `*` matches any."""


@dataclass(frozen=True, kw_only=True, repr=False)
class CapacityReservationSelector(Part):
    """Selects capacity reservations, for pools that allow the capacity type `reserved`."""

    id: str | None = None
    """One reservation. Stands alone in its term."""
    tags: Mapping[str, str] | None = None
    """Tags that the reservations have. The value `*` matches any."""
    owner_id: str | None = None
    """The account that owns them."""
    instance_match_criteria: Literal["open", "targeted"] | None = None
    """Only open, or only targeted, reservations (Karpenter 1.8)."""
