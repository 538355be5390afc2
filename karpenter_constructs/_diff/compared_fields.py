"""The fields that Karpenter compares each node with, and does not hash: requirements and selectors.

A node is replaced if its labels fail the requirements, or if what it runs on is no longer selected.
AWS resolves selectors, so only ids and pinned aliases give a certain answer.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from karpenter_constructs._diff.answers import UNKNOWN_VALUE, Pair, PoolEffect, Reason
from karpenter_constructs._diff.values import Difference, may_be_equal, only_in
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.ami_families import family_of, runnable_types
from karpenter_constructs._model.catalogue import TypeSet, types_by_value
from karpenter_constructs._model.cluster_contents import DeployedObject, StackResource
from karpenter_constructs._model.drift import alias_of
from karpenter_constructs._model.plain_data import field_at, value_at
from karpenter_constructs._model.selection import Constraint, LabelRequirement, allowed_by, select
from karpenter_constructs._model.unknowns import (
    SENSITIVE,
    has_unknown,
    is_known_mapping,
    is_reference_to,
    is_token,
    is_unknown,
)
from karpenter_constructs._model.wording import listed


class Outcome(NamedTuple):
    """What a change does to nodes, and why."""

    effect: PoolEffect
    message: str
    certain: bool = True


_PATH = ("template", "spec", "requirements")
_STILL_MET = Outcome("none", "Every running node still meets this.")
_STAYS_LATEST = Outcome("none", "The alias keeps the image that is the latest now.")
_ABSENT = LabelRequirement(only=frozenset())


def requirement_changes(pair: Pair, old_class: Mapping[str, Any] | None) -> Iterator[Reason]:
    """One reason for each label whose requirements changed. `old_class` is the class's spec."""
    change = pair.changed(*_PATH)
    if change is None:
        return
    if not all(isinstance(side, list) and not is_token(side) for side in change[1:3]):
        yield pair.reason(change, "some", UNKNOWN_VALUE, certain=False)
        return
    before, after = _by_key(change.before), _by_key(change.after)
    nodes = _RunningNodes(pair, change.before, old_class)
    for key in before | after:
        old, new = before.get(key, []), after.get(key, [])
        had, has = list(map(_unordered, old)), list(map(_unordered, new))
        added = only_in(has, had)
        if not added and not only_in(had, has):
            continue
        path = (*_PATH, change.after.index(new[0])) if new else _PATH
        difference = Difference(path, _as_text(old), _as_text(new))
        shown = pair if any(_hides(each, key) for each in pair) else pair.unmasked()
        if None in map(Constraint.read, added):
            yield shown.reason(difference, "some", UNKNOWN_VALUE, certain=False)
            continue
        allowed = allowed_by(filter(None, map(Constraint.read, new))).get(key, LabelRequirement())
        loss = nodes.failing(key, allowed) if added else None
        if loss and pair.old.clear_spec is not None:
            # A node's value may come from a label that is sensitive.
            loss = loss._replace(message="Nodes that do not meet this are replaced.")
        if loss and has_unknown(old):
            loss = Outcome(loss.effect, f"{loss.message} {UNKNOWN_VALUE}", certain=False)
        yield shown.reason(difference, *(loss or _STILL_MET))


def _hides(pool: DeployedObject, key: str) -> bool:
    """Whether a part of the pool's requirements on this label is sensitive."""
    written = field_at(pool.document.body, "spec", *_PATH)
    by_key = _by_key(written if isinstance(written, list) else [written])
    return SENSITIVE in by_key or SENSITIVE in str(by_key.get(key))


def _by_key(requirements: list[Any]) -> dict[str, list[Any]]:
    by_key: dict[str, list[Any]] = {}
    for each in requirements:
        by_key.setdefault(labels.normalise(str(field_at(each, "key"))), []).append(each)
    return by_key


def _unordered(requirement: Any) -> Any:
    if read := Constraint.read(requirement):
        return {**requirement, "values": sorted(set(read.values)), "minValues": read.min_values}
    if isinstance(values := field_at(requirement, "values"), list):
        return {**requirement, "values": sorted(values, key=str)}
    return requirement


