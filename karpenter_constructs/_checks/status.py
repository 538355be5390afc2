"""What the status in a dump of a live cluster says is wrong, root cause first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from karpenter_constructs._checks.engine import silence
from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedObject, ParsedPool, ParsedSet, Target
from karpenter_constructs._model.allocatable import NodeSettings, amount, share_of_limits
from karpenter_constructs._model.catalogue import iter_types
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.node_labels import NODE_POOL
from karpenter_constructs._model.wording import listed

NOT_READY = Code("status/not-ready")
AT_LIMIT = Code("status/at-limit")
STUCK_CLAIM = Code("status/stuck-claim")

_NO_REASON_YET = "AwaitingReconciliation"
_FOLLOWS_ANOTHER = ("DependenciesNotReady", "UnhealthyDependents", "ReconcilingDependents")
_CLASS_IS_GONE = ("NodeClassNotFound", "NodeClassTerminating")
_LONGEST_MESSAGE = 300

# A claim's steps in order, each with what has not happened while it is not true.
_STARTING = {
    "Launched": "not launched",
    "Registered": "not registered",
    "Initialized": "not initialized",
    "ConsistentStateFound": "a smaller node than expected",
}
_ENDING = dict.fromkeys(("Drained", "VolumesDetached"), "not finished terminating")

_READ_THE_LOG = "Look for this object's name in the controller's log."

_CHECK_POLICY = (
    "Compare the controller's IAM policy with the one for its release, then look for a service "
    "control policy or a permissions boundary that denies the call."
)
_NEVER_JOINS = (
    "Check that the node role has an access entry, that the subnets and security groups reach the "
    "cluster's endpoint, and that the user data fits the image. `aws ec2 get-console-output` shows "
    "the instance's boot log."
)
_FIX_THE_CLASS = "Add ec2nodeclasses to the dump, to see why the class is not ready."

# For each reason, the cause and the remedy.
_REASONS = {
    # EC2NodeClass
    "SubnetsNotFound": (
        "no subnet matches subnetSelectorTerms",
        "Correct the terms, or tag the subnets. All the tags of one term must match.",
    ),
    "SecurityGroupsNotFound": (
        "no security group matches securityGroupSelectorTerms",
        "Correct the terms, or tag the security group. All the tags of one term must match.",
    ),
    "AMINotFound": (
        "the image does not exist, or this account may not use it",
        "Select an image that exists in this region for the cluster's Kubernetes version.",
    ),
    "UnsupportedAlias": (
        "the alias has no image for the cluster's Kubernetes version",
        "Use another alias, such as al2023 or bottlerocket.",
    ),
    "PlacementGroupNotFound": (
        "no placement group matches placementGroupSelector",
        "Create the group in this region, or correct the selector.",
    ),
    "PlacementGroupResolutionFailed": (
        "the controller could not look up the placement group",
        "Allow the controller ec2:DescribePlacementGroups.",
    ),
    "ClusterCIDRResolutionFailed": (
        "the controller could not read the cluster's service CIDR, which AL2023 needs",
        "Allow the controller eks:DescribeCluster, and check that it can reach the EKS API.",
    ),
    "TagValidationFailed": ("the class sets a tag that Karpenter reserves", "Remove the tag."),
    "CreateFleetAuthCheckFailed": ("a dry run of ec2:CreateFleet was denied", _CHECK_POLICY),
    "CreateLaunchTemplateAuthCheckFailed": (
        "a dry run of ec2:CreateLaunchTemplate was denied",
        _CHECK_POLICY,
    ),
    "RunInstancesAuthCheckFailed": (
        "a dry run of ec2:RunInstances was denied",
        f"Check that the controller has iam:PassRole for the class's role. {_CHECK_POLICY}",
    ),
    "InstanceProfileNotFound": (
        "the class's instance profile does not exist",
        "Create it, or correct instanceProfile.",
    ),
    "UserDataSizeLimitExceeded": (
        "the user data, with Karpenter's own part, is over EC2's 16 KiB",
        "Put the bulk in the image, or have a short script fetch it.",
    ),
    # NodePool
    "NodeClassNotFound": (
        "the cluster has no class with the name in nodeClassRef",
        "Apply the class, or correct the name.",
    ),
    "NodeClassTerminating": (
        "its class is being deleted, and waits for its nodes to go",
        "Point nodeClassRef at another class, or delete the pool too.",
    ),
    "NodeClassReadinessUnknown": ("its class has not become ready", _FIX_THE_CLASS),
    "UnhealthyDependents": ("a condition that it depends on is false", _FIX_THE_CLASS),
    "ReconcilingDependents": ("a condition that it depends on is unknown", _FIX_THE_CLASS),
    "NodePoolValidationFailed": (
        "Karpenter rejects a label, taint or requirement",
        "Correct the field that Karpenter's message names.",
    ),
    "RegistrationFailed": (
        "its instances launch, but do not join the cluster within 15 minutes",
        _NEVER_JOINS,
    ),
    # NodeOverlay
    "RuntimeValidation": (
        "Karpenter rejects a requirement or a resource",
        "Correct the field that Karpenter's message names.",
    ),
    "Conflict": (
        "another overlay changes the same field on the same types at equal weight",
        "Give them different weights, or requirements that do not overlap.",
    ),
    # A NodeClaim's launch. Its pool's NodeRegistrationHealthy repeats these.
    "SpotSLRCreationFailed": (
        "the account has no service-linked role for Spot",
        "Run once: aws iam create-service-linked-role --aws-service-name spot.amazonaws.com",
    ),
    "Unauthorized": ("IAM denied the launch", _CHECK_POLICY),
    "AMIAuthorizationFailure": (
        "this account may not launch the image",
        "Share the image with the account, or add it to the account's allowed AMIs.",
    ),
    "SecurityGroupSubnetVPCMismatch": (
        "the class selects subnets and security groups of different VPCs",
        "Narrow the selectors to one VPC. Another VPC may carry the same tags.",
    ),
    "InstanceProfileNameInvalid": (
        "the class's instance profile does not exist",
        "Create it, or correct instanceProfile. A new profile takes a few seconds to appear.",
    ),
    "LaunchTemplateNotFound": (
        "the launch template was deleted before the launch",
        "Karpenter makes a new one. If this repeats, find out what deletes launch templates.",
    ),
    "InvalidAMIID": ("the image's id is malformed", "Correct the id in amiSelectorTerms."),
    "RequestLimitExceeded": (
        "EC2 is throttling this account's requests",
        "Karpenter retries. If this lasts, ask AWS to raise the account's API limits.",
    ),
    "InternalError": ("EC2 had an internal error", "Karpenter retries. Check AWS Health."),
    "FreeTierIneligible": (
        "the account's plan allows only Free Tier instance types",
        "Upgrade the account's plan, or require types that are eligible.",
    ),
    "FleetQuotaExceeded": (
        "the account is at its quota of EC2 fleets",
        "Delete fleets that are not in use, or ask AWS to raise the quota.",
    ),
    "AccountPendingVerification": (
        "AWS is still verifying the account for this region",
        "Wait for AWS's email, or open a support case.",
    ),
    "SpotQuotaExceeded": (
        "the account is at its quota of Spot vCPUs",
        "Raise it in Service Quotas, or allow on-demand capacity.",
    ),
    "VCPULimitExceeded": (
        "the account is at its quota of on-demand vCPUs for these families",
        "Raise it in Service Quotas, or allow other families.",
    ),
    "InsufficientFreeAddressesInSubnet": (
        "the subnet has no free IP address",
        "Select more or larger subnets.",
    ),
    "SubnetResolutionFailed": (
        "the controller found no subnet to launch in",
        "Check that the class selects a subnet in a zone that the pool allows.",
    ),
    "InstanceTypeResolutionFailed": (
        "the controller could not list instance types",
        "Allow it ec2:DescribeInstanceTypes and ec2:DescribeInstanceTypeOfferings.",
    ),
    "LaunchFailed": ("EC2 refused the launch", _READ_THE_LOG),
    # A NodeClaim's node
    "NodeNotFound": ("the instance was launched, and has not joined the cluster", _NEVER_JOINS),
    "MultipleNodesFound": (
        "several Node objects have this instance's provider id",
        "Delete the stale Node, and check that the user data does not change the host name.",
    ),
    "RegistrationHookPending": ("a registration hook has not finished", _READ_THE_LOG),
    "NodeNotReady": (
        "the node has joined, and is not Ready",
        "Check that the CNI's pod tolerates the pool's taints and runs on the node.",
    ),
    "StartupTaintsExist": (
        "a startup taint is still on the node",
        "Check that the DaemonSet that removes it tolerates all of the pool's taints.",
    ),
    "KnownEphemeralTaintsExist": (
        "a taint that Kubernetes puts on a starting node is still there",
        "Look at the node's conditions with kubectl describe node.",
    ),
    "ResourceNotRegistered": (
        "the node does not report a resource that its instance type has",
        "Install the device plugin, and let it tolerate the pool's taints.",
    ),
    "DRADriverPoolsNotPublished": (
        "a DRA driver has not published the node's devices",
        "Install the driver, and let it tolerate the pool's taints.",
    ),
    "ConsistencyCheckFailed": (
        "the node has much less of a resource than Karpenter expected",
        "Make the class's kubelet and blockDeviceMappings agree with what its user data sets.",
    ),
    "Draining": (
        "pods are still being evicted from the node",
        "Look for a PodDisruptionBudget that allows no eviction, or a pod with "
        "karpenter.sh/do-not-disrupt. The pool's terminationGracePeriod bounds the wait.",
    ),
    "AwaitingVolumeDetachment": (
        "volumes are still attached to the node",
        "Check that the CSI driver's controller runs, and that its node pod outlives the drain.",
    ),
    "TerminationGracePeriodElapsed": (
        "volumes were still attached when terminationGracePeriod ended",
        "Check that the CSI driver's controller runs, or allow a longer period.",
    ),
}

# When the AWS call behind one of these fails, it stays Unknown, with no reason.
_STAYS_UNKNOWN = {
    "InstanceProfileReady": (
        "the controller has not made the instance profile",
        "Check that the role exists, and that the controller may pass it and can reach IAM. In a "
        "VPC with no route to IAM, give instanceProfile in place of role.",
    ),
    "ValidationSucceeded": (
        "the controller has not finished its dry run of a launch",
        "Check that it can reach EC2, and that the class's role or instanceProfile exists. Its log "
        "may have the error.",
    ),
    "CapacityReservationsReady": (
        "the controller has not listed the capacity reservations",
        "Allow it ec2:DescribeCapacityReservations.",
    ),
}
_NOT_RECONCILED = (
    "the controller has not resolved the class",
    "Check that it runs, has AWS credentials and can reach EC2 and SSM. Its log has the error.",
)


class _Condition(NamedTuple):
    field: Field
    type: str
    status: str
    reason: str
    is_stale: bool  # reported for an earlier spec


def status_findings(live: Iterable[Document], target: Target) -> list[Finding]:
    """Findings for pools, classes, overlays and NodeClaims that still have their `status`."""
    documents = list(live)
    parsed = ParsedSet((each for each in documents if each.kind != "NodeClaim"), target)
    findings: list[Finding] = []
    failing_classes = set()
    for node_class in parsed.classes:
        if found := list(_class_findings(node_class, parsed.pools)):
            failing_classes.add(node_class.name)
            findings += silence(found, node_class.silenced)
    stuck = _stuck_claims(each for each in documents if each.kind == "NodeClaim")
    for pool in parsed.pools:
        has_stuck_claims = any(step in ("Launched", "Registered") for step, _ in stuck[pool.name])
        found = [
            _finding(NOT_READY, condition, f"{pool.title} launches no working node")
            for condition in _failed(pool)
            if not _is_explained(condition, pool, failing_classes, has_stuck_claims)
        ]
        found += (*_at_limit(pool), *_claim_findings(pool.name, stuck.pop(pool.name)))
        findings += silence(found, pool.silenced)
    for name, claims in stuck.items():
        findings += _claim_findings(name, claims)
    for overlay in parsed.overlays:
        summary = f"Karpenter does not apply {overlay.title}"
        found = [_finding(NOT_READY, condition, summary) for condition in _failed(overlay)]
        findings += silence(found, overlay.silenced)
    return findings


def _conditions(document: Document) -> list[_Condition]:
    root = Field.of(document)
    generation = root["metadata"]["generation"].integer or 0
    return [
        _Condition(
            field,
            field["type"].text or "",
            str(field["status"].raw),
            field["reason"].text or "",
            is_stale=(field["observedGeneration"].integer or generation) < generation,
        )
        for field in root["status"]["conditions"].items()
        if field["type"].text
    ]


def _failed(parsed: ParsedObject) -> list[_Condition]:
    """The false conditions, without those that only repeat another."""
    failed = [each for each in _conditions(parsed.document) if each.status == "False"]
    specific = [each for each in failed if each.type != "Ready"]
    causes = [c for c in specific if c.type == "NodeClassReady" or c.reason not in _FOLLOWS_ANOTHER]
    return causes or specific or failed


def _finding(
    code: Code, condition: _Condition, summary: str, meaning: tuple[str, str] | None = None
) -> Finding:
    cause, remedy = meaning or _REASONS.get(condition.reason, ("", _READ_THE_LOG))
    reported = f"{condition.type} is {condition.status}"
    reported += f" ({condition.reason})" if condition.reason else ""
    if since := condition.field["lastTransitionTime"].raw:
        reported += f" since {since}"
    cause = f"{reported}: {cause}" if cause else reported
    if isinstance(message := condition.field["message"].raw, str) and message != condition.reason:
        cause += f'. Karpenter says "{message[:_LONGEST_MESSAGE]}"' if message else ""
    if condition.is_stale:
        remedy = f"The spec has changed since, so dump it again first. {remedy}"
    return code.at(condition.field.place, summary, cause, remedy)


def _class_findings(node_class: ParsedObject, pools: Sequence[ParsedPool]) -> Iterator[Finding]:
    failed = _failed(node_class)
    pending = [each for each in _conditions(node_class.document) if each.status == "Unknown"]
    unknown = [each for each in pending if each.type not in ("Ready", "ValidationSucceeded")]
    if not (failed or unknown):  # Validation waits for the others, so it counts only by itself.
        unknown = [each for each in pending if each.type == "ValidationSucceeded"]
    if not (failed or unknown):
        return
    summary = f"{node_class.title} is not ready"
    if users := [f'"{pool.name}"' for pool in pools if pool.node_class is node_class]:
        summary += f", which stops the {'NodePools' if users[1:] else 'NodePool'} {listed(users)}"
    for condition in failed:
        meaning = ("", _READ_THE_LOG) if condition.reason in _FOLLOWS_ANOTHER else None
        yield _finding(NOT_READY, condition, summary, meaning)
    if all(each.type in _STAYS_UNKNOWN for each in unknown):
        yield from (_finding(NOT_READY, c, summary, _STAYS_UNKNOWN[c.type]) for c in unknown)
    elif not failed:
        yield _finding(NOT_READY, unknown[0], summary, _NOT_RECONCILED)


def _is_explained(
    condition: _Condition, pool: ParsedPool, failing_classes: set[str], has_stuck_claims: bool
) -> bool:
    """Whether the finding on the pool's class, or on its claims, gives the cause of this."""
    if condition.type == "NodeClassReady" and condition.reason not in _CLASS_IS_GONE:
        return pool.class_ref["name"].text in failing_classes
    return condition.type == "NodeRegistrationHealthy" and has_stuck_claims


