"""A `terraform_data` for each pool, so that Terraform's own plan shows what happens to its nodes.

A marker is destroyed with its pool, and replaced when every node is. Nothing depends on it.
"""

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.raw import TerraformData
from karpenter_constructs._model.deployment import MARKER_NAME
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._stack.pools.objects import ByKind
from karpenter_constructs._stack.pools.plan_markers import class_triggers, pool_triggers


def add_plan_markers(
    builder: Builder, objects: ByKind, cluster_name: str | None, kubernetes_version: str | None
) -> None:
    """`kubernetes_version` is that of a cluster which the stack itself upgrades."""
    # A pool may use the class of an earlier construct.
    classes = builder.record.class_triggers.setdefault(cluster_name, {})
    for name, body in objects.get("EC2NodeClass", {}).items():
        if not is_token(name) and not is_token(body["spec"]):
            classes[name] = class_triggers(body["spec"], kubernetes_version)
    # The keys of a for_each have to be known at plan time.
    pools = {
        name: pool_triggers(body["spec"])
        for name, body in objects.get("NodePool", {}).items()
        if not is_token(name) and not is_token(body["spec"])
    }
    if not pools:
        return
    used = {}
    for triggers in pools.values():
        match triggers["template"]:
            case {"spec": {"nodeClassRef": {"name": str(name)}}} if name in classes:
                used[name] = classes[name]
    by_pool, by_class = (
        f"local.{builder.local(f'{MARKER_NAME}_by_{kind}', data).friendly_unique_id}"
        for kind, data in (("pool", pools), ("class", used))
    )
    builder.add(TerraformData, MARKER_NAME).set(
        for_each=f"${{{by_pool}}}",
        triggers_replace={
            "pool": "${each.value}",
            "class": f"${{try({by_class}[each.value.template.spec.nodeClassRef.name], null)}}",
        },
    )
