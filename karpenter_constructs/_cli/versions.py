"""The versions that a command judges for: those of its options, else of the config file."""

from karpenter_constructs._checks.versions import Versions, check_versions
from karpenter_constructs._formats.inputs import Inputs
from karpenter_constructs._model.findings import Place


def versions_of(inputs: Inputs, karpenter: str | None, kubernetes: str | None) -> Versions:
    karpenter, karpenter_place = _chosen(inputs, "karpenter_version", karpenter)
    kubernetes, kubernetes_place = _chosen(inputs, "kubernetes_version", kubernetes)
    return check_versions(
        karpenter, kubernetes, karpenter_place=karpenter_place, kubernetes_place=kubernetes_place
    )


def _chosen(inputs: Inputs, key: str, option: str | None) -> tuple[str | None, Place]:
    if not option and (setting := inputs.version(key)):
        return setting.value, setting.place
    return option, Place(path=f"--{key.replace('_', '-')}")
