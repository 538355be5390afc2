"""What the schema rules say. That they refuse the right things is the API server's to show."""

import re
from datetime import date
from random import Random

import pytest

from karpenter_constructs._model.releases.versions import NEWEST, Minor
from tests.model.specimens import ABSENT, SPECIMENS, changed, findings_of, steps, values_in
from tests.programs import listed_codes

NODE = "spec.template.spec"
EBS = "spec.blockDeviceMappings.0.ebs"


def only_finding(name, path, value, release=NEWEST):
    (finding,) = findings_of(changed(SPECIMENS[name], steps(path), value), release)
    return finding


@pytest.mark.parametrize(
    ("name", "path", "value", "code", "remedy"),
    [
        ("general", f"{NODE}.expireAfter", "30d", "invalid-value", "Write 720h."),
        ("general", f"{NODE}.expireAfter", "2 weeks", "invalid-value", "Write 336h."),
        ("general", f"{NODE}.expireAfter", "1.5h", "invalid-value", "Write 1h30m."),
        ("general", f"{NODE}.expireAfter", "never", "invalid-value", "Write Never."),
        ("general", "spec.disruption.consolidateAfter", 0, "wrong-type", "Write 0s."),
        ("general", "spec.disruption.budgets.0.duration", "1d", "invalid-value", "Write 24h."),
        ("general", "spec.disruption.budgets.0.nodes", 5, "wrong-type", 'Put it in quotes: "5".'),
        ("general", "spec.limits.memory", "64GB", "invalid-value", "Write 64Gi."),
        ("general", "spec.limits.cpu", "500 m", "invalid-value", "Write 500m."),
        ("general", "spec.limits.cpu", 0.5, "wrong-type", 'Put it in quotes: "0.5".'),
        ("general", "spec.weight", "5", "wrong-type", "Remove the quotes."),
        ("general", "spec.weight", 0, "invalid-value", "Use a number from 1 to 100."),
        ("general", "metadata.name", "My_Pool", "invalid-value", "Write my-pool."),
        ("general", f"{NODE}.requirements.0.operator", "in", "invalid-value", "Did you mean In?"),
        (
            "general",
            "spec.disruption.consolidationPolicy",
            "WhenUnderutilized",
            "invalid-value",
            "Did you mean WhenEmptyOrUnderutilized?",
        ),
        (
            "general",
            f"{NODE}.requirements.0.key",
            "karpenter.k8s.aws/capacity-type",
            "restricted-key",
            "Did you mean karpenter.sh/capacity-type?",
        ),
        (
            "general",
            f"{NODE}.nodeClassRef.group",
            ABSENT,
            "missing-field",
            "Add group: karpenter.k8s.aws.",
        ),
        ("general", "apiVersion", "v1", "unknown-kind", "Write apiVersion: karpenter.sh/v1."),
        ("general", "kind", "Nodepool", "unknown-kind", "Did you mean NodePool?"),
        ("custom", f"{EBS}.volumeSize", 100, "wrong-type", "Write 100Gi."),
        ("custom", f"{EBS}.volumeSize", "1.5Ti", "invalid-value", "Write 1536Gi."),
        ("custom", "spec.role", "node", "conflicting-fields", "Remove one or the other."),
        ("aliased", "spec.tags.team", True, "wrong-type", 'Put it in quotes: "true".'),
        (
            "aliased",
            "spec.tags.since",
            date(2025, 1, 2),
            "wrong-type",
            'Put it in quotes: "2025-01-02".',
        ),
        (
            "aliased",
            "spec.amiSelectorTerms.0.alias",
            "AL2023@latest",
            "invalid-value",
            "Did you mean al2023?",
        ),
    ],
)
def test_the_remedy_says_what_to_write(name, path, value, code, remedy):
    finding = only_finding(name, path, value)

    assert (finding.code, finding.remedy) == (f"schema/{code}", remedy)


