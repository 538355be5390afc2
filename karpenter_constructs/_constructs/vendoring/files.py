"""What the vendored files of a stack hold."""

import os
from pathlib import Path
from typing import Any

from cdktf import TerraformStack

from karpenter_constructs._constructs.rendering import CONFIG_FILE, as_text, is_machine_path, render
from karpenter_constructs._constructs.stacks import record_of
from karpenter_constructs._constructs.vendoring.folder import folder_diff, write_folder
from karpenter_constructs._model.findings import Code, ConfigurationError, Finding, Place

ADOPTION_IN_MODULE = Code("vendor/adoption-in-module", "error")
LOCAL_STATE_REFERENCE = Code("vendor/local-state-reference", "error")


def vendor(stack: TerraformStack, directory: str | os.PathLike[str], module: bool = False) -> None:
    """Write a stack into a folder of a plain Terraform repository.

    The bytes are the same on every run and machine. Only files that an earlier call wrote are
    replaced or removed, and a failure leaves the folder as it was.

    Args:
        stack: The stack to write. There is no need to call `app.synth()`.
        directory: Where to write. It is made if it is missing.
        module: Write a child module, whose caller supplies the providers and the backend.
    """
    write_folder(Path(directory), _files(stack, module))


def stale_lines(stack: TerraformStack, directory: Path, module: bool) -> list[str]:
    """A diff of what `vendor` would change. Nothing is written."""
    return folder_diff(directory, _files(stack, module))


def _files(stack: TerraformStack, module: bool) -> dict[str, bytes]:
    rendered = render(stack)
    faults = _local_state_references(rendered.config, stack.node.path)
    if module:
        faults += [_adoption_in_module(adopter) for adopter in record_of(stack).adopters]
        _make_child_module(rendered.config)
    if faults:
        raise ConfigurationError(faults)
    return {CONFIG_FILE: as_text(rendered.config).encode(), **rendered.assets}


def _make_child_module(config: dict[str, Any]) -> None:
    settings = config.get("terraform", {})
    settings.pop("backend", None)
    settings.pop("cloud", None)
    for name, blocks in config.pop("provider", {}).items():
        if aliases := [f"{name}.{block['alias']}" for block in blocks if "alias" in block]:
            settings["required_providers"][name]["configuration_aliases"] = aliases
    for name, variable in config.get("variable", {}).items():
        variable.setdefault("type", "any")
        variable.setdefault("description", name.replace("_", " ").capitalize())


def _adoption_in_module(adopter: str) -> Finding:
    return ADOPTION_IN_MODULE.at(
        Place(construct=adopter),
        "a child module cannot take over resources from outside itself",
        "Terraform lets only the root module import, or move what a sibling module holds",
        "Vendor this stack into the root module, or vendor it once into a scratch folder, copy "
        "its moved and import blocks to the caller with module.<name>. before each `to`, "
        "and drop the argument.",
    )


def _local_state_references(config: dict[str, Any], stack_path: str) -> list[Finding]:
    return [
        LOCAL_STATE_REFERENCE.at(
            Place(construct=stack_path, path=f"data.terraform_remote_state.{name}"),
            "the stack reads another stack's state by a path of this machine",
            "that stack has no backend",
            "Give the other stack a backend, or pass the value in as a Terraform variable.",
        )
        for name, state in config.get("data", {}).get("terraform_remote_state", {}).items()
        if state.get("backend") == "local" and is_machine_path(state["config"].get("path", ""))
    ]
