"""Values on both sides of each limit of the CRDs. Which side is for the API server to say."""

from itertools import combinations

from karpenter_constructs._model.releases import crds

QUANTITIES = ["1", "1.5", ".5", "5.", "+1", "-1", "1k", "1K", "1Ki", "1GB", "1e3", "1e", "1E-1.5"]
THRESHOLDS = ["", "5%", "5.25%", "5.255%", "100%", "100.00%", "100.1%", "101%", "-1Gi", "5 %"]
DURATIONS = ["0s", "0", "1h30m", "30m1h", "30d", "1.5h", "1h30d", "5ms", "Never", "never", "xNever"]
NAMES = ["a", "A", "a.b", "a..b", "a_b", "a-", "-a", "a.-b", "a b", "a/b", "A/b", "a/B", "/b", "a/"]

# By the name of a field, or of the map that holds it.
TEXTS = {
    "alias": ["al2023", "@latest", "al2023@", "al-2@x", "al2023@v1\nx", "al2@a@b", "ubuntu@latest"],
    "capacity": QUANTITIES,
    "consolidateAfter": DURATIONS,
    "duration": ["8h", "90m", "1h30m", "30m1h", "1h0m0s", "1h0s", "1h5s", "0s", "1d", "1h1h"],
    "evictionHard": THRESHOLDS,
    "evictionSoft": THRESHOLDS,
    "expireAfter": DURATIONS,
    "group": ["karpenter.k8s.aws/v1", "eks.amazonaws.com"],
    "id": [
        f"{a}{b}{c}"
        for b in ("ami", "subnet", "sg", "cr", "pg")
        for a, c in (("", "-z"), ("x", "-1 "))
    ],
    "key": [*NAMES, "a/b/c", "a" * 64, "a\n"],
    "kubeReserved": QUANTITIES,
    "labels": NAMES,
    "limits": QUANTITIES,
    "nodes": ["0", "007", "1000", "0%", "100%", "101%", "099%", "1.5%", "-1", "5 %"],
    "ownerID": ["12345678901", "1234567890123", "012345678901", "12345678901x"],
    "price": ["0", "1.5", "1.", ".5", "-1", "$1"],
    "priceAdjustment": [
        "1",
        "+1",
        "-.5",
        "+1.",
        "+200%",
        "-99.9%",
        "-100%",
        "-100.0%",
        "-.5%",
        "5%",
    ],
    "schedule": [
        *("@daily", "@dailyx", "@every 1h", "@reboot", "* * * *", "* * * * * *", "a b c d e"),
        *("*\t*\t*\t*\t*", "* * * * *\n", "x\n* * * * *", "*\n*\n*\n*\n*", "*  *  *", " " * 9),
    ],
    "systemReserved": QUANTITIES,
    "terminationGracePeriod": DURATIONS,
    "timeAdded": [
        *("2025-01-31", "2025-02-30T00:00:00Z", "2025-01-31T24:00:00Z", "2025-01-31T12:00:00"),
        *("2025-01-31t12:00:00.5z", "2025-01-31 12:00:00Z", "2025-01-31T12:00:60Z"),
    ],
    "value": NAMES,
    "values": ["0", "-0", "+1", "-1", "007", "1.5", "4Gi", " 1", "1_0", str(2**63 - 1), str(2**63)],
    "volumeSize": [
        *("0Gi", "01Gi", "1Gi", "1.5Gi", "100", "100Mi", "59000Gi", "59001Gi", "64000G", "64001G"),
        *("Gi", "Ti", "T", "17Ti", "18Ti", "49Ti", "58Ti", "59Ti", "19T", "64T", "65T"),
    ],
}

