"""The environment that Terraform runs in: nothing inherited, and no way out to the network."""

import atexit
import functools
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.local_env.processes import LOOPBACK, Process, reserve_port
from tests.local_env.tools import LOCAL_ENV_BIN, PLUGIN_PROTOCOLS, PROVIDERS, tool
from tests.reference import ROOT

# Add this to a command's environment to bypass tests/local_env/schemas.py.
FULL_SCHEMAS = {"LOCAL_ENV_FULL_SCHEMAS": "1"}

# A command's first start of a provider only reads the schema, so point it at the schema server.
# That serves one launcher at a time, and ends the one in `pid_file` when Terraform has finished.
_PROVIDER_LAUNCHER = """\
#!/bin/sh
started={markers}/$PPID
if [ -z "$LOCAL_ENV_FULL_SCHEMAS" ] && [ ! -e "$started" ]; then
  : >"$started"
  if (set -C; echo $$ >{pid_file}) 2>/dev/null; then
    echo {handshake}
    exec /bin/sleep 600
  fi
fi
exec {provider} "$@"
"""


def sandbox_environment(home: Path) -> dict[str, str]:
    """Fill `home` with what Terraform needs. The PATH has `home/bin`, and no Python or Node."""
    (home / "bin").mkdir(parents=True)
    mirror = json.dumps(str(_write_mirror(home / "providers")))
    settings = home / "terraformrc"
    settings.write_text(
        f"provider_installation {{\n  filesystem_mirror {{ path = {mirror} }}\n}}\n"
    )
    # Nothing listens there, so any request that is not for loopback fails at once.
    dead_end = f"http://{LOOPBACK}:{reserve_port()}"
    return {
        "HOME": str(home),
        "PATH": f"{home / 'bin'}:{LOCAL_ENV_BIN}",
        "LANG": "C.UTF-8",
        "HTTP_PROXY": dead_end,
        "HTTPS_PROXY": dead_end,
        "NO_PROXY": LOOPBACK,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CHECKPOINT_DISABLE": "1",
        "DISABLE_VERSION_CHECK": "1",
        "TF_CLI_CONFIG_FILE": str(settings),
        "TF_CLI_ARGS": "-no-color",
        "TF_IN_AUTOMATION": "1",
        "TF_INPUT": "0",
        # Switches for the AWS provider's own tests, which remove its sleeps between polls.
        "VCR_MODE": "REPLAY_ONLY",
        "VCR_PATH": str(home / "vcr"),
        # The AWS provider spends much of its start-up collecting garbage.
        "GOGC": "400",
        # The schema server has no certificate. Plugins talk over Unix sockets.
        "TF_DISABLE_PLUGIN_TLS": "1",
        # Otherwise providers write trace logs, which Terraform parses and then drops.
        "TF_LOG_SDK": "off",
        "TF_LOG_PROVIDER_AWS": "off",
    }


def write_launcher(path: Path, *command: str | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


def _write_mirror(mirror: Path) -> Path:
    # Every Terraform command hashes its providers, and the AWS one is 1.3 GB: give it launchers.
    for provider in PROVIDERS.glob("*/*/*/*/*/terraform-provider-*"):
        _, *place = provider.relative_to(PROVIDERS).parts
        for program in ("terraform", "tofu"):
            _write_provider_launcher(mirror.joinpath(_default_host(program), *place), provider)
    return mirror


def _write_provider_launcher(path: Path, provider: Path) -> None:
    write_launcher(path, provider)
    name = provider.parents[2].name
    if name in PLUGIN_PROTOCOLS:
        socket = _schema_sockets() / name
        words = {
            "markers": tempfile.mkdtemp(dir=socket.parent),
            "pid_file": f"{socket}.pid",
            "handshake": f"1|{PLUGIN_PROTOCOLS[name]}|unix|{socket}|grpc|",
            "provider": str(provider),
        }
        quoted = {key: shlex.quote(word) for key, word in words.items()}
        path.write_text(_PROVIDER_LAUNCHER.format(**quoted))


@functools.cache
def _schema_sockets() -> Path:
    """Start this process's schema server, and return the folder of its sockets."""
    # Not under pytest's folder, whose path can be too long for a socket.
    folder = Path(tempfile.mkdtemp(prefix="schemas-"))
    atexit.register(shutil.rmtree, folder)
    command = [sys.executable, "-m", "tests.local_env.schemas", folder]
    server = Process(command, folder / "log", env={}, cwd=ROOT)
    atexit.register(server.stop)
    server.wait_until(lambda: "Listening" in server.output, "the schema server was ready")
    return folder


@functools.cache
def _default_host(program: str) -> str:
    """The top folder under which a program looks for `hashicorp/aws` in a mirror."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.tf").write_text('provider "aws" {}')
        listing = subprocess.check_output(
            [tool(program), "providers"],
            cwd=folder,
            env={"HOME": folder, "CHECKPOINT_DISABLE": "1"},
            text=True,
        )
    return re.search(r"provider\[([^/]+)/", listing)[1]
