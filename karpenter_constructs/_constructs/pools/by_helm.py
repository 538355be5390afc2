"""Deliver the objects as one Helm release of a tiny chart, which needs no cluster at plan time."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.charts import local_chart
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import (
    Fn,
    ITerraformDependable,
    TerraformLocal,
    TerraformProvider,
)
from karpenter_constructs._constructs.framework.helm import Release
from karpenter_constructs._constructs.names import shorten
from karpenter_constructs._constructs.pools.objects import ByKind
from karpenter_constructs._model.findings import Code

TOO_LARGE = Code("delivery/too-large")

KEEP = {"helm.sh/resource-policy": "keep"}

_CHART = Path(__file__).with_name("chart")
_CHART_ID = "karpenter-node-pools"
_RELEASE_NAME_LIMIT = 53
_SECRET_LIMIT = 1024 * 1024
# Room for the values of tokens, and for Helm's compressor differing from ours.
_SIZE_LIMIT = _SECRET_LIMIT * 95 // 100


def default_name(prefix: str) -> str:
    words = prefix.strip("_").replace("_", "-")
    name = words if "karpenter" in words else f"karpenter-{words}"
    # The controller's own release is called that.
    return shorten(f"{name}-pools" if name == "karpenter" else name, _RELEASE_NAME_LIMIT)


def check_size(faults: Faults, objects: ByKind) -> None:
    if (size := stored_size(objects, unless_below=_SIZE_LIMIT)) > _SIZE_LIMIT:
        faults.add(
            TOO_LARGE,
            "node_pools",
            f"these {sum(map(len, objects.values())):,} objects do not fit in one Helm release",
            f"Helm would store them as {size // 1024:,} KiB, and the limit is "
            f"{_SIZE_LIMIT // 1024:,} KiB of a Secret's {_SECRET_LIMIT // 1024:,}",
            'Split them over several KarpenterNodePools, or use delivery="argocd" or '
            '"kubernetes". To move pools that are running, see docs/operating.md.',
        )


def stored_size(objects: ByKind, unless_below: int = 0) -> int:
    """Helm keeps the values and the rendered manifests as JSON, gzipped, then in base64."""

    def encode(data: object) -> str:
        return json.dumps(
            data, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str
        )

    values = encode(objects).encode(errors="replace")
    # Twice stored, escaped and in base64, nothing grows to four times its size.
    if 4 * len(values) < unless_below:
        return 0
    rendered = "".join(
        f"---\n# Source: {_CHART_ID}/templates/objects.yaml\n{encode(named[name])}\n"
        for named in objects.values()
        for name in sorted(named)
    )
    return len(zlib.compress(values + encode(rendered).encode(errors="replace"), 9)) * 4 // 3


def deliver(
    builder: Builder,
    objects: TerraformLocal,
    *,
    name: str,
    namespace: str,
    take_over: bool,
    timeout: int,
    provider: TerraformProvider | None,
    depends_on: Sequence[ITerraformDependable],
) -> None:
    values = [Fn.jsonencode(objects.expression)]
    release = builder.add(
        Release,
        "",
        name=name,
        namespace=namespace,
        chart="",
        values=[*values, "takeOver: true"] if take_over else values,
        # Never `atomic` or `upgrade_install`: each can delete pools that hold running nodes.
        take_ownership=take_over or None,
        # A failed install keeps its name but is not in the state. This lets the next apply go on.
        replace=take_over or None,
        max_history=10,
        # An uninstall then ends only when the classes' finalizers say that every node is gone.
        wait=True,
        timeout=timeout,
        provider=provider,
        depends_on=list(depends_on) or None,
    )
    release.chart = local_chart(builder.record.stack, _CHART_ID, _CHART)
