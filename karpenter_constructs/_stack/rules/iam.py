"""Classes against the stack's roles, access entries and IAM permissions, for Linux and Windows."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from karpenter_constructs._arguments.scope import REPORTED
from karpenter_constructs._checks.parsed import ParsedClass, ParsedPool, ParsedSet, SetFindings
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.node_labels import OS
from karpenter_constructs._model.unknowns import fact, fact_named_by, is_unknown
from karpenter_constructs._stack.infra.model import InfraModel
from karpenter_constructs._stack.release.model import Destination

ROLE_NOT_PASSABLE = Code("pools/role-not-passable")
ROLE_NOT_FOR_NODES = Code("pools/role-not-for-nodes")
ROLE_WITHOUT_IAM = Code("pools/role-in-isolated-vpc")
KEY_NOT_ALLOWED = Code("pools/volume-key-not-allowed")
LINUX_ACCESS_ENTRY = Code("pools/windows-with-linux-role")
TAKES_LINUX_PODS = Code("pools/windows-without-taint")

_ROLE_RESOURCE = re.compile(r"\$\{(aws_iam_role\.[\w-]+)\.\w+\}")
_INPUT_VARIABLE = re.compile(r"\$\{var\.[\w-]+\}")
# The stack's roles that EC2 cannot assume, by the start of their facts' names.
_OTHER_ROLES = {
    "iam_role_": "the controller's role",
    "fargate_role_": "Fargate's pod execution role",
    "roles.": "a role for pods",
}
_AWS_MANAGED_KEY = "alias/aws/ebs"


def roles(stack: Destination, node_class: ParsedClass) -> Iterator[Finding]:
    role = node_class.spec["role"].raw
    if found := list(_not_for_nodes(node_class)):
        yield from found
    elif isinstance(role, str) and role != REPORTED:
        yield from _role(stack, node_class, role)


def _not_for_nodes(node_class: ParsedClass) -> Iterator[Finding]:
    role, profile = node_class.spec["role"], node_class.spec["instanceProfile"]
    summary = f"{node_class.title} launches no node"
    for start, whose in _OTHER_ROLES.items():
        if fact_named_by(role.raw).startswith(start):
            cause = f"this is {whose}, which EC2 cannot assume and EKS does not admit as a node"
            remedy = "Leave the role out, so that the class gets the nodes' role."
            yield ROLE_NOT_FOR_NODES.at(role.place, summary, cause, remedy)
    name = fact_named_by(profile.raw)
    if name and not name.endswith(("profile_name", "cluster_name")):
        cause = f"the stack's {name} is not the name of an instance profile"
        remedy = "Leave instanceProfile out, or name the stack's instance_profile_name."
        yield ROLE_NOT_FOR_NODES.at(profile.place, summary, cause, remedy)


def _role(stack: Destination, node_class: ParsedClass, role: str) -> Iterator[Finding]:
    if stack.isolated:
        yield ROLE_WITHOUT_IAM.at(
            node_class.spec["role"].place,
            f"{node_class.title} names a role, in an isolated VPC",
            "the controller has no route to IAM, to make an instance profile for it",
            "Name an instance profile, or let KarpenterInfra make one and name neither.",
        )
    infra = stack.infra
    if infra and _is_another_role(stack, infra, role):
        if "iam:PassRole" in str(infra.controller_statements) or _may_be_windows_role(stack, role):
            return
        theirs = "another one that Terraform supplies" if is_unknown(role) else role
        ours = infra.node_role_name or "that of KarpenterInfra"
        if infra.node_role_is_prefixed and infra.node_role_name:
            ours += "- followed by digits"
        yield ROLE_NOT_PASSABLE.at(
            node_class.spec["role"].place,
            f"{node_class.title} names a role that the controller may not pass",
            f"it is {theirs}, and the nodes' role is {ours}",
            "Leave the role out, give it to KarpenterInfra as node_iam_role_arn, "
            "or allow iam:PassRole for it in iam_policy_statements.",
        )


def _role_address(stack: Destination, text: str | None) -> str | None:
    """The address of the IAM role of which this text is an attribute, if it is one."""
    resource = _ROLE_RESOURCE.fullmatch(stack.resolve(text or ""))
    return resource[1] if resource else None


def _is_another_role(stack: Destination, infra: InfraModel, role: str) -> bool:
    """Whether this is certainly not the nodes' role."""
    name = infra.node_role_name
    if not is_unknown(role):
        if name and infra.node_role_is_prefixed:
            return not role.startswith(f"{name}-") or role == f"{name}-"
        return bool(name) and role != name
    if role == fact("controller_node_role_arn"):
        return infra.node_role_address is not None
    ours = infra.node_role_address or _role_address(stack, infra.props.node_iam_role_arn)
    if ours and (theirs := _role_address(stack, role)):
        return theirs != ours
    # A variable cannot name a role whose name is yet to be generated.
    return bool(_INPUT_VARIABLE.fullmatch(stack.resolve(role))) and infra.node_role_is_prefixed


def _may_be_windows_role(stack: Destination, role: str) -> bool:
    if not (stack.infra and (address := stack.infra.windows_role_address)):
        return False
    if is_unknown(role):
        return _role_address(stack, role) == address
    name = stack.infra.windows_role_name
    is_prefixed = stack.infra.props.node_iam_role_use_name_prefix
    return not name or (role.startswith(f"{name}-") if is_prefixed else role == name)


