"""What the stacks of both kinds of file have: an app, a name and outputs."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jsii.errors import JavaScriptError

from karpenter_constructs._constructs.faults import IGNORE_CONTEXT
from karpenter_constructs._constructs.framework.core import App, TerraformOutput, TerraformStack
from karpenter_constructs._constructs.rendering import write_app
from karpenter_constructs._constructs.vendoring.folder import UNWRITABLE
from karpenter_constructs._model.findings import Code, ConfigurationError, Place

CDKTF_REFUSED = Code("setup/cdktf-refused")


@contextmanager
def app_for(file: str, ignore: Sequence[str]) -> Iterator[App]:
    """An app in a scratch folder, so that a synth which fails leaves nothing behind."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            yield App(outdir=scratch, stack_traces=False, context={IGNORE_CONTEXT: list(ignore)})
        except RuntimeError as error:
            if not isinstance(error.__cause__, JavaScriptError):
                raise
            cause = str(error).removeprefix("Error: ").partition("\n")[0].partition(". ")[0]
            remedy = "Look in the input for what it names. Nothing was written."
            fault = CDKTF_REFUSED.at(Place(file=file), "CDKTF cannot write this", cause, remedy)
            raise ConfigurationError([fault]) from None


def new_stack(app: App, name: str) -> TerraformStack:
    """Named as given, unless that is a variable or no name for a folder."""
    return TerraformStack(app, name if re.fullmatch(r"\w[\w-]*", name) else "karpenter")


def add_outputs(stack: TerraformStack, outputs: Mapping[str, tuple[Any, str]]) -> None:
    """Each is a value and its description. Those that are None are left out."""
    for name, (value, description) in outputs.items():
        if value is not None:
            output = TerraformOutput(stack, f"output.{name}", value=value, description=description)
            output.override_logical_id(name)


def publish_app(stack: TerraformStack) -> Path:
    """Write the app where the cdktf CLI looks for it, and say where the stack went."""
    scratch, outdir = App.of(stack).outdir, Path(os.environ.get("CDKTF_OUTDIR") or "cdktf.out")
    written = write_app(stack).relative_to(scratch)
    try:
        for file in sorted(path for path in Path(scratch).rglob("*") if path.is_file()):
            target = outdir / file.relative_to(scratch)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    except OSError as error:
        summary, cause = "the output folder cannot be used", f"{error.strerror}: {error.filename}"
        remedy = "Set CDKTF_OUTDIR to a folder that you can write to, or pass --out."
        fault = UNWRITABLE.at(Place(file=str(outdir)), summary, cause, remedy)
        raise ConfigurationError([fault]) from None
    return outdir / written
