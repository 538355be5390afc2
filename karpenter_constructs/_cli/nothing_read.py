"""What to say when the files hold no pools."""

from collections.abc import Iterable
from pathlib import Path


def hint_for(files: Iterable[str]) -> str:
    """A line for whoever has named a folder of synthesized stacks, which are passed over."""
    for file in files:
        for stack in sorted(Path(file).glob("stacks/*/cdk.tf.json")):
            return f"\nTo read a synthesized stack, name its own folder, such as {stack.parent}."
    return ""
