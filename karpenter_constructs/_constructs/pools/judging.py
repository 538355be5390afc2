"""Run the rules of `check` at synth, with those that need the stack's other constructs."""

from collections.abc import Iterator
from functools import cache

from karpenter_constructs._checks.engine import check_documents
from karpenter_constructs._checks.versions import Versions, check_versions
from karpenter_constructs._constructs.arguments.values import agreed
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import TerraformStack
from karpenter_constructs._constructs.neighbours import NAME_TAKEN
from karpenter_constructs._constructs.release import KarpenterRelease
from karpenter_constructs._constructs.release.values import value_at
from karpenter_constructs._model.argument_codes import MISSING_ARGUMENT
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, FieldPath, Finding, Place

FEATURE_GATE_OFF = Code("pools/feature-gate-off")

# The objects that a stack sends to one cluster, by kind and name, each with its construct.
Delivered = dict[tuple[str, str], tuple[str, Document]]


class _Elsewhere:
    """The origin of another construct's class, whose faults that construct has reported."""

    PLACE = Place(construct="<elsewhere>")

    def locate(self, path: FieldPath) -> Place:
        return self.PLACE


@cache
def delivered_to(stack: TerraformStack, cluster: object) -> Delivered:
    return {}


def read_versions(
    faults: Faults,
    release: KarpenterRelease | None,
    cluster: Cluster | None,
    karpenter: str | None,
    kubernetes: str | None,
) -> Versions:
    if not release and not karpenter:
        summary, cause = "nothing says which Karpenter the objects are for", "there is no release"
        remedy = "Pass release, or the karpenter_version that the cluster runs."
        faults.add(MISSING_ARGUMENT, "karpenter_version", summary, cause, remedy)
    given = karpenter.removeprefix("v") if karpenter else None
    installed = release.karpenter_version if release else None
    versions = check_versions(
        agreed(faults, "karpenter_version", given, "the release", installed),
        kubernetes or (cluster.kubernetes_version if cluster else None),
        karpenter_place=faults.place("karpenter_version"),
        kubernetes_place=faults.place("kubernetes_version"),
    )
    # A release has judged its own versions.
    if kubernetes or not release:
        faults.extend(versions.findings)
    return versions


def judge_objects(
    faults: Faults, documents: list[Document], versions: Versions, earlier: Delivered
) -> None:
    """Pools may use the classes of the constructs that came earlier."""
    own = {(document.kind, document.name): document for document in documents}
    classes = [
        Document(document.body, _Elsewhere())
        for key, (_, document) in earlier.items()
        if document.kind == "EC2NodeClass" and key not in own
    ]
    findings = check_documents(
        [*documents, *classes],
        karpenter=versions.karpenter,
        kubernetes=versions.kubernetes,
        ignore=faults.ignored_codes(),
        deploying=True,
    )
    faults.extend(found for found in findings if found.construct != _Elsewhere.PLACE.construct)
    faults.extend(
        NAME_TAKEN.at(
            document.place("metadata", "name"),
            f"{document.title} is in two constructs",
            f"{earlier[key][0]} has it too, and an object has one owner",
            "Keep it in one. A pool can use another construct's class by its name.",
        )
        for key, document in own.items()
        if key in earlier
    )


def judge_gates(documents: list[Document], release: KarpenterRelease) -> Iterator[Finding]:
    for document in documents:
        if document.kind == "NodeOverlay":
            gate, place = "nodeOverlay", document.place()
        elif value_at(document.body, "spec.replicas") is not None:
            gate, place = "staticCapacity", document.place("spec", "replicas")
        else:
            continue
        if value_at(release.values, f"settings.featureGates.{gate}") in (None, False, "false"):
            yield FEATURE_GATE_OFF.at(
                place,
                f"Karpenter would ignore {document.title}",
                f"it needs the feature gate {gate}, which is off",
                f"Set settings.featureGates.{gate} to true in the release's values.",
            )
