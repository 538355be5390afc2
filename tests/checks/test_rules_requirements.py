"""Requirements and labels: each kind of fault, beside pools like it that work."""

import pytest

from karpenter_constructs._model.releases.versions import Minor
from tests.checks.manifests import LIST_TOKEN, TOKEN, codes, findings, node_class, pool

NOTHING = "requirements/no-instance-type"
LACKING = "requirements/not-in-catalogue"
IMPOSSIBLE = "requirements/impossible-value"
IDLE = "requirements/idle-value"
DOMAIN = "requirements/wrong-domain"
MIN_VALUES = "requirements/min-values"


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        ("arch In amd64; category In c m r; generation Gt 5", ""),
        ("arch In arm64; family In m5 m7g", ""),
        ("arch In arm64; family In m5 c5", NOTHING),
        ("beta.kubernetes.io/arch In arm64; type In m5.large", NOTHING),
        ("family In m5; generation Gt 5", NOTHING),
        ("category In c; gpu-manufacturer In nvidia; generation Gt 2", NOTHING),
        ("cpu-manufacturer In aws; arch In amd64", NOTHING),
        ("family In t3; local-nvme Gt 10", NOTHING),
        ("cpu Gt 32; cpu Lt 8", NOTHING),
        ("cpu Gte 4; cpu Lte 4", ""),
        ("cpu In 3", NOTHING),
        ("cpu In 3 4", ""),
        ("memory In 16", NOTHING),
        ("memory Gt 8589934592", NOTHING),
        ("memory Gt 16", "requirements/meant-as-gib"),
        ("gpu-memory Gte 24", "requirements/meant-as-gib"),
        ("memory Gt 2048; gpu-memory Gt 0", ""),
        ("size Gt 2", NOTHING),
        ("family DoesNotExist", NOTHING),
        ("capacity NotIn spot on-demand reserved", NOTHING),
        ("zone In eu-west-1a; zone In eu-west-1b", NOTHING),
        ("gpu-count DoesNotExist; gpu-name NotIn t4", ""),
        ("gpu-name Exists; gpu-name NotIn t4; family In m5", ""),
        ("gpu-count Gt 4; gpu-count Lt 2", "requirements/contradiction"),
        ("a.io/team In a; a.io/team In b", "requirements/contradiction"),
        # What AWS may have added is never an error.
        ("family In m99z", LACKING),
        ("family In m7g m99z; arch In amd64", LACKING),
        ("type In m5.large m5.lage", LACKING),
        ("generation Gt 20", LACKING),
        ("generation In 20", LACKING),
        ("category In z; generation Gt 8", LACKING),
        ("gpu-name In z900", LACKING),
        ("cpu Gt 2000", LACKING),
        ("family In m99z; category In c; gpu-manufacturer In nvidia", NOTHING),
        ("family NotIn t1 cc1 cg1 hi1", ""),
        ("arch In x86_64", IMPOSSIBLE),
        ("arch In amd64 arm", IDLE),
        ("capacity NotIn SPOT", IDLE),
        ("os In Linux", IMPOSSIBLE),
        ("family In M5", IMPOSSIBLE),
        ("family In m5.large", IMPOSSIBLE),
        ("category In m5", IMPOSSIBLE),
        ("type In m5", IMPOSSIBLE),
        ("gpu-manufacturer In NVIDIA", IMPOSSIBLE),
        ("memory In 16Gi", IMPOSSIBLE),
        ("zone In eu-west-1", IMPOSSIBLE),
        ("zone-id In eu-west-1a", IMPOSSIBLE),
        ("region In eu-west-1a", IMPOSSIBLE),
        ("topology.ebs.csi.aws.com/zone In use1-az1", IMPOSSIBLE),
        ("zone In us-west-2a us-west-2-lax-1a us-west-2-wl1-las-wlz-1", ""),
        ("zone In us-gov-west-1a", ""),
        ("zone In eusc-de-east-1a", ""),
        ("zone-id In use1-az1 usw2-lax1-az1 use1-wl1-bos-wlz1; region In cn-north-1", ""),
        ("type In u-6tb1.56xlarge m7i-flex.large c7i.metal-24xl; family Exists", ""),
        ("type In m5.*", "labels/invalid"),
        ("family In m5,c5", "labels/invalid"),
        ("karpenter.k8s.aws/ec2nodeclass In class", "labels/invalid"),
        ("eks.amazonaws.com/instance-category In c", DOMAIN),
        ("eks.amazonaws.com/capacityType In SPOT", DOMAIN),
        ("kubernetes.io/architecture In arm64", DOMAIN),
        ("topology.kubernetes.io/zones In a", DOMAIN),
        ("./instance-type In m5.large", DOMAIN),
        ("example.com/zone In dmz; ./os In mine; ./capacity-spread In 1 2", ""),
        ("node-role.kubernetes.io/zone Exists; node.kubernetes.io/lifecycle In spot", ""),
        ("karpenter.k8s.aws/instance-type In m5.large", "schema/restricted-key"),
        ("family Exists min=5; category In c m r", ""),
        ("family In m5 c5 m7g min=3; arch In amd64", MIN_VALUES),
        ("type Exists min=20; family In m5", MIN_VALUES),
        ("a.io/team In a b min=2", MIN_VALUES),
        ("zone In eu-west-1a eu-west-1b min=2; capacity In spot on-demand min=2", ""),
        ("family Exists min=50; generation Gt 8", LACKING),
        # Two faults are two findings, and one is one.
        ("arch In arm; capacity In Spot", f"{IMPOSSIBLE} {IMPOSSIBLE}"),
        ("capacity In Spot; arch In arm64; family In m5", f"{IMPOSSIBLE} {NOTHING}"),
        ("arch In arm64; family In m5; type Exists min=5", NOTHING),
    ],
)
def test_requirements(requirements, expected):
    assert codes(pool(*requirements.split("; ")), node_class()) == expected


