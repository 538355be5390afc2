"""What our constructs share within one stack."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jsii
from cdktf import Aspects, IAspect, TerraformElement, TerraformStack, TerraformVariable
from constructs import Construct, IConstruct

from karpenter_constructs._model.findings import Finding

_TERRAFORM_VERSION = ">= 1.5.7"
# The bindings pin one exact version each, under short names that OpenTofu does not resolve.
_PREBUILT = {
    "aws": {"source": "hashicorp/aws", "version": ">= 6.28, < 7"},
    "helm": {"source": "hashicorp/helm", "version": ">= 3.1, < 4"},
}
_REQUIREMENTS_ID = "karpenter-constructs-requirements"


@dataclass
class StackRecord:
    """What was made in a stack, kept in Python so that asking does not cross to Node."""

    stack: TerraformStack
    owners: dict[object, str] = field(default_factory=dict)
    """The construct behind each Terraform address, and each other name that must be unique."""
    warnings: list[Finding] = field(default_factory=list)
    variables: dict[str, TerraformVariable] = field(default_factory=dict)
    adopters: list[str] = field(default_factory=list)
    """The constructs that take resources over from other addresses."""
    manifest_locals: list[str] = field(default_factory=list)
    """The locals that hold Kubernetes manifests, by kind and name."""
    unconfigured_providers: dict[str, dict[str, str]] = field(default_factory=dict)
    """Requirements of the providers that we use with no provider block."""


class RawBlocks(TerraformElement):
    """Top-level Terraform blocks that CDKTF has no element for."""

    def __init__(self, scope: Construct, id: str, blocks: dict[str, Any]) -> None:
        super().__init__(scope, id)
        self._blocks = blocks

    def to_terraform(self) -> dict[str, Any]:
        return self._blocks


@jsii.implements(IAspect)
class _RequireVersions:
    """Writes the version constraints last among elements, yet before the user's overrides."""

    def __init__(self, record: StackRecord) -> None:
        self._record = record

    def visit(self, node: IConstruct) -> None:
        stack = self._record.stack
        required = dict(self._record.unconfigured_providers)
        for provider in stack.all_providers():
            name = provider.terraform_resource_type
            required.pop(name, None)
            # Bindings that users generated themselves hold the version that they asked for.
            is_prebuilt = getattr(provider, "__jsii_type__", "").startswith("@cdktf/provider-")
            if is_prebuilt and name in _PREBUILT:
                required[name] = _PREBUILT[name]
        settings = {"required_version": _TERRAFORM_VERSION, "required_providers": required}
        stack.node.try_remove_child(_REQUIREMENTS_ID)
        RawBlocks(stack, _REQUIREMENTS_ID, {"terraform": settings})


@cache
def record_of(stack: TerraformStack) -> StackRecord:
    record = StackRecord(stack)
    # On a childless construct the aspect is called once, not once for every resource.
    Aspects.of(Construct(stack, "karpenter-constructs")).add(_RequireVersions(record))
    return record