def _as_text(requirements: list[Any]) -> Any:
    """As in `kubernetes.io/arch In amd64, arm64`, unless a part of one is unknown."""
    texts = []
    for constraint in map(Constraint.read, requirements):
        if constraint is None:
            return requirements
        minimum = f" (minValues {constraint.min_values})" if constraint.min_values else ""
        texts.append(f"{constraint}{minimum}")
    return "; ".join(texts) or None


class _RunningNodes:
    """The labels that the nodes of the old pool can have."""

    def __init__(
        self, pair: Pair, requirements: list[Any], class_spec: Mapping[str, Any] | None
    ) -> None:
        pool = pair.old
        written = field_at(pool.spec, "template", "metadata", "labels") or {}
        own = {labels.NODE_POOL: pool.document.name, labels.NODE_CLASS: pool.class_name}
        own |= written if isinstance(written, dict) else {}
        family = family_of(class_spec) if class_spec else None
        constraints = [
            *filter(None, map(Constraint.read, requirements)),
            *(Constraint.label(key, text) for key, text in own.items() if not is_unknown(text)),
            *(family.constraints if family else ()),
        ]
        self._allowed = allowed_by(constraints)
        self._class_spec = class_spec
        self._types = select(constraints, runnable_types(class_spec) if class_spec else None)
        self._unknown_keys = {key for key, text in own.items() if is_unknown(text)} | {
            key for key, each in _by_key(requirements).items() if has_unknown(each)
        }
        self._any_key_unknown = any(map(is_unknown, [written, *own, *self._unknown_keys]))

    def failing(self, key: str, wanted: LabelRequirement) -> Outcome | None:
        """What happens to the nodes that fail the new requirements on one label, if any do."""
        wanted = wanted._replace(absent=wanted.absent or wanted.forgets_presence)
        if key in labels.TYPE_LABELS:
            return _loss(key, self._type_values(key), wanted)
        rule = f"Nodes whose {key} does not meet it are replaced."
        if key not in self._allowed and (key in self._unknown_keys or self._any_key_unknown):
            return Outcome("some", rule, certain=False)
        had = self._allowed.get(key, LabelRequirement()) & self._possible(key)
        if had.only is not None:
            return _loss(key, [*sorted(had.only), *([None] if had.absent else ())], wanted)
        if had & wanted == had:
            return None
        if (had & wanted).impossible:
            return Outcome("all", f"No running node's {key} meets it.")
        return Outcome("some", f"{rule} Only AWS knows if there are any.", certain=False)

    def _type_values(self, key: str) -> list[str | None]:
        """With those that the pool lists and the catalogue lacks, which may be newer than it."""
        by_value: Mapping[str | None, TypeSet] = types_by_value(key)
        had = self._allowed.get(key, LabelRequirement())
        values = [value for value, types in by_value.items() if types & self._types]
        listed_values = sorted(had.only or ())
        if not values:
            return [*listed_values] or [value for value in by_value if had.has(value)]
        return values + [value for value in listed_values if value not in by_value]

    def _possible(self, key: str) -> LabelRequirement:
        """What a label that the instance type does not decide can be, whatever the pool says."""
        spec = self._class_spec
        has_reservations = spec is None or bool(spec.get("capacityReservationSelectorTerms"))
        if key in labels.RESERVATION_LABELS:
            return LabelRequirement() if has_reservations else _ABSENT
        if key in labels.PLACEMENT_LABELS:
            has_group = spec is None or bool(spec.get("placementGroupSelector"))
            return LabelRequirement() if has_group else _ABSENT
        if key in labels.CLOSED_VALUES:
            values = set(labels.CLOSED_VALUES[key]) - (set() if has_reservations else {"reserved"})
            return LabelRequirement(only=frozenset(values), absent=False)
        if key in labels.LOCATION_LABELS:
            return LabelRequirement(absent=False)
        # A node has a label of the user's own only if its pool named the key.
        return LabelRequirement() if key in self._allowed or key in labels.WELL_KNOWN else _ABSENT