@pytest.mark.parametrize(
    ("requirements", "lines"),
    [
        (
            "os In linux; arch In arm64; cpu Gt 1; family In m5 c5",
            "spec.template.spec.requirements[1]: kubernetes.io/arch is arm64, "
            "but m5 and c5 are amd64\n"
            "  Allow amd64, or choose Graviton families such as m7g and c7g.",
        ),
        ("memory Lt 17", "The label counts MiB: for 17 GiB, write 17408."),
        ("memory In 16Gi", "Write 16384: the label counts MiB, with no unit."),
        ("memory Gt 8589934592", "Write it in MiB, not in bytes."),
        ("arch In aarch64", "Did you mean arm64?"),
        ("family In m5.large", "Put m5.large under node.kubernetes.io/instance-type"),
        ("type In m5.lage", "Did you mean m5.large?"),
        ("type In m5.large m5.xlarge; cpu Gt 8", "it is 2 or 4 vCPUs"),
    ],
)
def test_the_message_names_the_conflict_and_its_remedy(requirements, lines):
    (finding,) = findings(pool(*requirements.split("; ")))
    assert lines in str(finding)


def test_only_the_requirements_in_conflict_are_named():
    (finding,) = findings(pool("cpu Gt 1", "category In c", "os In linux", "gpu-count Gt 0"))
    assert "instance-category" in finding.cause
    assert "gpu-count" in finding.cause
    assert "instance-cpu" not in finding.cause
    assert "kubernetes.io/os" not in finding.cause


@pytest.mark.parametrize(
    ("labels", "requirement", "expected"),
    [
        ({"team": "a"}, "./team In a b", ""),
        ({"team": "a"}, "./team In b", "labels/contradicts-requirement"),
        ({"team": "a"}, "./team DoesNotExist", "labels/contradicts-requirement"),
        ({"kubernetes.io/arch": "arm64"}, "arch In amd64", "labels/contradicts-requirement"),
        ({"kubernetes.io/arch": "arm64"}, "family In m5", NOTHING),
        ({"karpenter.sh/capacity-type": "SPOT"}, "arch In amd64", IMPOSSIBLE),
        ({"my team": "a"}, "arch In amd64", "labels/invalid"),
        ({"eks.amazonaws.com/capacityType": "SPOT", "instance-type": "big"}, "arch In amd64", ""),
        ({"team": TOKEN}, "./team In b", ""),
    ],
)
def test_labels_count_as_requirements(labels, requirement, expected):
    assert codes(pool(requirement, labels=labels)) == expected


