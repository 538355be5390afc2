"""The zones of AWS's regions, and the instance types that each region offers.

`scripts/build_regions.py` writes the table from the answers to DescribeInstanceTypeOfferings that
moto (Apache-2.0) has recorded. AWS keeps adding types to regions, so nothing here proves an error.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from karpenter_constructs._model.catalogue import TypeSet, all_types, types_by_value
from karpenter_constructs._model.node_labels import FAMILY, INSTANCE_TYPE

TABLE = Path(__file__).with_name("regions.csv")


class Region(NamedTuple):
    name: str
    zones: tuple[str, ...]  # as one account names them; another may have other letters
    zone_ids: tuple[str, ...]  # the same in every account, and not in the order of `zones`
    types: TypeSet  # includes those that the recording has in no region, such as newer ones


@cache
def region_named(name: str) -> Region | None:
    """None for a region that is not in the recording."""
    rows = (line.split(",") for line in TABLE.read_text(encoding="ascii").splitlines()[1:])
    if not (row := next((row for row in rows if row[0] == name), None)):
        return None
    zones, zone_ids, not_offered = (tuple(cell.split()) for cell in row[1:])
    types = all_types()
    for word in not_offered:
        types &= ~types_by_value(INSTANCE_TYPE if "." in word else FAMILY).get(word, 0)
    return Region(name, zones, zone_ids, types)
