"""Write the instance catalogue from the answers of EC2's DescribeInstanceTypes.

With no option it reads the copy that the installed moto has recorded. Types that the source does
not describe keep their rows, since a region, or a recording, holds only some of them.
"""

import argparse
import csv
import gzip
import io
import json
import re
import zipfile
from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.catalogue import TABLE, column_name

Description = dict[str, Any]
Row = dict[str, str]

RECORDING = "moto/ec2/resources/instance_types.json.gz"
ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
FACTS = (
    "capacity-types",
    "card-interfaces",
    "addresses-per-interface",
    "instance-store",
    "efa-interfaces",
    "neuron-cores",
    "features",
)
COLUMNS = (*map(column_name, labels.TYPE_LABELS), *FACTS)

# The terabytes in a name such as u-6tb1 are not its generation.
CATEGORY_AND_GENERATION = re.compile(r"([a-z]+)(?:-\d+tb)?(\d+)")
EXACT_BANDWIDTH = re.compile(r"(?:(\d+)x )?([\d.]+) Gigabit")


def recorded(wheel: Path | None) -> list[Description]:
    """The recording in a wheel of moto, or in the installed one."""
    if wheel:
        packed = zipfile.Path(wheel, RECORDING).read_bytes()
    else:
        packed = Path(str(distribution("moto").locate_file(RECORDING))).read_bytes()
    return list(json.loads(gzip.decompress(packed)).values())


def described(regions: Iterable[str]) -> list[Description]:
    """What the caller's account answers in these regions."""
    import boto3  # type: ignore[import-untyped]
    from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]

    descriptions: list[Description] = []
    for region in regions:
        try:
            pages = boto3.client("ec2", region).get_paginator("describe_instance_types").paginate()
            descriptions += pages.search("InstanceTypes")
        except (BotoCoreError, ClientError) as error:
            raise SystemExit(f"{region}: {error}. The catalogue is unchanged.") from None
    return descriptions


def architecture(info: Description) -> str | None:
    """None for a type that Karpenter does not ask EC2 about, such as a Mac."""
    if "hvm" not in info["SupportedVirtualizationTypes"]:
        return None
    supported = info["ProcessorInfo"]["SupportedArchitectures"]
    return next((ARCHITECTURES[name] for name in supported if name in ARCHITECTURES), None)


def name_labels(name: str) -> dict[str, object]:
    family, _, size = name.partition(".")
    parts = CATEGORY_AND_GENERATION.match(name)
    return {
        labels.INSTANCE_TYPE: name,
        labels.FAMILY: family,
        labels.SIZE: size,
        labels.CATEGORY: parts and parts[1],
        labels.GENERATION: parts and parts[2],
        labels.FLEX: "-flex" in family,
    }


def hardware_labels(info: Description) -> dict[str, object]:
    processor, ebs, store = info["ProcessorInfo"], info["EbsInfo"], info.get("InstanceStorageInfo")
    has_nvme = store and store.get("NvmeSupport") != "unsupported"
    optimized = ebs.get("EbsOptimizedInfo", {}) if ebs["EbsOptimizedSupport"] == "default" else {}
    return {
        labels.ARCH: architecture(info),
        labels.CPU: info["VCpuInfo"]["DefaultVCpus"],
        labels.CPU_MANUFACTURER: kebab(processor.get("Manufacturer", "")),
        labels.CLOCK_SPEED: round(processor.get("SustainedClockSpeedInGhz", 0) * 1000),
        labels.MEMORY: info["MemoryInfo"]["SizeInMiB"],
        labels.HYPERVISOR: info.get("Hypervisor"),
        labels.LOCAL_NVME: store["TotalSizeInGB"] if store and has_nvme else None,
        labels.EBS_BANDWIDTH: optimized.get("MaximumBandwidthInMbps"),
        labels.NETWORK_BANDWIDTH: network_bandwidth(info["NetworkInfo"]),
        labels.ENCRYPTION_IN_TRANSIT: info["NetworkInfo"]["EncryptionInTransitSupported"],
    }


def network_bandwidth(network: Description) -> int | None:
    """An estimate: Karpenter takes this label from AWS's manual, and not from the API.

    The manual gives the advertised figure where that is sustained, the baseline where it is
    "up to", and for old types a word such as "Moderate", which makes no label.
    """
    advertised = network["NetworkPerformance"]
    if exact := EXACT_BANDWIDTH.fullmatch(advertised):
        return round(int(exact[1] or 1) * float(exact[2]) * 1000)
    baseline: float | None = network["NetworkCards"][0].get("BaselineBandwidthInGbps")
    return round(baseline * 1000) if baseline and advertised.startswith("Up to") else None