WINDOWS = {"alias": "windows2022@latest"}
RESERVED = {"capacityReservationSelectorTerms": [{"id": "cr-0123"}]}
EFA = {
    "networkInterfaces": [
        {"networkCardIndex": 0, "deviceIndex": 0, "interfaceType": "interface"},
        {"networkCardIndex": 0, "deviceIndex": 1, "interfaceType": "efa-only"},
    ]
}


@pytest.mark.parametrize(
    ("requirements", "settings", "expected"),
    [
        ("os In windows; build In 10.0.20348", WINDOWS, ""),
        ("arch In amd64", WINDOWS, ""),
        ("arch In arm64", WINDOWS, NOTHING),
        ("os In linux", WINDOWS, "ami/other-system"),
        ("build In 10.0.17763", WINDOWS, "ami/other-system"),
        ("os In windows; arch In arm64", {}, "ami/other-system"),
        ("family In g5g", {"alias": "al2@v20250915"}, NOTHING),
        ("family In g5g", {"alias": None, "amiFamily": "AL2"}, ""),
        ("family In g5g inf2", {"alias": "bottlerocket@v1.47.0"}, ""),
        ("family In a1", {}, NOTHING),
        ("os In windows", {"alias": TOKEN}, ""),
        ("capacity In reserved", {}, "requirements/no-reservation"),
        ("karpenter.k8s.aws/capacity-reservation-id Exists", {}, "requirements/no-reservation"),
        ("capacity In reserved on-demand", {}, ""),
        ("capacity In reserved; karpenter.k8s.aws/capacity-reservation-id In cr-1", RESERVED, ""),
        ("family In t3", EFA, LACKING),
        ("family In c6gn", EFA, ""),
        ("family In m5", {"cpuOptions": {"nestedVirtualization": "enabled"}}, LACKING),
        ("family In t2", {"connectionTracking": {"udpTimeout": 30}}, LACKING),
        ("family In t3", {"connectionTracking": {"udpTimeout": 30}}, ""),
    ],
)
def test_a_pool_against_its_class(requirements, settings, expected):
    manifests = pool(*requirements.split("; ")), node_class(**settings)
    assert codes(*manifests, kubernetes=Minor(1, 32)) == expected


def test_reserved_capacity_came_with_1_3():
    assert codes(pool("capacity In reserved"), karpenter=Minor(1, 3)) == ""
    (finding,) = findings(pool("capacity In reserved"), karpenter=Minor(1, 2))
    assert (finding.code, "1.3" in finding.remedy) == (IMPOSSIBLE, True)


def test_an_operator_of_a_later_release_gets_only_the_schemas_finding():
    assert codes(pool("memory Lte 4"), karpenter=Minor(1, 8)) == "schema/needs-newer-release"
    assert codes(pool("memory Lte 4")) == NOTHING


@pytest.mark.parametrize("values", [[TOKEN], LIST_TOKEN, ["${ARCH}"], ["$ARCH"], ["arm", TOKEN]])
def test_unknown_values_are_not_checked(values):
    unknown = {"key": "kubernetes.io/arch", "operator": "In", "values": values}
    assert codes(pool(unknown, "family In m5")) == ""


def test_a_pool_of_eks_auto_mode_is_not_held_to_ec2s_labels():
    reference = {"group": "eks.amazonaws.com", "kind": "NodeClass", "name": "default"}
    auto = pool("eks.amazonaws.com/instance-category In c", node={"nodeClassRef": reference})
    assert codes(auto, node_class()) == ""


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        (["zone In us-east-1a eu-west-1b"], "requirements/idle-value"),
        (["zone In us-east-1a", "region In eu-west-1"], "requirements/impossible-value"),
        (["zone In us-east-1a", "region In eu-west-1 us-east-1"], ""),
        (["zone In us-east-1a us-east-1b min=2"], ""),
        (
            ["zone In us-east-1a us-east-1b min=2", "zone NotIn us-east-1a"],
            "requirements/min-values",
        ),
    ],
)
def test_zones_against_each_other_and_the_region(requirements, expected):
    assert codes(pool(*requirements)) == expected


@pytest.mark.parametrize(
    ("requirement", "words"),
    [("cpu In 3", "Write 2 or 4, or a range"), ("cpu-manufacturer In graviton", "amd, aws")],
)
def test_a_value_that_no_type_has_gets_those_that_exist(requirement, words):
    (finding,) = findings(pool(requirement))
    assert words in finding.remedy