@pytest.mark.parametrize(
    ("name", "path", "remedy"),
    [
        ("general", f"{NODE}.expire_after", "Did you mean expireAfter?"),
        ("general", f"{NODE}.requirements.0.value", "Did you mean values?"),
        ("general", f"{NODE}.labels", "Move it to spec.template.metadata.labels."),
        ("general", "spec.disruption.expireAfter", "Move it to spec.template.spec.expireAfter."),
        ("general", "spec.disruption.nodes", "Move it to spec.disruption.budgets[].nodes."),
        ("general", f"{NODE}.kubelet", "It is a field of EC2NodeClass, at spec.kubelet."),
        ("general", "spec.ttlSecondsAfterEmpty", "use spec.disruption.consolidateAfter."),
        ("general", f"{NODE}.nodeClassRef.apiVersion", "group: karpenter.k8s.aws in its place."),
        ("custom", "spec.maxPods", "Move it to spec.kubelet.maxPods."),
        ("custom", "spec.blockDeviceMappings.0.iops", "spec.blockDeviceMappings[].ebs.iops."),
        ("custom", "spec.subnetSelectorTerms.0.name", "The fields here are id and tags."),
    ],
)
def test_an_unknown_field_gets_its_name_or_place(name, path, remedy):
    finding = only_finding(name, path, "anything")

    assert finding.code == "schema/unknown-field"
    assert finding.remedy.endswith(remedy)


def test_a_misspelt_required_field_is_one_finding():
    without = changed(SPECIMENS["static"], steps(f"{NODE}.requirements"), ABSENT)

    (finding,) = findings_of(changed(without, steps(f"{NODE}.requirments"), []))

    assert str(finding) == (
        'error [schema/unknown-field] NodePool "static" has an unknown field\n'
        '  spec.template.spec.requirments: "requirments" is not a field here\n'
        "  Did you mean requirements?"
    )


@pytest.mark.parametrize(
    ("name", "path", "value", "since"),
    [
        ("static", "spec.replicas", 1, "1.8"),
        ("priced", "spec.price", "1", "1.7"),
        ("general", "spec.disruption.consolidationPolicy", "Balanced", "1.14"),
        ("general", f"{NODE}.requirements.1.operator", "Gte", "1.9"),
        ("general", f"{NODE}.requirements.0.key", "karpenter.k8s.aws/instance-tenancy", "1.9"),
    ],
)
def test_something_later_gets_its_release_named(name, path, value, since):
    finding = only_finding(name, path, value, Minor(1, 6))

    assert finding.code == "schema/needs-newer-release"
    assert finding.cause.endswith(f"came with Karpenter {since}, and this is for 1.6")


@pytest.mark.parametrize("unknown", ["${TfToken[TOKEN.1]}", "${CLUSTER_NAME}", -1.8e289])
@pytest.mark.parametrize("name", SPECIMENS)
def test_an_unknown_value_is_checked_nowhere(name, unknown):
    for path, _ in values_in(SPECIMENS[name]):
        if path != ("kind",):
            assert findings_of(changed(SPECIMENS[name], path, unknown)) == [], path


def test_a_fault_beside_an_unknown_value_is_found():
    requirement = {"key": "${KEY}", "operator": "Gt", "values": ["${LOW}", "${HIGH}"]}

    assert only_finding("general", f"{NODE}.requirements.0", requirement).cause == (
        "Gt takes one value, not 2"
    )


@pytest.mark.parametrize("name", SPECIMENS)
def test_any_value_anywhere_gets_short_messages_in_words(name):
    odd = [
        10**4000,
        float("nan"),
        b"x",
        {1: 2},
        {None: []},
        [[]],
        "a " * 50_000,
        "9" * 5000,
        "\ud800",
    ]
    random = Random(name)
    for path, _ in values_in(SPECIMENS[name]):
        for value in random.sample(odd, 3):
            for finding in findings_of(changed(SPECIMENS[name], path, value)):
                assert len(finding.cause + finding.remedy) < 600
                assert not re.search(r"\[0-9|\\d|\^\(", finding.cause + finding.remedy)


def test_the_documented_codes_are_those_that_a_fault_can_get():
    found = [
        only_finding("general", "apiVersion", "karpenter.sh/v9"),
        only_finding("general", "spec.anything", 1),
        only_finding("general", f"{NODE}.requirements", ABSENT),
        only_finding("general", "spec.weight", "5"),
        only_finding("general", "spec.weight", 0),
        only_finding("static", "spec.weight", 5),
        only_finding("general", f"{NODE}.requirements.0.key", "karpenter.sh/nodepool"),
        only_finding("static", "spec.replicas", 1, Minor(1, 6)),
    ]

    documented = [code for code in listed_codes() if code.startswith("schema/")]
    assert sorted(finding.code for finding in found) == documented
