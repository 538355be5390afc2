"""User data that its AMI family cannot read, or whose settings have no effect."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedClass
from karpenter_constructs._checks.user_data_formats import (
    MAX_BYTES,
    NODE_CONFIG_TYPE,
    MimeError,
    bottlerocket_settings,
    first_yaml,
    is_mime,
    is_node_config,
    node_configs,
    parse_toml,
    parts_of,
)
from karpenter_constructs._model.ami_families import (
    AL2,
    AL2023,
    BOTTLEROCKET,
    CUSTOM,
    KUBELET_FIELDS,
    KUBERNETES_SETTINGS,
    AmiFamily,
)
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.node_labels import UNREGISTERED
from karpenter_constructs._model.plain_data import mapping_at
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.unknowns import PLACEHOLDER, is_token, is_unknown
from karpenter_constructs._model.wording import did_you_mean, listed

UNREADABLE = Code("user-data/unreadable")
NO_EFFECT = Code("user-data/no-effect")
TOO_LARGE = Code("user-data/too-large")
MISSING = Code("user-data/missing")
INCOMPLETE_BOOTSTRAP = Code("user-data/incomplete-bootstrap")

# How to recognise each format. The first that matches counts.
_SCRIPT, _CLOUD_CONFIG, _NODE_CONFIG = "a shell script", "a cloud-config", "a NodeConfig"
_TOML = "Bottlerocket's TOML"
_FORMAT_SIGNS = {
    "a MIME archive": r"\A\s*(MIME-Version|Content-Type):",
    _SCRIPT: r"\A#!",
    _CLOUD_CONFIG: r"\A\s*#cloud-config",
    "PowerShell": r"\A\s*<powershell>",
    _NODE_CONFIG: r"""(?m)^kind: ["']?NodeConfig""",
    _TOML: r"(?m)^\[settings[.\]]",
}

# Bottlerocket's settings that Karpenter reads into Go types, and users often give another type.
_TOML_TYPES: dict[str, tuple[type, str]] = {
    "cluster-dns-ip": (str, "one string"),
    "max-pods": (int, "a number"),
    "image-gc-high-threshold-percent": (str, "a string"),
    "image-gc-low-threshold-percent": (str, "a string"),
}
_TOML_TABLES: dict[str, tuple[type, str]] = {
    "node-taints": (list, "a list of strings"),
    **dict.fromkeys(
        ("node-labels", "eviction-hard", "kube-reserved", "system-reserved"), (str, "a string")
    ),
}

_Fault = tuple[Code, str, str]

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


def _written_text(field: Field) -> str:
    """The user data, unless it starts with a placeholder. Later ones may be shell variables."""
    if not isinstance(field.raw, str) or is_token(field.raw) or not field.raw.strip():
        return ""
    return "" if PLACEHOLDER.match(field.raw.lstrip()) else field.raw


def missing_bootstrap(node_class: ParsedClass) -> Iterator[Finding]:
    if node_class.family is not CUSTOM:
        return
    field, image = node_class.spec["userData"], node_class.stock_image
    if field.absent or (field.text is not None and not field.text.strip()):
        # An image of the user's own may know its cluster already.
        yield (MISSING if image else INCOMPLETE_BOOTSTRAP).at(
            node_class.spec["amiFamily"].place,
            f"nothing tells the nodes of {node_class.title} to join the cluster",
            "with the family Custom, Karpenter writes no bootstrap settings, and userData is empty",
            f"Name the image's family{f', {image.name}' if image else ''}, or add userData.",
        )
    elif (text := _written_text(field)) and UNREGISTERED not in text:
        yield INCOMPLETE_BOOTSTRAP.at(
            field.place,
            f"nodes of {node_class.title} may take pods before Karpenter has set them up",
            f"with the family Custom, the kubelet must register with the taint {UNREGISTERED}",
            f"Pass it --register-with-taints={UNREGISTERED}:NoExecute, unless the image does.",
        )


def too_large(node_class: ParsedClass) -> Iterator[Finding]:
    field = node_class.spec["userData"]
    size = len(_written_text(field).replace("\r", "").encode(errors="replace"))
    # Karpenter writes Bottlerocket's settings anew, without their comments.
    if size > MAX_BYTES and node_class.family is not BOTTLEROCKET:
        yield TOO_LARGE.at(
            field.place,
            f"every launch with {node_class.title} fails",
            f"it has {size:,} bytes, and EC2 takes {MAX_BYTES:,} with Karpenter's own part",
            "Put the bulk in the image, or have a short script fetch it.",
        )


