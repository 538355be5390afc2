"""What the vendored files of a stack hold."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from karpenter_constructs._constructs.framework.aws import AwsProvider
from karpenter_constructs._constructs.framework.core import TerraformStack
from karpenter_constructs._constructs.framework.helm import HelmProvider
from karpenter_constructs._constructs.rendering import (
    File,
    Rendered,
    as_json,
    is_default_state,
    render,
    require_stack,
)
from karpenter_constructs._constructs.stacks import read_record
from karpenter_constructs._constructs.vendoring.folder import VERSIONS_FILE, write_folder
from karpenter_constructs._model.findings import Code, ConfigurationError, Finding, Place
from karpenter_constructs._terraform.json_syntax import CONFIG_FILE

LOCAL_STATE_REFERENCE = Code("vendor/local-state-reference")
ADOPTION_IN_MODULE = Code("vendor/adoption-in-module")

_PROVIDERS = {"aws": AwsProvider, "helm": HelmProvider}
_STAND_IN_ID = "karpenter-constructs-stand-in-{}"
_VARIABLE = re.compile(r"\bvar\.([\w-]+)")
_TYPES = {str: "string", bool: "bool", int: "number", float: "number"}
_USERS_NAMED = 3


def vendor(
    stack: TerraformStack,
    directory: str | os.PathLike[str],
    module: bool = False,
    *,
    allow_replace: bool = False,
) -> None:
    """Write a stack into a folder of a plain Terraform repository.

    The bytes are the same on every run and machine. Only files that an earlier call wrote are
    replaced or removed, and a failure leaves the folder as it was. Two writers of one folder take
    turns (not on Windows), and the next call cleans up after one that was killed. The constructs'
    warnings go to standard error, since no cdktf CLI is there to show them.

    A child module loses its provider blocks, its backend, and the variables that only providers
    read. A provider with an alias becomes a `configuration_aliases` entry. A variable with no type
    or description gets one. The `path` of your own `TerraformAsset` is from the module, so write
    `"${path.module}/" + asset.path`.

    Args:
        stack: The stack to write. There is no need to call `app.synth()`.
        directory: Where to write. It is made if it is missing, and holds one stack.
        module: Write a child module, whose caller supplies the providers and the backend.
        allow_replace: Write files that would replace or destroy the cluster, the VPC, a subnet,
            the NAT gateway or the controller that the folder holds. Without it, that is an error.
    """
    for warning in read_record(stack).warnings:
        print(warning, file=sys.stderr)
    write_folder(Path(directory), vendored_files(stack, module), allow_replace=allow_replace)


def vendored_files(stack: TerraformStack, module: bool) -> dict[str, File]:
    rendered = _render_module(stack) if module else render(stack)
    if findings := _local_state_references(rendered.config, stack.node.path):
        raise ConfigurationError(findings)
    versions = _move_required_version(rendered.config)
    # The JSON comes after the files that it names, in case the writing is cut off.
    return {**rendered.assets, **versions, CONFIG_FILE: File(as_json(rendered.config).encode())}


def _move_required_version(config: dict[str, Any]) -> dict[str, File]:
    """Move `required_version` into an HCL file, since checkov skips a JSON file that has it."""
    if (constraint := config.get("terraform", {}).pop("required_version", None)) is None:
        return {}
    text = f"terraform {{\n  required_version = {json.dumps(constraint)}\n}}\n"
    return {VERSIONS_FILE: File(text.encode())}


def _local_state_references(config: dict[str, Any], stack_path: str) -> list[Finding]:
    return [
        LOCAL_STATE_REFERENCE.at(
            Place(construct=stack_path, path=f"data.terraform_remote_state.{name}"),
            "the stack reads another stack's state by a path of this machine",
            "that stack has no backend",
            "Give the other stack a backend, or pass the value in as a Terraform variable.",
        )
        for name, state in config.get("data", {}).get("terraform_remote_state", {}).items()
        if state.get("backend") == "local"
        and is_default_state(state.get("config", {}).get("path", ""))
    ]


def _render_module(stack: TerraformStack) -> Rendered:
    require_stack(stack)
    with _stand_in_providers(stack) as stand_ins:
        rendered = render(stack)
    config = rendered.config
    _refuse_adoption(stack, config)
    settings, providers = config.get("terraform", {}), config.pop("provider", {})
    settings.pop("backend", None)
    settings.pop("cloud", None)
    _require_providers(config, providers, stand_ins)
    _declare_variables(config, providers)
    return rendered


@contextmanager
def _stand_in_providers(stack: TerraformStack) -> Iterator[set[str]]:
    """Add stand-in providers while a child module is rendered.

    CDKTF refuses a resource with no provider in its stack, though a module needs none.
    """
    present = {provider.terraform_resource_type for provider in stack.all_providers()}
    missing = _PROVIDERS.keys() - present
    for name in missing:
        _PROVIDERS[name](stack, _STAND_IN_ID.format(name))
    try:
        yield missing
    finally:
        for name in missing:
            stack.node.try_remove_child(_STAND_IN_ID.format(name))


def _refuse_adoption(stack: TerraformStack, config: dict[str, Any]) -> None:
    adopters = read_record(stack).adopters or ([stack.node.path] if "import" in config else [])
    if findings := [
        ADOPTION_IN_MODULE.at(
            Place(construct=adopter),
            "a child module cannot take over resources from outside itself",
            "Terraform lets only the root module import, or move what a sibling module holds",
            "Vendor this stack into the root module. Or vendor it once into a scratch folder, "
            "copy its moved and import blocks to the caller with module.<name>. before each "
            "`to`, and then drop adopt_from, take_over or import_from.",
        )
        for adopter in dict.fromkeys(adopters)
    ]:
        raise ConfigurationError(findings)


def _require_providers(
    config: dict[str, Any], providers: dict[str, Any], stand_ins: set[str]
) -> None:
    required = config["terraform"]["required_providers"]
    types = [*config.get("resource", {}), *config.get("data", {})]
    for name in stand_ins - {resource_type.partition("_")[0] for resource_type in types}:
        del required[name]
    for name, given in providers.items():
        blocks = given if isinstance(given, list) else [given]
        if aliases := [f"{name}.{block['alias']}" for block in blocks if "alias" in block]:
            required.setdefault(name, {})["configuration_aliases"] = aliases


def _declare_variables(config: dict[str, Any], providers: dict[str, Any]) -> None:
    """Give each variable a type and a description, and drop those that only the providers read."""
    if not (variables := config.get("variable")):
        return
    users: dict[str, list[str]] = {name: [] for name in variables}
    for address, block in _blocks(config):
        for name in _variables_in(block) & users.keys():
            if address != f"var.{name}":
                users[name].append(address)
    for name in _variables_in(providers) & users.keys():
        if not users[name]:
            del variables[name]
    for name, variable in variables.items():
        variable.setdefault("type", _TYPES.get(type(variable.get("default")), "any"))
        variable.setdefault("description", _description(users[name]))
    if not variables:
        del config["variable"]


def _blocks(config: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Every block that may read a variable, with its address."""
    for section, prefix in (("resource", ""), ("data", "data.")):
        for kind, named in config.get(section, {}).items():
            yield from ((f"{prefix}{kind}.{name}", block) for name, block in named.items())
    prefixes = {"locals": "local", "variable": "var"}
    for section in ("module", "locals", "output", "check", "variable"):
        prefix = prefixes.get(section, section)
        yield from ((f"{prefix}.{name}", block) for name, block in config.get(section, {}).items())


def _variables_in(block: Any) -> set[str]:
    return set(_VARIABLE.findall(json.dumps(block, ensure_ascii=False)))


def _description(users: list[str]) -> str:
    if not users:
        return "Not used."
    rest = " and others" if len(users) > _USERS_NAMED else ""
    return f"Used by {', '.join(users[:_USERS_NAMED])}{rest}."
