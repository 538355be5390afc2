"""Where scripts/install_tools.py puts the programs."""

from pathlib import Path

from tests.reference import ROOT

TOOLS = ROOT / ".tools"
NODE_BIN = TOOLS / "node" / "bin"
BED_BIN = TOOLS / "bed" / "bin"
PROVIDERS = TOOLS / "bed" / "plugins"
AWS_CLI = TOOLS / "aws" / "bin" / "aws"
CDKTF = TOOLS / "cdktf" / "bin" / "cdktf"


def tool(name: str) -> Path:
    path = BED_BIN / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run `make tools`")
    return path
