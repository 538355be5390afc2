"""A set of objects of any API version as v1, with kubelet settings moved from pools to classes."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from karpenter_constructs._arguments.reading import validate
from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._documents.manifests import is_older
from karpenter_constructs._documents.source import copied
from karpenter_constructs._migration import v1alpha5
from karpenter_constructs._migration.changes import (
    OLD_METADATA_OPTIONS,
    OLDER_API,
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
    Conversion,
    filled,
    moved,
    moves,
    node_pool,
    origin_of,
    present,
)
from karpenter_constructs._model.documents import Document, Origin
from karpenter_constructs._model.findings import ConfigurationError, FieldPath, Place
from karpenter_constructs._model.plain_data import shared_start, value_at
from karpenter_constructs._model.releases.crds import CLASS_GROUP

_POOL_MOVES = moves({"": "", "spec.template.spec.expireAfter": "spec.disruption.expireAfter"})
_CLASS_MOVES = moves({"": "", "spec.amiSelectorTerms.0.alias": "spec.amiFamily"})


def _mapping(body: dict[str, Any], at: Argument, *path: str) -> dict[str, Any]:
    """A copy of the mapping at `path`, empty if it is absent."""
    for step in path:
        body, at = body.get(step) or {}, at[step]
        if not isinstance(body, dict):
            body = validate(dict[str, Any], body, origin_of(at))
    return present(body)


def upgrade_node_pool(body: dict[str, Any], at: Argument, facts: ClusterFacts) -> list[Upgraded]:
    disruption = _mapping(body, at, "spec", "disruption")
    if disruption.get("consolidationPolicy") in (None, "WhenUnderutilized"):
        disruption["consolidationPolicy"] = "WhenEmptyOrUnderutilized"
    disruption.setdefault("consolidateAfter", "0s")

    node, node_at = _mapping(body, at, "spec", "template", "spec"), at["spec"]["template"]["spec"]
    node.setdefault("expireAfter", disruption.pop("expireAfter", "720h"))
    note_expiry(node["expireAfter"], at["spec"]["disruption"]["expireAfter"])
    if reference := _mapping(node, node_at, "nodeClassRef"):
        group = str(reference.pop("apiVersion", CLASS_GROUP)).partition("/")[0]
        node["nodeClassRef"] = {"group": group, "kind": "EC2NodeClass", **reference}
    if filled(_mapping(node, node_at, "resources")):
        cause = "v1 pools have no such field"
        node_at["resources"].report(NO_EQUIVALENT, "resources is left out", cause, "Remove it.")
    kubelet = v1_kubelet(_mapping(node, node_at, "kubelet"), node_at["kubelet"])
    node = {key: value for key, value in node.items() if key not in ("resources", "kubelet")}

    template = _mapping(body, at, "spec", "template") | {"spec": node}
    spec = _mapping(body, at, "spec") | {"template": template, "disruption": disruption}
    pool = node_pool(body.get("metadata"), spec, moved(at, _POOL_MOVES))
    return [Upgraded(pool, Kubelet(kubelet, node_at["kubelet"]) if kubelet else None)]


def upgrade_node_class(body: dict[str, Any], at: Argument, facts: ClusterFacts) -> list[Upgraded]:
    options = OLD_METADATA_OPTIONS | _mapping(body, at, "spec", "metadataOptions")
    spec = _mapping(body, at, "spec") | {"metadataOptions": options}
    return upgraded_class(body.get("metadata"), spec, moved(at, _CLASS_MOVES), facts)


_UPGRADES = {
    "Provisioner": v1alpha5.upgrade_provisioner,
    "AWSNodeTemplate": v1alpha5.upgrade_node_template,
    "NodePool": upgrade_node_pool,
    "EC2NodeClass": upgrade_node_class,
}


def upgrade(documents: Sequence[Document], facts: ClusterFacts) -> Conversion:
    """The documents as v1, in their order. One that cannot be converted leaves only findings."""
    conversion = Conversion()
    upgraded = []
    reported = set()
    for document in documents:
        if not is_older(document.body):
            upgraded.append(Upgraded(document))
            continue
        at = conversion.input_at(document.origin)
        if (file := at["apiVersion"].place.file) not in reported:
            reported.add(file)
            summary = f"{document.body['apiVersion']} is read as v1"
            remedy = "Replace it with the manifests that `karpenter-constructs convert` prints."
            cause = "Karpenter 1.1 and later do not serve that API version"
            at["apiVersion"].report(OLDER_API, summary, cause, remedy)
        try:
            upgraded += _UPGRADES[document.kind](document.body, at, facts)
        except ConfigurationError as error:
            conversion.findings += error.findings
    conversion.documents += with_kubelets_moved(upgraded)
    return conversion


def with_kubelets_moved(upgraded: list[Upgraded]) -> list[Document]:
    """The documents, with a class for each of its pools' kubelet settings."""
    documents = [each.document for each in upgraded]
    classes: dict[str, list[int]] = defaultdict(list)
    for index, document in enumerate(documents):
        if document.kind == "EC2NodeClass" and isinstance(document.body.get("spec"), dict):
            classes[document.name].append(index)

    users: dict[int, list[Upgraded]] = defaultdict(list)
    for pool in upgraded:
        name = str(_reference(pool.document).get("name"))
        if name in classes and pool.document.kind == "NodePool":
            found = max(classes[name], key=lambda n: _nearness(pool.document, documents[n]))
            users[found].append(pool)
        elif pool.kubelet:
            pool.kubelet.at.report(
                NO_EQUIVALENT,
                f"the kubelet settings of {pool.document.title} are left out",
                f'v1 keeps them on the class, and "{name}" is not among the objects read',
                "Convert the pool together with its class.",
            )
    taken: dict[tuple[str, ...], set[str]] = defaultdict(lambda: set(classes))
    return [
        each
        for index, whole in enumerate(documents)
        for each in _split(whole, users[index], taken[whole.module_instance])
    ]


