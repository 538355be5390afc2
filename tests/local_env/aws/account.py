"""The tests' handle on the stand-in for AWS, which runs in a process of its own."""

import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path

import boto3
import requests
from botocore.config import Config

from tests.local_env.aws.calls import ACCOUNT, Call
from tests.local_env.certificate import Certificate
from tests.local_env.processes import LOOPBACK, Process, reserve_port
from tests.reference import ROOT

REGION = "eu-west-1"
# The user as whom the reference state of the upstream example was recorded.
_CREATOR = "bed"


@dataclass(frozen=True)
class User:
    arn: str
    access_key: str

    @property
    def environment(self) -> dict[str, str]:
        """The variables that make a program act as this user."""
        return {"AWS_ACCESS_KEY_ID": self.access_key, "AWS_SECRET_ACCESS_KEY": "unchecked"}


class Account:
    """Account 123456789012.

    Attributes:
        url: The endpoint of every service.
        user: The IAM user `local_env`, as whom Terraform and the clients act.
    """

    def __init__(self, directory: Path, certificate: Certificate) -> None:
        self._directory, self._certificate = directory, certificate
        self._port = reserve_port()
        self._server: Process | None = None
        self._session = requests.Session()
        self._session.trust_env = False
        self.url = f"http://{LOOPBACK}:{self._port}"
        self.token_reviewer = f"{self.url}/local_env/token-review"
        self.user = _user(_CREATOR)
        self._boto = boto3.Session(self.user.access_key, "unchecked")

    def start(self) -> None:
        command = [sys.executable, "-m", "tests.local_env.aws.server"]
        self._server = Process(
            [*command, str(self._port), self._certificate.path],
            self._directory / "aws.log",
            cwd=ROOT,
            env={"MOTO_IAM_LOAD_MANAGED_POLICIES": "true", "MOTO_EC2_LOAD_DEFAULT_AMIS": "false"},
        )

    def stop(self) -> None:
        self._session.close()
        if self._server:
            self._server.stop()

    def reset(self, endpoint: str) -> None:
        """Forget everything. EKS clusters are given `endpoint` as their API server."""
        self._server.wait_until(self._is_listening, "the AWS server was ready")
        self._control("reset", endpoint=endpoint)
        self.add_user(_CREATOR)

    def client(self, service: str, region: str = REGION):
        """A boto3 client."""
        config = Config(proxies={}, retries={"total_max_attempts": 1}, read_timeout=180)
        return self._boto.client(service, region, endpoint_url=self.url, config=config)

    def add_user(self, name: str) -> User:
        """An IAM user, with no access to any cluster."""
        user = _user(name)
        self._control("user", name=name, access_key=user.access_key)
        return user

    def set_endpoint(self, cluster_name: str, endpoint: str) -> None:
        self._control("endpoint", cluster_name=cluster_name, endpoint=endpoint)

    def calls(self) -> list[Call]:
        """Every request since the last `clear_calls` or reset, in order."""
        return [Call(**call) for call in self._control("calls")]

    def writes(self) -> list[Call]:
        """The calls that changed something."""
        return [call for call in self.calls() if call.is_write and call.status < 300]

    def clear_calls(self) -> None:
        self._control("clear-calls")

    def _control(self, command: str, **arguments: str):
        response = self._session.post(
            f"{self.url}/local_env/{command}", json=arguments, timeout=180
        )
        response.raise_for_status()
        return response.json()

    def _is_listening(self) -> bool:
        try:
            self._control("calls")
        except requests.ConnectionError:
            return False
        return True


def _user(name: str) -> User:
    # The key follows from the name, so that an environment outlives a reset.
    key = "FAKE" + hashlib.sha256(name.encode()).hexdigest()[:16].upper()
    return User(f"arn:aws:iam::{ACCOUNT}:user/{name}", key)