def _at_limit(pool: ParsedPool) -> Iterator[Finding]:
    """Report a pool that is at one of its limits.

    Karpenter launches a type only if a whole node of it fits under every limit.
    """
    in_use = Field.of(pool.document)["status"]["resources"]
    limits = pool.spec["limits"].entries()
    left = {
        name: limit - used
        for name, field in limits.items()
        if (used := amount(name, in_use[name].raw)) and (limit := amount(name, field.raw))
    }
    if not left:
        return
    if pool.on_ec2:
        settings = pool.node_class.estimated_settings if pool.node_class else NodeSettings()
        sizes = [share_of_limits(each, settings) for each in iter_types(pool.candidates_or_all)]
    else:
        sizes = [dict.fromkeys(left, 1)]
    if any(all(size.get(name, 0) <= room for name, room in left.items()) for size in sizes):
        return
    full = [name for name in left if all(size.get(name, 0) > left[name] for size in sizes)]
    usage = (f"{in_use[name].raw} of {limits[name].raw} {name}" for name in full or left)
    yield AT_LIMIT.at(
        limits[next(iter(full or left))].place,
        f"{pool.title} is at its limit, and launches no more nodes",
        f"it uses {listed(usage)}, which leaves no room for its smallest instance type",
        "Raise the limit, or let another pool take the pending pods.",
    )


