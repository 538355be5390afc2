"""The capacity that NodeOverlays add to each pool's instance types."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from karpenter_constructs._checks.parsed import ParsedOverlay
from karpenter_constructs._explain.pools import JoinedPool
from karpenter_constructs._model.allocatable import amounts
from karpenter_constructs._model.catalogue import TypeSet


class AddedCapacity(NamedTuple):
    types: TypeSet
    resource: str
    amount: int | None  # None where it is not known offline
    is_certain: bool  # False if the feature gate or the overlay's requirements are not known


class Overlays:
    """`added[pool]` has the heaviest overlay's capacity first, which is the one that counts."""

    def __init__(
        self, overlays: Sequence[ParsedOverlay], pools: Sequence[JoinedPool], gate: bool | None
    ) -> None:
        self.added: dict[JoinedPool, list[AddedCapacity]] = {pool: [] for pool in pools}
        self.notes: list[str] = []
        self._gate = gate
        self._taken: dict[tuple[JoinedPool, int, str], TypeSet] = {}
        for overlay in sorted(overlays, key=lambda o: (_weight(o), o.name), reverse=True):
            if gate is False:
                self._note(overlay, "has no effect: the release's feature gate nodeOverlay is off")
            elif overlay.spec["capacity"].absent:
                self._note(overlay, "changes only prices, which are not modelled")
            elif not self._apply(overlay):
                self._note(overlay, "has no effect: it conflicts with another of the same weight")
            elif not (overlay.all_requirements.is_complete and overlay.spec["capacity"].is_known):
                self._note(overlay, "is not wholly known offline, so pods may not get its capacity")
            elif gate is None:
                self._note(overlay, "is counted. It needs the release's feature gate nodeOverlay")

    def _note(self, overlay: ParsedOverlay, text: str) -> None:
        self.notes.append(f"{overlay.title} {text}.")

    def _apply(self, overlay: ParsedOverlay) -> bool:
        weight = _weight(overlay)
        is_certain = bool(self._gate) and overlay.all_requirements.is_complete
        additions = [
            (pool, each) for pool in self.added for each in _additions(overlay, pool, is_certain)
        ]
        if any(a.types & self._taken.get((pool, weight, a.resource), 0) for pool, a in additions):
            return False
        for pool, added in additions:
            key = (pool, weight, added.resource)
            self._taken[key] = self._taken.get(key, 0) | added.types
            self.added[pool].append(added)
        return True


def _weight(overlay: ParsedOverlay) -> int:
    return overlay.spec["weight"].integer or 0


def _additions(
    overlay: ParsedOverlay, pool: JoinedPool, is_certain: bool
) -> Iterator[AddedCapacity]:
    if matching := pool.narrow(pool.options, overlay.all_requirements.constraints):
        known = amounts(overlay.spec["capacity"].known_data())
        for resource in overlay.spec["capacity"].entries():
            yield AddedCapacity(matching.types, resource, known.get(resource), is_certain)
