"""What each reason in a status condition means, and how to fix it. From Karpenter 1.14's source."""

READ_THE_LOG = "Look for this object's name in the controller's log."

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
REASONS = {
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
        "another overlay changes the same thing on the same types at equal weight",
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
    "LaunchFailed": ("EC2 refused the launch", READ_THE_LOG),
    # A NodeClaim's node
    "NodeNotFound": ("the instance was launched, and has not joined the cluster", _NEVER_JOINS),
    "MultipleNodesFound": (
        "several Node objects have this instance's provider id",
        "Delete the stale Node, and check that the user data does not change the host name.",
    ),
    "RegistrationHookPending": ("a registration hook has not finished", READ_THE_LOG),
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
STAYS_UNKNOWN = {
    "InstanceProfileReady": (
        "the controller has not made the instance profile",
        "Check that the role exists, and that the controller may pass it and can reach IAM. In a "
        "VPC with no route to IAM, give instanceProfile in place of role.",
    ),
    "ValidationSucceeded": (
        "the controller has not finished its dry run of a launch",
        "Check that it can reach EC2 and that the role exists. Its log has the error.",
    ),
    "CapacityReservationsReady": (
        "the controller has not listed the capacity reservations",
        "Allow it ec2:DescribeCapacityReservations.",
    ),
}
NOT_RECONCILED = (
    "the controller has not resolved the class",
    "Check that it runs, has AWS credentials and can reach EC2 and SSM. Its log has the error.",
)