_LABEL_KEYS = [
    *(f"karpenter.k8s.aws/{name}" for name in crds.POOL_AWS_LABELS),
    *("karpenter.k8s.aws/other", "my.karpenter.k8s.aws/instance-cpu", "karpenter.k8s.aws"),
    *("karpenter.sh/capacity-type", "karpenter.sh/nodepool", "karpenter.sh/x", "mykarpenter.sh/x"),
    *("kubernetes.io/hostname", "kubernetes.io/arch", "kubernetes.io/os", "kubernetes.io/x"),
    *("beta.kubernetes.io/arch", "beta.kubernetes.io/os", "beta.kubernetes.io/instance-type"),
    *("failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"),
    *("topology.kubernetes.io/zone", "topology.kubernetes.io/region", "topology.kubernetes.io/x"),
    *("node.kubernetes.io/x", "node-role.kubernetes.io/x", "node-restriction.kubernetes.io/x"),
    *("k8s.io/x", "kops.k8s.io/x", "myk8s.io/x", "topology.k8s.aws/zone-id", "x/k8s.io", "/k8s.io"),
]
_TAG_KEYS = [
    *("", "Name", "eks:eks-cluster-name", "eks:cluster-name", "kubernetes.io/cluster/prod"),
    *("kubernetes.io/clusters", "karpenter.sh/nodepool", "karpenter.sh/nodeclaim"),
    *("karpenter.k8s.aws/ec2nodeclass", "karpenter.sh/discovery"),
]
_METADATA_KEYS = [*NAMES, "a" * 63, "a" * 64, f"{'a' * 253}/b", f"{'a' * 254}/b", "a/b/c"]
_SIGNALS = [
    f"{fs}.{what}"
    for fs in ("memory", "nodefs", "imagefs", "pid")
    for what in ("available", "inodesFree")
]
_RESOURCES = ["cpu", "memory", "ephemeral-storage", "pid", "pods", "nodes"]
_TAGS = {"tags": {"a": "b"}}


def _maps(keys, value):
    return [{key: value} for key in keys]


def _terms(**fields):
    """Each mixture of up to two fields as the only term, and bad terms beside a good one."""
    terms = [dict(some) for count in (0, 1, 2) for some in combinations(fields.items(), count)]
    terms += [{"tags": tags} for tags in ({}, {"": "a"}, {"a": ""}, {"": None})]
    return [[term] for term in terms] + [[term, _TAGS] for term in (fields, {})]


def _requirements():
    lists = ([], ["1"], ["1", "2"], ["x"])
    for operator in crds.OPERATORS:
        yield [{"key": "a", "operator": operator}]
        yield from ([{"key": "a", "operator": operator, "values": values}] for values in lists)
    for operator in ("In", "NotIn", "Exists"):
        yield [{"key": "a", "operator": operator, "values": ["b"], "minValues": 2}]
    yield from ([{"key": key, "operator": "Exists"}] for key in _LABEL_KEYS)


def _interfaces(*slots):
    names = ("networkCardIndex", "deviceIndex", "interfaceType")
    return [dict(zip(names, slot, strict=True)) for slot in slots]


_PRIMARY = (0, 0, "interface")
_ALIASES = [f"{family.lower()}@{at}" for family in crds.AMI_FAMILIES for at in ("latest", "v1")]

