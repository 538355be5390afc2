"""Provisioner and AWSNodeTemplate as v1 objects, with their old defaults written out."""

import math
from datetime import timedelta
from itertools import islice, product
from typing import Annotated, Any

from karpenter_constructs._arguments.reading import MISSING_KEY, validate
from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._migration.changes import (
    OLD_METADATA_OPTIONS,
    Kubelet,
    Upgraded,
    note_expiry,
    upgraded_class,
    v1_kubelet,
)
from karpenter_constructs._migration.conversion import (
    NO_EQUIVALENT,
    TRANSLATED,
    ClusterFacts,
    Moves,
    class_reference,
    filled,
    moved,
    moves,
    node_pool,
    origin_of,
)
from karpenter_constructs._migration.terraform_types import (
    KnownNumber,
    Record,
    Selector,
    Text,
    requires,
)
from karpenter_constructs._model.findings import ConfigurationError
from karpenter_constructs._model.node_labels import (
    ARCH,
    CAPACITY_TYPE,
    CATEGORY,
    FAMILY,
    GENERATION,
    INSTANCE_TYPE,
    OS,
)
from karpenter_constructs._model.plain_data import value_at
from karpenter_constructs._model.tags import SelectorTerms
from karpenter_constructs._model.units import format_duration, parse_quantity

# ruff: noqa: N815, RUF012

# Go's durations end at about 292 years.
_is_seconds = requires(lambda value: 0 <= value <= 9 * 10**9, "Write from 0 to 9,000,000,000.")
Seconds = Annotated[KnownNumber, _is_seconds]

_SIZING_KEYS = (INSTANCE_TYPE, "beta.kubernetes.io/instance-type", FAMILY, CATEGORY, GENERATION)
# Each default requirement, after the keys that turn it off.
_DEFAULT_REQUIREMENTS = (
    (("beta.kubernetes.io/os",), OS, "In", ["linux"]),
    (("beta.kubernetes.io/arch",), ARCH, "In", ["amd64"]),
    ((), CAPACITY_TYPE, "In", ["on-demand"]),
    (_SIZING_KEYS, CATEGORY, "In", ["c", "m", "r"]),
    (_SIZING_KEYS, GENERATION, "Gt", ["2"]),
)
# A block that was there but incomplete got EC2's defaults, not Karpenter's.
_EC2_METADATA_OPTIONS = OLD_METADATA_OPTIONS | {
    "httpPutResponseHopLimit": 1,
    "httpTokens": "optional",
}

_POOL_MOVES = moves(
    {
        "": "",
        "spec.template": "spec",
        "spec.template.metadata": "spec",
        "spec.template.spec": "spec",
        "spec.template.spec.nodeClassRef": "spec.providerRef",
        "spec.template.spec.expireAfter": "spec.ttlSecondsUntilExpired",
        "spec.disruption": "spec.consolidation",
        "spec.disruption.consolidateAfter": "spec.ttlSecondsAfterEmpty",
        "spec.limits": "spec.limits.resources",
    }
)
_CLASS_MOVES = moves(
    {
        "": "",
        "spec.subnetSelectorTerms": "spec.subnetSelector.*",
        "spec.securityGroupSelectorTerms": "spec.securityGroupSelector.*",
        "spec.amiSelectorTerms": "spec.amiSelector.*",
        "spec.amiSelectorTerms.0.alias": "spec.amiFamily",
    }
)
_INLINE_MOVES = moves({"": "", "spec": "spec.provider"})

_ID_KEYS = ("aws-ids", "aws::ids")
_AMI_KEYS = {"aws::name": "name", "aws::owners": "owner"}
# Far more than the API server takes, so the rules refuse the list and nothing is cut unseen.
_MOST_TERMS = 200


class _Consolidation(Record):
    enabled: bool = False


class _Limits(Record):
    resources: Any = None


class _Reference(Record):
    name: Text
    apiVersion: Any = None
    kind: Any = None


