"""A `terraform_data` for each pool, so that Terraform's own plan shows what happens to its nodes.

A marker is destroyed with its pool, and replaced when every node is. Nothing depends on it.
"""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.expressions import literal_data
from karpenter_constructs._constructs.framework.core import TerraformLocal
from karpenter_constructs._constructs.raw import TerraformData
from karpenter_constructs._model.deployment import MARKER_NAME
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._stack.pools.objects import ByKind
from karpenter_constructs._stack.pools.plan_markers import class_triggers, pool_triggers

_FIELD = re.compile(r"[A-Za-z]\w*", re.ASCII)


def add_plan_markers(
    builder: Builder,
    objects: ByKind,
    local: TerraformLocal,
    *,
    cluster_name: str | None,
    kubernetes_version: str | None,
) -> None:
    """`local` holds the objects. The version is that of a cluster which this stack upgrades."""
    address = f"local.{local.friendly_unique_id}"

    def triggers(kind: str, triggers_of: Callable[[Any], Any]) -> dict[str, Any]:
        return {
            name: _by_reference(
                triggers_of(spec), spec, f"{address}.{kind}[{json.dumps(name)}].spec"
            )
            for name, body in objects.get(kind, {}).items()
            # The keys of a for_each have to be known at plan time.
            if isinstance(spec := body.get("spec"), dict)
            and not is_token(spec)
            and not is_token(name)
        }

    # A pool may use the class of an earlier construct.
    classes = builder.record.class_triggers.setdefault(cluster_name, {})
    classes |= triggers(
        "EC2NodeClass", partial(class_triggers, kubernetes_version=kubernetes_version)
    )
    if not (pools := triggers("NodePool", pool_triggers)):
        return
    by_pool = builder.escaped_local(f"{MARKER_NAME}_by_pool", pools).friendly_unique_id
    by_class = builder.escaped_local(f"{MARKER_NAME}_by_class", classes).friendly_unique_id
    of_class = f"local.{by_class}[each.value.template.spec.nodeClassRef.name]"
    builder.add(TerraformData, MARKER_NAME).set(
        for_each=f"${{local.{by_pool}}}",
        triggers_replace={
            "pool": "${each.value}",
            "class": f"${{try({of_class}, null)}}",
        },
    )


def _by_reference(value: Any, written: Any, address: str) -> Any:
    """What the manifest has in the same spelling is referred to, so that it stands only once."""
    if value == written:
        return f"${{{address}}}"
    if isinstance(value, dict) and isinstance(written, dict) and all(map(_FIELD.fullmatch, value)):
        return {
            key: _by_reference(item, written.get(key), f"{address}.{key}")
            for key, item in value.items()
        }
    return literal_data(value)
