"""Labels, requirements and taints with a key or a value that Karpenter cannot use."""

import re
from collections.abc import Iterator
from functools import lru_cache

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.label_values import (
    FORMS,
    KEY_REMEDY,
    NAME_SYNTAX,
    RESERVED_SINCE,
    closed_values,
    impossible_values,
    is_possible,
    is_qualified_name,
    is_unsatisfiable,
    region_of,
)
from karpenter_constructs._checks.parsed import ParsedPool
from karpenter_constructs._model import node_labels as known
from karpenter_constructs._model.catalogue import types_by_value
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.selection import LabelRequirement, types_allowing
from karpenter_constructs._model.units import MI, parse_quantity
from karpenter_constructs._model.wording import did_you_mean, in_words, listed, nearest, suggestion

INVALID = Code("labels/invalid")
WRONG_DOMAIN = Code("requirements/wrong-domain")
AGAINST_REQUIREMENT = Code("labels/contradicts-requirement")
CONTRADICTION = Code("requirements/contradiction")
NO_POSSIBLE_VALUE = Code("requirements/impossible-value")
UNUSED_VALUE = Code("requirements/idle-value")
MEANT_AS_GIB = Code("requirements/meant-as-gib")
INVALID_TAINT = Code("taints/invalid")
DUPLICATE_TAINT = Code("taints/duplicate")
NOT_AT_STARTUP = Code("taints/meant-for-startup")

# Domains in which a near miss is no label of the user's own.
_PLATFORM_DOMAIN = re.compile(r"karpenter|kubernetes|k8s|amazonaws")
_ROLE_DOMAINS = ("node-role.kubernetes.io", "node-restriction.kubernetes.io")
_BY_NAME = {label.rpartition("/")[2]: label for label in sorted(known.WELL_KNOWN)}
_BY_NAME["architecture"] = known.ARCH
del _BY_NAME["nodepool"]  # A pool may not require it, and others' pools have labels of that name.

_LEAST_MIB = 512

# A value in the form of one of these labels was probably meant for it.
_NEIGHBOURS = (
    (known.ZONE, known.ZONE_ID, known.REGION),
    (known.INSTANCE_TYPE, known.FAMILY, known.CATEGORY),
)
_SYNONYMS = {"x86_64": "amd64", "x86-64": "amd64", "x86": "amd64", "aarch64": "arm64"}

# How the agents of Cilium and of the EBS, EFS, FSx and S3 drivers end the taints that they remove.
_STARTUP_SUFFIX = "/agent-not-ready"


def invalid_labels(pool: ParsedPool) -> Iterator[Finding]:
    for each, cause, remedy in pool.all_requirements.syntax_errors():
        yield INVALID.at(each.field.place, f"{pool.title} never becomes ready", cause, remedy)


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
                suggestion(meant),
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
    requirements = pool.possible_requirements
    for key in (key for key, allowed in requirements.allowed.items() if allowed.impossible):
        words = [in_words(each.constraint) for each in requirements.on(key)]
        last, field, is_label = requirements.on(key)[-1]
        if is_label:
            yield AGAINST_REQUIREMENT.at(
                field.place,
                f"no node of {pool.title} can meet the pool's requirements",
                f'the label is "{last.values[0]}", but the pool requires that {listed(words[:-1])}',
                "Make the two agree, or remove one.",
            )
        # Where no node can lack the label, the finding is that no instance type is left.
        elif types_allowing(key, LabelRequirement(only=frozenset())):
            yield CONTRADICTION.at(
                field.place,
                f"{pool.title} launches only nodes without {key}",
                f"no value fits where {listed(words)}",
                "Requirements on one key must all hold: put alternatives in one list of values.",
            )


def values_that_never_match(pool: ParsedPool) -> Iterator[Finding]:
    release = pool.target.karpenter
    for constraint, field, is_label in pool.well_formed_requirements:
        if wrong := impossible_values(constraint, release):
            is_fatal = is_unsatisfiable(constraint, release)
            yield (NO_POSSIBLE_VALUE if is_fatal else UNUSED_VALUE).at(
                (field if is_label else field["values"]).place,
                f"{pool.title} {'can launch nothing' if is_fatal else 'lists an unused value'}",
                f"{constraint.key} is never {listed(wrong, 'or')}",
                _remedy(constraint.key, wrong[0], release),
            )


