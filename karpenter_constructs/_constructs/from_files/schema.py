"""The config file's JSON Schema, generated from the types that check it."""

import operator
from functools import reduce
from typing import Annotated, Any

from pydantic import Field, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from karpenter_constructs._constructs.from_files.keywords import POOL_MAPS, SECTIONS, section_type
from karpenter_constructs._formats.config import UNREAD_KEYS, Settings

_DIGITS = {"type": "string", "pattern": r"^\d+$"}
_NULL = {"type": "null"}
_QUOTED_FLAG = {"enum": ["true", "false"]}
_REFERENCE = {"type": "string", "pattern": r"^\$\{var\.[\w-]+\}$"}


class _AsUsersWrite(GenerateJsonSchema):
    """Text may be unquoted, and other values may be a variable."""

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["string", "number", "boolean"]}

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": [super().int_schema(schema), _REFERENCE, _DIGITS]}

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": [super().bool_schema(schema), _REFERENCE, _QUOTED_FLAG]}

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": [super().list_schema(schema), _REFERENCE]}

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        return {**super().typed_dict_schema(schema), "additionalProperties": False}

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def config_schema() -> dict[str, Any]:
    sections = {
        name: reduce(operator.or_, map(section_type, forms)) for name, forms in SECTIONS.items()
    }
    fields: dict[str, Any] = {
        name: Annotated[
            kind | None, Field(None, description=Settings.model_fields[name].description)
        ]
        for name, kind in {**sections, **POOL_MAPS}.items()
    }
    model = create_model("Config", __base__=Settings, __doc__=Settings.__doc__, **fields)
    schema = model.model_json_schema(schema_generator=_AsUsersWrite)
    for record in (schema, *schema["$defs"].values()):
        _allow_null(record)
    unread: JsonSchemaValue = {UNREAD_KEYS.pattern: {}}
    return {"$schema": _AsUsersWrite.schema_dialect, **schema, "patternProperties": unread}


def _allow_null(record: JsonSchemaValue) -> None:
    """A key with no value takes its default."""
    for key, field in record["properties"].items():
        kind = {word: field.pop(word) for word in list(field) if word != "description"}
        choices = kind.get("anyOf", [kind])
        if kind and key not in record.get("required", ()) and _NULL not in choices:
            kind = {"anyOf": [*choices, _NULL]}
        field |= kind
