"""Rules that need the whole stack, through `check` of a config file."""

import pytest
import yaml

from tests.checks.manifests import node_class, pool, silencing
from tests.programs import check_findings, invoke

IMAGE, WINDOWS = "al2023@v20260304", "windows2022@latest"
KEY = "arn:aws:kms:eu-west-1:111122223333:key/0f1e2d3c-4b5a-4978-8695-a4b3c2d1e0f9"


def stack_class(alias=IMAGE, **spec):
    """A class that leaves its role, subnets and security groups to the stack."""
    left_out = dict.fromkeys(("role", "subnetSelectorTerms", "securityGroupSelectorTerms"))
    return node_class(alias, **left_out | spec)


@pytest.fixture
def check(tmp_path):
    def findings(*manifests, **sections):
        if not any(each["kind"] == "EC2NodeClass" for each in manifests):
            manifests += (stack_class(),)
        config = {"name": "shop", "region": "eu-west-1", "kubernetes_version": "1.35"}
        config |= {"karpenter_version": "1.14.1", "manifests": ["pools.yaml"]} | sections
        (tmp_path / "pools.yaml").write_text(yaml.safe_dump_all(manifests))
        (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(config))
        found = check_findings(tmp_path / "cluster.yaml")
        assert all(each["line"] for each in found)
        return " ".join(each["code"] for each in found)

    return findings


OUTSIDE, NO_SUBNET = "pools/outside-region", "pools/zone-without-subnet"
TWO_ZONES = {"network": {"zones": ["eu-west-1a", "eu-west-1b"]}}


@pytest.mark.parametrize(
    ("requirement", "sections", "expected"),
    [
        ("zone In us-east-1a", {}, OUTSIDE),
        ("region In us-east-1", {}, OUTSIDE),
        ("zone-id In use1-az1", {}, OUTSIDE),
        ("zone-id In euw1-az1", {}, ""),
        ("zone NotIn us-east-1a", {}, ""),
        ("zone In eu-west-1c", {}, ""),
        ("zone In eu-west-1c", {"network": {"zones": 2}}, NO_SUBNET),
        ("zone In eu-west-1a eu-west-1c", TWO_ZONES, NO_SUBNET),
        ("zone NotIn eu-west-1a eu-west-1b", TWO_ZONES, NO_SUBNET),
        ("zone In eu-west-1b", TWO_ZONES, ""),
        ("zone In us-east-1d", {"region": "us-east-1"}, ""),
        ("family In p5", {"region": "me-south-1"}, "pools/not-offered-in-region"),
        ("family In p5 m5", {"region": "me-south-1"}, "pools/not-offered-in-region"),
        ("family In p5", {"region": "us-east-1"}, ""),
        ("family In p5", {"region": "us-gov-west-1"}, ""),
    ],
)
def test_a_pool_against_the_region_and_the_network(check, requirement, sections, expected):
    assert check(pool(requirement), **sections) == expected


def test_a_class_with_subnets_of_its_own_may_have_other_zones(check):
    own = stack_class(subnetSelectorTerms=[{"id": "subnet-0123"}])
    assert check(pool("zone In eu-west-1c"), own, **TWO_ZONES) == ""


def test_a_pool_silences_a_rule_of_the_stack_for_itself(check):
    assert check(silencing(NO_SUBNET, pool("zone In eu-west-1c")), **TWO_ZONES) == ""


def cni(name):
    return {"cluster": {"addons": {"vpc-cni": {"configuration": {"env": {name: "true"}}}}}}


@pytest.mark.parametrize(
    ("max_pods", "sections", "is_short"),
    [
        (29, {}, False),
        (30, {}, True),
        (110, cni("ENABLE_PREFIX_DELEGATION"), False),
        (21, cni("AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"), True),
        (110, {"network": {"ip_family": "ipv6"}}, False),
    ],
)
def test_max_pods_against_addresses(check, max_pods, sections, is_short):
    manifests = pool("type In m6i.large"), stack_class(kubelet={"maxPods": max_pods})
    assert check(*manifests, **sections) == "pools/too-few-addresses" * is_short


@pytest.mark.parametrize(
    ("key", "allowed", "is_missing"),
    [
        (KEY, [], True),
        (KEY, [KEY[:-1] + "0"], True),
        (KEY, [KEY], False),
        (KEY.rpartition("/")[2], [KEY], False),
        ("alias/ours", [], True),
        ("alias/ours", [KEY], False),
        ("alias/aws/ebs", [], False),
    ],
)
def test_a_volumes_key_against_the_controllers_policy(check, key, allowed, is_missing):
    volume = {"deviceName": "/dev/xvda", "ebs": {"volumeSize": "50Gi", "kmsKeyID": key}}
    found = check(
        stack_class(blockDeviceMappings=[volume]), karpenter={"ebs_kms_key_arns": allowed}
    )
    assert found == "pools/volume-key-not-allowed" * is_missing


