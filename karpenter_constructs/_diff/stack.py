"""Changes to the stack around the pools: the cluster, its network, its node groups and versions."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from karpenter_constructs._diff.answers import (
    PoolDiff,
    PoolEffect,
    Reason,
    pool_diff,
    setting_pair,
    stack_reason,
    uncertain,
    unproven_reasons,
    worst_first,
)
from karpenter_constructs._diff.compared_fields import selects
from karpenter_constructs._diff.values import differences
from karpenter_constructs._model.cluster_contents import (
    ClusterSettings,
    DeployedObject,
    Setting,
    Settings,
    StackResource,
)
from karpenter_constructs._model.drift import CLASS_HASH_CHANGES_IN
from karpenter_constructs._model.findings import Code, Finding, Place
from karpenter_constructs._model.fixed_settings import FIXED_SETTINGS
from karpenter_constructs._model.plain_data import field_at
from karpenter_constructs._model.releases.versions import NEWEST, OLDEST, Minor, parse_minor
from karpenter_constructs._model.tags import DISCOVERY_TAG
from karpenter_constructs._model.unknowns import (
    KNOWN_AFTER_APPLY,
    generated_name,
    has_unknown,
    is_token,
)
from karpenter_constructs._model.wording import listed
from karpenter_constructs._terraform.json_syntax.resources import (
    CONTROLLER_VALUES,
    EXISTING_CLUSTER,
)

KUBERNETES_STEP = Code("diff/kubernetes-version-step")
KUBERNETES_ROLLBACK = Code("diff/kubernetes-rollback")
CONTROLLER_NODES_ROLL = Code("diff/controller-nodes-roll")

CONTROLLER_GROUP = "controller"

_SHRINKS = "It shrinks."
_UNINSTALLED = (
    "Karpenter's controller is removed. Its nodes stay, but nothing launches or drains any, "
    "unless another tool installs it."
)
_OLD_HASH = "v4"
_MODULE_PATH = re.compile(r"^(?:module\.[^.]+\.)+")
# The provider keeps what AWS has for these when they are not written.
_COMPUTED = frozenset(
    {"kubernetes_network_config.service_ipv4_cidr", "release_version", "version", "region"}
    | {"availability_zone", "subnet_ids"}
)
_CAN_BE_TURNED_ON = {each.attribute for each in FIXED_SETTINGS if each.can_be_turned_on}
_SIZES = ("scaling_config.desired_size", "desired_capacity", "max_size")
# Of other kinds, a config file lists only the resources that Karpenter's nodes use.
_ALL_IN_A_CONFIG_FILE = ("cluster", "subnet", "node group", "access entry")
_WRITTEN_FORMS = {"config file", "Terraform JSON"}

# What the loss of each kind of resource does to the nodes that use it.
_CONSEQUENCES: dict[str, tuple[PoolEffect, str]] = {
    "cluster": ("deleted", "Every node goes with it, and none is drained first."),
    "CRD release": ("deleted", "Helm deletes the CRDs with it, and so every pool."),
    "subnet": (
        "some",
        "AWS refuses that while nodes run in it. First move them, by keeping pools out of it.",
    ),
    "security group": ("all", "Karpenter replaces the nodes whose security groups change."),
    "role": ("all", "The nodes lose their credentials, and a new name replaces them."),
    "instance profile": ("all", "The nodes lose their credentials, and a new name replaces them."),
    "access entry": ("all", "Nodes cannot reach the cluster without it."),
    "tag": ("all", "Karpenter replaces nodes whose subnet or groups are no longer selected."),
    "VPC": ("all", ""),
    "node group": ("deleted", "All its nodes are drained and deleted."),
}


class StackComparison:
    """Compares every resource that nodes depend on, and the versions."""

    def __init__(self, old: ClusterSettings, new: ClusterSettings) -> None:
        self._old, self._new = old, new
        self._is_plan = old.form == "plan"
        self._is_same_form = self._is_plan or old.form == new.form
        self._pairs = dict(self._matched()) if old.form and new.form else {}
        self._groups = {at: e for at, e in self._pairs.items() if e[0].kind == "node group"}
        self.losses: dict[str, Reason] = {}
        """By address, why each resource is destroyed, even if it is then made again."""
        self._find_losses()
        self._unproven = list(self._unproven_changes())
        self._total = sorted(self._losses_of("cluster", "CRD release"), key=worst_first)
        self.for_every_pool = sorted([*self._total, *self._unproven], key=worst_first)
        self._used: set[str] = set()

    def for_class(self, spec: Mapping[str, Any] | None) -> list[Reason]:
        """The changes to the resources that a class selects. `spec` is None if it is not known."""
        reasons = [
            reason if is_sure else uncertain(reason)
            for address, reason in self.losses.items()
            if (is_sure := selects(spec, self._old.resources[address])) is not False
        ]
        kept = (old for address, (old, _) in self._pairs.items() if address not in self.losses)
        if reasons and all(selects(spec, each) is False for each in kept if each.kind == "subnet"):
            reasons = [replace(r, effect="all") if r.effect == "some" else r for r in reasons]
        self._used.update(each.object for each in reasons)
        return [*reasons, *self._retagged(spec)]

    def reasons(self) -> list[Reason]:
        """The stack's own changes, once `for_class` has seen each class that pools use."""
        in_groups = str([old.fixed for old, _ in self._groups.values()])
        shared = []
        for address, reason in self.losses.items():
            lost = self._old.resources[address]
            # Pools that are kept elsewhere select by the discovery tag.
            is_used = reason.object in self._used or DISCOVERY_TAG in str(lost.tags)
            has_group = lost.kind == "subnet" and f"{lost.id}'" in in_groups
            if lost.kind in ("subnet", "security group", "tag") and (is_used or has_group):
                shared.append(reason)
        return [*self._total, *shared, *self._unproven]

    def node_groups(self) -> Iterator[PoolDiff]:
        """The node groups that lose nodes."""
        cluster = next(self._losses_of("cluster"), None)
        for address, (old, new) in self._groups.items():
            reasons = [self.losses[address]] if address in self.losses else []
            if new and not reasons:
                reasons += self._rolled(address, old, new)
            if cluster and (cluster.certain or reasons) and len(self._old.clusters) == 1:
                reasons = [cluster]
            if reasons:
                name = old.name if old.name and not is_token(old.name) else address
                yield pool_diff(CONTROLLER_GROUP if old.runs_controller else name, reasons)

    def _unproven_changes(self) -> Iterator[Reason]:
        new = self._new.unproven
        old = {self._new.address_now(n) or n: each for n, each in self._old.unproven.items()}
        if self._is_same_form and CONTROLLER_VALUES in old.keys() - new.keys():
            before = Setting("installed", old[CONTROLLER_VALUES].place)
            after = replace(before, value=None)
            yield stack_reason("release", before, after, "all", _UNINSTALLED)
            old = {n: each for n, each in old.items() if not n.startswith(CONTROLLER_VALUES)}
        if self._is_same_form:
            # A module call or a release that is new has no nodes yet.
            blocks = {name.rpartition(".")[0] for name in old}
            new = {name: each for name, each in new.items() if name.rpartition(".")[0] in blocks}
        else:
            old, new = [{n: side[n] for n in old if n in new} for side in (old, new)]
        yield from unproven_reasons(old, new)

    def _losses_of(self, *kinds: str) -> Iterator[Reason]:
        return (each for at, each in self.losses.items() if self._old.resources[at].kind in kinds)

    def _matched(self) -> Iterator[tuple[str, tuple[StackResource, StackResource | None]]]:
        """Each old resource by its address, with its new self or None if it leaves."""
        old, new = self._old, self._new
        shows_removals = self._is_same_form or {old.form, new.form} == _WRITTEN_FORMS
        is_partial = new.form == "config file" and not self._is_same_form
        in_any_module = {_MODULE_PATH.sub("", key): each for key, each in new.resources.items()}
        for address, resource in old.resources.items():
            if (now := new.address_now(address)) is None or resource.fate == "forgotten":
                continue
            after = new.resources.get(now)
            if not self._is_same_form:
                after = after or in_any_module.get(_MODULE_PATH.sub("", now))
            if address == EXISTING_CLUSTER:
                after = next(iter(new.clusters), None)
            elif resource.kind == "tag" and not self._is_same_form:
                # A config file has one for all the subnets, and one for all the groups.
                tags = (each for each in new.resources.values() if each.kind == "tag")
                if any(each.tags == resource.tags for each in tags):
                    continue
            elif not after and is_partial and resource.kind not in _ALL_IN_A_CONFIG_FILE:
                continue
            if after or (shows_removals and address != EXISTING_CLUSTER):
                yield address, (resource, after)

    def _find_losses(self) -> None:
        """Find the destroyed resources, and in turn those that hold a replaced one's id."""
        count = -1
        while count < len(self.losses):
            count = len(self.losses)
            for address, (old, new) in self._pairs.items():
                if address not in self.losses and (cause := self._cause(address, old, new)):
                    self.losses[address] = self._loss(address, old, new, cause)

    def _cause(self, address: str, old: StackResource, new: StackResource | None) -> Reason | None:
        """The change for which Terraform destroys the resource."""
        if self._is_plan and not old.fate:
            return None
        if new and (changes := list(self._changed(old.fixed, new.fixed, new.ignored))):
            cause = min(changes, key=worst_first)
            return replace(cause, certain=True) if self._is_plan else cause
        if self._is_plan or not new:
            before, after = Setting(old.name or address, old.place), Setting(None, old.place)
            after = replace(before, place=new.place) if new else after
            # A resource that is no longer written may have been taken out of the state.
            certain = self._is_plan or old.kind != "cluster"
            return stack_reason("", before, after, "all", "", certain=certain)
        return self._inherited(new.fixed, new.ignored)

    def _inherited(self, settings: Settings, ignored: Iterable[str]) -> Reason | None:
        """The cause of the loss of a resource that one of these settings refers to."""
        written = str([each.value for name, each in settings.items() if name not in ignored])
        return next((each for at, each in self.losses.items() if f"[{at}." in written), None)

    def _loss(
        self, address: str, old: StackResource, new: StackResource | None, cause: Reason
    ) -> Reason:
        effect, consequence = _CONSEQUENCES[old.kind]
        certain = cause.certain
        message = f"Terraform {'replaces' if new else 'destroys'} the {old.kind}. {consequence}"
        if address == EXISTING_CLUSTER:
            message, certain = "That is another cluster, and the old one loses Karpenter.", False
        elif old.kind == "cluster" and not (new or certain):
            message = "Terraform destroys the cluster, unless you take it out of the state first."
        elif (
            old.kind == "node group"
            and new
            and (new.creates_first or old.fate == "replaced by creating first")
        ):
            effect, message = "all", "Terraform makes another group, and then drains this one."
        elif old.kind in ("role", "instance profile"):
            certain &= bool(new) and generated_name("") in str(old.name)
        elif old.kind in ("subnet", "access entry", "tag"):
            certain = False  # No node may be in that subnet, or need it.
        return replace(
            cause,
            object=f"{old.kind} {address}",
            effect=effect,
            certain=certain,
            message=message,
            category="replaced" if new and address != EXISTING_CLUSTER else "destroyed",
            resource=old.kind,
        )

    def _changed(self, old: Settings, new: Settings, ignored: Iterable[str]) -> Iterator[Reason]:
        """A reason for each setting that differs, which is `certain` if the values surely do."""
        forms = self._old.form, self._new.form
        names: Iterable[str] = {**old, **new}
        if not self._is_same_form:
            names = old if forms[0] == "config file" else new
        for name in names:
            before, after = setting_pair(old, new, name)
            values = [before.value, after.value]
            if any(f"{name}.".startswith(f"{each}.") for each in ignored):
                continue
            if name in _COMPUTED and after.value in (None, KNOWN_AFTER_APPLY):
                continue
            if name in ("vpc_id", "region") and None in values:
                continue
            if name in _CAN_BE_TURNED_ON and (after.value or not before.value):
                continue
            # A state has every value in full, where a configuration has a reference or a default.
            is_open = None in values or has_unknown(values)
            if "state" in forms and not self._is_same_form and (is_open or "template" in name):
                continue
            if found := list(differences(before.value, after.value, ())):
                certain = any(each.certain for each in found)
                certain &= not (name in _COMPUTED and before.value is None)
                path = after.place.path if forms[1] == "config file" else name
                yield stack_reason(path, before, after, "all", "", certain=certain)

    def _rolled(self, address: str, old: StackResource, new: StackResource) -> Iterator[Reason]:
        """The changes for which EKS replaces the nodes of a group that stays."""
        name = f"node group {address}"
        for key in _SIZES:
            before, after = (side.rolling.get(key) for side in (old, new))
            if before and after and key not in new.ignored and _may_shrink(before, after):
                # A group may have fewer nodes than its new maximum.
                certain = key != "max_size" and not has_unknown([before.value, after.value])
                yield stack_reason(key, before, after, "some", _SHRINKS, certain=certain, of=name)
        changes = list(self._changed(old.rolling, new.rolling, {*new.ignored, *_SIZES}))
        if not changes and not self._is_plan:
            changes += filter(None, [self._inherited(new.rolling, new.ignored)])
        message = "EKS replaces its nodes, a few at a time."
        for each in changes:
            yield replace(
                each, object=name, effect="all", message=message, category="other", resource=None
            )
        if self._is_same_form:
            yield from unproven_reasons(old.unproven, new.unproven, of=name)

    def _retagged(self, spec: Mapping[str, Any] | None) -> Iterator[Reason]:
        """The subnets that a class stops selecting, and the groups that it starts or stops to."""
        pairs: dict[str, tuple[StackResource | None, StackResource | None]] = {**self._pairs}
        kept = {id(new) for _, new in self._pairs.values()}
        added = {a: each for a, each in self._new.resources.items() if id(each) not in kept}
        if self._is_same_form:
            pairs |= {address: (None, each) for address, each in added.items()}
        elif self._pairs and not any(each.kind == "tag" for each in self._old.resources.values()):
            pairs |= {a: (None, each) for a, each in added.items() if each.kind == "tag"}
        for address, (old, new) in pairs.items():
            if not new or address in self.losses or (old and old.tags == new.tags):
                continue
            if new.kind not in ("subnet", "security group", "tag") or not spec:
                continue
            was, is_now = (selects(spec, e, by_tags=True) if e else False for e in (old, new))
            keys = _selecting_keys(spec)
            before, after = ({k: field_at(e and e.tags, k) for k in keys} for e in (old, new))
            is_harmless = new.kind == "subnet" and (is_now or was is False)
            if before == after or was is is_now is not None or is_harmless:
                continue
            effect: PoolEffect = "some" if new.kind == "subnet" else "all"
            settings = Setting(before, new.place), Setting(after, new.place)
            message = _CONSEQUENCES["tag"][1]
            yield stack_reason("tags", *settings, effect, message, of=f"{new.kind} {address}")


