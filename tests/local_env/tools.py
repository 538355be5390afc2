"""Where scripts/install_tools.py puts the programs."""

from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
NODE_BIN = TOOLS / "node" / "bin"
LOCAL_ENV_BIN = TOOLS / "local_env" / "bin"
PROVIDERS = TOOLS / "local_env" / "plugins"
AWS_CLI = TOOLS / "aws" / "bin" / "aws"
CDKTF = TOOLS / "cdktf" / "bin" / "cdktf"
CDKTN = TOOLS / "cdktn" / "bin" / "cdktn"

# The providers with a large schema, and the version of the plugin protocol that each speaks.
PLUGIN_PROTOCOLS = {"aws": 5, "kubernetes": 6}


def tool(name: str) -> Path:
    path = LOCAL_ENV_BIN / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run `make tools`")
    return path
