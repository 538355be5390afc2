"""Terraform's types, for describing a module's inputs to pydantic."""

from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import PydanticKnownError

from karpenter_constructs._model.unknowns import is_token


def _or_token(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    return value if not isinstance(value, list | dict) and is_token(value) else validate(value)


def _or_collection_token(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    return (
        value if not isinstance(value, str | int | float) and is_token(value) else validate(value)
    )


def _not_boolean(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, bool):
        raise PydanticKnownError("int_type")
    return validate(value)


def _known(value: Any) -> Any:
    if is_token(value):
        raise ValueError("Write the value itself.")
    return value


# These may be left to Terraform, as tokens or variables.
Text = Annotated[str, WrapValidator(_or_token)]
Number = Annotated[int, WrapValidator(_not_boolean), WrapValidator(_or_token)]
Flag = Annotated[bool, WrapValidator(_or_token)]
TextList = Annotated[list[Text], WrapValidator(_or_collection_token)]
TextMap = Annotated[dict[str, Text], WrapValidator(_or_collection_token)]

# What is written depends on these, so they may not. Nor may a plain `bool`.
KnownText = Annotated[str, AfterValidator(_known)]
Selector = dict[str, str]
KnownNumber = Annotated[int, WrapValidator(_not_boolean), AfterValidator(_known)]


class Record(BaseModel):
    """An object with fixed keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def given(self) -> dict[str, Any]:
        """The fields that are not null, as plain data."""
        return {key: _plain(value) for key, value in vars(self).items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return value.given()
    return [_plain(item) for item in value] if isinstance(value, list) else value


class Requirement(Record):
    """A label that nodes must have, or must not."""

    key: Text
    operator: Text
    values: TextList | None = None


class Taint(Record):
    """Keeps away pods that do not tolerate it."""

    key: Text
    value: Text | None = None
    effect: Text
