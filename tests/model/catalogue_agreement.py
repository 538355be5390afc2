"""The catalogue against the labels and resources that Karpenter publishes for each type.

`python -m tests.model.catalogue_agreement` prints the table in docs/catalogue.md.
"""

import csv
from functools import cache

from karpenter_constructs._model import allocatable as resources
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.ami_families import AL2023
from karpenter_constructs._model.catalogue import instance_types
from tests.reference import REFERENCE

DEVICES = (
    *resources.GPU_RESOURCES.values(),
    resources.NEURON,
    resources.NEURON_CORE,
    resources.EFA,
)


@cache
def published():
    """Karpenter's row for each type that the catalogue has too."""
    with (REFERENCE / "instance-labels.csv").open(newline="") as file:
        rows = {row[labels.INSTANCE_TYPE]: row for row in csv.DictReader(file)}
    return {each.name: rows[each.name] for each in instance_types() if each.name in rows}


def _pairs():
    return [(each, published()[each.name]) for each in instance_types() if each.name in published()]


def label_matches(keys=None):
    """One verdict for each type and label. A label that both sides lack counts for neither."""
    values = (
        ({**instance.labels, labels.OS: AL2023.os}.get(key, ""), row[key])
        for instance, row in _pairs()
        for key in keys or [key for key in row if not key.startswith("allocatable:")]
    )
    return [ours == theirs for ours, theirs in values if ours or theirs]


def resource_matches(*names, compare=int):
    """For each type, whether all these resources agree."""
    verdicts = []
    for instance, row in _pairs():
        ours = resources.allocatable(instance, resources.NodeSettings())
        theirs = {name: resources.amount(name, row[f"allocatable:{name}"] or 0) for name in names}
        verdicts.append(all(compare(ours.get(name, 0)) == compare(theirs[name]) for name in names))
    return verdicts


def table():
    inexact = (labels.NETWORK_BANDWIDTH, labels.CLOCK_SPEED)
    exact = [key for key in (*labels.TYPE_LABELS, labels.OS) if key not in inexact]
    rows = {
        "All label values": label_matches(),
        "`instance-network-bandwidth`": label_matches([labels.NETWORK_BANDWIDTH]),
        "`instance-cpu-sustained-clock-speed-mhz`": label_matches([labels.CLOCK_SPEED]),
        f"The other {len(exact)} labels": label_matches(exact),
        "Types whose allocatable CPU, memory and pods all agree": resource_matches(
            "cpu", "memory", "pods"
        ),
        "Types whose ephemeral storage agrees": resource_matches(resources.STORAGE),
        "Types whose GPUs, Neuron devices and EFAs all agree": resource_matches(*DEVICES),
        "Types that agree on having pod ENIs": resource_matches(resources.POD_ENI, compare=bool),
    }
    return "\n".join(
        f"| {what} | {sum(found):,} of {len(found):,} | {sum(found) / len(found):.2%} |"
        for what, found in rows.items()
    )


if __name__ == "__main__":
    print(table())
