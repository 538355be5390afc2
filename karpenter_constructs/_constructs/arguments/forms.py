"""What names, ids and addresses look like, in AWS, Kubernetes and Terraform."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from karpenter_constructs._constructs.arguments.values import check_known, items
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._model.argument_codes import INVALID_ARGUMENT
from karpenter_constructs._model.node_labels import REGION_PATTERN
from karpenter_constructs._model.unknowns import is_token


@dataclass(frozen=True)
class Form:
    """A kind of text, and how to write it. Tokens are never judged."""

    noun: str
    pattern: str
    remedy: str

    def check(self, faults: Faults, argument: str, value: object) -> bool:
        """Report a value of another form. True for a plain value that fits."""
        if is_token(value):
            return False
        if isinstance(value, str) and re.fullmatch(self.pattern, value, re.ASCII):
            return True
        summary = f"{argument} is not {self.noun}"
        faults.add(INVALID_ARGUMENT, argument, summary, f"it is {value!r}", self.remedy)
        return False

    def check_given(self, faults: Faults, argument: str, value: object) -> bool:
        return value is not None and self.check(faults, argument, value)

    def check_each(self, faults: Faults, argument: str, values: Sequence[str] | None) -> list[str]:
        """Check a list, and return those of its items that are plain and fit."""
        return [
            item for at, item in items(faults, argument, values) if self.check(faults, at, item)
        ]


CLUSTER_NAME = Form(
    "a cluster's name",
    r"[0-9A-Za-z][\w-]{0,99}",
    "Use at most 100 letters, digits, hyphens and underscores, and start with a letter or digit.",
)
REGION = Form("a region", REGION_PATTERN, "Write one such as eu-west-1.")
VPC_ID = Form("a VPC's id", r"vpc-\w+", "Write an id such as vpc-0a1b2c3d.")
SUBNET_ID = Form("a subnet's id", r"subnet-\w+", "Write an id such as subnet-0a1b2c3d.")
GROUP_ID = Form("a security group's id", r"sg-\w+", "Write an id such as sg-0a1b2c3d.")
QUEUE_NAME = Form("a queue's name", r"[\w-]+", "Use letters, digits, hyphens and underscores.")
ROLE_ARN = Form(
    "a role's ARN",
    r"arn:[\w-]+:iam::\d{12}:role/[\w+=,.@/-]+",
    "Write arn:<partition>:iam::<account>:role/<name>.",
)
POLICY_ARN = Form(
    "a policy's ARN",
    r"arn:[\w-]+:iam::(\d{12}|aws):policy/[\w+=,.@/-]+",
    "Write arn:<partition>:iam::<account or aws>:policy/<name>.",
)
OIDC_PROVIDER_ARN = Form(
    "an OIDC provider's ARN",
    r"arn:[\w-]+:iam::\d{12}:oidc-provider/\S+",
    "Write arn:<partition>:iam::<account>:oidc-provider/<issuer without https://>.",
)
NAMESPACE = Form(
    "a namespace",
    r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?",
    "Use at most 63 lower-case letters, digits and hyphens.",
)
SERVICE_ACCOUNT = Form(
    "a service account's name",
    r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?",
    "Use lower-case letters, digits, hyphens and dots.",
)
_NAME = r'[A-Za-z_][\w-]*(\[(\d+|"[^"\\{]*")\])?'


def check_address(faults: Faults, argument: str, address: str | None, kind: str) -> None:
    """Refuse what is not the address of a `module` or a `helm_release`."""
    pattern = rf"(module\.{_NAME}\.)*{kind}\.{_NAME}"
    remedy = f"Write it as `terraform state list` does, such as {kind}.karpenter."
    check_known(faults, argument, address)
    Form(f"a {kind}'s address", pattern, remedy).check_given(faults, argument, address)
