"""Well-formed user data that has no effect: Karpenter overwrites it, or it is for another OS."""

import re
from collections.abc import Iterator
from typing import Any

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedClass
from karpenter_constructs._checks.rules.user_data import NO_EFFECT, written_text
from karpenter_constructs._checks.user_data_formats import bottlerocket_settings, node_configs
from karpenter_constructs._checks.wording import listed
from karpenter_constructs._model.ami_families import AL2, AL2023, BOTTLEROCKET
from karpenter_constructs._model.findings import Finding
from karpenter_constructs._model.plain_data import mapping_at
from karpenter_constructs._model.releases.bottlerocket import KUBELET_FIELDS, KUBERNETES_SETTINGS
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.suggestions import nearest

# The remedy for what Karpenter always sets.
_FROM_THE_CLUSTER = "Remove that: Karpenter takes it from the cluster."
_MAX_PODS = "Set spec.kubelet.maxPods, which Karpenter also schedules by."
_TAINTS = "Put taints in the pool's spec.template.spec.taints."
_DNS = "Set spec.kubelet.clusterDNS."
_IN_ONE_PLACE = "Keep it in spec.kubelet alone, which wins."
_ALWAYS_ON_BOTTLEROCKET = {
    **dict.fromkeys(("api-server", "cluster-certificate", "cluster-name"), _FROM_THE_CLUSTER),
    "max-pods": _MAX_PODS,
    "node-taints": _TAINTS,
    "cluster-dns-ip": _DNS,
}
_ALWAYS_ON_AL2023 = {"maxPods": _MAX_PODS, "registerWithTaints": _TAINTS, "clusterDNS": _DNS}
_CLUSTER_FIELDS = ("name", "apiServerEndpoint", "certificateAuthority", "cidr")

# Files and commands of another family, each with what to use in its place.
_IN_NODE_CONFIG = "Put the settings in a NodeConfig, under spec.{}."
_NOT_ON_FAMILY = {
    AL2023: {
        "/etc/kubernetes/kubelet/kubelet-config.json": _IN_NODE_CONFIG.format("kubelet.config"),
        "/etc/eks/containerd/containerd-config.toml": _IN_NODE_CONFIG.format("containerd.config"),
        "amazon-linux-extras": "Install the package with dnf.",
        "apiclient": "That is Bottlerocket's. Write a NodeConfig, or change the AMI family.",
    },
    AL2: {
        "/etc/kubernetes/kubelet/config.json": "Edit kubelet-config.json, or move to AL2023.",
        "nodeadm": "Remove the call, or move to AL2023.",
        "apiclient": "That is Bottlerocket's. Remove the call, or change the AMI family.",
    },
}


def _no_effect(node_class: ParsedClass, cause: str, remedy: str) -> Finding:
    summary = f"part of the user data of {node_class.title} has no effect"
    return NO_EFFECT.at(node_class.spec["userData"].place, summary, cause, remedy)


def for_another_family(node_class: ParsedClass) -> Iterator[Finding]:
    family, text = node_class.family, written_text(node_class.spec["userData"])
    if not (family and text):
        return
    code = re.sub(r"(?m)(^|[ \t])#.*", "", text)
    for name, remedy in _NOT_ON_FAMILY.get(family, {}).items():
        # An indented command may be in the branch for another OS.
        pattern = re.escape(name) if name.startswith("/") else rf"(?m)^(sudo )?{name} "
        if re.search(pattern, code):
            yield _no_effect(node_class, f"{family.name} has no {name}", remedy)


def overwritten(node_class: ParsedClass) -> Iterator[Finding]:
    text, kubelet = written_text(node_class.spec["userData"]), node_class.spec["kubelet"]
    remedies: dict[str, str] = {}
    if text and node_class.family is BOTTLEROCKET:
        remedies = dict(_overwritten_settings(text, kubelet, node_class.target.karpenter))
    elif text and node_class.family is AL2023:
        remedies = {k: v for each in node_configs(text) for k, v in _overwritten(each, kubelet)}
    for remedy in dict.fromkeys(remedies.values()):
        keys = listed(key for key in remedies if remedies[key] == remedy)
        yield _no_effect(node_class, f"Karpenter overwrites {keys}", remedy)


def _overwritten_settings(text: str, kubelet: Field, release: Minor) -> Iterator[tuple[str, str]]:
    for key in bottlerocket_settings(text):
        if key in _ALWAYS_ON_BOTTLEROCKET:
            yield f"settings.kubernetes.{key}", _ALWAYS_ON_BOTTLEROCKET[key]
        elif key not in KUBELET_FIELDS or kubelet[KUBELET_FIELDS[key]].known_data() in (None, {}):
            continue
        elif KUBERNETES_SETTINGS[key] <= release:
            yield f"settings.kubernetes.{key}", _IN_ONE_PLACE


def _overwritten(node_config: dict[str, Any], kubelet: Field) -> Iterator[tuple[str, str]]:
    """Karpenter's own NodeConfig comes last, and nodeadm merges them key by key."""
    spec, from_class = mapping_at(node_config, "spec"), kubelet.known_data() or {}
    for key in mapping_at(spec, "cluster"):
        if key in _CLUSTER_FIELDS:
            yield f"cluster.{key}", _FROM_THE_CLUSTER
    if "maxPodsExpression" in mapping_at(spec, "kubelet"):
        yield "the result of kubelet.maxPodsExpression", _MAX_PODS
    for key, value in mapping_at(spec, "kubelet", "config").items():
        if key in _ALWAYS_ON_AL2023:
            yield f"kubelet.config.{key}", _ALWAYS_ON_AL2023[key]
        elif isinstance(value, dict):
            shared = (name for name in value if name in mapping_at(from_class, key))
            yield from ((f"kubelet.config.{key}.{name}", _IN_ONE_PLACE) for name in shared)
        elif key in from_class:
            yield f"kubelet.config.{key}", _IN_ONE_PLACE


def dropped(node_class: ParsedClass) -> Iterator[Finding]:
    text, release = written_text(node_class.spec["userData"]), node_class.target.karpenter
    for key in bottlerocket_settings(text) if text and node_class.family is BOTTLEROCKET else ():
        since = KUBERNETES_SETTINGS.get(key.lower())
        if since and since <= release:
            continue
        remedy = f"Upgrade Karpenter to {since} or later."
        if not since:
            guess = nearest(key, KUBERNETES_SETTINGS, cutoff=0.9)
            remedy = "Set it with apiclient, under settings.bootstrap-commands."
            remedy = f"Did you mean {guess}?" if guess else remedy
        cause = f"Karpenter {release} does not know settings.kubernetes.{key}, and drops it"
        yield _no_effect(node_class, cause, remedy)
