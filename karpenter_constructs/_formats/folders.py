"""Which files of a folder are worth reading."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from karpenter_constructs._formats.text import encoding_of

HCL_SUFFIXES = (".tf", ".tfvars", ".tofu", ".hcl")
_SUFFIXES = (".yaml", ".yml", ".json", *HCL_SUFFIXES)
_GENERATED_FOLDERS = frozenset({"cdktf.out", "node_modules", "__pycache__"})

# Every shape that we read holds one of these. A file with none is not even parsed.
_SIGNS = re.compile(
    r"""apiVersion["']?\s*:\s*["']?karpenter\."""
    r"""|kind["']?\s*:\s*["']?(?:NodePool|EC2NodeClass|NodeOverlay)\b"""
    r"""|(?:node_pools|provisioners|karpenter_version)["']?\s*[:=]"""
)


def files_in(folder: str) -> Iterator[str]:
    """YAML, JSON and Terraform files, in order, but for hidden, generated and Helm's own."""
    for parent, folders, files in os.walk(folder):
        skipped = _GENERATED_FOLDERS | ({"templates"} if "Chart.yaml" in files else set())
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and name not in skipped
            and not Path(parent, name, "pyvenv.cfg").exists()
        )
        for name in sorted(files):
            path = Path(parent, name)
            if not name.startswith(".") and name.lower().endswith(_SUFFIXES) and path.is_file():
                yield str(path)


def may_be_karpenters(data: bytes) -> bool:
    return bool(_SIGNS.search(data.decode(encoding_of(data), "replace")))