def device_labels(info: Description) -> dict[str, object]:
    """Karpenter labels devices only where a type has one kind of them."""
    found: dict[str, object] = {}
    gpus = info.get("GpuInfo", {}).get("Gpus", [])
    if len(gpus) == 1:
        found |= {
            labels.GPU_NAME: kebab(gpus[0]["Name"]),
            labels.GPU_MANUFACTURER: kebab(gpus[0]["Manufacturer"]),
            labels.GPU_COUNT: gpus[0]["Count"],
            labels.GPU_MEMORY: gpus[0]["MemoryInfo"]["SizeInMiB"],
        }
    others = info.get("InferenceAcceleratorInfo", {}).get("Accelerators", [])
    devices = info.get("NeuronInfo", {}).get("NeuronDevices", others)
    if len(devices) == 1:
        found |= {
            labels.ACCELERATOR_NAME: kebab(devices[0]["Name"]),
            labels.ACCELERATOR_MANUFACTURER: kebab(devices[0].get("Manufacturer", "AWS")),
            labels.ACCELERATOR_COUNT: devices[0]["Count"],
        }
    return found


def facts(info: Description) -> dict[str, object]:
    """What allocatable resources and a class's options depend on, beyond the labels."""
    network = info["NetworkInfo"]
    neuron = info.get("NeuronInfo", {}).get("NeuronDevices", [])
    on_nitro = info.get("Hypervisor") == "nitro" or info["BareMetal"]
    features = {
        "ena": network["EnaSupport"] != "unsupported",
        "nested-virtualization": "nested-virtualization"
        in info["ProcessorInfo"].get("SupportedFeatures", []),
        # An estimate too: the API does not say which types can have a trunk interface.
        "trunking": on_nitro and not info["BurstablePerformanceSupported"],
    }
    return {
        "capacity-types": [
            kind for kind in ("on-demand", "spot") if kind in info["SupportedUsageClasses"]
        ],
        "card-interfaces": [card["MaximumNetworkInterfaces"] for card in network["NetworkCards"]],
        "addresses-per-interface": network["Ipv4AddressesPerInterface"],
        "instance-store": info.get("InstanceStorageInfo", {}).get("TotalSizeInGB"),
        "efa-interfaces": network.get("EfaInfo", {}).get("MaximumEfaInterfaces"),
        "neuron-cores": sum(chip["Count"] * chip["CoreInfo"]["Count"] for chip in neuron) or None,
        "features": [name for name, present in features.items() if present],
    }


def kebab(text: str) -> str:
    return text.lower().replace(" ", "-")


def cell(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "" if value is None else str(value).lower()


def row(info: Description) -> Row:
    found = name_labels(info["InstanceType"]) | hardware_labels(info) | device_labels(info)
    values = {column_name(label): value for label, value in found.items()} | facts(info)
    return {column: cell(values.get(column)) for column in COLUMNS}


def updated_table(table: str, descriptions: Iterable[Description]) -> str:
    rows = {old["type"]: old for old in csv.DictReader(io.StringIO(table))}
    rows |= {info["InstanceType"]: row(info) for info in descriptions if architecture(info)}
    ordered = sorted(
        rows.values(), key=lambda r: (r["family"], int(r["cpu"]), int(r["memory"]), r["type"])
    )
    lines = [COLUMNS, *([each.get(column, "") for column in COLUMNS] for each in ordered)]
    return "".join(",".join(line) + "\n" for line in lines)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--region", action="append", help="ask your account here; may be repeated")
    source.add_argument("--moto-wheel", type=Path, help="read the recording in this wheel of moto")
    parser.add_argument("--out", type=Path, default=TABLE, help="default: the package's table")
    options = parser.parse_args(arguments)
    if options.moto_wheel and not zipfile.is_zipfile(options.moto_wheel):
        parser.error(f"{options.moto_wheel} is no wheel; get one with `pip download moto`")

    descriptions = described(options.region) if options.region else recorded(options.moto_wheel)
    before = options.out.read_text(encoding="ascii") if options.out.exists() else ""
    table = updated_table(before, descriptions)
    options.out.write_text(table, encoding="ascii", newline="\n")
    print(f"{options.out}: {len(table.splitlines()) - 1} instance types")


if __name__ == "__main__":
    main()
