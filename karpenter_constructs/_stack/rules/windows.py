"""Windows pools against the stack's access entry and its other pools."""

from collections.abc import Iterator

from karpenter_constructs._checks.parsed import ParsedClass, ParsedPool, ParsedSet, SetFindings
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.node_labels import OS
from karpenter_constructs._model.selection import Allowed
from karpenter_constructs._model.unknowns import fact
from karpenter_constructs._stack.destination import Destination
from karpenter_constructs._stack.rules.iam import is_node_role

LINUX_ACCESS_ENTRY = Code("pools/windows-with-linux-role")
TAKES_LINUX_PODS = Code("pools/windows-without-taint")


def _is_windows(node_class: ParsedClass | None) -> bool:
    return bool(node_class and node_class.family and node_class.family.os == "windows")


def linux_access_entry(stack: Destination, objects: ParsedSet) -> SetFindings:
    props = stack.infra.props if stack.infra else None
    if not (props and props.create and props.create_access_entry):
        return
    for node_class in _windows_classes(objects) if props.access_entry_type == "EC2_LINUX" else ():
        role, profile = node_class.spec["role"], node_class.spec["instanceProfile"]
        if is_node_role(stack, role.raw) or profile.raw == fact("instance_profile_name"):
            finding = LINUX_ACCESS_ENTRY.at(
                (profile if role.absent else role).place,
                f"pods on the Windows nodes of {node_class.title} cannot reach Services",
                "their role has an EC2_LINUX access entry, which lacks the group that kube-proxy "
                "needs on Windows, and that an EC2_WINDOWS entry has",
                _how_to_get_the_role(stack, node_class),
            )
            yield node_class, finding


def _windows_classes(objects: ParsedSet) -> Iterator[ParsedClass]:
    """Where only Terraform knows the family, a pool that requires Windows tells."""
    required = [
        pool.node_class
        for pool in objects.pools
        if not pool.requirements.allowed.get(OS, Allowed()).has("linux")
    ]
    for each in objects.classes:
        is_open = each.family is None and any(each is other for other in required)
        if is_open or _is_windows(each):
            yield each


def _how_to_get_the_role(stack: Destination, node_class: ParsedClass) -> str:
    has_role = stack.infra and stack.infra.windows_role_address
    if _is_windows(node_class):
        step = "leave the class's role out, so that it gets that of Windows nodes."
    else:
        step = "set the class's role to the stack's windows_node_iam_role_name."
    return f"{step[0].upper()}{step[1:]}" if has_role else f"Set `windows: true`, and {step}"


def no_windows_role(stack: Destination, objects: ParsedSet) -> SetFindings:
    """`windows` makes a role only beside Karpenter's own, so a class may have that of Linux."""
    has_role = stack.infra and stack.infra.windows_role_address
    if has_role or not (stack.cluster and stack.cluster.props.windows):
        return
    for node_class in _windows_classes(objects):
        if (role := node_class.spec["role"]).raw == stack.node_role and not role.absent:
            finding = LINUX_ACCESS_ENTRY.at(
                role.place,
                f"pods on the Windows nodes of {node_class.title} may not reach Services",
                "they have node_role, since this stack makes no roles for Karpenter",
                "Give the class a role whose access entry is EC2_WINDOWS.",
            )
            yield node_class, finding


def takes_linux_pods(_: Destination, objects: ParsedSet) -> SetFindings:
    """Karpenter tries pools by weight and then by name, both descending."""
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