class _Provisioner(Record):
    """A Provisioner's spec.

    A field of type `Any` goes into the result as it is, and is checked there.
    """

    requirements: list[dict[str, Any]] = []
    labels: dict[str, Any] = {}
    annotations: Any = None
    taints: Any = None
    startupTaints: Any = None
    kubeletConfiguration: dict[str, Any] = {}
    limits: _Limits = _Limits()
    weight: Any = None
    consolidation: _Consolidation = _Consolidation()
    ttlSecondsAfterEmpty: Seconds | None = None
    ttlSecondsUntilExpired: Seconds | None = None
    providerRef: _Reference | None = None
    provider: dict[str, Any] | None = None


class _NodeTemplate(Record):
    amiFamily: Text = "AL2"
    amiSelector: Selector = {}
    subnetSelector: Selector = {}
    securityGroupSelector: Selector = {}
    instanceProfile: Any = None
    launchTemplate: Text | None = None
    blockDeviceMappings: list[dict[str, Any]] = []
    metadataOptions: dict[str, Any] | None = None
    detailedMonitoring: Any = None
    context: Any = None
    tags: Any = None
    userData: Any = None
    # An inline provider could name its own type.
    apiVersion: Any = None
    kind: Any = None


def upgrade_provisioner(body: dict[str, Any], at: Argument, facts: ClusterFacts) -> list[Upgraded]:
    """The pool, and a class of the same name if its provider is inline."""
    written, name = at["spec"], value_at(body, "metadata", "name")
    old: _Provisioner = validate(_Provisioner, body.get("spec") or {}, origin_of(written))
    if old.providerRef is None and old.provider is None:
        place, cause = written["providerRef"].place, "a NodePool needs a class"
        remedy = "Add providerRef with the name of an AWSNodeTemplate."
        raise ConfigurationError([MISSING_KEY.at(place, "providerRef is missing", cause, remedy)])

    expire_after = _duration(old.ttlSecondsUntilExpired)
    note_expiry(expire_after, written["ttlSecondsUntilExpired"])
    requirements = _requirements(old, written)
    # Nobody wrote the defaults, so they lead to the list as a whole.
    added: Moves = {
        ("spec", "template", "spec", "requirements", index): ("spec", "requirements", "*")
        for index in range(len(old.requirements), len(requirements))
    }
    node = {
        "nodeClassRef": class_reference(old.providerRef.name if old.providerRef else name),
        "expireAfter": expire_after,
        "requirements": requirements,
        "taints": old.taints,
        "startupTaints": old.startupTaints,
    }
    template = {"metadata": filled({"labels": old.labels, "annotations": old.annotations})}
    spec = {
        "template": filled({**template, "spec": filled(node)}),
        "disruption": _disruption(old, written),
        "limits": old.limits.resources,
        "weight": old.weight or None,
    }
    pool = node_pool(body.get("metadata"), filled(spec), moved(at, {**_POOL_MOVES, **added}))
    upgraded = [Upgraded(pool, _kubelet(old.kubeletConfiguration, written["kubeletConfiguration"]))]
    if old.providerRef is None:
        inline = {"metadata": {"name": name}, "spec": old.provider}
        upgraded += upgrade_node_template(inline, moved(at, _INLINE_MOVES), facts)
    return upgraded


def _duration(seconds: int | None) -> str:
    return "Never" if seconds is None else format_duration(timedelta(seconds=seconds))


def _requirements(old: _Provisioner, at: Argument) -> list[Any]:
    keys = {str(requirement.get("key")) for requirement in old.requirements} | set(old.labels)
    defaults = [
        {"key": key, "operator": operator, "values": values}
        for others, key, operator, values in _DEFAULT_REQUIREMENTS
        if keys.isdisjoint((key, *others))
    ]
    if defaults:
        names = ", ".join(str(default["key"]).rpartition("/")[2] for default in defaults)
        at["requirements"].report(
            TRANSLATED,
            f"the old default requirements were added for {names}",
            "a Provisioner had them without saying so, and v1 would allow any value",
            "Write requirements of your own for these keys to change that.",
        )
    return old.requirements + defaults


