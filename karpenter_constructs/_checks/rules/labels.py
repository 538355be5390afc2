"""The keys of labels and requirements, their syntax, and those that contradict each other."""

import re
from collections.abc import Iterator
from functools import lru_cache

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.subjects import Condition, Pool, Selecting
from karpenter_constructs._checks.wording import listed, stated
from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.selection import Allowed, Constraint, types_allowing
from karpenter_constructs._model.suggestions import nearest

INVALID = Code("labels/invalid")
WRONG_DOMAIN = Code("requirements/wrong-domain")
AGAINST_REQUIREMENT = Code("labels/contradicts-requirement")
CONTRADICTION = Code("requirements/contradiction")

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_QUALIFIED_NAME = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}")
_VALUE = re.compile(rf"(?:{_NAME})?")
NAME_SYNTAX = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
_KEY_REMEDY = f"Write {NAME_SYNTAX}, after an optional lower-case 'domain/'."

# Domains in which a near miss is no label of the user's own.
_PLATFORM_DOMAIN = re.compile(r"karpenter|kubernetes|k8s|amazonaws")
_ROLE_DOMAINS = ("node-role.kubernetes.io", "node-restriction.kubernetes.io")
_BY_NAME = {label.rpartition("/")[2]: label for label in sorted(known.WELL_KNOWN)}
_BY_NAME["architecture"] = known.ARCH
del _BY_NAME["nodepool"]  # A pool may not require it, and others' pools have labels of that name.


def is_qualified_name(text: str) -> bool:
    return bool(_QUALIFIED_NAME.fullmatch(text))


def syntax_faults(subject: Selecting) -> Iterator[tuple[Field, str, str]]:
    """What Karpenter's own validation rejects after the API server has let it in."""
    for constraint, field, is_label in (*subject.conditions, *subject.partly_known):
        if fault := _syntax_fault(constraint, is_label):
            subject.set_aside(constraint.key)
            yield field, *fault


@lru_cache(maxsize=4096)
def _syntax_fault(constraint: Constraint, is_label: bool) -> tuple[str, str] | None:
    if not is_qualified_name(constraint.key):
        return f'"{constraint.key}" is not a valid label key', _KEY_REMEDY
    if constraint.key == known.NODE_CLASS:
        return f"Karpenter sets {known.NODE_CLASS} itself", "Remove it."
    if not (invalid := [value for value in constraint.values if not _VALUE.fullmatch(value)]):
        return None
    cause = "no label can have the value " + listed((f'"{value}"' for value in invalid), "or")
    if not is_label and re.search(r"[*, ]", invalid[0]):
        return cause, "List each value in full, as an item of its own."
    return cause, f"Write {NAME_SYNTAX}."


def invalid_labels(pool: Pool) -> Iterator[Finding]:
    for field, cause, remedy in syntax_faults(pool):
        yield INVALID.at(field.place, f"{pool.title} never becomes ready", cause, remedy)


def invalid_annotations(pool: Pool) -> Iterator[Finding]:
    for key, field in pool.spec["template"]["metadata"]["annotations"].entries().items():
        if not is_qualified_name(key.lower()):
            cause = f'the API server refuses a NodeClaim with the annotation "{key}"'
            yield INVALID.at(field.place, f"{pool.title} can launch nothing", cause, _KEY_REMEDY)


def wrong_domain(pool: Pool) -> Iterator[Finding]:
    for constraint, field, is_label in pool.conditions:
        if not is_label and (meant := _label_meant(constraint.key)):
            yield WRONG_DOMAIN.at(
                field["key"].place,
                f"a requirement of {pool.title} filters nothing",
                f"Karpenter takes {constraint.key} for a label of your own, and just sets it",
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


def contradictions(pool: Pool) -> Iterator[Finding]:
    for key, allowed in pool.allowed.items():
        if allowed.impossible:
            yield from _contradiction(pool, [c for c in pool.conditions if c.constraint.key == key])


def _contradiction(pool: Pool, conditions: list[Condition]) -> Iterator[Finding]:
    last, field, is_label = conditions[-1]
    if is_label:
        pool.set_aside(last.key)
        others = listed(stated(condition.constraint) for condition in conditions[:-1])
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
            f"no value fits where {listed(stated(c.constraint) for c in conditions)}",
            "Requirements on one key must all hold: put alternatives in one list of values.",
        )
