"""The local test environment: AWS, Kubernetes and a chart registry, wired together."""

import sys
from contextlib import ExitStack
from pathlib import Path

from tests.local_env.aws.account import Account
from tests.local_env.certificate import make_certificate
from tests.local_env.kube import Kube
from tests.local_env.registry import Registry
from tests.local_env.sandbox import sandbox_environment, write_launcher
from tests.local_env.terraform import Workspace


class LocalEnvironment:
    """Use it as a context manager. Any number can run at once.

    Attributes:
        aws: The AWS account: boto3 clients, users, the log of calls.
        kube: The API server behind every EKS cluster that has none from `add_kube`.
        registry: Serves the stand-in charts at `registry.url`.
        environment: All that a program needs to use it, as the IAM user `local_env`.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._servers = ExitStack()
        self._since_reset = ExitStack()
        self._certificate = make_certificate(directory)
        self.aws = Account(directory, self._certificate)
        self.kube = self._make_kube("kube")

    def __enter__(self) -> "LocalEnvironment":
        with ExitStack() as servers:
            servers.callback(self.aws.stop)
            self.aws.start()
            self.registry = Registry(self._certificate)
            servers.callback(self.registry.stop)
            servers.callback(self.kube.stop)
            self.kube.start()
            self.aws.reset(self.kube.url)
            self.environment = self._make_environment()
            self._servers = servers.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._servers:
            self._since_reset.close()

    def workspace(self, directory: Path, *, program: str = "terraform") -> Workspace:
        """Terraform, or "tofu", in a folder."""
        workspace = Workspace(
            directory, self.environment, program=program, registry_host=self.registry.host
        )
        self._since_reset.callback(workspace.stop)
        return workspace

    def add_kube(self, cluster_name: str) -> Kube:
        """Give an EKS cluster that is yet to be created an API server of its own."""
        kube = self._make_kube(f"kube-{cluster_name}")
        self._since_reset.callback(kube.stop)
        kube.start()
        self.aws.set_endpoint(cluster_name, kube.url)
        return kube

    def reset(self) -> None:
        """Empty AWS and Kubernetes, and stop what tests have started."""
        self._since_reset.close()
        self.aws.reset(self.kube.url)
        self.kube.reset()

    def _make_kube(self, name: str) -> Kube:
        return Kube(self._directory / name, self._certificate, self.aws.token_reviewer)

    def _make_environment(self) -> dict[str, str]:
        home = self._directory / "home"
        environment = sandbox_environment(home)
        command_line = Path(__file__).parent / "aws" / "command_line.py"
        write_launcher(home / "bin" / "aws", sys.executable, "-IS", command_line)
        return {
            **environment,
            **self.aws.user.environment,
            "AWS_ENDPOINT_URL": self.aws.url,
            "SSL_CERT_FILE": str(self._certificate.path),
        }