def _disruption(old: _Provisioner, at: Argument) -> dict[str, str]:
    after_empty = old.ttlSecondsAfterEmpty
    if not old.consolidation.enabled:
        return {"consolidationPolicy": "WhenEmpty", "consolidateAfter": _duration(after_empty)}
    if after_empty is not None:
        at["ttlSecondsAfterEmpty"].report(
            TRANSLATED,
            "the time to live for empty nodes now applies to underused nodes too",
            "consolidation is on as well, a pair that the old API refused",
            "Turn consolidation off to remove empty nodes only.",
        )
    wait = _duration(after_empty or 0)
    return {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": wait}


def _kubelet(old: dict[str, Any], at: Argument) -> Kubelet | None:
    kubelet = v1_kubelet(old, at)
    if runtime := kubelet.pop("containerRuntime", None):
        same = runtime == "containerd"
        at["containerRuntime"].report(
            NO_EQUIVALENT,
            f"the container runtime {runtime} is left out",
            "v1 has no such setting, and nodes always run containerd",
            "Remove it." if same else "Remove it, once no pod needs Docker's socket.",
        )
    return Kubelet(kubelet, at) if kubelet else None


def upgrade_node_template(
    body: dict[str, Any], at: Argument, facts: ClusterFacts
) -> list[Upgraded]:
    """The class, or nothing if v1 cannot have it."""
    old: _NodeTemplate = validate(_NodeTemplate, body.get("spec") or {}, origin_of(at["spec"]))
    if old.launchTemplate:
        at["spec"]["launchTemplate"].report(
            NO_EQUIVALENT,
            f"the launch template {old.launchTemplate} is left out",
            f"v1 takes none, so nodes get {old.amiFamily} and nothing of the template's",
            "Copy its image, user data, disks, profile and security groups into the class.",
        )
    terms = {
        f"{name}Terms": _terms_of(getattr(old, name), at["spec"][name])
        for name in ("amiSelector", "subnetSelector", "securityGroupSelector")
    }
    options = old.metadataOptions
    spec = {
        "instanceProfile": old.instanceProfile,
        "amiFamily": old.amiFamily,
        **terms,
        "blockDeviceMappings": [_disk(disk) for disk in old.blockDeviceMappings],
        "metadataOptions": (
            OLD_METADATA_OPTIONS if options is None else _EC2_METADATA_OPTIONS | options
        ),
        "detailedMonitoring": old.detailedMonitoring,
        "context": old.context,
        "tags": old.tags,
        "userData": old.userData,
    }
    return upgraded_class(body.get("metadata"), filled(spec), moved(at, _CLASS_MOVES), facts)


def _disk(disk: dict[str, Any]) -> dict[str, Any]:
    """A disk as v1 takes it.

    v1alpha5 took any quantity as a size, rounded up to whole GiB; v1 takes only G and T units.
    """
    size = value_at(disk, "ebs", "volumeSize")
    if not isinstance(size, str) or size.rstrip("i").rstrip("GT").isdigit():
        return disk
    amount = parse_quantity(size)
    if amount is None:
        return disk
    return {**disk, "ebs": {**disk["ebs"], "volumeSize": f"{math.ceil(amount / 2**30)}Gi"}}


def _terms_of(selector: dict[str, str], at: Argument) -> SelectorTerms:
    """Selector terms for an old selector.

    A comma meant "or", so each combination of values becomes a term.
    """
    choices = {key: [part.strip() for part in text.split(",")] for key, text in selector.items()}
    if ids := [each for key in _ID_KEYS for each in choices.pop(key, ()) if each]:
        if choices:
            at.report(
                NO_EQUIVALENT,
                "only the ids of this selector are kept",
                f"a v1 term with an id can hold nothing else, such as {next(iter(choices))}",
                "Select by ids or by tags, not both.",
            )
        return [{"id": each} for each in ids]
    for key, values in choices.items():
        if values == [""]:
            choices[key] = ["*"]
            summary = f'the empty value of the tag {key} became "*"'
            cause = "that is how v1 says that any value will do"
            at.report(TRANSLATED, summary, cause, 'Write "*".')
    combinations = islice(product(*choices.values()), _MOST_TERMS) if choices else ()
    return [_term(dict(zip(choices, values, strict=True))) for values in combinations]


def _term(tags: dict[str, str]) -> dict[str, object]:
    fields = {field: tags.pop(key, None) for key, field in _AMI_KEYS.items()}
    return filled({**fields, "tags": tags})
