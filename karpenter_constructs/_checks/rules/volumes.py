"""Block devices that EC2 refuses, or that do not give pods the space that was meant for them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedClass, ParsedPool
from karpenter_constructs._model.ami_families import BOTTLEROCKET, CUSTOM
from karpenter_constructs._model.catalogue import types_by_value
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.node_labels import GPU_MANUFACTURER, LOCAL_NVME
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.units import GI

INCOMPLETE = Code("volumes/incomplete")
DUPLICATE_DEVICE = Code("volumes/duplicate-device")
REFUSED_BY_EBS = Code("volumes/refused-by-ebs")
SMALLER_THAN_IMAGE = Code("volumes/smaller-than-image")
UNUSED = Code("volumes/unused")
UNUSED_INSTANCE_STORE = Code("volumes/unused-instance-store")
ROOT_FLAG = Code("volumes/root-flag-on-os-volume")
LEFT_BEHIND = Code("volumes/left-behind")
UNENCRYPTED = Code("volumes/unencrypted")


class _VolumeLimits(NamedTuple):
    gib: tuple[int, int]
    iops: tuple[int, int] | None = None
    iops_per_gib: int = 0
    throughput: tuple[int, int] | None = None
    boots: bool = True


# From EC2's API reference and EBS's user guide.
_TYPES = {
    "gp2": _VolumeLimits((1, 16_384)),
    "gp3": _VolumeLimits((1, 65_536), (3_000, 80_000), 500, throughput=(125, 2_000)),
    "io1": _VolumeLimits((4, 16_384), (100, 64_000), 50),
    "io2": _VolumeLimits((4, 65_536), (100, 256_000), 1_000),
    "st1": _VolumeLimits((125, 16_384), boots=False),
    "sc1": _VolumeLimits((125, 16_384), boots=False),
    "standard": _VolumeLimits((1, 1_024)),
}
_GP3_BASELINE_IOPS = 3_000
_IOPS_PER_MIB = 4

# The GiB of the boot snapshot in the stock images, where that is not Karpenter's default size.
_SMALLER_SNAPSHOTS = {BOTTLEROCKET: 2}
# The boot snapshot's GiB in Bottlerocket's NVIDIA images, by the first Kubernetes version.
_NVIDIA_SNAPSHOTS = {Minor(1, 37): 6, Minor(1, 0): 4}

_Fault = tuple[Field, str, str]


def check_volumes(node_class: ParsedClass) -> Iterator[Finding]:
    mappings = node_class.spec["blockDeviceMappings"].items()
    if not mappings:
        return
    fails = f"every launch with {node_class.title} fails"
    devices: dict[str, Field] = {}
    for mapping in mappings:
        name, ebs = mapping["deviceName"], mapping["ebs"]
        for part in (name, ebs):
            if part.absent:
                cause = f"the mapping has no {part.path[-1]}"
                remedy = "Give both deviceName and ebs."
                if part is ebs:
                    remedy += " Local NVMe disks need no mapping, but instanceStorePolicy: RAID0."
                yield INCOMPLETE.at(mapping.place, fails, cause, remedy)
        if name.text and devices.setdefault(name.text, mapping) is not mapping:
            cause = f"{name.text} is mapped twice"
            yield DUPLICATE_DEVICE.at(name.place, fails, cause, "Give each volume its own device.")
        for field, cause, remedy in _ebs_faults(ebs, is_stock=bool(node_class.stock_image)):
            yield REFUSED_BY_EBS.at(field.place, fails, cause, remedy)
        yield from _left_behind(node_class, ebs["deleteOnTermination"])
        if not mapping.refused:
            yield from _unencrypted(node_class, ebs)
    yield from _boot_volume(node_class, devices, fails)
    if len(devices) == len(mappings):
        yield from _pod_storage(node_class, devices)


def _gib(ebs: Field) -> int | None:
    """The size that Karpenter asks EC2 for."""
    size = ebs["volumeSize"].quantity
    return math.ceil(size / GI) if size else None


def _ebs_faults(ebs: Field, *, is_stock: bool) -> Iterator[_Fault]:
    if ebs["kmsKeyID"].text and ebs["encrypted"].raw is False:
        yield ebs["encrypted"], "a volume with a kmsKeyID must be encrypted", "Write true."
    if (size := ebs["volumeSize"].text) and size.isalpha():
        cause = f'"{size}" has no number, so Karpenter asks for a size of 0'
        yield ebs["volumeSize"], cause, f"Write it as in 1{size}."
    name = ebs["volumeType"].text or ""
    if not (kind := _TYPES.get(name)):
        return  # The type is then the image's own, which is not known offline.
    # Karpenter leaves out a 0.
    amounts = (
        ("volumeSize", _gib(ebs), kind.gib, "GiB"),
        ("iops", ebs["iops"].integer, kind.iops, "IOPS"),
        ("throughput", ebs["throughput"].integer, kind.throughput, "MiB/s"),
    )
    faults = []
    for key, amount, span, unit in amounts:
        if amount and not span:
            faults.append((ebs[key], f"{name} volumes take no {key}", "Remove it, or use gp3."))
        elif amount and span and not span[0] <= amount <= span[1]:
            cause = f"{name} volumes have {span[0]:,} to {span[1]:,} {unit}, not {amount:,}"
            faults.append((ebs[key], cause, "Keep within that, or choose another type."))
    yield from faults or _ratio_faults(ebs, name, kind, is_stock=is_stock)


def _ratio_faults(
    ebs: Field, name: str, kind: _VolumeLimits, *, is_stock: bool
) -> Iterator[_Fault]:
    gib, iops, throughput = _gib(ebs), ebs["iops"].integer, ebs["throughput"].integer
    included = _GP3_BASELINE_IOPS if name == "gp3" else 0
    if kind.iops and not included and ebs["iops"].absent:
        yield ebs, f"{name} volumes need iops", "Add iops, or use gp3."
    if gib and iops and iops > max(included, gib * kind.iops_per_gib):
        cause = f"{name} gives at most {kind.iops_per_gib:,} IOPS a GiB, and this has {gib} GiB"
        needed = math.ceil(iops / kind.iops_per_gib)
        yield ebs["iops"], cause, f"Lower iops, or make the volume {needed}Gi."
    if ebs["iops"].absent and is_stock:  # An image of the user's own may bring more.
        iops = included
    if throughput and iops and throughput * _IOPS_PER_MIB > iops:
        cause = f"{iops:,} IOPS allow at most {iops // _IOPS_PER_MIB:,} MiB/s"
        yield ebs["throughput"], cause, f"Lower it, or write iops: {throughput * _IOPS_PER_MIB}."


def _left_behind(node_class: ParsedClass, delete: Field) -> Iterator[Finding]:
    if delete.raw is False:
        yield LEFT_BEHIND.at(
            delete.place,
            f"each node of {node_class.title} leaves a volume behind",
            "nothing deletes it or attaches it again, and it is billed until someone does",
            "Write true, and keep lasting data on PersistentVolumes.",
        )


def _unencrypted(node_class: ParsedClass, ebs: Field) -> Iterator[Finding]:
    """Warn of a volume that may not be encrypted.

    A snapshot may be encrypted itself, and EC2 refuses a key without encryption.
    """
    is_left_open = all(ebs[key].absent for key in ("encrypted", "snapshotID", "kmsKeyID"))
    if is_left_open and not ebs.absent:
        yield UNENCRYPTED.at(
            ebs.place,
            f"a volume of {node_class.title} may not be encrypted",
            "a mapping replaces Karpenter's encrypted default, so the account's setting decides",
            "Add encrypted: true, which replaces the class's nodes.",
        )


def _boot_volume(
    node_class: ParsedClass, devices: dict[str, Field], fails: str
) -> Iterator[Finding]:
    if not (image := node_class.stock_image):
        return
    device, default_gib = next(iter(image.default_volumes.items()))
    if device not in devices:
        return
    ebs, needed = devices[device]["ebs"], _SMALLER_SNAPSHOTS.get(image, default_gib)
    if (gib := _gib(ebs)) and gib < needed and ebs["snapshotID"].absent:
        yield SMALLER_THAN_IMAGE.at(
            ebs["volumeSize"].place,
            fails,
            f"the {image.name} image needs {needed} GiB on {device}, and this is {gib} GiB",
            f"Write {default_gib}Gi or more.",
        )
    if (name := ebs["volumeType"].text) in _TYPES and not _TYPES[name].boots:
        cause = f"an instance cannot boot from {name}"
        yield REFUSED_BY_EBS.at(ebs["volumeType"].place, fails, cause, "Use gp3.")


def boot_volume_of_gpu_image(pool: ParsedPool) -> Iterator[Finding]:
    """Bottlerocket's image for NVIDIA GPUs needs a larger boot volume than its other images."""
    node_class = pool.node_class
    if not (node_class and node_class.stock_image is BOTTLEROCKET and pool.candidates):
        return
    if pool.candidates & ~types_by_value(GPU_MANUFACTURER)["nvidia"]:
        return
    kubernetes = pool.target.kubernetes or min(_NVIDIA_SNAPSHOTS)
    needed = next((gib for since, gib in _NVIDIA_SNAPSHOTS.items() if since <= kubernetes), 0)
    for mapping in node_class.spec["blockDeviceMappings"].items():
        ebs = mapping["ebs"]
        is_stock_boot = mapping["deviceName"].text == "/dev/xvda" and ebs["snapshotID"].absent
        if is_stock_boot and _SMALLER_SNAPSHOTS[BOTTLEROCKET] <= (gib := _gib(ebs) or 0) < needed:
            yield SMALLER_THAN_IMAGE.at(
                ebs["volumeSize"].place,
                f"{pool.title} can launch nothing",
                f"Bottlerocket's NVIDIA image needs {needed} GiB on /dev/xvda, not {gib}",
                f"Write {BOTTLEROCKET.default_volumes['/dev/xvda']}Gi or more.",
            )


