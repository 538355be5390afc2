"""From a construct's keywords to its model, and from the model's findings to CDKTF."""

import dataclasses
from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any, Literal, TypeVar, get_args

from constructs import Construct

from karpenter_constructs._arguments.reading import read_props
from karpenter_constructs._arguments.scope import Argument, Scope
from karpenter_constructs._constructs.builder import address_prefix
from karpenter_constructs._constructs.framework.choice import refuse_other_framework
from karpenter_constructs._constructs.framework.core import (
    ITerraformDependable,
    TerraformProvider,
    Token,
    Tokenization,
)
from karpenter_constructs._constructs.neighbours import expression_of, in_same_stack
from karpenter_constructs._constructs.stacks import path_of, read_record, record_of, stack_of
from karpenter_constructs._documents.source import Source
from karpenter_constructs._model.findings import (
    INVALID_ARGUMENT,
    ConfigurationError,
    errors_in,
)
from karpenter_constructs._model.unknowns import with_expressions

C = TypeVar("C", bound=Construct)
Props = TypeVar("Props")

IGNORE_CONTEXT = "karpenter-constructs:ignore"


class Call:
    """One call of a constructor: its keywords, and the findings about them.

    Call `finish` before making any resource. With `child`, the call is for the construct of that
    id that is about to be made within this one.
    """

    def __init__(
        self, construct: Construct, keywords: Mapping[str, Any], child: str | None = None
    ) -> None:
        refuse_other_framework(construct)
        self.construct, self._keywords = construct, dict(keywords)
        stack = stack_of(construct)
        path = "/".join(filter(None, (path_of(construct), child)))
        scope = Scope(
            origin=Source(None, construct=path),
            owner=path,
            prefix=address_prefix(stack, path),
            # A checked model brings no warning, and each question to Node takes time.
            ignore=() if keywords.get("_model") else ignored_codes(construct),
            taken=read_record(stack).owners,
            resolve=lambda text: with_expressions(expression_of(construct, text)),
            convert=_convert,
        )
        self.at = Argument(scope)
        """Where the construct's model reports."""

    def check_types(self, **kinds: Any) -> None:
        """Check the keywords that are not plain data, and so are not in the props.

        A kind is a class such as `Cluster` or `Cluster | None`, or a provider's name such as "aws".
        `ITerraformDependable` stands for a list of resources.
        """
        for name, kind in kinds.items():
            at, given = self.at[name], self._keywords[name]
            if kind is ITerraformDependable:
                _check_depends_on(at, given)
            elif isinstance(kind, str):
                _check_provider(at, given, kind)
            else:
                _check_class(at, given, kind)

    def require_types(self, **kinds: Any) -> None:
        """Like `check_types`, and raise at once, where the model cannot be read without them."""
        self.check_types(**kinds)
        self.raise_errors()

    def plain(self, props: Any) -> dict[str, Any]:
        """The keywords that are plain data, and so belong to these props."""
        return {field.name: self._keywords[field.name] for field in dataclasses.fields(props)}

    def read(self, props: type[Props]) -> Props:
        return read_props(props, self.plain(props), self.at)

    def use_provider(self, provider: TerraformProvider | None) -> TerraformProvider | None:
        """Claim the construct's names for this provider, and return the provider."""
        self.at.scope.provider_alias = getattr(provider, "alias", None)
        return provider

    def use_aws_provider(self, neighbour: Any) -> TerraformProvider | None:
        """Use the given provider, else that of a neighbour in the same stack."""
        near = in_same_stack(self.construct, neighbour)
        return self.use_provider(self._keywords["provider"] or (near.provider if near else None))

    def raise_errors(self) -> None:
        if errors := errors_in(self.at.scope.findings):
            raise ConfigurationError(errors)

    def finish(self, child: Construct | None = None) -> None:
        """Raise every error together. With none, claim the names and pass the warnings on."""
        self.raise_errors()
        scope = self.at.scope
        # A construct that is switched off leaves its stack as it was, with no version constraint.
        if scope.claims or scope.findings or scope.late_rules:
            record = record_of(stack_of(self.construct))
            record.owners |= scope.claims
            record.add_check(child or self.construct, scope.shown)


def _convert(token: Any, kind: Any) -> Any:
    """Cast a token to the wanted type, since the bindings raise a TypeError for any other."""
    if kind is int and not isinstance(token, int | float):
        return Token.as_number(token)
    if kind in (str, Literal) and not isinstance(token, str):
        return Token.as_string(token)
    if kind is Sequence and isinstance(token, list | tuple) and not isinstance(token[0], str):
        whole = Tokenization.reverse_number_list(list(token))
        return Token.as_list(whole) if whole else [Token.as_string(token[0])]
    return token


def ignored_codes(construct: Construct) -> list[str]:
    """The codes that the app's context silences."""
    return list(construct.node.try_get_context(IGNORE_CONTEXT) or ())


def _check_class(at: Argument, given: object, kind: Any) -> None:
    if not isinstance(given, kind):
        shown = f"a {type(given).__name__}" if isinstance(given, Construct) else repr(given)
        wanted, *_ = get_args(kind) or [kind]
        remedy = f"Pass a {wanted.__name__}."
        at.report(INVALID_ARGUMENT, f"{at.name} has the wrong type", f"it is {shown}", remedy)


def _check_provider(at: Argument, provider: object, kind: str) -> None:
    _check_class(at, provider, TerraformProvider | None)
    if isinstance(provider, TerraformProvider) and provider.terraform_resource_type != kind:
        cause = f"it is for {provider.terraform_resource_type}"
        remedy = f"Pass one such as providers.{kind}."
        at.report(INVALID_ARGUMENT, f"provider is not for {kind}", cause, remedy)


def _check_depends_on(at: Argument, given: Any) -> None:
    is_list = isinstance(given, Sequence) and not isinstance(given, str)
    wrong = [each for each in given if not hasattr(type(each), "fqn")] if is_list else [given]
    if wrong:
        cause = f"{'an item' if is_list else 'it'} is a {type(wrong[0]).__name__}"
        remedy = "List resources or modules. For a construct, list its resources.values()."
        at.report(INVALID_ARGUMENT, f"{at.name} has the wrong type", cause, remedy)


def from_model(kind: type[C], scope: Construct, id: str, model: Any, **neighbours: Any) -> C:
    """Call a constructor with a model that is checked already, so that it reads no keyword.

    That is how a whole stack makes its parts, and how `existing` makes a reference. The keywords
    that Python requires are passed as None.
    """
    parameters = signature(kind.__init__).parameters.values()
    required = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.default is p.empty]
    keywords: dict[str, Any] = {**dict.fromkeys(required), **neighbours, "_model": model}
    return kind(scope, id, **keywords)