def _is_node_role(stack: Destination, role: object) -> bool:
    """Whether this is certainly the nodes' role of the stack."""
    if not (stack.infra and isinstance(role, str)):
        return False
    address = _role_address(stack, role)
    names = (stack.infra.node_role, stack.infra.node_role_name, fact("node_iam_role_name"))
    return role in names or bool(address and address == stack.infra.node_role_address)


def volume_keys(stack: Destination, node_class: ParsedClass) -> Iterator[Finding]:
    if not ((infra := stack.infra) and infra.has_controller_role):
        return
    # The user's own policies may allow any key.
    if infra.props.iam_role_policies or "kms:" in str(infra.controller_statements):
        return
    for mapping in node_class.spec["blockDeviceMappings"].items():
        key = mapping["ebs"]["kmsKeyID"]
        if isinstance(key.raw, str) and not _may_be_allowed(key.raw, infra.props.ebs_kms_key_arns):
            yield KEY_NOT_ALLOWED.at(
                key.place,
                f"instances of {node_class.title} may terminate as they start",
                "the controller's IAM policy does not let it use the volume's KMS key",
                "Add the key's ARN to ebs_kms_key_arns, or silence this code if the key's own "
                "policy allows the controller.",
            )


def _may_be_allowed(key: str, arns: Sequence[str]) -> bool:
    if not key or key.endswith(_AWS_MANAGED_KEY):
        return True
    # Only AWS knows which key an alias is for, and only Terraform what a token is.
    if is_unknown(key) or "alias/" in key:
        return bool(arns)
    return any(
        is_unknown(arn) or fnmatchcase(key, arn if ":" in key else arn.rpartition("/")[2])
        for arn in arns
    )


def _is_windows(node_class: ParsedClass | None) -> bool:
    return bool(node_class and node_class.family and node_class.family.os == "windows")


def linux_access_entry(stack: Destination, objects: ParsedSet) -> SetFindings:
    props = stack.infra.props if stack.infra else None
    if not (props and props.create and props.create_access_entry):
        return
    for node_class in _windows_classes(objects) if props.access_entry_type == "EC2_LINUX" else ():
        role, profile = node_class.spec["role"], node_class.spec["instanceProfile"]
        if _is_node_role(stack, role.raw) or profile.raw == fact("instance_profile_name"):
            finding = LINUX_ACCESS_ENTRY.at(
                (profile if role.absent else role).place,
                f"pods on the Windows nodes of {node_class.title} cannot reach Services",
                "their role has an EC2_LINUX access entry, which lacks the group that kube-proxy "
                "needs on Windows, and that an EC2_WINDOWS entry has",
                _how_to_get_the_role(stack, node_class),
            )
            yield node_class, finding


def _windows_classes(objects: ParsedSet) -> Iterator[ParsedClass]:
    """Classes of a Windows family, and those of unknown family whose pool requires Windows."""
    pools = objects.pools
    required = {p.node_class for p in pools if not p.requirements.allowed_for(OS).has("linux")}
    for each in objects.classes:
        if _is_windows(each) or (each.family is None and each in required):
            yield each


def _how_to_get_the_role(stack: Destination, node_class: ParsedClass) -> str:
    has_role = stack.infra and stack.infra.windows_role_address
    if _is_windows(node_class):
        step = "leave the class's role out, so that it gets the role for Windows nodes."
    else:
        step = "set the class's role to the stack's windows_node_iam_role_name."
    return f"{step[0].upper()}{step[1:]}" if has_role else f"Set `windows: true`, and {step}"


def no_windows_role(stack: Destination, objects: ParsedSet) -> SetFindings:
    """Windows classes with the Linux role, where the stack makes no roles for Karpenter."""
    has_role = stack.infra and stack.infra.windows_role_address
    if has_role or not (stack.cluster and stack.cluster.props.windows):
        return
    for node_class in _windows_classes(objects):
        if (role := node_class.spec["role"]).raw == stack.node_role and not role.absent:
            finding = LINUX_ACCESS_ENTRY.at(
                role.place,
                f"pods on the Windows nodes of {node_class.title} may not reach Services",
                "they use the role in node_role, since this stack makes no roles for Karpenter",
                "Give the class a role whose access entry is EC2_WINDOWS.",
            )
            yield node_class, finding


def takes_linux_pods(_: Destination, objects: ParsedSet) -> SetFindings:
    """Untainted Windows pools that Karpenter tries first: by weight, then name, descending."""
    if not any(_is_windows(pool.node_class) for pool in objects.pools):
        return
    if not all(pool.spec["weight"].is_known for pool in objects.pools):
        return
    open_pools = filter(_takes_any_pod, objects.pools)
    for pool in sorted(open_pools, key=lambda p: (p.spec["weight"].integer or 0, p.name))[::-1]:
        if not _is_windows(pool.node_class):
            return
        if pool.node_spec["taints"].is_known:
            finding = TAKES_LINUX_PODS.at(
                pool.node_spec["taints"].place,
                f"{pool.title} launches Windows nodes for pods that name no OS",
                "it has no taint, and no untainted Linux pool of this set comes before it",
                "Give it a taint such as os=windows:NoSchedule, for Windows pods to tolerate.",
            )
            yield pool, finding


def _takes_any_pod(pool: ParsedPool) -> bool:
    effects = {taint["effect"].text for taint in pool.node_spec["taints"].items()}
    return pool.spec["replicas"].absent and effects.isdisjoint(("NoSchedule", "NoExecute"))