def _remedy(key: str, value: str, release: Minor) -> str:
    if value in known.CLOSED_VALUES.get(key, ()):
        return f"Use Karpenter {RESERVED_SINCE} or later, which has {value} capacity."
    if key in known.CLOSED_VALUES:
        values = closed_values(key, release)
        guess = _SYNONYMS.get(value.lower()) or nearest(value, values)
        return suggestion(guess) if guess and guess in values else f"Write {listed(values, 'or')}."
    if key in known.UNITS:
        return _number_remedy(key, value)
    if is_possible(key, value.lower(), release):
        return f"Write {value.lower()}."
    neighbours = next((group for group in _NEIGHBOURS if key in group), ())
    if meant := next((label for label in neighbours if is_possible(label, value, release)), None):
        return f"Put {value} under {meant}, or write a value such as {FORMS[key][1]}."
    in_catalogue = filter(None, types_by_value(key)) if key in known.TYPE_LABELS else ()
    return did_you_mean(value, in_catalogue) or f"Write a value such as {FORMS[key][1]}."


def _number_remedy(key: str, value: str) -> str:
    unit, amount = known.UNITS[key], parse_quantity(value)
    if unit == "MiB" and amount and amount >= MI:
        return f"Write {amount // MI}: the label counts MiB, with no unit."
    return f"Write a whole number of {unit}." if unit else "Write a whole number."


def bounds_meant_as_gib(pool: ParsedPool) -> Iterator[Finding]:
    """A lower bound on memory that looks like GiB. The label counts MiB, so it does nothing."""
    for constraint, field, _ in pool.possible_requirements:
        is_lower_bound = constraint.operator in ("Gt", "Gte") and constraint.values[0].isdecimal()
        bound = int(constraint.values[0]) if is_lower_bound else 0
        if known.UNITS.get(constraint.key) == "MiB" and 1 < bound < _LEAST_MIB:
            yield MEANT_AS_GIB.at(
                field["values"].place,
                f"{pool.title} allows less memory than it seems to",
                f"{constraint.key} counts MiB, and no instance type has as few as {bound}",
                f"For {bound} GiB, write {bound * 1024}.",
            )


def zones_of_other_regions(pool: ParsedPool) -> Iterator[Finding]:
    """A cluster is in one region, and the name of a zone starts with that of its region."""
    requirements = pool.possible_requirements
    if not (zones := requirements.allowed_for(known.ZONE).only):
        return
    regions = sorted({region for zone in zones if (region := region_of(zone))})
    place = requirements.on(known.ZONE)[0].field.place
    required = requirements.allowed_for(known.REGION)
    if regions and required.only and required.only.isdisjoint(regions):
        wanted = listed(sorted(required.only), "or")
        cause = f"its zones are in {listed(regions)}, but {known.REGION} is {wanted}"
        remedy = "Remove the requirement on the region, or list zones of that region."
        yield NO_POSSIBLE_VALUE.at(place, f"{pool.title} can launch nothing", cause, remedy)
    elif len(regions) > 1:
        cause = f"its zones are in {listed(regions)}, and a cluster is in one region"
        remedy = "List only zones of the cluster's region."
        yield UNUSED_VALUE.at(place, f"{pool.title} lists an unused value", cause, remedy)


def _taints(pool: ParsedPool) -> list[Field]:
    return pool.node_spec["taints"].items() + pool.node_spec["startupTaints"].items()


def invalid_taints(pool: ParsedPool) -> Iterator[Finding]:
    for taint in _taints(pool):
        for part in ("key", "value"):
            if (text := taint[part].text) and not is_qualified_name(text):
                yield INVALID_TAINT.at(
                    taint[part].place,
                    f"{pool.title} never becomes ready",
                    f'"{text}" is not a valid {part} for a taint',
                    f"Write {NAME_SYNTAX}.",
                )


def repeated_taints(pool: ParsedPool) -> Iterator[Finding]:
    seen = set()
    for taint in _taints(pool):
        key, effect = taint["key"].text, taint["effect"].text
        if key and effect and (key, effect) in seen:
            yield DUPLICATE_TAINT.at(
                taint.place,
                f"{pool.title} never becomes ready",
                f"{key} with the effect {effect} comes twice among its taints and startup taints",
                "Keep one: a taint if it is to stay, a startup taint if a DaemonSet removes it.",
            )
        seen.add((key, effect))


def meant_for_startup(pool: ParsedPool) -> Iterator[Finding]:
    at_startup = {taint["key"].text for taint in pool.node_spec["startupTaints"].items()}
    for taint in pool.node_spec["taints"].items():
        if (key := taint["key"].text) and key.endswith(_STARTUP_SUFFIX) and key not in at_startup:
            yield NOT_AT_STARTUP.at(
                taint.place,
                f"{pool.title} launches nothing for ordinary pods",
                f"Karpenter treats {key} as permanent, although an agent removes it",
                "Move it to startupTaints.",
            )