# One pool's claims by step and reason, each with its name and its condition.
_StuckClaims = dict[tuple[str, str], list[tuple[str, _Condition]]]


def _stuck_claims(claims: Iterable[Document]) -> dict[str, _StuckClaims]:
    by_pool: dict[str, _StuckClaims] = defaultdict(lambda: defaultdict(list))
    for claim in claims:
        metadata = Field.of(claim)["metadata"]
        steps = _STARTING if metadata["deletionTimestamp"].absent else _ENDING
        pending = {each.type: each for each in _conditions(claim) if each.status != "True"}
        first = next((pending[step] for step in steps if step in pending), None)
        if first and first.reason != _NO_REASON_YET:
            pool = metadata["labels"][NODE_POOL].text or ""
            by_pool[pool][first.type, first.reason].append((claim.name, first))
    return by_pool


def _claim_findings(pool: str, stuck: _StuckClaims) -> Iterator[Finding]:
    for step, outcome in (_STARTING | _ENDING).items():
        for claims in (claims for (its_step, _), claims in stuck.items() if its_step == step):
            names = listed((f'"{name}"' for name, _ in claims), most=3)
            owner = f' of NodePool "{pool}"' if pool else ""
            plural, verb = ("s", "have") if len(claims) > 1 else ("", "has")
            summary = f"NodeClaim{plural} {names}{owner} {verb} {outcome}"
            condition = claims[0][1]
            cause, remedy = _REASONS.get(condition.reason, ("", _READ_THE_LOG))
            if step != "Launched" and condition.status == "Unknown":
                remedy = f"This is normal for a few minutes. {remedy}"
            yield _finding(STUCK_CLAIM, condition, summary, (cause, remedy))
