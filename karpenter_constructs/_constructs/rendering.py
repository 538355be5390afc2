"""Synthesize a stack: as CDKTF does, or in memory without what differs between machines and runs."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import jsii
from cdktf import App, ISynthesisSession, Manifest, TerraformStack

CONFIG_FILE = "cdk.tf.json"


@dataclass(frozen=True)
class Rendered:
    config: dict[str, Any]
    assets: dict[str, bytes]
    """The files that belong beside the JSON, by their path from it."""


@jsii.implements(ISynthesisSession)
class _Session:
    def __init__(self, outdir: str) -> None:
        self._outdir = outdir
        self._manifest = Manifest("", outdir, False)

    @property
    def outdir(self) -> str:
        return self._outdir

    @property
    def manifest(self) -> Manifest:
        return self._manifest

    @property
    def skip_validation(self) -> bool:
        return False


def render(stack: TerraformStack) -> Rendered:
    """The stack with no metadata, and no backend but one that the user declared."""
    _link_stacks(stack)
    with tempfile.TemporaryDirectory() as outdir:
        stack.synthesizer.synthesize(_Session(outdir))
        (folder,) = Path(outdir, "stacks").iterdir()
        files = {
            path.relative_to(folder).as_posix(): path.read_bytes()
            for path in sorted(folder.rglob("*"))
            if path.is_file()
        }
    config = json.loads(files.pop(CONFIG_FILE))
    _drop_metadata(config)
    settings = config.get("terraform", {})
    if is_machine_path(settings.get("backend", {}).get("local", {}).get("path", "")):
        del settings["backend"]
    return Rendered(config, files)


def write_app(stack: TerraformStack) -> Path:
    """Synthesize the stack's app as CDKTF does, and say where the stack went."""
    app = App.of(stack)
    app.synth()
    return Path(app.outdir, "stacks", stack.node.id)


def _link_stacks(stack: TerraformStack) -> None:
    """Turn references between stacks into outputs and remote states. Alone, spare the pass."""
    app = App.of(stack)
    if app.node.children != [stack]:
        for construct in app.node.find_all():
            if isinstance(construct, TerraformStack):
                construct.prepare_stack()


def _drop_metadata(config: dict[str, Any]) -> None:
    config.pop("//", None)
    by_type = [*config.get("resource", {}).values(), *config.get("data", {}).values()]
    for blocks in (*by_type, config.get("module", {})):
        for block in blocks.values():
            block.pop("//", None)


def is_machine_path(state_file: str) -> bool:
    """Whether this is the absolute path that CDKTF gives a stack with no backend."""
    path = PurePath(state_file)
    return path.is_absolute() and path.match("terraform.*.tfstate")


def as_text(config: dict[str, Any]) -> str:
    return json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
