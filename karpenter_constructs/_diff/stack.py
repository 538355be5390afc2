"""Changes to the stack around the pools: the cluster, its version, Karpenter's, and its nodes."""

from collections.abc import Iterator

from karpenter_constructs._checks.wording import listed
from karpenter_constructs._diff.answers import Reason
from karpenter_constructs._diff.reasons import stack_reason
from karpenter_constructs._diff.values import Difference, differences, may_be_equal
from karpenter_constructs._model.deployment import Setting, StackFacts
from karpenter_constructs._model.drift import CLASS_HASH_CHANGES_IN
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.releases.versions import Minor, parse_minor

KUBERNETES_STEP = Code("diff/kubernetes-version-step")
CONTROLLER_NODES_ROLL = Code("diff/controller-nodes-roll")


def minor_of(setting: Setting | None) -> Minor | None:
    return parse_minor(str(setting.value)) if setting else None


def cluster_change(old: StackFacts, new: StackFacts) -> Reason | None:
    """For every pool."""
    before, after = old.cluster_name, new.cluster_name
    if before and old.is_cluster_destroyed:
        message = "The plan destroys the cluster."
        after = after or Setting(None, before.place)
        return stack_reason("name", before, after, "deleted", message, certain=True)
    if not before or not after or before.value == after.value:
        return None
    certain = not may_be_equal(before.value, after.value)
    message = "A cluster cannot be renamed: Terraform destroys it, and makes another."
    return stack_reason("name", before, after, "deleted", message, certain=certain)


def kubernetes_change(old: StackFacts, new: StackFacts) -> Reason | None:
    """For the pools whose class has an AMI alias."""
    before, after = old.kubernetes_version, new.kubernetes_version
    if not before or not after or before.value == after.value:
        return None
    certain = None not in (minor_of(before), minor_of(after))
    if certain and minor_of(before) == minor_of(after):
        return None
    message = "An AMI alias, even a pinned one, gives another image for each Kubernetes version."
    return stack_reason("kubernetes_version", before, after, "all", message, certain=certain)


def karpenter_change(old: StackFacts, new: StackFacts) -> Reason | None:
    """For every pool."""
    before, after = old.karpenter_version, new.karpenter_version
    if not before or not after or before.value == after.value:
        return None
    first, second = minor_of(before), minor_of(after)
    if first and second and (first < CLASS_HASH_CHANGES_IN) == (second < CLASS_HASH_CHANGES_IN):
        return None
    message = (
        f"Karpenter {CLASS_HASH_CHANGES_IN} changed how it hashes a class. Its upgrade guide says "
        "that running nodes then drift; its code gives them the new hash and leaves them."
    )
    return stack_reason("karpenter_version", before, after, "all", message, certain=False)


def stack_findings(old: StackFacts, new: StackFacts) -> Iterator[Finding]:
    yield from _kubernetes_step(old.kubernetes_version, new.kubernetes_version)
    before, after = old.controller_nodes, new.controller_nodes
    if not before or not after:
        return
    if before.value["fargate"] != after.value["fargate"]:
        yield _fargate_move(after)
        return
    # Two kinds of input may describe the group in more or less detail.
    shared = [key for key in after.value if key in before.value]
    changes = [
        each for key in shared for each in differences(before.value[key], after.value[key], (key,))
    ]
    if "release_version" in after.value and "release_version" not in before.value:
        changes.append(Difference(("release_version",), None, None, certain=False))
    if changes:
        fields = dict.fromkeys(str(change.path[0]) for change in changes)
        verb = "are" if any(change.certain for change in changes) else "may be"
        yield CONTROLLER_NODES_ROLL.at(
            after.place,
            f"the controller's nodes {verb} replaced",
            f"their node group changes in {listed(fields)}",
            "EKS drains them a few at a time. Karpenter and CoreDNS restart as they move.",
        )


def _fargate_move(new: Setting) -> Finding:
    if new.value["fargate"]:
        summary, cause = "the controller's nodes are deleted", "Karpenter moves to Fargate"
        remedy = "CoreDNS moves too. Other pods on those nodes need a pool."
    else:
        summary, cause = "Karpenter and CoreDNS leave Fargate", "its profile is deleted"
        remedy = "Expect no DNS in the cluster until the new node group is ready."
    return CONTROLLER_NODES_ROLL.at(new.place, summary, cause, remedy)


def _kubernetes_step(old: Setting | None, new: Setting | None) -> Iterator[Finding]:
    before, after = minor_of(old), minor_of(new)
    if not (new and before and after):
        return
    following = Minor(before.major, before.minor + 1)
    if after < before:
        summary = f"Kubernetes cannot go back from {before} to {after}"
        remedy = f"Stay on {before}, or make a new cluster."
        yield KUBERNETES_STEP.at(new.place, summary, "EKS refuses a downgrade", remedy)
    elif after > following:
        summary = f"Kubernetes cannot go from {before} to {after} in one apply"
        cause = "EKS upgrades one minor version at a time"
        yield KUBERNETES_STEP.at(new.place, summary, cause, f"Apply {following} first.")
