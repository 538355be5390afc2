"""What to say when the files hold no pools."""

from collections.abc import Iterable
from pathlib import Path


def hint_for(files: Iterable[str]) -> str:
    """A line for whoever has named a Python app or its output, whose pools are not read."""
    if any(_is_app_or_output(Path(file)) for file in files):
        return (
            "\nPython apps and synthesized Terraform are not read. A synth runs the same checks, "
            "and explain() takes typed pools: see docs/explain.md."
        )
    return ""


def _is_app_or_output(path: Path) -> bool:
    is_output = "cdktf.out" in path.parts or any(path.glob("cdk.tf.json"))
    return is_output or path.name.endswith((".py", ".tf.json"))