WINDOWS_ROLE = {"karpenter": {"access_entry_type": "EC2_WINDOWS"}}


def test_windows_needs_an_access_entry_of_its_own(check):
    assert check(stack_class(WINDOWS)) == "pools/windows-with-linux-role"
    assert check(stack_class(WINDOWS), **WINDOWS_ROLE) == ""


@pytest.mark.parametrize(
    ("windows", "wins"),
    [
        ({"name": "windows"}, True),
        ({"name": "a"}, False),
        ({"name": "a", "weight": 5}, True),
        ({"name": "windows", "node": {"taints": [{"key": "os", "effect": "NoSchedule"}]}}, False),
    ],
)
def test_an_untainted_windows_pool_that_comes_first(check, windows, wins):
    linux = pool(name="linux")
    linux["spec"]["template"]["spec"]["nodeClassRef"]["name"] = "linux"
    classes = stack_class(WINDOWS), stack_class(name="linux")
    found = check(pool(**windows), linux, *classes, **WINDOWS_ROLE)
    assert found == "pools/windows-without-taint" * wins


def settings(**given):
    return {"release": {"values": {"settings": given}}}


@pytest.mark.parametrize(
    ("requirements", "is_on", "is_too_few"),
    [
        (["family In m6i"], True, True),
        (["family In m6i"], False, False),
        (["family In m6i c6i"], True, False),
        (["family In m6i", "capacity In on-demand"], True, False),
    ],
)
def test_spot_to_spot_needs_fifteen_types(check, requirements, is_on, is_too_few):
    found = check(pool(*requirements), **settings(featureGates={"spotToSpotConsolidation": is_on}))
    assert found == "pools/feature-gate-no-effect" * is_too_few


def test_reservations_need_their_gate(check):
    reserving = stack_class(capacityReservationSelectorTerms=[{"id": "cr-0123"}])
    assert check(reserving) == ""
    off = settings(featureGates={"reservedCapacity": False})
    assert check(reserving, **off) == "pools/feature-gate-off"


REFUSED, IGNORED = "karpenter/invalid-helm-value", "karpenter/ignored-helm-value"


@pytest.mark.parametrize(
    ("key", "good", "bad", "code"),
    [
        ("featureGates", {"nodeRepair": "true"}, {"nodeRepair": None}, REFUSED),
        ("featureGates", {"nodeRepair": False}, {"nodeRepair": "enabled"}, REFUSED),
        ("featureGates", {}, None, REFUSED),
        ("preferencePolicy", "Ignore", "ignore", REFUSED),
        ("amiRefreshInterval", "1m", "30s", REFUSED),
        ("batchMaxDuration", "500ms", 10, IGNORED),
        ("vmMemoryOverheadPercent", 0.05, 7.5, REFUSED),
        ("vmMemoryOverheadPercent", "0", 0, IGNORED),
        ("vmMemoryOverheadPercent", "0.075", "7.5%", IGNORED),
        ("reservedENIs", 1, -1, REFUSED),
        ("reservedENIs", "0", "one", IGNORED),
        ("clusterEndpoint", "https://a.example", "a.example", REFUSED),
        ("ignoreDRARequests", "false", False, IGNORED),
        ("disableDryRun", False, "enabled", IGNORED),
    ],
)
def test_helm_values(check, key, good, bad, code):
    assert (check(**settings(**{key: good})), check(**settings(**{key: bad}))) == ("", code)


def test_the_log_level(check):
    assert check(release={"values": {"logLevel": "warn"}}) == REFUSED
    assert check(release={"values": {"logLevel": "error"}}) == ""


@pytest.mark.parametrize(
    ("label", "is_refused"),
    [
        ("node-role.kubernetes.io/system", True),
        ("k8s.io/role", True),
        ("node.kubernetes.io/role", False),
        ("notkubernetes.io/role", False),
        ("role", False),
    ],
)
def test_the_controllers_nodes_have_only_labels_that_a_kubelet_takes(check, label, is_refused):
    found = check(cluster={"controller_nodes": {"labels": {label: "a"}}})
    assert found == "cluster/restricted-label" * is_refused


def test_with_prefixes_the_remedy_for_too_few_addresses_is_nitro(check, tmp_path):
    manifests = pool("type In m4.large m6i.large"), stack_class(kubelet={"maxPods": 110})
    assert check(*manifests, **cni("ENABLE_PREFIX_DELEGATION")) == "pools/too-few-addresses"
    assert "instance-hypervisor nitro" in invoke(["check", str(tmp_path / "cluster.yaml")]).stdout
