"""The disks, interfaces and metadata service of an EC2NodeClass."""

from collections.abc import Iterator
from typing import Any

from karpenter_constructs._checks.schema import forms
from karpenter_constructs._checks.schema.faults import CONFLICTING_FIELDS, MISSING_FIELD, Violation
from karpenter_constructs._checks.schema.field_rules import any_of
from karpenter_constructs._checks.schema.shapes import (
    BOOLEAN,
    TEXT,
    Integer,
    ListOf,
    ObjectOf,
    Text,
    one_of,
)
from karpenter_constructs._model.releases.versions import Minor

_Items = list[dict[str, Any] | None]
_INTERFACE_FIELDS = ("networkCardIndex", "deviceIndex", "interfaceType")


def _one_root_volume(devices: _Items, _: Minor) -> Iterator[Violation]:
    roots = [index for index, device in enumerate(devices) if device and device.get("rootVolume")]
    if len(roots) > 1:
        cause = f"{len(roots)} volumes have rootVolume set"
        remedy = "Set it only on the volume that the kubelet should use."
        yield Violation(CONFLICTING_FIELDS, cause, remedy, (roots[1], "rootVolume"))


def _rate_has_snapshot(volume: dict[str, Any], _: Minor) -> Iterator[Violation]:
    rate = "volumeInitializationRate"
    if rate in volume and volume.get("snapshotID", "") == "":
        cause = f"{rate} is the speed at which a snapshot is loaded, but there is no snapshotID"
        yield Violation(MISSING_FIELD, cause, "Name the snapshot, or remove the rate.", (rate,))


def _slots(interfaces: _Items) -> list[tuple[Any, ...]]:
    return [tuple((it or {}).get(name) for name in _INTERFACE_FIELDS) for it in interfaces]


def _has_primary_interface(interfaces: _Items, _: Minor) -> Iterator[Violation]:
    slots = _slots(interfaces)
    if slots and not any(slot == (0, 0, "interface") or None in slot for slot in slots):
        remedy = "Add one with networkCardIndex 0, deviceIndex 0 and interfaceType interface."
        yield Violation(MISSING_FIELD, "none of the interfaces is the primary one", remedy)


def _interfaces_do_not_collide(interfaces: _Items, _: Minor) -> Iterator[Violation]:
    taken, cards_with_efa = set(), set()
    for index, (card, device, kind) in enumerate(_slots(interfaces)):
        if card is None:
            continue
        if device is not None and (card, device) in taken:
            cause = f"card {card} has two interfaces at deviceIndex {device}"
            yield Violation(CONFLICTING_FIELDS, cause, "Give each its own index.", (index,))
        elif kind == "efa-only" and card in cards_with_efa:
            cause = f"card {card} has two efa-only interfaces"
            yield Violation(CONFLICTING_FIELDS, cause, "Keep one on each card.", (index,))
        taken.add((card, device))
        if kind == "efa-only":
            cards_with_efa.add(card)


SWITCH = one_of("a setting", "enabled", "disabled")

_VOLUME = ObjectOf(
    {
        "volumeSize": Text(forms.VOLUME_SIZE),
        "volumeType": one_of("a volume type", "gp3", "gp2", "io1", "io2", "st1", "sc1", "standard"),
        "iops": Integer(),
        "throughput": Integer(),
        "encrypted": BOOLEAN,
        "kmsKeyID": TEXT,
        "deleteOnTermination": BOOLEAN,
        "snapshotID": TEXT,
        "volumeInitializationRate": Integer(100, 300),
    },
    rules=(any_of("volumeSize", "snapshotID"), _rate_has_snapshot),
)
BLOCK_DEVICES = ListOf(
    ObjectOf({"deviceName": TEXT, "rootVolume": BOOLEAN, "ebs": _VOLUME}),
    most=50,
    rules=(_one_root_volume,),
)
METADATA_OPTIONS = ObjectOf(
    {
        "httpEndpoint": SWITCH,
        "httpProtocolIPv6": SWITCH,
        "httpPutResponseHopLimit": Integer(1, 64),
        "httpTokens": one_of("a setting", "required", "optional"),
    }
)
NETWORK_INTERFACES = ListOf(
    ObjectOf(
        {
            "networkCardIndex": Integer(0),
            "deviceIndex": Integer(0),
            "interfaceType": one_of("an interface type", "interface", "efa-only"),
        },
        required=_INTERFACE_FIELDS,
    ),
    most=150,
    rules=(_has_primary_interface, _interfaces_do_not_collide),
)
_TIMEOUTS = {
    "tcpEstablishedTimeout": Integer(60, 432_000),
    "udpStreamTimeout": Integer(60, 180),
    "udpTimeout": Integer(30, 60),
}
CONNECTION_TRACKING = ObjectOf(_TIMEOUTS, rules=(any_of(*_TIMEOUTS),))
