"""The versions that a command checks for: those of its options, else of the config file."""

from karpenter_constructs._checks.versions import Versions, check_versions
from karpenter_constructs._model.findings import Place
from karpenter_constructs._stack.inputs import Loaded


def versions_of(loaded: Loaded, karpenter: str | None, kubernetes: str | None) -> Versions:
    karpenter, karpenter_place = _chosen(loaded, "karpenter_version", karpenter)
    kubernetes, kubernetes_place = _chosen(loaded, "kubernetes_version", kubernetes)
    return check_versions(
        karpenter, kubernetes, karpenter_place=karpenter_place, kubernetes_place=kubernetes_place
    )


def _chosen(loaded: Loaded, key: str, option: str | None) -> tuple[str | None, Place]:
    if not option and (setting := loaded.version(key)):
        return setting.value, setting.place
    return option, Place(path=f"--{key.replace('_', '-')}")
