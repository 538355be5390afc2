"""The config file's JSON Schema, generated from the types that check it."""

import operator
from functools import reduce
from typing import Annotated, Any

from pydantic import Field, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from karpenter_constructs._constructs.from_files import keywords
from karpenter_constructs._formats.cloudposse.inputs import NodePools
from karpenter_constructs._formats.cloudposse.labels import Context
from karpenter_constructs._formats.config import Settings
from karpenter_constructs._formats.sak.inputs import Provisioners

_SECTIONS = {
    "aws": [keywords.PROVIDERS],
    "network": [keywords.NETWORK, keywords.EXISTING_NETWORK],
    "cluster": [keywords.CLUSTER, keywords.EXISTING_CLUSTER],
    "karpenter": [keywords.INFRA],
    "release": [keywords.RELEASE, keywords.EXISTING_RELEASE],
    "argocd": [keywords.ARGOCD],
    "pool_release": [keywords.POOL_RELEASE],
}
_MAPS = {"node_pools": NodePools, "provisioners": Provisioners, "context": Context}
_DIGITS = {"type": "string", "pattern": r"^\d+$"}
_REFERENCE = {"type": "string", "pattern": r"^\$\{var\.[\w-]+\}$"}


class _AsUsersWrite(GenerateJsonSchema):
    """Text may be unquoted, and other values may be a variable."""

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["string", "number", "boolean"]}

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": [super().int_schema(schema), _REFERENCE, _DIGITS]}

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": [super().bool_schema(schema), _REFERENCE]}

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
        name: reduce(operator.or_, map(keywords.section_type, forms))
        for name, forms in _SECTIONS.items()
    }
    fields: dict[str, Any] = {
        name: Annotated[
            kind | None, Field(None, description=Settings.model_fields[name].description)
        ]
        for name, kind in {**sections, **_MAPS}.items()
    }
    model = create_model("Config", __base__=Settings, __doc__=Settings.__doc__, **fields)
    schema = model.model_json_schema(schema_generator=_AsUsersWrite)
    return {"$schema": _AsUsersWrite.schema_dialect, **schema}