def _may_shrink(before: Setting, after: Setting) -> bool:
    if isinstance(before.value, int) and isinstance(after.value, int):
        return after.value < before.value
    return before.value != after.value and after.value is not None


def _selecting_keys(spec: Mapping[str, Any]) -> list[str]:
    fields = (spec.get("subnetSelectorTerms"), spec.get("securityGroupSelectorTerms"))
    terms = (term for field in fields if isinstance(field, list) for term in field)
    tags = (field_at(term, "tags") for term in terms)
    return sorted({key for each in tags if isinstance(each, dict) for key in each})


def controller_findings(groups: Iterable[PoolDiff]) -> Iterator[Finding]:
    """A warning if the nodes that run Karpenter and CoreDNS go, but their cluster stays."""
    for group in groups:
        reason = group.reasons[0]
        if group.name != CONTROLLER_GROUP or reason.resource == "cluster":
            continue
        verb = "are" if group.certain else "may be"
        fields = listed(dict.fromkeys(each.path for each in group.reasons if each.path))
        cause = f"their node group changes in {fields}" if fields else reason.message.rstrip(".")
        remedy = "Expect no DNS in the cluster until Karpenter and CoreDNS run elsewhere."
        if group.effect != "deleted":
            summary = f"the controller's nodes {verb} replaced"
            remedy = "EKS drains them a few at a time. Karpenter and CoreDNS restart as they move."
        elif "aws_eks_fargate_profile" in reason.object:
            summary, cause = "Karpenter and CoreDNS leave Fargate", "their profile is deleted"
        else:
            summary = f"the controller's nodes {verb} deleted"
        place = Place(file=reason.file, line=reason.line)
        yield CONTROLLER_NODES_ROLL.at(place, summary, cause, remedy)


