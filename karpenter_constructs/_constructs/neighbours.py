"""How a construct gets on with the others of its app."""

from typing import TypeVar

from constructs import Construct

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import (
    DefaultTokenResolver,
    StringConcat,
    TerraformProvider,
    TerraformStack,
    Tokenization,
)
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.unknowns import is_token

NAME_TAKEN = Code("construct/name-taken")

Other = TypeVar("Other", bound=Construct)


def in_same_stack(construct: Construct, other: Other | None) -> Other | None:
    """Neither a provider nor depends_on reaches into another stack."""
    if other is not None and TerraformStack.of(other) is TerraformStack.of(construct):
        return other
    return None


def find_provider(
    scope: Construct, kind: str, alias: str | None = None
) -> TerraformProvider | None:
    """The stack's provider of a kind and an alias. With no alias, its default."""
    providers = TerraformStack.of(scope).all_providers()
    return next(
        (p for p in providers if p.terraform_resource_type == kind and p.alias == alias), None
    )


def spelt(scope: Construct, value: str) -> str:
    """As Terraform would see it. Each read of an attribute gives another token for one thing."""
    if not is_token(value):
        return value
    resolver = DefaultTokenResolver(StringConcat())
    return str(Tokenization.resolve(value, scope=scope, resolver=resolver))


def detached(builder: Builder, name: str, value: str) -> str:
    """An argument for a look-up that must be read at plan time.

    Terraform puts off a data source that names a resource with any pending change, even a tag.
    All that follows from it is then unknown, and gets replaced. A local breaks that tie, provided
    that the data source has no condition.
    """
    return builder.local(name, value).as_string if is_token(value) else value


def claim_name(
    faults: Faults, builder: Builder, argument: str, name: tuple[object, ...], remedy: str
) -> None:
    """Refuse a name that another construct of the stack uses. `name` ends with the name itself."""
    owner = builder.record.owners.setdefault(name, faults.construct_path)
    if owner != faults.construct_path:
        summary = f"the name {name[-1]} is taken"
        faults.add(NAME_TAKEN, argument, summary, f"{owner} has it, with the same provider", remedy)
