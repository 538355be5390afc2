"""What the stacks of both kinds of file have: a name, variables and outputs."""

import re
from collections.abc import Mapping
from typing import Any

from cdktf import App, TerraformOutput, TerraformStack

from karpenter_constructs._constructs.faults import IGNORE_CONTEXT


def new_stack(outdir: str | None, name: str, ignore: list[str]) -> TerraformStack:
    """Named as given, unless that is a variable or no name for a folder."""
    app = App(outdir=outdir, stack_traces=False, context={IGNORE_CONTEXT: ignore})
    return TerraformStack(app, name if re.fullmatch(r"\w[\w-]*", name) else "karpenter")


def add_outputs(stack: TerraformStack, outputs: Mapping[str, tuple[Any, str]]) -> None:
    """Each is a value and its description. Those that are None are left out."""
    for name, (value, description) in outputs.items():
        if value is not None:
            output = TerraformOutput(stack, f"output.{name}", value=value, description=description)
            output.override_logical_id(name)
