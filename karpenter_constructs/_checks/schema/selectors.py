"""The selector terms of an EC2NodeClass."""

from collections.abc import Iterator
from typing import Any

from karpenter_constructs._checks.schema import forms
from karpenter_constructs._checks.schema.faults import (
    CONFLICTING_FIELDS,
    INVALID_VALUE,
    Violation,
    not_among,
    too_new,
)
from karpenter_constructs._checks.schema.field_rules import any_of, excludes
from karpenter_constructs._checks.schema.shapes import (
    NAME,
    TEXT,
    ListOf,
    MapOf,
    ObjectOf,
    Rule,
    Text,
    one_of,
)
from karpenter_constructs._model.releases import crds
from karpenter_constructs._model.releases.versions import Minor

FAMILY_OF_ALIAS = {family.lower(): family for family in crds.AMI_FAMILIES if family != "Custom"}

_Terms = list[dict[str, Any] | None]


def no_empty_key(tags: dict[str, Any], _: Minor) -> Iterator[Violation]:
    if "" in tags:
        yield Violation(
            INVALID_VALUE, "a tag has an empty key", "Name the tag, or remove it.", ("",)
        )


def _alias_is_known(alias: str, release: Minor) -> Iterator[Violation]:
    name, version, *_ = alias.split("@")
    if not (family := FAMILY_OF_ALIAS.get(name)):
        known = (name for name, it in FAMILY_OF_ALIAS.items() if crds.AMI_FAMILIES[it] <= release)
        yield not_among(name, known, "the family of an alias")
    elif release < crds.AMI_FAMILIES[family]:
        yield too_new(f"the family {name}", crds.AMI_FAMILIES[family], release)
    elif name.startswith("windows") and version != "latest":
        remedy = f"Write {name}@latest, or pin the image by its id."
        yield Violation(INVALID_VALUE, "a Windows alias cannot name a version", remedy)


def _alias_stands_alone(terms: _Terms, _: Minor) -> Iterator[Violation]:
    if len(terms) > 1 and any(term and "alias" in term for term in terms):
        remedy = "Keep one alias and nothing else, or select without an alias and set amiFamily."
        yield Violation(CONFLICTING_FIELDS, "an alias must be the only AMI selector term", remedy)


def _apart_in_some_term(name: str, *others: str) -> Rule:
    """The CRD refuses this mixture only when every term has it."""
    in_term = excludes(name, *others, remedy=f"Move {name} to a term of its own.")

    def rule(terms: _Terms, release: Minor) -> Iterator[Violation]:
        if all(term and any(in_term(term, release)) for term in terms):
            for index, term in enumerate(terms):
                for fault in in_term(term, release):
                    yield fault._replace(below=(index, *fault.below))

    return rule


def _terms(term: ObjectOf, *rules: Rule) -> ListOf:
    return ListOf(term, most=30, may_be_empty=False, rules=rules)


_TAGS = MapOf(NAME, most=20, rules=(no_empty_key,))

AMI_TERMS = _terms(
    ObjectOf(
        {
            "alias": Text(forms.AMI_ALIAS, max_length=30, rules=(_alias_is_known,)),
            "id": Text(forms.aws_id("an image", "ami", anywhere=True)),
            "name": TEXT,
            "owner": TEXT,
            "tags": _TAGS,
            "ssmParameter": TEXT,
        },
        rules=(
            any_of("alias", "id", "name", "tags", "ssmParameter"),
            excludes("alias", "id", "name", "owner", "tags"),
            excludes("id", "name", "owner", "tags"),
        ),
    ),
    _alias_stands_alone,
)
SUBNET_TERMS = _terms(
    ObjectOf(
        {"id": Text(forms.aws_id("a subnet", "subnet", anywhere=True)), "tags": _TAGS},
        rules=(any_of("id", "tags"),),
    ),
    _apart_in_some_term("id", "tags"),
)
SECURITY_GROUP_TERMS = _terms(
    ObjectOf(
        {
            "id": Text(forms.aws_id("a security group", "sg", anywhere=True)),
            "name": TEXT,
            "tags": _TAGS,
        },
        rules=(any_of("id", "name", "tags"),),
    ),
    _apart_in_some_term("id", "name", "tags"),
    _apart_in_some_term("name", "id", "tags"),
)
RESERVATION_TERMS = _terms(
    ObjectOf(
        {
            "id": Text(forms.aws_id("a capacity reservation", "cr")),
            "tags": _TAGS,
            "ownerID": Text(forms.ACCOUNT_ID),
            "instanceMatchCriteria": one_of("a way to match instances", "open", "targeted"),
        },
        rules=(any_of("id", "tags", "instanceMatchCriteria"),),
    ),
    _apart_in_some_term("id", "tags", "ownerID", "instanceMatchCriteria"),
)
PLACEMENT_GROUP = ObjectOf(
    {"name": NAME, "id": Text(forms.aws_id("a placement group", "pg"))},
    rules=(any_of("name", "id"), excludes("name", "id")),
)