def _pod_storage(node_class: ParsedClass, devices: dict[str, Field]) -> Iterator[Finding]:
    family = node_class.stock_image if node_class.family is CUSTOM else node_class.family
    if not (family and (wanted := family.ephemeral_device)):
        return
    boot_device, boot_gib = next(iter(family.default_volumes.items()))
    boot = devices.get(boot_device)
    data_gib = _gib(devices[wanted]["ebs"]) if wanted in devices else boot_gib
    if boot and data_gib and (_gib(boot["ebs"]) or 0) > data_gib:
        unused = boot
    elif boot and wanted != boot_device and boot["rootVolume"].raw is True:
        yield ROOT_FLAG.at(
            boot["rootVolume"].place,
            f"Karpenter miscounts the storage of {node_class.title}",
            f"it plans with the size of {boot_device}, but pods' storage is on {wanted}",
            f"Move rootVolume to {wanted}, or remove it.",
        )
        return
    # The user's own image or user data may well mount another device.
    elif not boot and wanted not in devices and _is_unmodified(node_class):
        unused = next(iter(devices.values()))
    else:
        return
    yield UNUSED.at(
        unused["deviceName"].place,
        f"pods on {node_class.title} do not get this volume",
        f"{family.name} keeps images and pods' storage on {wanted}, not here",
        f"Give {wanted} the size that pods need.",
    )


def _is_unmodified(node_class: ParsedClass) -> bool:
    return bool(node_class.stock_image) and node_class.spec["userData"].absent


def unused_instance_store(pool: ParsedPool) -> Iterator[Finding]:
    node_class, requirements = pool.node_class, pool.requirements
    if not (node_class and requirements.on(LOCAL_NVME) and _is_unmodified(node_class)):
        return
    allowed = requirements.allowed[LOCAL_NVME]
    has_disks = allowed.has_values and not allowed.absent and pool.candidates
    if has_disks and node_class.spec["instanceStorePolicy"].absent:
        yield UNUSED_INSTANCE_STORE.at(
            requirements.on(LOCAL_NVME)[0].field.place,
            f"pods on {pool.title} do not get its local NVMe disks",
            f"the pool requires such disks, and nothing in {node_class.title} mounts them",
            "Add instanceStorePolicy: RAID0 to it, or silence this code if a driver uses them.",
        )
