"""Direct access to moto's state, for the parts of the server that fill its gaps."""

from moto.ec2.models import ec2_backends
from moto.iam.models import iam_backends
from moto.sts.models import sts_backends
from moto.utilities.utils import get_partition

from tests.bed.aws.calls import ACCOUNT


def ec2(region: str):
    return ec2_backends[ACCOUNT][region]


def iam(region: str):
    return iam_backends[ACCOUNT][get_partition(region)]


def sts(region: str):
    return sts_backends[ACCOUNT][get_partition(region)]


def arn(service: str, region: str, resource: str) -> str:
    return f"arn:{get_partition(region)}:{service}:{region}:{ACCOUNT}:{resource}"


def principal_of(access_key: str, region: str) -> str | None:
    """The ARN of the user or role that a key belongs to."""
    if session := sts(region).get_assumed_role_from_access_key(access_key):
        return session.role_arn
    user = iam(region).get_user_from_access_key_id(access_key)
    return user.arn if user else None
