"""Charts and add-ons whose pods have no node, so that an apply waits until it times out.

Charts are not downloaded, so only the tolerations in the user's own values are known.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._checks.fields import Field
from karpenter_constructs._model.ami_families import is_windows
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, FieldPath
from karpenter_constructs._model.plain_data import mapping_at
from karpenter_constructs._model.unknowns import is_known_mapping, is_token
from karpenter_constructs._model.wording import listed
from karpenter_constructs._stack.cluster.addons import CORE, EBS_DRIVER
from karpenter_constructs._stack.cluster.model import ClusterModel

BEFORE_ANY_NODE = Code("cluster/chart-before-any-node")
ONLY_TAINTED_NODES = Code("cluster/only-tainted-nodes")
PENDING_ON_FARGATE = Code("cluster/daemon-set-on-fargate")

_BLOCKING = ("NoSchedule", "NoExecute")
# AWS's add-ons commonly tolerate this taint.
_CRITICAL = "CriticalAddonsOnly"

# What charts and pools leave among the claims, for the rule that sees the whole stack.
_WAITING_CHART, _OPEN_POOL = "a chart that needs a node", "an untainted pool"


def _controller_taints(cluster: ClusterModel) -> list[str]:
    """The keys of the taints that keep pods off the only nodes that a new cluster starts with."""
    tolerations = cluster.controller.tolerations if cluster.made else []
    return [each["key"] for each in tolerations if each["effect"] in _BLOCKING]


def _tolerations_in(values: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    for key, value in values.items() if is_known_mapping(values) else ():
        if key == "tolerations" and value:
            yield (*path, key), value
        else:
            yield from _tolerations_in(value, (*path, key))


def _may_tolerate(values: object, keys: Sequence[str]) -> bool:
    def covers(tolerations: object) -> bool:
        if not isinstance(tolerations, list | tuple) or is_token(tolerations):
            return True
        named = {str(mapping_at(each).get("key") or "") for each in tolerations}
        return "" in named or named.issuperset(keys) or any(map(is_token, (*named, *keys)))

    return any(covers(tolerations) for _, tolerations in _tolerations_in(values))


def check_chart(
    values: Mapping[str, Any], cluster: ClusterModel, at: Argument, *, before_pools: bool
) -> None:
    """Warn if a chart that Helm waits for may have no node for its pods."""
    on_fargate, taints = cluster.controller.on_fargate, _controller_taints(cluster)
    if on_fargate and not before_pools:
        _check_daemon_sets(values, at["values"])
    if not on_fargate and (not taints or _may_tolerate(values, taints)):
        return
    if before_pools:
        cause, remedy = "with fargate there is no node before the pools", "Set wait to false"
        if not on_fargate:
            cause = f"the only nodes before the pools have the taint {listed(taints)}"
            remedy = "Give its pods tolerations in values, set wait to false"
        at["before_pools"].report(
            BEFORE_ANY_NODE,
            "the first apply times out if this chart has a Deployment",
            f"{cause}, and Helm waits for the chart's pods",
            f"{remedy}, or leave before_pools out.",
        )
    elif not any(_tolerations_in(values)):
        at.scope.claims[cluster.name, _WAITING_CHART] = at.scope.owner


def _check_daemon_sets(values: Mapping[str, Any], at: Argument) -> None:
    if "compute-type" in str(values):
        return
    for path, tolerations in _tolerations_in(values):
        beside = mapping_at(values, *map(str, path[:-1]))
        if not isinstance(tolerations, list | tuple) or beside.get("nodeSelector"):
            continue
        if any(map(_tolerates_fargate, tolerations)):
            at.below(*path).report(
                PENDING_ON_FARGATE,
                "the apply times out if these are a DaemonSet's tolerations",
                "they tolerate every taint, so it gets pods for Fargate's nodes, which never start",
                "Add a node affinity: eks.amazonaws.com/compute-type NotIn fargate.",
            )


def _tolerates_fargate(toleration: object) -> bool:
    given = mapping_at(toleration)
    is_for_any_key = given.get("operator") == "Exists" and not given.get("key")
    return is_for_any_key and given.get("effect") in (None, "", "NoSchedule")


def check_pools(documents: Sequence[Document], cluster: ClusterModel | None, at: Argument) -> None:
    """Warn if the pools leave no node for the add-ons, or for the charts."""
    pools = [each for each in documents if each.kind == "NodePool"]
    if not (cluster and pools and (cluster.controller.on_fargate or _controller_taints(cluster))):
        return
    classes = (each for each in documents if each.kind == "EC2NodeClass")
    windows = {each.name for each in classes if is_windows(mapping_at(each.body, "spec"))}
    if any(_is_open(pool, windows) for pool in pools):
        at.scope.claims[cluster.name, _OPEN_POOL] = at.scope.owner
    else:
        at.scope.late_rules.append(partial(_check_tainted_pools, pools[0], cluster))


def _check_tainted_pools(first: Document, cluster: ClusterModel, at: Argument) -> None:
    """For a set with no open pool. Another set may have one, and any construct may be a chart."""
    claims = at.scope.taken
    waiting = [*_addons_without_node(cluster), claims.get((cluster.name, _WAITING_CHART))]
    if (cluster.name, _OPEN_POOL) in claims or not any(waiting):
        return
    others = "the controller's nodes have taints"
    if cluster.controller.on_fargate:
        others = "Fargate runs only Karpenter and CoreDNS"
    names = listed(filter(None, waiting))
    finding = ONLY_TAINTED_NODES.at(
        first.place("spec", "template", "spec", "taints"),
        f"the first apply may time out, with no node for the pods of {names}",
        f"{others}, and every Linux pool has a taint",
        "Keep one Linux pool without taints, or give the pods tolerations.",
    )
    at.add([finding])


def _is_open(pool: Document, windows_classes: set[str]) -> bool:
    """Whether a pod with no tolerations may run there. Taints that are not known count as none."""
    node = Field.of(pool)["spec"]["template"]["spec"]
    is_tainted = any(taint["effect"].text in _BLOCKING for taint in node["taints"].items())
    return not is_tainted and node["nodeClassRef"]["name"].text not in windows_classes


def _addons_without_node(cluster: ClusterModel) -> Iterator[str]:
    if not cluster.controller.on_fargate and set(_controller_taints(cluster)) == {_CRITICAL}:
        return
    for name, addon in cluster.addons.items():
        # The stack itself finds a place for the core add-ons and for the EBS driver.
        is_placed = name in CORE or name == EBS_DRIVER or addon.before_compute
        settings = addon.configuration
        if not (is_placed or is_token(settings) or any(_tolerations_in(settings))):
            yield name
