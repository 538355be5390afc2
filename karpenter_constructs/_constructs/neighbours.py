"""How a construct refers to the others of its app."""

from typing import TypeVar

from constructs import Construct

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.framework.core import (
    DefaultTokenResolver,
    StringConcat,
    TerraformProvider,
    Tokenization,
)
from karpenter_constructs._constructs.tree import stack_of
from karpenter_constructs._model.unknowns import is_token

Other = TypeVar("Other", bound=Construct)


def in_same_stack(construct: Construct, other: Other | None) -> Other | None:
    """Neither a provider nor depends_on reaches into another stack."""
    if other is not None and stack_of(other) is stack_of(construct):
        return other
    return None


def find_provider(
    scope: Construct, kind: str, alias: str | None = None
) -> TerraformProvider | None:
    """The stack's provider of a kind and an alias. With no alias, its default."""
    providers = stack_of(scope).all_providers()
    return next(
        (p for p in providers if p.terraform_resource_type == kind and p.alias == alias), None
    )


def expression_of(scope: Construct, value: str) -> str:
    """The value as Terraform sees it. Each read of one attribute gives a different token."""
    if not is_token(value):
        return value
    resolver = DefaultTokenResolver(StringConcat())
    return str(Tokenization.resolve(value, scope=scope, resolver=resolver))


def detached(builder: Builder, name: str, value: str) -> str:
    """An argument for a look-up that must be read at plan time.

    Terraform defers a data source to the apply if it refers to a resource with any pending change,
    even a tag. All that depends on it is then unknown, and gets replaced. A local breaks that
    dependency, provided that the data source has no condition.
    """
    return builder.local(name, value).as_string if is_token(value) else value
