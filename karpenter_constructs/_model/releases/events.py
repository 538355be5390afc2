"""The events that tell Karpenter that a node is about to go.

Every release gets every rule: a controller drops a message of a kind that it does not know.
"""

from typing import NamedTuple


class Event(NamedTuple):
    """Keys and names are the sub-module's, so that adopting its rules replaces none."""

    name: str
    source: str
    detail_type: str


EVENTS = {
    "health_event": Event("HealthEvent", "aws.health", "AWS Health Event"),
    "spot_interrupt": Event("SpotInterrupt", "aws.ec2", "EC2 Spot Instance Interruption Warning"),
    "instance_rebalance": Event(
        "InstanceRebalance", "aws.ec2", "EC2 Instance Rebalance Recommendation"
    ),
    "instance_state_change": Event(
        "InstanceStateChange", "aws.ec2", "EC2 Instance State-change Notification"
    ),
    "capacity_reservation_interruption": Event(
        "CRInterruption", "aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning"
    ),
}
