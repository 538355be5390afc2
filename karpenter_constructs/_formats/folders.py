"""Which files of a folder are worth reading."""

import os
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from karpenter_constructs._formats.text import encoding_of, read_bytes
from karpenter_constructs._formats.yaml_text import read_yaml
from karpenter_constructs._model.findings import ConfigurationError

HCL_SUFFIXES = (".tf", ".tfvars", ".tofu")
YAML_SUFFIXES = (".yaml", ".yml", ".json")

_SUFFIXES = HCL_SUFFIXES + YAML_SUFFIXES
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml")
_GENERATED_FOLDERS = frozenset({"cdktf.out", "node_modules", "__pycache__"})

# Every shape that we read holds one of these. A file with none is not even parsed.
_MANIFEST = re.compile(
    r"""karpenter\.(?:sh|k8s\.aws)/v1|kind["']?\s*:\s*["']?(?:NodePool|EC2NodeClass|NodeOverlay)\b"""
)
_INPUTS = re.compile(
    r"""sak-karpenter|karpenter-node-pool|(?:node_pools|provisioners|karpenter_version)["']?\s*[:=]"""
)
# Other tools have `node_pools` and `provisioners` too, but not with these in them.
_OWN_WORDS = re.compile(
    r"karpenter|ami_(?:family|selector)|total_cpu_limit|consolidation_|ttl_second", re.IGNORECASE
)


def files_in(folder: str) -> list[str]:
    """YAML, JSON and Terraform files, in order.

    Left out are hidden and generated ones, Helm's templates and Kustomize's patches.
    """
    found: list[Path] = []
    patches: set[Path] = set()
    for parent, folders, files in os.walk(folder):
        skipped = _GENERATED_FOLDERS | ({"templates"} if "Chart.yaml" in files else set())
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and name not in skipped
            and not os.access(Path(parent, name, "pyvenv.cfg"), os.F_OK)
        )
        # Modules come before the tfvars files that they load.
        for name in sorted(files, key=lambda name: (name.endswith(".tfvars"), name)):
            path = Path(parent, name)
            if name in _KUSTOMIZATIONS:
                patches.update(_patches(path))
            elif not name.startswith(".") and name.lower().endswith(_SUFFIXES) and path.is_file():
                found.append(path)
    return [str(path) for path in found if not patches or path.resolve() not in patches]


def _patches(kustomization: Path) -> Iterator[Path]:
    """A patch looks like an object, but lacks most of its fields."""
    try:
        sources = read_yaml(str(kustomization))
    except ConfigurationError:
        return
    for source, key in product(sources, ("patches", "patchesStrategicMerge")):
        entries = source.child(key).data
        for entry in entries if isinstance(entries, list) else ():
            name = entry.get("path") if isinstance(entry, dict) else entry
            if isinstance(name, str) and name.isprintable():
                yield (kustomization.parent / name).resolve()


def may_be_karpenters(path: str) -> bool:
    data = read_bytes(path)
    text = data.decode(encoding_of(data), "replace")
    if not path.lower().endswith(HCL_SUFFIXES) and _MANIFEST.search(text):
        return True
    return bool(_INPUTS.search(text) and _OWN_WORDS.search(text))
