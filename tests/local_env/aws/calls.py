"""One request to AWS, as the server sees it and as tests read it back."""

from dataclasses import dataclass

ACCOUNT = "123456789012"
_READS = ("Describe", "Get", "List")


@dataclass
class Call:
    """`parameters` are as sent: nested for the JSON services, flat for IAM, STS and EC2."""

    service: str
    action: str
    region: str
    access_key: str
    parameters: dict
    status: int = 0

    @property
    def name(self) -> str:
        """As in a policy: `iam:CreateRole`."""
        return f"{self.service}:{self.action}"

    @property
    def is_write(self) -> bool:
        return not self.action.startswith(_READS)


class AwsError(Exception):
    """A refusal, sent to the client in its service's own format."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code