def _nearness(pool: Document, node_class: Document) -> tuple[int, bool]:
    """Of classes with one name, a pool means that of its own module, or else of its own file."""
    is_in_same_file = pool.place().file == node_class.place().file
    return shared_start(pool.module_instance, node_class.module_instance), is_in_same_file


def _reference(document: Document) -> dict[str, Any]:
    reference = value_at(document.body, "spec", "template", "spec", "nodeClassRef")
    return reference if isinstance(reference, dict) else {}


def _split(shared: Document, pools: list[Upgraded], taken: set[str]) -> list[Document]:
    """Give each group of pools with equal kubelet settings a class.

    The pools with no settings keep the class and its name; failing those, the first pool does.
    """
    if not any(pool.kubelet for pool in pools):
        return [shared]
    groups: dict[str, list[Upgraded]] = defaultdict(list)
    for pool in sorted(pools, key=lambda pool: bool(pool.kubelet)):
        groups[json.dumps(pool.kubelet and pool.kubelet.settings, sort_keys=True)].append(pool)
    classes: list[Document] = []
    for group in groups.values():
        first = group[0]
        if not first.kubelet:
            classes.append(shared)
            continue
        body = copied(shared.body)
        body["spec"]["kubelet"] = first.kubelet.settings
        if classes:
            name = body["metadata"]["name"] = _free(f"{shared.name}-{first.document.name}", taken)
            for pool in group:
                _reference(pool.document)["name"] = name
            first.kubelet.at.report(
                TRANSLATED,
                f'{first.document.title} gets a class of its own, "{name}"',
                f'v1 keeps kubelet settings on the class, and the pools of "{shared.name}" '
                "differ in them",
                "Give the pools the same settings if they should share a class.",
            )
        classes.append(Document(body, _WithKubelet(shared.origin, origin_of(first.kubelet.at))))
    return classes


def _free(wanted: str, taken: set[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    taken.add(name)
    return name


@dataclass(frozen=True, slots=True)
class _WithKubelet:
    """The origin of a class whose kubelet settings were written on a pool."""

    origin: Origin
    kubelet: Origin

    def locate(self, path: FieldPath) -> Place:
        if path[:2] == ("spec", "kubelet"):
            return self.kubelet.locate(path[2:])
        return self.origin.locate(path)
