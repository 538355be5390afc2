"""Pools against the stack's region, subnets and security groups."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.label_values import region_of
from karpenter_constructs._checks.parsed import ParsedClass, ParsedPool
from karpenter_constructs._model import node_labels as labels
from karpenter_constructs._model.catalogue import iter_types, region_named, types_by_value
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.tags import DISCOVERY_TAG
from karpenter_constructs._model.unknowns import fact, is_unknown
from karpenter_constructs._model.wording import in_words, listed
from karpenter_constructs._stack.release.model import Destination

OTHER_DISCOVERY_TAG = Code("pools/other-discovery-tag")
OUTSIDE_REGION = Code("pools/outside-region")
ZONE_WITHOUT_SUBNET = Code("pools/zone-without-subnet")
NOT_OFFERED = Code("pools/not-offered-in-region")
MISSES_NODE_GROUP = Code("pools/misses-node-security-group")
TWO_CLUSTER_GROUPS = Code("pools/two-cluster-security-groups")

_ANY_OWN_GROUP = r"(node|cluster|control_plane)_security_group_id\b|aws_security_group\.[\w-]+\.id"
# The network skips a zone that EKS refuses here, and its letter differs by account.
_SKIPS_A_ZONE = ("us-east-1",)


def discovery_tag(stack: Destination, node_class: ParsedClass) -> Iterator[Finding]:
    if not (network := stack.made_network) or is_unknown(name := network.cluster_name):
        return
    terms = node_class.spec["subnetSelectorTerms"]
    values = [term["tags"][DISCOVERY_TAG].text for term in terms.items()]
    if len(values) == 1 and values[0] is not None and not fnmatchcase(name, values[0]):
        yield OTHER_DISCOVERY_TAG.at(
            terms.place,
            f"{node_class.title} finds none of this network's subnets",
            f'it wants {DISCOVERY_TAG} to be "{values[0]}", and theirs is "{name}"',
            f'Select by "{name}".',
        )


def zones(stack: Destination, pool: ParsedPool) -> Iterator[Finding]:
    if pool.on_ec2:
        yield from list(_outside_region(pool, stack.region)) or _without_subnet(pool, stack)


def _outside_region(pool: ParsedPool, region: str | None) -> Iterator[Finding]:
    if not region or region_of(region) != region:
        return
    for constraint, field, _ in pool.requirements:
        if constraint.operator == "In" and not any(
            _may_be_in(region, constraint.key, value) for value in constraint.values
        ):
            yield OUTSIDE_REGION.at(
                field.place,
                f"{pool.title} can launch nothing",
                f"{in_words(constraint)}, but the cluster is in {region}",
                f"Remove the requirement, or write values of {region}.",
            )


def _may_be_in(region: str, key: str, value: str) -> bool:
    if key == labels.ZONE_ID and (recorded := region_named(region)):
        return value.partition("-")[0] == recorded.zone_ids[0].partition("-")[0]
    return key not in (labels.ZONE, labels.REGION) or region_of(value) == region


def _without_subnet(pool: ParsedPool, stack: Destination) -> Iterator[Finding]:
    written, node_class = pool.requirements.on(labels.ZONE), pool.node_class
    if not (written and node_class and stack.cluster and (network := stack.made_network)):
        return
    covered = _zones_with_subnets(network.chosen_zones, stack.region)
    if not covered or node_class.spec["subnetSelectorTerms"].raw != stack.cluster.subnet_terms:
        return
    allowed, region = pool.requirements.allowed[labels.ZONE], region_of(covered[0])
    missing = sorted(z for z in allowed.only or () if z not in covered and region_of(z) == region)
    is_stranded = allowed.has_values and not any(map(allowed.has, covered))
    if missing or is_stranded:
        have = f"subnets only in {listed(covered)}"
        if isinstance(network.chosen_zones, int):
            have = f"subnets only in the first {network.chosen_zones} of the region's zones"
        yield ZONE_WITHOUT_SUBNET.at(
            written[0].field.place,
            f"{pool.title} can launch nothing{'' if is_stranded else f' in {listed(missing)}'}",
            f"{in_words(written[0].constraint)}, and the network has {have}",
            "Name the zones in the network's zones, or allow those that it has.",
        )


def _zones_with_subnets(zones: int | Sequence[str], region_name: str | None) -> Sequence[str]:
    """The zones that may have a subnet; empty if that is not known offline."""
    if not isinstance(zones, int):
        return () if any(map(is_unknown, zones)) else zones
    if zones < 1 or not (region := region_named(region_name or "")):
        return ()
    last = region.zones[: zones + (region.name in _SKIPS_A_ZONE)][-1][-1]
    # Where one account has us-west-1a and 1b, another has 1a and 1c.
    last = "c" if region.name == "us-west-1" else last
    return [region.name + letter for letter in "abcdef" if letter <= last]


def types_not_offered(stack: Destination, pool: ParsedPool) -> Iterator[Finding]:
    region = region_named(stack.region or "")
    if not (region and pool.on_ec2 and (types := pool.candidates)):
        return
    remedy = "Choose other types. If AWS has added them since, silence this code."
    if not types & region.types:
        families = sorted({instance.family for instance in iter_types(types)})
        cause = f"{region.name} is not known to offer any of its types, of {listed(families)}"
        place = pool.node_spec["requirements"].place
        yield NOT_OFFERED.at(place, f"{pool.title} can launch nothing", cause, remedy)
        return
    for (key, operator, values, _), field, _ in pool.requirements:
        if operator == "In" and key in (labels.FAMILY, labels.INSTANCE_TYPE):
            named = ((value, types_by_value(key).get(value, 0)) for value in values)
            if missing := [value for value, its in named if its and not its & region.types]:
                summary = f"{pool.title} lists types that it cannot launch"
                cause = f"{region.name} is not known to offer {listed(missing, 'or')}"
                yield NOT_OFFERED.at(field.place, summary, cause, remedy)


class _SecurityGroup(NamedTuple):
    """What selector terms can find one of a new cluster's groups by. A `*` is chosen later."""

    reference: str  # A pattern for the Terraform expression of its id.
    name: str
    tags: Mapping[str, str]