# What the CEL rules check, by specimen and path.
FOR_RULES = {
    ("general", "spec.template.spec.requirements"): list(_requirements()),
    ("general", "spec.template.metadata.labels"): _maps(_LABEL_KEYS, "a"),
    ("general", "spec.template.spec.nodeClassRef.group"): [""],
    ("general", "spec.template.spec.nodeClassRef.kind"): [""],
    ("general", "spec.template.spec.nodeClassRef.name"): [""],
    ("general", "spec.disruption.budgets"): [
        *([{}], [{"schedule": "@daily"}], [{"duration": "1h"}], [{"reasons": ["Empty"] * 2}]),
        *([{"reasons": ["Empty"] * count}] for count in (50, 51)),
    ],
    ("static", "spec.limits"): [{}, {"cpu": None}, {"cpu": 1}, {"nodes": 1, "cpu": 1}],
    ("static", "spec.weight"): [1],
    ("discount", "spec.requirements"): list(_requirements()),
    ("discount", "spec.price"): ["1"],
    ("discount", "spec.capacity"): _maps(_RESOURCES, 1),
    ("aliased", "spec.amiSelectorTerms"): [
        [{"id": "ami-1"}],
        *([{"alias": a}] for a in _ALIASES),
        [{"alias": "al2"}],
    ],
    ("aliased", "spec.amiFamily"): list(crds.AMI_FAMILIES),
    ("aliased", "spec.role"): ["", None],
    ("aliased", "spec.instanceProfile"): ["", "node"],
    ("aliased", "spec.tags"): _maps(_TAG_KEYS, ""),
    ("aliased", "spec.kubelet.evictionHard"): _maps(_SIGNALS, "1"),
    ("aliased", "spec.kubelet.evictionSoft"): [None, {}, {"x": "1"}],
    ("aliased", "spec.kubelet.evictionSoftGracePeriod"): [None, {}, {"x": "1m"}],
    ("aliased", "spec.kubelet.kubeReserved"): [*_maps(_RESOURCES, "1"), {"cpu": "-0"}],
    ("aliased", "spec.kubelet.systemReserved"): [*_maps(_RESOURCES, "1"), {"cpu": "-1"}],
    ("aliased", "spec.kubelet.imageGCLowThresholdPercent"): [84, 85],
    ("aliased", "spec.kubelet"): [{"evictionSoft": {}}, {"evictionSoftGracePeriod": {}}],
    ("custom", "spec.amiSelectorTerms"): [
        *_terms(
            alias="al2023@latest", id="ami-1", name="a", owner="self", ssmParameter="a", **_TAGS
        ),
        *([{"alias": alias}] for alias in _ALIASES[::2]),
        [{"alias": "al2023@latest"}, _TAGS],
    ],
    ("custom", "spec.subnetSelectorTerms"): [[], *_terms(id="subnet-1", **_TAGS)],
    ("custom", "spec.securityGroupSelectorTerms"): [
        *([], [{"id": "sg-1", **_TAGS}, {"name": "a", **_TAGS}]),
        *_terms(id="sg-1", name="a", **_TAGS),
    ],
    ("custom", "spec.capacityReservationSelectorTerms"): [
        [],
        *_terms(id="cr-1", ownerID="1" * 12, instanceMatchCriteria="open", **_TAGS),
    ],
    ("custom", "spec.placementGroupSelector"): [{}, {"name": "a", "id": "pg-1"}],
    ("custom", "spec.connectionTracking"): [{}, {"udpTimeout": 30}],
    ("custom", "spec.blockDeviceMappings"): [
        *([{"rootVolume": True}, {"rootVolume": second}] for second in (True, False)),
        *([{"ebs": {}}], [{"ebs": {"snapshotID": ""}}]),
        [{"ebs": {"volumeSize": "1Gi", "volumeInitializationRate": 100}}],
        *([{"ebs": {"snapshotID": it, "volumeInitializationRate": 100}}] for it in ("", "snap-1")),
    ],
    ("custom", "spec.networkInterfaces"): [
        _interfaces((0, 0, "efa-only")),
        _interfaces((1, 0, "interface")),
        _interfaces(_PRIMARY, _PRIMARY),
        _interfaces(_PRIMARY, (0, 1, "efa-only"), (0, 2, "efa-only")),
        _interfaces(_PRIMARY, (0, 1, "efa-only"), (1, 1, "efa-only")),
        _interfaces(_PRIMARY, *((card, 0, "efa-only") for card in range(1, 150))),
    ],
}

_OWNER = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": "1"}

# What Kubernetes checks in every object.
FOR_METADATA = {
    "metadata.name": [*NAMES, "a" * 253, "a" * 254],
    "metadata.labels": [*_maps(_METADATA_KEYS, "a"), *({"a": "b" * size} for size in (0, 63, 64))],
    "metadata.annotations": [
        *_maps(_METADATA_KEYS, "a"),
        *({"a": "b" * (256 * 1024 - spare)} for spare in (0, 1)),
    ],
    "metadata.namespace": ["kube-system", "Not A Name", 1],
    "metadata.finalizers": [["karpenter.k8s.aws/termination"], ["a b"], [""], "a"],
    "metadata.ownerReferences": [[_OWNER], [{**_OWNER, "uid": ""}], [{**_OWNER, "x": 1}], [{}]],
    "metadata.creationTimestamp": [None, "2025-01-31T12:00:00Z", "yesterday"],
    "metadata.generation": [3, "3"],
    "metadata.uid": ["any"],
    "metadata": [{"generateName": prefix} for prefix in ("", "a", "a-", "A-", "-", "a.", "a.-")],
    "status": [{}, None, {"conditions": []}],
    "apiVersion": ["karpenter.sh/v1beta1", "karpenter.k8s.aws/v1"],
}