def minor_of(setting: Setting | None) -> Minor | None:
    return parse_minor(str(setting.value)) if setting else None


def kubernetes_change(old: ClusterSettings, new: ClusterSettings) -> Reason | None:
    """The reason for a Kubernetes upgrade, which reaches the pools whose class has an AMI alias."""
    before, after = old.kubernetes_version, new.kubernetes_version
    if not before or not after or before.value == after.value:
        return None
    certain = None not in (minor_of(before), minor_of(after))
    if certain and minor_of(before) == minor_of(after):
        return None
    message = "An AMI alias, even a pinned one, gives another image for each Kubernetes version."
    return stack_reason("kubernetes_version", before, after, "all", message, certain=certain)


def karpenter_change(
    old: ClusterSettings, new: ClusterSettings, old_objects: Iterable[DeployedObject]
) -> Reason | None:
    """The reason for a Karpenter upgrade, which reaches every pool."""
    before, after = (each.unusable_release or each.karpenter_version for each in (old, new))
    first, second = minor_of(before), minor_of(after)
    # A dump names no release, but the version of a class's hash tells an older one.
    if after and not before and any(each.hash_version == _OLD_HASH for each in old_objects):
        before, first = Setting(f"older than {CLASS_HASH_CHANGES_IN}", after.place), OLDEST
    if not before or not after or before.value == after.value:
        return None
    if first and second and (latest := max(first, second)) > NEWEST:
        message = cannot_judge(latest)
    elif old.unusable_release or new.unusable_release:
        message = "This library does not know what Karpenter changes between these versions."
    elif first and second and (first < CLASS_HASH_CHANGES_IN) == (second < CLASS_HASH_CHANGES_IN):
        return None
    else:
        message = (
            f"Karpenter {CLASS_HASH_CHANGES_IN} changed how it hashes a class. Its upgrade guide "
            "says that running nodes then drift; its code gives them the new hash and leaves them."
        )
    return stack_reason("karpenter_version", before, after, "all", message)


