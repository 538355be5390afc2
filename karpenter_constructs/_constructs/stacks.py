"""What our constructs share within one stack."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jsii
from constructs import Construct, IConstruct

from karpenter_constructs._arguments.scope import Claims
from karpenter_constructs._constructs.framework.choice import FRAMEWORK, refuse_other_framework
from karpenter_constructs._constructs.framework.core import (
    Annotations,
    Aspects,
    IAspect,
    TerraformElement,
    TerraformProvider,
    TerraformStack,
    TerraformVariable,
)
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, ConfigurationError, Finding, Place

HCL_OUTPUT = Code("setup/hcl-output")

_TERRAFORM_VERSION = ">= 1.5.7"
# The bindings pin one exact version each, under short names that OpenTofu does not resolve.
_PREBUILT = {
    "aws": {"source": "hashicorp/aws", "version": ">= 6.28, < 7"},
    "helm": {"source": "hashicorp/helm", "version": ">= 3.1, < 4"},
}
_REQUIREMENTS_ID = "karpenter-constructs-requirements"
_SET_BY_CDKTF_CLI = "CDKTF_CONTINUE_SYNTH_ON_ERROR_ANNOTATIONS"

Check = Callable[[Claims], list[Finding]]
"""Gives a construct's warnings, in a stack with these claims."""


@dataclass
class StackRecord:
    """What was made in a stack, kept in Python so that asking does not cross to Node."""

    stack: TerraformStack
    owners: dict[object, str] = field(default_factory=dict)
    """The construct behind each Terraform address, and each other name that must be unique."""
    checks: dict[Construct, list[Check]] = field(default_factory=dict)
    """They wait for synth, since some of their rules need the whole stack."""
    annotated: set[Construct] = field(default_factory=set)
    """The constructs whose warnings an earlier synth has passed to CDKTF."""
    warnings_handled: bool = False
    """Whether the warnings are shown in some other way, so that `app.synth()` need not print
    them."""
    variables: dict[str, TerraformVariable] = field(default_factory=dict)
    references: Callable[[str, str | None], Any] | None = None
    """Gives a token for a config file's `{$stack: ...}` or `{$tf: ...}`, as a type."""
    adopters: list[str] = field(default_factory=list)
    """The constructs that take resources over from other addresses."""
    manifest_locals: list[str] = field(default_factory=list)
    """The locals that hold Kubernetes manifests, by kind and name."""
    delivered: dict[object, dict[tuple[str, str], tuple[str, Document]]] = field(
        default_factory=dict
    )
    """The objects that go to each cluster, by kind and name, each with its construct."""
    class_digests: dict[str | None, list[str]] = field(default_factory=dict)
    """The locals that hold each class's digest for the pools' markers, by cluster."""
    unconfigured_providers: dict[str, dict[str, str]] = field(default_factory=dict)
    """Requirements of the providers that we use with no provider block."""

    def add_check(self, construct: Construct, check: Check) -> None:
        self.checks.setdefault(construct, []).append(check)

    def warnings_of(self, construct: Construct) -> list[Finding]:
        return [each for check in self.checks[construct] for each in check(self.owners)]

    @property
    def warnings(self) -> list[Finding]:
        return [each for construct in self.checks for each in self.warnings_of(construct)]


class RawBlocks(TerraformElement):
    """Top-level Terraform blocks that CDKTF has no element for."""

    def __init__(self, scope: Construct, id: str, blocks: dict[str, Any]) -> None:
        super().__init__(scope, id)
        self._blocks = blocks

    def to_terraform(self) -> dict[str, Any]:
        return self._blocks


@jsii.implements(IAspect)
class _AtSynth:
    """What waits until every construct of the stack is made."""

    def __init__(self, record: StackRecord) -> None:
        self._record = record

    def visit(self, node: IConstruct) -> None:
        self._require_versions()
        self._show_warnings()

    def _require_versions(self) -> None:
        """Write the version constraints last among elements, yet before the user's overrides."""
        stack = self._record.stack
        providers = stack.all_providers()
        required = dict(self._record.unconfigured_providers)
        # Bindings that users generated hold the version that they asked for, so those come last.
        for provider in sorted(providers, key=_is_prebuilt, reverse=True):
            required[provider.terraform_resource_type] = _requirement(provider)
        settings = {"required_version": _TERRAFORM_VERSION, "required_providers": required}
        stack.node.try_remove_child(_REQUIREMENTS_ID)
        RawBlocks(stack, _REQUIREMENTS_ID, {"terraform": settings})

    def _show_warnings(self) -> None:
        """Pass the warnings to CDKTF as annotations, and print them.

        Only the cdktf CLI shows annotations, so a plain `python app.py` would lose them.
        """
        record = self._record
        is_printed = not record.warnings_handled and _SET_BY_CDKTF_CLI not in os.environ
        for construct in record.checks:
            text = "\n".join(map(str, record.warnings_of(construct)))
            if text and construct not in record.annotated:
                record.annotated.add(construct)
                # One annotation for all: each is a trip to Node, and there may be thousands.
                Annotations.of(construct).add_warning(text)
            if text and is_printed:
                print(text, file=sys.stderr)
        record.warnings_handled = True


def _is_prebuilt(provider: TerraformProvider) -> bool:
    return getattr(provider, "__jsii_type__", "").startswith(f"@{FRAMEWORK.name}/provider-")


def _requirement(provider: TerraformProvider) -> dict[str, str]:
    if _is_prebuilt(provider) and (ours := _PREBUILT.get(provider.terraform_resource_type)):
        return ours
    bindings = provider.terraform_generator_metadata
    version = bindings and (bindings.provider_version or bindings.provider_version_constraint)
    given = {"source": provider.terraform_provider_source, "version": version}
    return {key: value for key, value in given.items() if value}


_RECORDS: dict[TerraformStack, StackRecord] = {}


def record_of(stack: TerraformStack) -> StackRecord:
    """The stack's record, to write in. The first call gives the stack our version constraints."""
    if stack not in _RECORDS:
        refuse_other_framework(stack)
        _refuse_hcl_output()
        _RECORDS[stack] = record = StackRecord(stack)
        # On a childless construct an aspect is called once, not once for every resource.
        Aspects.of(Construct(stack, "karpenter-constructs")).add(_AtSynth(record))
    return _RECORDS[stack]


def read_record(stack: TerraformStack) -> StackRecord:
    """The stack's record, to read. A stack with none of our constructs is left as it is."""
    return _RECORDS.get(stack) or StackRecord(stack)


def _refuse_hcl_output() -> None:
    if os.environ.get("SYNTH_HCL_OUTPUT") in ("true", "1"):
        fault = HCL_OUTPUT.at(
            Place(),
            "these constructs cannot be written as HCL",
            "CDKTF's HCL would lack their version constraints, and their moved and import blocks",
            "Synthesize without --hcl and SYNTH_HCL_OUTPUT. Terraform reads JSON beside HCL.",
        )
        raise ConfigurationError([fault])


@cache
def stack_of(construct: Construct) -> TerraformStack:
    return TerraformStack.of(construct)


@cache
def path_of(construct: Construct) -> str:
    return construct.node.path
