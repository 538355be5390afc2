"""A set of objects, checked by the rules of `check` and against the rest of the stack."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from karpenter_constructs._arguments.scope import NAME_TAKEN, REPORTED, Argument
from karpenter_constructs._checks.engine import check_documents
from karpenter_constructs._checks.parsed import ParsedSet, SetFindings
from karpenter_constructs._checks.rules import SetRule
from karpenter_constructs._checks.rules.references import MISSING_CLASS
from karpenter_constructs._checks.versions import Versions, check_versions
from karpenter_constructs._model.ami_families import held_family
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import MISSING_ARGUMENT, Finding
from karpenter_constructs._model.plain_data import mapping_at
from karpenter_constructs._stack.cluster.model import ClusterModel
from karpenter_constructs._stack.pools import delivery
from karpenter_constructs._stack.pools.assembly import Assembly, FromFile, assemble
from karpenter_constructs._stack.pools.delivery import ByKind, by_kind, check_text
from karpenter_constructs._stack.pools.props import PoolsProps
from karpenter_constructs._stack.release.model import Destination, ReleaseModel
from karpenter_constructs._stack.rules import pool_rules
from karpenter_constructs._stack.rules.first_apply import check_pools
from karpenter_constructs._stack.rules.retiring import retired_pools

# The objects that a stack sends to one cluster, by kind and name, each with its construct.
Delivered = Mapping[tuple[str, str], tuple[str, Document]]


class PoolsModel(NamedTuple):
    props: PoolsProps
    """The arguments, with the Helm release's name and namespace filled in."""
    destination: Destination
    assembly: Assembly
    objects: ByKind
    """The manifests as they are delivered. Empty if the set has errors."""


def destination_of(
    props: PoolsProps,
    cluster: ClusterModel | None,
    release: ReleaseModel | None,
    region: str | None,
    at: Argument,
) -> Destination:
    known = release.cluster_name if release else cluster.name if cluster else None
    name = at["cluster_name"].agreed(props.cluster_name, "the cluster", known)
    return Destination(cluster, release, region, name, props.node_role, at.scope.resolve)


def new_pools(
    props: PoolsProps,
    destination: Destination,
    at: Argument,
    *,
    installs_crds: bool,
    earlier: Delivered | None = None,
    from_file: FromFile | None = None,
    versions: Versions | None = None,
) -> PoolsModel:
    """Assemble and check a set.

    Args:
        installs_crds: Whether the same stack has the release.
        earlier: What other constructs send to the same cluster. Pools may use their classes.
        versions: What to check for, in place of the stack's own versions.
    """
    release, earlier = destination.release, earlier or {}
    props = replace(
        props,
        name=delivery.default_name(at.scope.prefix) if props.name is None else props.name,
        namespace=props.namespace or (release.namespace if release else "kube-system"),
    )
    own_versions = _read_versions(props, destination, at)
    versions = versions or own_versions
    assembly = assemble(props, from_file or FromFile(), destination, at)
    checked = assembly.checked
    findings = check_documents(
        checked,
        other_sets=(each for _, each in earlier.values()),
        karpenter=versions.karpenter,
        kubernetes=versions.kubernetes,
        ignore=[code for code in at.scope.ignore if code != REPORTED],
        deploying=True,
        extra_rules=[*pool_rules(destination), *_own_rules(destination, earlier)],
    )
    at.add(findings)
    check_pools(checked, destination.cluster, at)
    at.add(_taken_names(checked, earlier))
    if not destination.cluster and not props.kubernetes_version:
        at.add(_images_not_looked_up(checked))
    at.add(check_text(assembly.documents, by_helm=props.delivery == "helm"))
    delivery.check_delivery(props, at, installs_crds=installs_crds)

    objects: ByKind = {}
    if not at.scope.has_errors:
        bodies = (document.body for document in assembly.documents)
        objects = by_kind(bodies, delivery.keep_annotations(props))
        delivery.check_objects(props, objects, at)
        delivery.check_delete_pools(props, objects, at["delete_pools"])
    return PoolsModel(props, destination, assembly, objects)


def _read_versions(props: PoolsProps, destination: Destination, at: Argument) -> Versions:
    release, cluster = destination.release, destination.cluster
    if not release and not props.karpenter_version:
        summary, cause = "the Karpenter version is not known", "there is no release"
        remedy = "Pass release, or the karpenter_version that the cluster runs."
        at["karpenter_version"].report(MISSING_ARGUMENT, summary, cause, remedy)
    given = (props.karpenter_version or "").removeprefix("v")
    versions = check_versions(
        at["karpenter_version"].agreed(given, "the release", release.version if release else None),
        props.kubernetes_version or (cluster.props.kubernetes_version if cluster else None),
        karpenter_place=at["karpenter_version"].place,
        kubernetes_place=at["kubernetes_version"].place,
    )
    # A release has checked its own versions.
    if props.kubernetes_version or not release:
        at.add(versions.findings)
    return versions


def _own_rules(destination: Destination, earlier: Delivered) -> Iterator[SetRule]:
    # The pools of other constructs are not checked with these, and may take a retired one's pods.
    if not any(kind == "NodePool" for kind, _ in earlier):
        yield retired_pools
    if destination.cluster and destination.cluster.made:
        yield _no_class_at_all


def _no_class_at_all(objects: ParsedSet) -> SetFindings:
    """Report pools that have no class, in a new cluster, which can have none from elsewhere."""
    for pool in () if objects.classes else objects.pools:
        field = pool.class_ref["name"]
        if pool.on_ec2 and field.text:
            finding = MISSING_CLASS.at(
                field.place,
                f"{pool.title} never becomes ready",
                f'no EC2NodeClass is named "{field.text}": the stack has no class at all',
                f"Add it, as in `classes: {{{field.text}: {{ami_alias: al2023}}}}`.",
            )
            yield pool, finding


def _images_not_looked_up(documents: Iterable[Document]) -> Iterator[Finding]:
    for document in documents:
        if family := held_family(mapping_at(document.body, "spec")):
            yield MISSING_ARGUMENT.at(
                document.place("spec", "amiSelectorTerms", 0, "alias"),
                f"the newest {family.alias} image cannot be looked up",
                "the cluster's Kubernetes version is not known",
                "Pass cluster or kubernetes_version, or write the image's version after an @.",
            )


def _taken_names(documents: Iterable[Document], earlier: Delivered) -> Iterator[Finding]:
    for document in documents:
        if other := earlier.get((document.kind, document.name)):
            yield NAME_TAKEN.at(
                document.place("metadata", "name"),
                f"{document.title} is in two constructs",
                f"{other[0]} has it too, and an object has one owner",
                "Keep it in one. A pool can use another construct's class by its name.",
            )
