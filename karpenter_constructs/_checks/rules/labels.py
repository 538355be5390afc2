"""The keys of labels and requirements, their syntax, and those that contradict each other."""

import re
from collections.abc import Iterator
from functools import lru_cache

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.label_forms import KEY_REMEDY, is_qualified_name, syntax_error
from karpenter_constructs._checks.parsed import ParsedPool
from karpenter_constructs._checks.requirements import ParsedRequirement, RequirementSet
from karpenter_constructs._checks.wording import in_words, listed
from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.selection import Allowed, types_allowing
from karpenter_constructs._model.suggestions import nearest

INVALID = Code("labels/invalid")
WRONG_DOMAIN = Code("requirements/wrong-domain")
AGAINST_REQUIREMENT = Code("labels/contradicts-requirement")
CONTRADICTION = Code("requirements/contradiction")


# Domains in which a near miss is no label of the user's own.
_PLATFORM_DOMAIN = re.compile(r"karpenter|kubernetes|k8s|amazonaws")
_ROLE_DOMAINS = ("node-role.kubernetes.io", "node-restriction.kubernetes.io")
_BY_NAME = {label.rpartition("/")[2]: label for label in sorted(known.WELL_KNOWN)}
_BY_NAME["architecture"] = known.ARCH
del _BY_NAME["nodepool"]  # A pool may not require it, and others' pools have labels of that name.


def syntax_errors(requirements: RequirementSet) -> Iterator[tuple[Field, str, str]]:
    for constraint, field, is_label in (*requirements, *requirements.partly_known):
        if error := syntax_error(constraint, is_label):
            yield field, *error


def invalid_labels(pool: ParsedPool) -> Iterator[Finding]:
    for field, cause, remedy in syntax_errors(pool.all_requirements):
        yield INVALID.at(field.place, f"{pool.title} never becomes ready", cause, remedy)


def invalid_annotations(pool: ParsedPool) -> Iterator[Finding]:
    for key, field in pool.spec["template"]["metadata"]["annotations"].entries().items():
        if not is_qualified_name(key.lower()):
            cause = f'the API server refuses a NodeClaim with the annotation "{key}"'
            yield INVALID.at(field.place, f"{pool.title} can launch nothing", cause, KEY_REMEDY)


def wrong_domain(pool: ParsedPool) -> Iterator[Finding]:
    for constraint, field, is_label in pool.well_formed_requirements:
        if not is_label and (meant := _label_meant(constraint.key)):
            yield WRONG_DOMAIN.at(
                field["key"].place,
                f"a requirement of {pool.title} filters nothing",
                f"Karpenter treats {constraint.key} as a custom label, and only sets it on nodes",
                f"Write {meant}.",
            )


@lru_cache(maxsize=1024)
def _label_meant(key: str) -> str | None:
    domain, _, name = key.rpartition("/")
    if key in known.WELL_KNOWN or domain.endswith(_ROLE_DOMAINS):
        return None
    if _PLATFORM_DOMAIN.search(domain):
        return _BY_NAME.get(nearest(name, _BY_NAME, cutoff=0.88) or "")
    if name not in _BY_NAME:
        return None
    if name.startswith("instance-") or nearest(key, [_BY_NAME[name]], cutoff=0.9):
        return _BY_NAME[name]
    return None


def contradictions(pool: ParsedPool) -> Iterator[Finding]:
    for key, allowed in pool.possible_requirements.allowed.items():
        if allowed.impossible:
            yield from _contradiction(pool, pool.possible_requirements.on(key))


def _contradiction(pool: ParsedPool, on_key: list[ParsedRequirement]) -> Iterator[Finding]:
    last, field, is_label = on_key[-1]
    if is_label:
        others = listed(in_words(each.constraint) for each in on_key[:-1])
        yield AGAINST_REQUIREMENT.at(
            field.place,
            f"no node of {pool.title} can meet the pool's requirements",
            f'the label is "{last.values[0]}", but the pool requires that {others}',
            "Make the two agree, or remove one.",
        )
    # Where no node can lack the label, the finding is that no instance type is left.
    elif types_allowing(last.key, Allowed(only=frozenset())):
        yield CONTRADICTION.at(
            field.place,
            f"{pool.title} launches only nodes without {last.key}",
            f"no value fits where {listed(in_words(c.constraint) for c in on_key)}",
            "Requirements on one key must all hold: put alternatives in one list of values.",
        )
