"""What our Helm releases share, and charts of our own, written beside the stack's JSON."""

from pathlib import Path

from karpenter_constructs._constructs.framework.core import (
    AssetType,
    TerraformAsset,
    TerraformStack,
)

MAX_HISTORY = 10


def local_chart(stack: TerraformStack, name: str, folder: Path) -> str:
    """Add a chart to the stack, once, and return the Terraform expression of its path."""
    chart = stack.node.try_find_child(name)
    if not isinstance(chart, TerraformAsset):
        # A fixed word in place of a hash, so that the path in users' state never changes.
        chart = TerraformAsset(
            stack, name, path=str(folder), type=AssetType.DIRECTORY, asset_hash="chart"
        )
    return f"${{path.module}}/{chart.path}"