def _loss(key: str, values: list[str | None], wanted: LabelRequirement) -> Outcome | None:
    lost = [value for value in values if not wanted.has(value)]
    if not lost:
        return None
    if values == [None]:
        return Outcome("all", f"No running node has the label {key}.")
    named = listed(("absent" if value is None else value for value in lost), "or")
    if len(lost) == len(values):
        return Outcome("all", f"On every running node, {key} is {named}.")
    return Outcome("some", f"Nodes whose {key} is {named} are replaced.")


_WrittenTerms = list[Any]

_FIELDS_BY_KIND = {
    "subnet": ("subnetSelectorTerms",),
    "security group": ("securityGroupSelectorTerms",),
    "tag": ("subnetSelectorTerms", "securityGroupSelectorTerms"),
    "role": ("role",),
    "access entry": ("role",),
    "instance profile": ("instanceProfile",),
}


def selector_changes(pair: Pair, newest: Collection[str]) -> Iterator[Reason]:
    """The reasons for changes to a class's selectors.

    `newest` has the AMI aliases that are known to give the same image as `@latest`.
    """
    before, after = (str(alias_of(each.spec)) for each in pair)
    is_newest = before == f"{after.partition('@')[0]}@latest" and (
        after in newest or after.replace("@", "@v") in newest
    )
    for field, outcome_of in _SELECTORS.items():
        if change := pair.changed(field):
            old, new = _terms(change.before), _terms(change.after)
            if field == "amiSelectorTerms" and is_newest:
                yield pair.reason(change, *_STAYS_LATEST)
            elif only_in(old, new) or only_in(new, old):
                yield pair.reason(change, *outcome_of(old, new))


def selects(
    spec: Mapping[str, Any] | None, resource: StackResource, *, by_tags: bool = False
) -> bool | None:
    """Whether the nodes of a class use a resource of the stack. None if that is not known.

    Args:
        by_tags: Leave out the terms that have an id or a name.
    """
    fields = _FIELDS_BY_KIND.get(resource.kind)
    if fields is None:
        return False
    if spec is None:
        return None
    if resource.kind in ("role", "instance profile", "access entry"):
        if spec.get(fields[0]) is None:
            # The role of a class's instance profile is not followed.
            is_of_nodes = resource.kind == "access entry" or "node" in resource.place.path
            return None if fields[0] == "role" and is_of_nodes else False
        return _is_same(spec[fields[0]], resource.name)
    terms = (term for field in fields for term in _terms(spec.get(field)))
    found = {_term_selects(term, resource, by_tags) for term in terms}
    return True if True in found else None if None in found else False


def _term_selects(term: Any, resource: StackResource, by_tags: bool) -> bool | None:
    if not is_known_mapping(term):
        return None
    if "tags" not in term:
        if by_tags or resource.kind == "tag":
            return False
        if "id" in term:
            return _is_same(term["id"], resource.id)
        return _is_same(term.get("name"), resource.name)
    tags = resource.tags or {}
    if not is_known_mapping(tags) or not is_known_mapping(term["tags"]):
        return None
    keys = [key for key in term["tags"] if key in tags]
    # A tag that is a resource of its own is one of several that its subnet or group has.
    if not keys or (len(keys) < len(term["tags"]) and resource.kind != "tag"):
        return False
    found = {term["tags"][key] == "*" or _is_same(term["tags"][key], tags[key]) for key in keys}
    return False if False in found else None if None in found else True


def _is_same(wanted: Any, actual: Any) -> bool | None:
    if wanted == actual:
        return True
    # A reference to a resource of the stack stands for that one alone.
    is_of_another = is_unknown(actual) and is_reference_to(wanted, "aws_")
    return None if may_be_equal(wanted, actual) and not is_of_another else False


def _terms(written: Any) -> _WrittenTerms:
    """Unknown terms become one term that is unknown."""
    if not isinstance(written, list) or is_token(written):
        return [] if written is None else [written]
    return [
        {key: value for key, value in term.items() if value not in (None, "", {})}
        if isinstance(term, dict)
        else term
        for term in written
    ]


