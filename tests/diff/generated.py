"""Seeded sets of valid pools and classes, spelt in every way that the hash must see through."""

import random

from tests.diff.builders import CATEGORY, ZONE, node_class, pool, requirement

_SCRIPTS = ["#!/bin/sh\necho ${HOME} %{x} $${y}\n", "#!/bin/sh\necho é  \n\n", ""]
_TAINTS = [{"key": "a", "effect": "NoSchedule"}, {"key": "b", "value": "1", "effect": "NoExecute"}]
_DISK = {"deviceName": "/dev/xvda", "ebs": {"volumeSize": "1024Gi", "volumeType": "gp3"}}

_CLASS_FIELDS = {
    "userData": _SCRIPTS,
    "tags": [{}, {"team": "a", "1.30": "true"}],
    "amiFamily": ["AL2023"],
    "detailedMonitoring": [True, False],
    "metadataOptions": [{}, {"httpTokens": "optional"}, {"httpPutResponseHopLimit": 2}],
    "kubelet": [{}, {"maxPods": 110}, {"kubeReserved": {"memory": "1024Mi"}, "clusterDNS": []}],
    "blockDeviceMappings": [[], [_DISK], [_DISK | {"rootVolume": False}]],
    "subnetSelectorTerms": [[{"id": "subnet-2"}, {"id": "subnet-1"}]],
    "ipPrefixCount": [1],
}
_TEMPLATE_FIELDS = {
    "taints": [[], _TAINTS, _TAINTS[::-1]],
    "expireAfter": ["Never", "720h", "43200m", "1h30m"],
    "terminationGracePeriod": ["48h", "3600s"],
    "requirements": [[], [requirement(CATEGORY, "NotIn", "t"), requirement(ZONE, "Exists")]],
}
_POOL_FIELDS = {
    "labels": [{}, {"team": "a"}],
    "limits": [{"cpu": 100}, {"cpu": "1000", "memory": "1024Gi"}],
    "weight": [10],
    "disruption": [
        {"consolidateAfter": "1m"},
        {"consolidateAfter": "Never", "budgets": [{"schedule": "@daily", "duration": "1h"}]},
    ],
}


def objects(seed, count):
    """That many pools, each with a class of its own."""
    chance = random.Random(seed)

    def some_of(fields):
        return {
            key: chance.choice(values) for key, values in fields.items() if chance.random() < 0.6
        }

    manifests = []
    for name in (f"p{number}" for number in range(count)):
        manifests.append(node_class(name, **some_of(_CLASS_FIELDS)))
        template = some_of(_TEMPLATE_FIELDS)
        manifests.append(pool(name, node_class=name, template=template, **some_of(_POOL_FIELDS)))
    return manifests