def against_family(node_class: ParsedClass) -> Iterator[Finding]:
    field, family = node_class.spec["userData"], node_class.family
    if not (family and (text := _written_text(field))):
        return
    for code, cause, remedy in _faults(family, text):
        outcome = "gives no working node" if code is UNREADABLE else "has no effect"
        yield code.at(field.place, f"the user data of {node_class.title} {outcome}", cause, remedy)


@lru_cache(maxsize=256)
def _faults(family: AmiFamily, text: str) -> tuple[_Fault, ...]:
    reader = _windows if family.os == "windows" else _READERS.get(family)
    try:
        return tuple(reader(text)) if reader else ()
    except MimeError as error:
        cause, remedy = error.args
        return ((UNREADABLE, f"Karpenter cannot read it as MIME, since {cause}", remedy),)


def _format_of(text: str) -> str | None:
    return next((name for name, sign in _FORMAT_SIGNS.items() if re.search(sign, text)), None)


def _bottlerocket(text: str) -> Iterator[_Fault]:
    try:
        tables = parse_toml(text)
    except (ValueError, RecursionError) as error:
        if (detected := _format_of(text)) not in (None, _TOML):
            remedy = "Write TOML settings, and run scripts as a bootstrap container."
            yield UNREADABLE, f"Bottlerocket takes TOML, and this is {detected}", remedy
        elif not is_unknown(text):  # A placeholder without quotes is TOML once it is filled in.
            yield UNREADABLE, f"Bottlerocket takes TOML: {error}", "Fix the TOML."
        return
    if others := [key for key in tables if key.lower() != "settings"]:
        cause = f"Karpenter keeps only what is under settings, and drops {listed(others)}"
        yield NO_EFFECT, cause, "Start each table's name with settings, as in [settings.kernel]."
    kubernetes = mapping_at(tables, "settings", "kubernetes")
    wanted = [(key, kubernetes[key], _TOML_TYPES[key]) for key in _TOML_TYPES if key in kubernetes]
    for name, kind in _TOML_TABLES.items():
        table = mapping_at(kubernetes, name)
        wanted += ((f"{name}.{key}", item, kind) for key, item in table.items())
    for key, value, (python_type, words) in wanted:
        if not isinstance(value, python_type):
            remedy = "Quote a key that has dots." if isinstance(value, dict) else f"Write {words}."
            yield UNREADABLE, f"Karpenter reads settings.kubernetes.{key} only as {words}", remedy


def _al2(text: str) -> Iterator[_Fault]:
    if not is_mime(text):
        yield from _script(text)
    elif not (parts := parts_of(text)):
        yield _NO_PARTS
    elif any(part.media_type == NODE_CONFIG_TYPE for part in parts):
        yield NO_EFFECT, "AL2 does not read a NodeConfig", "Move to AL2023, or write a script."


def _al2023(text: str) -> Iterator[_Fault]:
    if is_mime(text):
        if not (parts := parts_of(text)):
            yield _NO_PARTS
        for part in parts:
            if part.media_type == NODE_CONFIG_TYPE:
                yield from _node_config(part.body)
            elif _format_of(part.body.lstrip()) == _NODE_CONFIG:
                cause = f"nodeadm ignores a NodeConfig in a part of type {part.media_type}"
                yield NO_EFFECT, cause, f"Give it Content-Type: {NODE_CONFIG_TYPE}."
    elif (detected := _format_of(text)) != _SCRIPT and isinstance(data := first_yaml(text), dict):
        if not (is_node_config(data) or any(map(is_unknown, data.values()))):
            cause = "Karpenter passes any bare YAML to nodeadm as a NodeConfig, which this is not"
            remedy = "Add apiVersion and kind: NodeConfig, or start a script with #!/bin/bash."
            if detected == _CLOUD_CONFIG:
                remedy = "Put it in a MIME archive, as a part of type text/cloud-config."
            yield UNREADABLE, cause, remedy
    elif detected == _NODE_CONFIG and not is_unknown(text):
        cause = "this NodeConfig is not valid YAML, so is run as a script"
        yield NO_EFFECT, cause, "Fix the YAML."
    elif detected != _NODE_CONFIG:
        yield from _script(text)
    if re.search(r"(?m)^[ \t]*(sudo )?/etc/eks/bootstrap\.sh", text):
        cause = "AL2023 has nodeadm in place of /etc/eks/bootstrap.sh"
        yield NO_EFFECT, cause, "Remove the call, and put its settings in kubelet or a NodeConfig."


def _node_config(body: str) -> Iterator[_Fault]:
    is_encoded = re.fullmatch(r"[\w+/=\s]+", body)  # nodeadm takes base64 too.
    if not (is_encoded or is_unknown(body) or is_node_config(first_yaml(body))):
        cause = f"nodeadm stops at a part of type {NODE_CONFIG_TYPE} that is no NodeConfig"
        yield UNREADABLE, cause, "Write valid YAML, with apiVersion and kind: NodeConfig."