def cannot_judge(release: Minor) -> str:
    return (
        f"Karpenter {release} is newer than this library, so diff cannot judge which nodes it "
        "replaces. Upgrade karpenter-constructs."
    )


def kubernetes_findings(old: ClusterSettings, new: ClusterSettings) -> Iterator[Finding]:
    before, after = minor_of(old.kubernetes_version), minor_of(new.kubernetes_version)
    if not (new.kubernetes_version and before and after):
        return
    place, steps = new.kubernetes_version.place, after.minor - before.minor
    if steps == -1:
        summary = f"Kubernetes goes back from {before} to {after}"
        cause = "EKS rolls back only within seven days of the upgrade"
        remedy = f"If the upgrade is older than that, stay on {before}."
        yield KUBERNETES_ROLLBACK.at(place, summary, cause, remedy)
    elif steps < 0:
        summary = f"Kubernetes cannot go back from {before} to {after}"
        remedy = f"Stay on {before}, or make a new cluster."
        yield KUBERNETES_STEP.at(place, summary, "EKS rolls back one minor version at most", remedy)
    elif steps > 1:
        summary = f"Kubernetes cannot go from {before} to {after} in one apply"
        cause = "EKS upgrades one minor version at a time"
        remedy = f"Apply {Minor(before.major, before.minor + 1)} first."
        yield KUBERNETES_STEP.at(place, summary, cause, remedy)
