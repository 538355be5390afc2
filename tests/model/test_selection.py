"""Requirements as sets, and the types that they and a class's family select."""

import itertools

import pytest

from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.ami_families import FAMILIES, family_of, runnable_types
from karpenter_constructs._model.catalogue import all_types, members
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.selection import Constraint, allowed_by, select, values_among

VALUES = (None, "", "1", "2", "3", "x")
MEANINGS = {
    ("In", "1", "x"): {"1", "x"},
    ("In", "2"): {"2"},
    ("NotIn", "2"): {None, "", "1", "3", "x"},
    ("Exists",): {"", "1", "2", "3", "x"},
    ("DoesNotExist",): {None},
    ("Gt", "2"): {"3"},
    ("Gte", "2"): {"2", "3"},
    ("Lt", "2"): {"1"},
    ("Lte", "2"): {"1", "2"},
}


def names(types):
    return {instance.name for instance in members(types)}


def on(key, operator, *values):
    return Constraint(key, operator, values)


def test_rules_on_one_key_intersect():
    for rules in itertools.product(MEANINGS, repeat=3):
        allowed = allowed_by(on("key", *rule) for rule in rules)["key"]
        expected = set.intersection(*(MEANINGS[rule] for rule in rules))
        assert set(filter(allowed.has, VALUES)) == expected, rules


def test_an_alias_is_the_label_that_it_stands_for():
    old = Constraint.read({"key": "beta.kubernetes.io/arch", "operator": "In", "values": ["arm64"]})
    assert old == Constraint.label(labels.ARCH, "arm64")


@pytest.mark.parametrize(
    "requirement",
    [
        "text",
        {"key": "a", "operator": "in", "values": ["b"]},
        {"key": "a", "operator": "In", "values": [1]},
        {"key": "a", "operator": "In", "values": ["${LATER}"]},
        {"key": "a", "operator": "Gt", "values": ["8Gi"]},
        {"key": "a", "operator": "Gt"},
    ],
)
def test_what_is_malformed_or_unknown_is_no_constraint(requirement):
    assert Constraint.read(requirement) is None


def test_only_negative_rules_take_a_type_that_lacks_the_label():
    for rule, takes in [
        ("NotIn t4", True),
        ("DoesNotExist", True),
        ("Exists", False),
        ("Lt 9", False),
    ]:
        assert ("m5.large" in names(select([on(labels.GPU_COUNT, *rule.split())]))) == takes


def test_labels_that_no_type_fixes_exclude_none_unless_they_contradict():
    assert select([on(labels.ZONE, "In", "a"), on("team", "Exists")]) == all_types()
    assert select([on(labels.ZONE, "In", "a"), on(labels.ZONE, "In", "b")]) == 0
    assert select([on(labels.ZONE, "DoesNotExist")]) == 0


def test_spot_leaves_out_types_that_are_not_sold_so():
    spot = names(select([on(labels.CAPACITY_TYPE, "In", "spot")]))
    assert "m5.large" in spot
    assert "hpc7g.4xlarge" not in spot


def test_values_among_counts_as_min_values_does():
    types = select([on(labels.FAMILY, "In", "m5", "c7g", "nope")])
    assert values_among(labels.FAMILY, types) == ("c7g", "m5")
    assert values_among(labels.GPU_NAME, types) == ()
    assert values_among(labels.ZONE, types) is None


@pytest.mark.parametrize(
    ("spec", "cannot_run"),
    [
        ({"amiSelectorTerms": [{"alias": "al2023@latest"}]}, {"a1.large"}),
        ({"amiSelectorTerms": [{"alias": "al2@latest"}]}, {"g5g.xlarge"}),
        ({"amiSelectorTerms": [{"alias": "bottlerocket@v1.30.0"}]}, set()),
        ({"amiFamily": "AL2", "amiSelectorTerms": [{"id": "ami-1"}]}, set()),
        ({"amiFamily": "Custom", "amiSelectorTerms": [{"alias": "al2@latest"}]}, {"g5g.xlarge"}),
        ({"amiFamily": "Windows2022"}, {"a1.large", "g5g.xlarge", "m7g.large"}),
    ],
)
def test_the_types_that_a_class_can_run(spec, cannot_run):
    probes = {"a1.large", "g5g.xlarge", "g5.xlarge", "inf2.xlarge", "m7g.large", "m5.large"}
    assert probes - names(runnable_types(spec)) == cannot_run


def test_the_family_of_a_class():
    alias = {"amiSelectorTerms": [{"alias": "bottlerocket@latest"}]}
    assert family_of(alias) is FAMILIES["Bottlerocket"]
    assert family_of({"amiFamily": "Custom", **alias}) is FAMILIES["Custom"]
    assert family_of({"amiSelectorTerms": [{"alias": "${ALIAS}"}]}) is None


def test_aliases_resolve_within_their_kubernetes_range():
    assert [FAMILIES["AL2"].supports(Minor(1, minor)) for minor in (32, 33)] == [True, False]
    assert [FAMILIES["Windows2025"].supports(Minor(1, m)) for m in (34, 35)] == [False, True]