def _script(text: str) -> Iterator[_Fault]:
    """User data that Karpenter hands to cloud-init as a shell script."""
    detected = _format_of(text)
    if detected is None and re.search(r"(?m)^[ \t]*[^#\s]", text):
        cause = "cloud-init cannot run a script with no #! on its first line"
        yield NO_EFFECT, cause, "Start it with #!/bin/bash, and do not encode it."
    elif detected not in (None, _SCRIPT):
        cause = f"Karpenter passes it on as a shell script, and it is {detected}"
        yield NO_EFFECT, cause, "Write a script or a MIME archive, or change the AMI family."


def _windows(text: str) -> Iterator[_Fault]:
    if (detected := _format_of(text)) == "PowerShell":
        cause = "Karpenter puts it between <powershell> tags of its own, before the bootstrap"
        yield NO_EFFECT, cause, "Remove the tags."
    elif detected:
        cause = f"Windows runs it as PowerShell, and it is {detected}"
        yield NO_EFFECT, cause, "Write PowerShell, or change the AMI family."


_NO_PARTS = (
    NO_EFFECT,
    "no line in it is the boundary that its header names",
    "Start each part with -- and the boundary.",
)
_READERS: dict[AmiFamily, Callable[[str], Iterator[_Fault]]] = {
    AL2: _al2,
    AL2023: _al2023,
    BOTTLEROCKET: _bottlerocket,
}


def parts_without_effect(node_class: ParsedClass) -> Iterator[Finding]:
    """Commands and settings that the family lacks, or that Karpenter overwrites or drops."""
    field, family = node_class.spec["userData"], node_class.family
    if not (family and (text := _written_text(field))):
        return
    kubelet, release = node_class.spec["kubelet"], node_class.target.karpenter
    faults = list(_for_another_family(text, family))
    if family is BOTTLEROCKET:
        faults += _by_remedy(dict(_overwritten_settings(text, kubelet, release)))
        faults += _dropped_settings(text, release)
    elif family is AL2023:
        pairs = (pair for each in node_configs(text) for pair in _overwritten_fields(each, kubelet))
        faults += _by_remedy(dict(pairs))
    for cause, remedy in faults:
        summary = f"part of the user data of {node_class.title} has no effect"
        yield NO_EFFECT.at(field.place, summary, cause, remedy)


def _for_another_family(text: str, family: AmiFamily) -> Iterator[tuple[str, str]]:
    code = re.sub(r"(?m)(^|[ \t])#.*", "", text)
    for name, remedy in _NOT_ON_FAMILY.get(family, {}).items():
        # An indented command may be in the branch for another OS.
        pattern = re.escape(name) if name.startswith("/") else rf"(?m)^(sudo )?{name} "
        if re.search(pattern, code):
            yield f"{family.name} has no {name}", remedy


def _by_remedy(overwritten: dict[str, str]) -> Iterator[tuple[str, str]]:
    """One cause for all the overwritten keys that have the same remedy."""
    for remedy in dict.fromkeys(overwritten.values()):
        keys = listed(key for key in overwritten if overwritten[key] == remedy)
        yield f"Karpenter overwrites {keys}", remedy


def _overwritten_settings(text: str, kubelet: Field, release: Minor) -> Iterator[tuple[str, str]]:
    for key in bottlerocket_settings(text):
        is_passed_on = key in KUBELET_FIELDS and KUBERNETES_SETTINGS[key] <= release
        if key in _ALWAYS_ON_BOTTLEROCKET:
            yield f"settings.kubernetes.{key}", _ALWAYS_ON_BOTTLEROCKET[key]
        elif is_passed_on and kubelet[KUBELET_FIELDS[key]].known_data() not in (None, {}):
            yield f"settings.kubernetes.{key}", _IN_ONE_PLACE


def _overwritten_fields(config: dict[str, Any], kubelet: Field) -> Iterator[tuple[str, str]]:
    """Karpenter's own NodeConfig comes last, and nodeadm merges them key by key."""
    spec, from_class = mapping_at(config, "spec"), kubelet.known_data() or {}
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


def _dropped_settings(text: str, release: Minor) -> Iterator[tuple[str, str]]:
    for key in bottlerocket_settings(text):
        cause = f"Karpenter {release} does not know settings.kubernetes.{key}, and drops it"
        if not (since := KUBERNETES_SETTINGS.get(key.lower())):
            remedy = "Set it with apiclient, under settings.bootstrap-commands."
            yield cause, did_you_mean(key, KUBERNETES_SETTINGS, cutoff=0.9) or remedy
        elif release < since:
            yield cause, f"Upgrade Karpenter to {since} or later."
