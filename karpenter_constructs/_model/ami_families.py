"""Karpenter's AMI families, the family of a class, and the instance types that a class can run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.catalogue import TypeSet, all_types, types_by_value
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.selection import Constraint, select

DEFAULT_VOLUME_GIB = 20


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class AmiFamily:
    """How Karpenter treats a family, and what the images of its alias can run."""

    name: str
    alias: str | None
    os: str = "linux"
    windows_build: str | None = None
    architectures: tuple[str, ...] = ("amd64", "arm64")
    # The architectures for which the alias has an image that takes GPUs, or Neuron devices.
    gpu_architectures: tuple[str, ...] = ("amd64", "arm64")
    neuron_architectures: tuple[str, ...] = ("amd64",)
    unsupported_families: tuple[str, ...] = ()
    # The Kubernetes versions for which the alias resolves; None leaves that end open.
    oldest_kubernetes: Minor | None = None
    newest_kubernetes: Minor | None = None
    # GiB for each device when a class maps none, and the device that holds pods' storage.
    default_volumes: Mapping[str, int] = field(default_factory=dict)
    ephemeral_device: str | None = None
    pods_limited_by_interfaces: bool = True
    memory_reserved_by_interfaces: bool = True  # if not, by the pod limit in force
    honours_pods_per_core: bool = True

    @property
    def constraints(self) -> tuple[Constraint, Constraint]:
        """What the family fixes about its nodes: their OS, and their Windows build or none."""
        build = (
            Constraint.label(labels.WINDOWS_BUILD, self.windows_build)
            if self.windows_build
            else Constraint(labels.WINDOWS_BUILD, "DoesNotExist")
        )
        return Constraint.label(labels.OS, self.os), build

    def supports(self, kubernetes: Minor) -> bool:
        """Whether the alias resolves on this Kubernetes."""
        oldest, newest = self.oldest_kubernetes, self.newest_kubernetes
        return (oldest or kubernetes) <= kubernetes <= (newest or kubernetes)


def _windows(year: int, build: str, oldest_kubernetes: Minor | None = None) -> AmiFamily:
    return AmiFamily(
        name=f"Windows{year}",
        alias=f"windows{year}",
        os="windows",
        windows_build=build,
        architectures=("amd64",),
        gpu_architectures=("amd64",),
        oldest_kubernetes=oldest_kubernetes,
        default_volumes={"/dev/sda1": 50},
        ephemeral_device="/dev/sda1",
        pods_limited_by_interfaces=False,
        memory_reserved_by_interfaces=False,
    )


AL2 = AmiFamily(
    name="AL2",
    alias="al2",
    gpu_architectures=("amd64",),
    newest_kubernetes=Minor(1, 32),
    default_volumes={"/dev/xvda": DEFAULT_VOLUME_GIB},
    ephemeral_device="/dev/xvda",
)
AL2023 = AmiFamily(
    name="AL2023",
    alias="al2023",
    unsupported_families=("a1",),
    default_volumes={"/dev/xvda": DEFAULT_VOLUME_GIB},
    ephemeral_device="/dev/xvda",
)
BOTTLEROCKET = AmiFamily(
    name="Bottlerocket",
    alias="bottlerocket",
    default_volumes={"/dev/xvda": 4, "/dev/xvdb": DEFAULT_VOLUME_GIB},
    ephemeral_device="/dev/xvdb",
    memory_reserved_by_interfaces=False,
    honours_pods_per_core=False,
)
CUSTOM = AmiFamily(name="Custom", alias=None)

FAMILIES = {
    family.name: family
    for family in (
        AL2,
        AL2023,
        BOTTLEROCKET,
        _windows(2019, "10.0.17763"),
        _windows(2022, "10.0.20348"),
        _windows(2025, "10.0.26100", oldest_kubernetes=Minor(1, 35)),
        CUSTOM,
    )
}
_BY_ALIAS = {family.alias: family for family in FAMILIES.values() if family.alias}


def alias_family(class_spec: Mapping[str, Any]) -> AmiFamily | None:
    """The family whose images the class's alias names; None if it picks its own images."""
    terms = class_spec.get("amiSelectorTerms")
    for term in terms if isinstance(terms, list) else ():
        if isinstance(term, Mapping) and isinstance(term.get("alias"), str):
            return _BY_ALIAS.get(term["alias"].partition("@")[0])
    return None


def family_of(class_spec: Mapping[str, Any]) -> AmiFamily | None:
    """`amiFamily`, or else the alias's family; None if that is malformed or not known offline."""
    name = class_spec.get("amiFamily")
    return alias_family(class_spec) if name is None else FAMILIES.get(str(name))


def is_windows(class_spec: Mapping[str, Any]) -> bool:
    family = family_of(class_spec)
    return family is not None and family.os == "windows"


@cache
def _types_of_family(family: AmiFamily) -> TypeSet:
    return select(
        [
            Constraint(labels.ARCH, "In", family.architectures),
            Constraint(labels.FAMILY, "NotIn", family.unsupported_families),
        ]
    )


@cache
def _types_with_image(family: AmiFamily) -> TypeSet:
    types = select([Constraint(labels.ARCH, "In", family.architectures)])
    for count, architectures in (
        (labels.GPU_COUNT, family.gpu_architectures),
        (labels.ACCELERATOR_COUNT, family.neuron_architectures),
    ):
        without_device = types_by_value(count)[None]
        types &= without_device | select([Constraint(labels.ARCH, "In", architectures)])
    return types


def runnable_types(class_spec: Mapping[str, Any]) -> TypeSet:
    """The types that the class's family, and its alias if it has one, have an image for.

    A pool's requirements must also agree with the family's `constraints`.
    """
    family, alias = family_of(class_spec), alias_family(class_spec)
    types = _types_of_family(family) if family else all_types()
    return types & _types_with_image(alias) if alias else types
