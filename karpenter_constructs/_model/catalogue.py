"""EC2's instance types: the labels of their nodes, and the regions that offer them.

`scripts/build_catalogue.py` writes instance_types.csv. A set of types is an int, whose bit `n`
stands for row `n`, so that filtering the whole catalogue is one `&`.

`scripts/build_regions.py` writes regions.csv from the answers to DescribeInstanceTypeOfferings
that moto (Apache-2.0) has recorded. AWS keeps adding types to regions, so that table can justify
a warning, but never an error.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple, TypeVar

from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.node_labels import FAMILY, INSTANCE_TYPE
from karpenter_constructs._model.releases.versions import Minor, parse_minor

TABLE = Path(__file__).with_name("instance_types.csv")
REGION_TABLE = Path(__file__).with_name("regions.csv")

TypeSet = int
T = TypeVar("T")

# An empty cell means that a type lacks the label, except for this one.
_EMPTY_ON_METAL = labels.HYPERVISOR


class InstanceType(NamedTuple):
    """One row of the catalogue. `labels` leaves out the labels that the type lacks."""

    name: str
    family: str
    arch: str
    cpu: int
    memory_mib: int
    labels: Mapping[str, str]
    capacity_types: tuple[str, ...]
    card_interfaces: tuple[int, ...]  # ENIs on each network card; the first card is the default
    addresses_per_interface: int
    instance_store_gb: int
    efa_interfaces: int
    neuron_cores: int
    pod_enis: int
    vpc_limits_since: Minor | None  # the first Karpenter that knows its pod ENIs and addresses

    @property
    def gpus(self) -> int:
        """Whole GPUs: 0 for a type that has a slice of one."""
        return int(self.labels.get(labels.GPU_COUNT, 0))

    @property
    def accelerators(self) -> int:
        return int(self.labels.get(labels.ACCELERATOR_COUNT, 0))


def column_name(label: str) -> str:
    """The table's heading for a label, as `gpu-name` for `karpenter.k8s.aws/instance-gpu-name`."""
    return label.rpartition("/")[2].removeprefix("instance-")


@cache
def _columns() -> dict[str, tuple[str, ...]]:
    rows = (line.split(",") for line in TABLE.read_text(encoding="ascii").splitlines())
    return {column[0]: column[1:] for column in zip(*rows, strict=True)}


@cache
def instance_types() -> tuple[InstanceType, ...]:
    """Every type that Karpenter would consider, by family and then from small to large."""
    columns = _columns()

    def read(column: str, convert: Callable[[str], T]) -> Iterator[T]:
        """Convert each distinct cell only once, since every command waits for this table."""
        converted = {cell: convert(cell) for cell in set(columns[column])}
        return map(converted.__getitem__, columns[column])

    label_rows = zip(*(columns[column_name(label)] for label in labels.TYPE_LABELS), strict=True)
    fields = zip(
        columns["type"],
        columns["family"],
        columns["arch"],
        read("cpu", int),
        read("memory", int),
        map(_labels, label_rows),
        read("capacity-types", lambda cell: tuple(cell.split())),
        read("card-interfaces", lambda cell: tuple(map(int, cell.split()))),
        read("addresses-per-interface", int),
        read("instance-store", _count),
        read("efa-interfaces", _count),
        read("neuron-cores", _count),
        read("pod-enis", _count),
        read("vpc-limits-since", parse_minor),
        strict=True,
    )
    return tuple(map(InstanceType._make, fields))


def _labels(cells: tuple[str, ...]) -> dict[str, str]:
    present = dict(compress(zip(labels.TYPE_LABELS, cells, strict=True), cells))
    present.setdefault(_EMPTY_ON_METAL, "")
    return present


def _count(cell: str) -> int:
    return int(cell or 0)


@cache
def all_types() -> TypeSet:
    return (1 << len(_columns()["type"])) - 1


@cache
def types_by_value(label: str) -> Mapping[str | None, TypeSet]:
    """The types that have each value of one of `TYPE_LABELS`; under None, those that lack it."""
    index: dict[str | None, TypeSet] = {}
    for row, cell in enumerate(_columns()[column_name(label)]):
        value = cell if cell or label == _EMPTY_ON_METAL else None
        index[value] = index.get(value, 0) | 1 << row
    return index


@cache
def types_with_bandwidth(karpenter: Minor) -> TypeSet:
    """The types that this release labels with their network bandwidth, from a table of its own."""
    firsts = enumerate(map(parse_minor, _columns()["bandwidth-since"]))
    return sum(1 << row for row, first in firsts if first and first <= karpenter)


@cache
def types_listing(column: str, word: str) -> TypeSet:
    """The types whose `capacity-types` or `features` hold this word."""
    return sum(1 << row for row, cell in enumerate(_columns()[column]) if word in cell.split())


def membership(types: TypeSet) -> bytes:
    """One byte a row, which is 0 where the set lacks that type: a selector for `compress`."""
    return f"{types:b}"[::-1].encode().replace(b"0", b"\0")


def type_named(name: str) -> TypeSet:
    """The set of this one type, which is in the catalogue."""
    return types_by_value(labels.INSTANCE_TYPE)[name]


def instance_named(name: str) -> InstanceType:
    return instance_types()[type_named(name).bit_length() - 1]


def members(types: TypeSet) -> list[InstanceType]:
    """The types of a set, in the catalogue's order."""
    return list(compress(instance_types(), membership(types)))


def iter_types(types: TypeSet) -> Iterator[InstanceType]:
    """The types of a set one by one, for rules that stop at the first that will do."""
    while types:
        yield instance_types()[(types & -types).bit_length() - 1]
        types &= types - 1


def types_where(test: Callable[[InstanceType], bool], within: TypeSet) -> TypeSet:
    """The types that pass a test which no label expresses. Slow beside `&`: cache the result."""
    rows = compress(enumerate(instance_types()), membership(within))
    return sum(1 << row for row, instance in rows if test(instance))


class Region(NamedTuple):
    name: str
    zones: tuple[str, ...]  # as one account names them; another may have other letters
    zone_ids: tuple[str, ...]  # the same in every account, and not in the order of `zones`
    types: TypeSet  # includes those that the recording has in no region, such as newer ones


@cache
def region_named(name: str) -> Region | None:
    """The zones and instance types of a region; None for one that the table lacks."""
    rows = (line.split(",") for line in REGION_TABLE.read_text(encoding="ascii").splitlines()[1:])
    if not (row := next((row for row in rows if row[0] == name), None)):
        return None
    zones, zone_ids, not_offered = (tuple(cell.split()) for cell in row[1:])
    types = all_types()
    for word in not_offered:
        types &= ~types_by_value(INSTANCE_TYPE if "." in word else FAMILY).get(word, 0)
    return Region(name, zones, zone_ids, types)