def _ids(terms: _WrittenTerms) -> set[str] | None:
    """What the terms select, if each is a plain id."""
    is_plain = all(isinstance(term, dict) and term.keys() == {"id"} for term in terms)
    return {term["id"] for term in terms} if is_plain and not has_unknown(terms) else None


def _dropped(old: _WrittenTerms, new: _WrittenTerms) -> _WrittenTerms:
    """The old terms that may select something which no new term selects."""
    return [term for term in only_in(old, new) if not any(_covers(wide, term) for wide in new)]


def _covers(wide: Any, narrow: Any) -> bool:
    """Whether one term selects all that another does, as one with fewer tags or with * does."""
    if not all(isinstance(value_at(term, "tags"), dict) for term in (wide, narrow)):
        return False
    tags = narrow["tags"]
    return wide | {"tags": tags} == narrow and all(
        key in tags and value in ("*", tags[key]) for key, value in wide["tags"].items()
    )


def _unsure(effect: PoolEffect, rule: str, old: _WrittenTerms, new: _WrittenTerms) -> Outcome:
    """The outcome where the terms alone do not say what is selected."""
    why = "Only AWS knows what these terms select."
    if has_unknown(only_in(old, new)):
        why = UNKNOWN_VALUE
    elif has_unknown(only_in(new, old)):
        why = f"{UNKNOWN_VALUE} To be sure, write the old terms in the class."
    return Outcome(effect, f"{rule} {why}", certain=False)


def _narrowed(noun: str, old: _WrittenTerms, new: _WrittenTerms) -> Outcome:
    """The outcome for subnets or reservations: a node stays while its own is selected."""
    if not (dropped := _dropped(old, new)):
        return Outcome("none", f"Every node's {noun} is still selected.")
    if noun == "reservation" and not new:
        return Outcome("some", "Nodes in a capacity reservation are replaced.")
    lost = _ids(dropped)
    if lost is None or _ids(new) is None:
        rule = f"Nodes in a {noun} that is no longer selected are replaced."
        return _unsure("some", rule, old, new)
    if noun == "subnet" and lost == _ids(old):
        return Outcome("all", "No node's subnet is still selected.")
    return Outcome("some", f"Nodes in {listed(sorted(lost), 'or')} are replaced.")


def _security_groups(old: _WrittenTerms, new: _WrittenTerms) -> Outcome:
    if not _dropped(old, new) and not _dropped(new, old):
        return Outcome("none", "The same groups are selected.")
    rule = "A node's security groups must be exactly those selected, so even adding one counts."
    if _ids(old) is None or _ids(new) is None:
        return _unsure("all", rule, old, new)
    return Outcome("all", rule)


def _images(old: _WrittenTerms, new: _WrittenTerms) -> Outcome:
    rule = "Nodes that are not on the image now chosen for their instance type are replaced."
    before, after = (alias_of({"amiSelectorTerms": terms}) for terms in (old, new))
    if before and before == after:
        return Outcome("none", "It is the same image.")
    if isinstance(before, str) and isinstance(after, str) and not has_unknown([before, after]):
        old_family, _, old_version = before.partition("@")
        family, _, version = after.partition("@")
        if old_family != family or "latest" not in (old_version, version):
            return Outcome("all", "Every node gets another image.")
        pinned = version if old_version == "latest" else old_version
        message = f"{rule} No node is replaced if {pinned} is the latest, which only AWS knows."
        return Outcome("some" if old_version == "latest" else "all", message, certain=False)
    if len(only_in(old, new)) < len(old):
        return _unsure("some", rule, old, new)
    if _ids(old) is None or _ids(new) is None:
        return _unsure("all", rule, old, new)
    return Outcome("all", "Every node gets another image.")


_SELECTORS: dict[str, Callable[[_WrittenTerms, _WrittenTerms], Outcome]] = {
    "amiSelectorTerms": _images,
    "subnetSelectorTerms": partial(_narrowed, "subnet"),
    "securityGroupSelectorTerms": _security_groups,
    "capacityReservationSelectorTerms": partial(_narrowed, "reservation"),
}
