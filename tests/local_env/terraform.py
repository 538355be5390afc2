"""Run real Terraform or OpenTofu in a folder."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tests.local_env.overrides import redirect_charts
from tests.local_env.processes import Process
from tests.local_env.tools import tool

_TIMEOUT = 900
_UNATTENDED = ("-auto-approve", "-parallelism=30")


class TerraformError(AssertionError):
    """A command failed. The message holds what it printed."""


@dataclass(frozen=True)
class Plan:
    """`json` is the output of `terraform show -json`; `text` is what a user reads."""

    json: dict
    text: str

    @property
    def changes(self) -> dict[str, list[str]]:
        """The actions for each address that is created, updated, deleted or forgotten."""
        return {
            resource["address"]: resource["change"]["actions"]
            for resource in self.json.get("resource_changes", [])
            if resource["change"]["actions"] not in (["no-op"], ["read"])
        }


class Run(Process):
    """A command in the background."""

    def __init__(self, command: list[str | Path], cwd: Path, env: Mapping[str, str]) -> None:
        logs = Path(tempfile.mkdtemp(dir=env["HOME"], prefix="run-"))
        self._errors = logs / "stderr"
        super().__init__(command, logs / "stdout", env=env, cwd=cwd, errors=self._errors)

    def finish(self) -> str:
        """Wait for its standard output. Raises TerraformError if it fails."""
        if self.wait(_TIMEOUT) != 0:
            errors = self._errors.read_text(encoding="utf-8", errors="replace")
            raise TerraformError(f"{self.name} failed:\n{self.output[-3000:]}\n{errors}")
        return self.output


class Workspace:
    """A root module. It is initialised on first use; call `init` again after adding a provider.

    Before each command, charts named in `*.tf.json` files are redirected to the local registry.
    Every method passes extra arguments on to the command, and `env` adds to its environment:
    `plan("-refresh=false", env=other_user.environment)`.
    """

    def __init__(
        self,
        directory: Path,
        environment: Mapping[str, str],
        *,
        program: str = "terraform",
        registry_host: str | None = None,
    ) -> None:
        self.directory = directory
        self.environment = dict(environment)
        self._program = tool(program)
        self._registry_host = registry_host
        self._initialised = False
        self._runs: list[Run] = []

    def init(self, *args: str) -> None:
        self._initialised = True
        self.run("init", *args)

    def validate(self, env: Mapping[str, str] | None = None) -> list[dict]:
        """Its warnings. Raises TerraformError if the configuration is invalid."""
        return json.loads(self.run("validate", "-json", env=env))["diagnostics"]

    def plan(self, *args: str, env: Mapping[str, str] | None = None) -> Plan:
        """Plan, and save the plan for `apply_plan`."""
        text = self.run("plan", "-out=local_env.tfplan", "-parallelism=30", *args, env=env)
        return self.saved_plan("local_env.tfplan", text)

    def saved_plan(self, file: str, text: str = "") -> Plan:
        return Plan(json.loads(self.run("show", "-json", file)), text)

    def plan_is_empty(self, *args: str, env: Mapping[str, str] | None = None) -> bool:
        """Quicker than `plan`, and counts outputs too. Prints any changes for the report."""
        text = self.run("plan", "-parallelism=30", *args, env=env)
        is_empty = "No changes. Your infrastructure matches the configuration." in text
        if not is_empty:
            print(*(line for line in text.splitlines() if "Refreshing" not in line), sep="\n")
        return is_empty

    def apply(self, *args: str, env: Mapping[str, str] | None = None) -> str:
        return self.run("apply", *_UNATTENDED, *args, env=env)

    def apply_plan(self) -> str:
        return self.apply("local_env.tfplan")

    def destroy(self, *args: str, env: Mapping[str, str] | None = None) -> str:
        return self.start_destroy(*args, env=env).finish()

    def start_destroy(self, *args: str, env: Mapping[str, str] | None = None) -> Run:
        return self.start("destroy", *_UNATTENDED, *args, env=env)

    def outputs(self) -> dict:
        return {name: output["value"] for name, output in self._state()["outputs"].items()}

    def resources(self) -> dict[str, dict]:
        """The attributes of each managed resource in the local state, by address."""
        return {
            _address(resource, instance): instance["attributes"]
            for resource in self._state()["resources"]
            if resource["mode"] == "managed"
            for instance in resource["instances"]
        }

    def run(self, *args: str, env: Mapping[str, str] | None = None) -> str:
        """Any command's standard output. Raises TerraformError if it fails."""
        return self.start(*args, env=env).finish()

    def start(self, *args: str, env: Mapping[str, str] | None = None) -> Run:
        """Start any command in the background."""
        if not self._initialised:
            self.init()
        return self._launch([self._program, *args], env)

    def shell(self, script: str, env: Mapping[str, str] | None = None) -> str:
        """Run commands as a user types them, up to the first that fails, with no `init` before."""
        return self._launch(["/bin/sh", "-ec", script], env).finish()

    def stop(self) -> None:
        for run in self._runs:
            run.stop()

    def _launch(self, command: list[str | Path], env: Mapping[str, str] | None) -> Run:
        if self._registry_host:
            redirect_charts(self.directory, self._registry_host)
        self._runs.append(Run(command, self.directory, {**self.environment, **(env or {})}))
        return self._runs[-1]

    def _state(self) -> dict:
        return json.loads(self.run("state", "pull"))


def _address(resource: dict, instance: dict) -> str:
    module = f"{resource['module']}." if "module" in resource else ""
    index = f"[{json.dumps(instance['index_key'])}]" if "index_key" in instance else ""
    return f"{module}{resource['type']}.{resource['name']}{index}"