def _security_groups(name: str, tags: Mapping[str, str]) -> tuple[_SecurityGroup, _SecurityGroup]:
    """The nodes' group that the stack makes, and the group that EKS makes."""
    shared = {**tags, f"kubernetes.io/cluster/{name}": "owned"}
    of_nodes = _SecurityGroup(
        r"stack\.node_security_group_id|aws_security_group\.[\w-]+_nodes\.id",
        f"eks-node-{name}-*",
        shared | {DISCOVERY_TAG: name, "Name": f"{name}-node"},
    )
    eks_name = f"eks-cluster-sg-{name}-*"
    eks_tags = shared | {"aws:eks:cluster-name": name, "Name": eks_name}
    return of_nodes, _SecurityGroup("cluster_security_group_id", eks_name, eks_tags)


def _selects(stack: Destination, term: Field, group: _SecurityGroup) -> bool | None:
    """Whether a selector term finds the group; None where only Terraform or AWS knows."""

    def matches(pattern: object, value: str | None) -> bool | None:
        if value is None:
            return False
        if stack.cluster and pattern == fact("cluster_name"):
            pattern = stack.cluster.name
        if not isinstance(pattern, str) or is_unknown(pattern) or is_unknown(value):
            return None
        return fnmatchcase(value, pattern) or fnmatchcase(pattern, value)

    if isinstance(id := term["id"].raw, str):
        expression = stack.resolve(id)
        is_ours = bool(re.search(_ANY_OWN_GROUP, expression))
        return bool(re.search(group.reference, expression)) if is_ours else None
    if not term["name"].absent:
        return matches(term["name"].raw, group.name)
    tags = term["tags"].entries()
    verdicts = [matches(field.raw, group.tags.get(key)) for key, field in tags.items()]
    if False in verdicts:
        return False
    return True if tags and all(verdicts) and len(tags) == len(term["tags"].raw) else None


def security_groups(stack: Destination, node_class: ParsedClass) -> Iterator[Finding]:
    cluster, field = stack.cluster, node_class.spec["securityGroupSelectorTerms"]
    if not (cluster and (made := cluster.made)) or is_unknown(made.name) or is_unknown(made.tags):
        return
    if field.raw == cluster.security_group_terms or field.refused or not field.items():
        return
    groups = _security_groups(cluster.name, made.tags or {})
    nodes, eks = ([_selects(stack, term, each) for term in field.items()] for each in groups)
    if True in nodes and True in eks:
        yield TWO_CLUSTER_GROUPS.at(
            field.place,
            f"load balancers cannot reach the nodes of {node_class.title}",
            "they get the nodes' group and the one that EKS made, and a load balancer "
            f"controller needs exactly one with the tag kubernetes.io/cluster/{cluster.name}",
            "Leave securityGroupSelectorTerms out, or do not select the group that EKS made.",
        )
    # On Fargate, CoreDNS has the group that EKS made.
    elif set(nodes + eks if made.fargate else nodes) == {False}:
        yield MISSES_NODE_GROUP.at(
            field.place,
            f"pods on {node_class.title} may reach neither CoreDNS nor other nodes",
            "securityGroupSelectorTerms misses the stack's group for nodes, which admits only "
            "its own members and the control plane",
            f'Add a term with the tag {DISCOVERY_TAG}: "{cluster.name}".',
        )
