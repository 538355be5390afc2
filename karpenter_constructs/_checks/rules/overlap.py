"""Pools, or overlays, that cover the same nodes at the same weight.

Each is compared with all that the earlier ones cover, not with each of them, so the time is linear.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import product

from karpenter_constructs._checks.label_values import types_meeting
from karpenter_constructs._checks.parsed import ParsedOverlay, ParsedPool, ParsedSet, SetFindings
from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.catalogue import TypeSet
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.selection import LabelRequirement
from karpenter_constructs._model.wording import listed

POOLS_OVERLAP = Code("weight/pools-overlap")
OVERLAYS_CONFLICT = Code("weight/overlays-conflict")

# Labels that split an instance type into offerings, besides the zone.
_OFFERING_KEYS = (known.CAPACITY_TYPE, known.OS)
_NO_BEARING_ON_GROUP = frozenset({*known.TYPE_LABELS, *_OFFERING_KEYS})
_ANY_ZONE, _SOME_ZONE = "any zone", "some zone"

_Selecting = ParsedPool | ParsedOverlay


class _Coverage:
    """The first object that covers each instance type, for each kind of offering."""

    def __init__(self, code: Code) -> None:
        self._code, self._names = code, set[str]()
        self._taken: dict[Hashable, TypeSet] = defaultdict(int)
        # Only those that added a type, so a list is never longer than the catalogue.
        self._owners: dict[Hashable, list[tuple[TypeSet, _Selecting]]] = defaultdict(list)
        self._overlaps: dict[_Selecting, list[_Selecting]] = defaultdict(list)

    def add(
        self, parsed: _Selecting, types: TypeSet, groups: Iterable[Hashable], os: str | None = None
    ) -> None:
        """Add an object to the coverage, and compare it with the earlier ones.

        Objects overlap only within a group, and only if they agree on all other labels.
        """
        if not self._is_comparable(parsed):
            return
        allowed = dict(parsed.requirements.allowed)
        if os:
            allowed[known.OS] = LabelRequirement(only=frozenset({os}))
        lists_zones = parsed.requirements.allowed_for(known.ZONE).only is not None
        zones = sorted(allowed.pop(known.ZONE).only or ()) if lists_zones else None
        others = frozenset(item for item in allowed.items() if item[0] not in _NO_BEARING_ON_GROUP)
        choices = (
            filter(allowed.get(key, LabelRequirement()).has, known.CLOSED_VALUES[key])
            for key in _OFFERING_KEYS
        )
        offerings = list(product(groups, [others], *choices))
        meets, holds = ([*zones, _ANY_ZONE], zones) if zones else ([_SOME_ZONE], [_ANY_ZONE])
        if first := self._owner(product(offerings, meets), types):
            self._overlaps[first].append(parsed)
        for cell in product(offerings, [*holds, _SOME_ZONE]):
            if types & ~self._taken[cell]:
                self._taken[cell] |= types
                self._owners[cell].append((types, parsed))

    def _owner(self, cells: Iterable[Hashable], types: TypeSet) -> _Selecting | None:
        for cell in cells:
            if types & self._taken.get(cell, 0):
                return next(owner for owned, owner in self._owners[cell] if owned & types)
        return None

    def _is_comparable(self, parsed: _Selecting) -> bool:
        """Whether an object is checked for overlap. A duplicate has a finding of its own."""
        is_first = parsed.name not in self._names
        self._names.add(parsed.name)
        is_known = parsed.requirements.is_complete and parsed.spec["weight"].is_known
        is_silenced = self._code.name in parsed.silenced
        return is_first and is_known and not parsed.root.refused and not is_silenced

    def findings(self, summary: str, cause: str, remedy: str) -> SetFindings:
        """One for each object that later ones overlap. `summary` takes `{one}` and `{others}`."""
        for first, (second, *later) in self._overlaps.items():
            names = listed((f'"{each.name}"' for each in (first, *later)), most=4)
            filled = summary.format(one=second.title, others=names)
            yield second, self._code.at(second.spec["weight"].place, filled, cause, remedy)


def overlapping_pools(objects: ParsedSet) -> SetFindings:
    coverage = _Coverage(POOLS_OVERLAP)
    for pool in objects.pools if len(objects.pools) > 1 else ():
        taints = pool.node_spec["taints"]
        is_dynamic = pool.on_ec2 and pool.spec["replicas"].absent and not pool.is_retired
        if is_dynamic and taints.is_known:
            taint_set = frozenset(
                (taint["key"].text, taint["value"].text or "", taint["effect"].text)
                for taint in taints.items()
            )
            family = pool.family
            group = (pool.spec["weight"].integer, taint_set, family and family.windows_build)
            coverage.add(pool, pool.candidates, [group], family.os if family else None)
    return coverage.findings(
        "{one} overlaps {others} at equal weight",
        "they offer the same nodes to the same pods, so only their names decide which is used",
        "Give them different weights, or set them apart by taints, labels or requirements.",
    )


def conflicting_overlays(objects: ParsedSet) -> SetFindings:
    coverage = _Coverage(OVERLAYS_CONFLICT)
    for overlay in objects.overlays:
        spec = overlay.spec
        changes: list[str | None] = list(spec["capacity"].entries())
        if not (spec["price"].absent and spec["priceAdjustment"].absent):
            changes.append(None)  # The price, which no resource's name can be taken for.
        groups = [(spec["weight"].integer, change) for change in changes]
        coverage.add(overlay, types_meeting(overlay.requirements.constraints), groups)
    return coverage.findings(
        "{one} conflicts with {others}",
        "they change the same field on the same types at equal weight, so Karpenter drops one",
        "Give them different weights, or requirements that do not overlap.",
    )
