"""A configuration in Terraform's JSON syntax, such as a `cdk.tf.json`."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from karpenter_constructs._documents import unread
from karpenter_constructs._documents.templates import terraform_pieces
from karpenter_constructs._documents.unread import not_read
from karpenter_constructs._model.ami_families import HELD_VERSION
from karpenter_constructs._model.cluster_contents import (
    ClusterContents,
    Setting,
    unicode_normalized,
)
from karpenter_constructs._model.findings import Place
from karpenter_constructs._model.fixed_settings import providers_region
from karpenter_constructs._model.plain_data import value_at
from karpenter_constructs._model.unknowns import generated_name, is_token, reference, variable
from karpenter_constructs._terraform.json_syntax.objects import HOLDERS, PASS_A_PLAN, contents_of
from karpenter_constructs._terraform.json_syntax.resources import (
    EXISTING_CLUSTER,
    STACK_TYPES,
    Resource,
)

_META_ARGUMENTS = ("//", "depends_on", "lifecycle", "provider")

_NAMED_TYPES = ("aws_iam_role", "aws_iam_instance_profile")
# A config file's `roles`, whose names a config file knows only as references.
_POD_ROLES = "roles_"

_TRAVERSAL = re.compile(r"[A-Za-z_][\w-]*+(?:\.[\w-]++)++")
_CALL = re.compile(
    r"(?:jsonencode|yamlencode|sort|to(?:string|number|bool|list|set))\((?P<argument>[\w.-]++)\)"
)
_TERMS_BY_ID = re.compile(r"\[for id in (?P<ids>.+) : \{ id = id \}\]")
# Cluster.existing tries several look-ups in a fixed order, so the first stands for them all.
_FIRST_FOUND = re.compile(
    r"coalescelist\(sort\((?P<first>data\.\w+\.cluster_discovery\.ids)\), .+\)"
)
_PLAIN_STRING = re.compile(r'"([^"\\{]*+)"')


class JsonEvaluator:
    """Evaluates values of one configuration. What `jsonencode` would encode stays data."""

    def __init__(self, configuration: Mapping[str, Any]) -> None:
        self._locals = configuration.get("locals") or {}
        self._resources = configuration.get("resource") or {}
        self._evaluated: dict[str, Any] = {}

    def evaluate(self, value: Any, each: Mapping[str, Any] | None = None) -> Any:
        if isinstance(value, str):
            text = unicode_normalized(value)
            return self._template(text, each) if "{" in text else text
        if isinstance(value, list):
            return [self.evaluate(item, each) for item in value]
        if isinstance(value, Mapping):
            return {
                str(self.evaluate(key, each)): self.evaluate(item, each)
                for key, item in value.items()
            }
        return value

    def _template(self, text: str, each: Mapping[str, Any] | None) -> Any:
        values = []
        for piece in terraform_pieces(text):
            if piece.opener == "%{":
                return reference(text)
            values += [piece.literal] if piece.literal else []
            values += [self._expression(piece.code, each)] if piece.code else []
        if len(values) == 1:
            return values[0]
        if not all(isinstance(value, str | int) for value in values):
            return reference(text)
        return "".join(str(v).lower() if isinstance(v, bool) else str(v) for v in values)

    def _expression(self, text: str, each: Mapping[str, Any] | None) -> Any:
        text = text.strip()
        if text == "null":
            return None
        if found := _PLAIN_STRING.fullmatch(text):
            return found[1]
        if found := _TERMS_BY_ID.fullmatch(text):
            return [{"id": self._expression(found["ids"], each)}]
        if found := _FIRST_FOUND.fullmatch(text):
            return reference(found["first"])
        if found := _CALL.fullmatch(text):
            return self._expression(found["argument"], each)
        match text.split(".") if _TRAVERSAL.fullmatch(text) else None:
            case ["var", name]:
                return variable(name)
            case ["each", *steps] if each:
                return _part_of(each, steps, text)
            case ["local", name, *steps] if name in self._locals:
                return _part_of(self._once(f"local.{name}", self._locals[name]), steps, text)
            case ["terraform_data", name, "input", "version"] if name.endswith("_version"):
                return HELD_VERSION
            case [kind, name, "name"] if kind in _NAMED_TYPES and not name.startswith(_POD_ROLES):
                return self._name_of(kind, name) or reference(text)
            case ["aws_eks_cluster" as kind, name, "name" | "id" | "version" as attribute]:
                argument = "name" if attribute == "id" else attribute
                return self._argument(kind, name, argument) or reference(text)
        return reference(text)

    def _argument(self, kind: str, name: str, argument: str) -> Any:
        written = self._resources.get(kind, {}).get(name, {}).get(argument)
        return self._once(f"{kind}.{name}.{argument}", written)

    def _name_of(self, kind: str, name: str) -> str | None:
        """A resource's name; None unless the name, or its prefix, is known."""
        exact, prefix = (self._argument(kind, name, each) for each in ("name", "name_prefix"))
        if is_token(exact or prefix):
            return None
        return exact or (generated_name(prefix) if prefix else None)

    def _once(self, name: str, written: Any) -> Any:
        if name not in self._evaluated:
            self._evaluated[name] = reference(name)  # for a value that refers to itself
            self._evaluated[name] = self.evaluate(written)
        return self._evaluated[name]


def _part_of(data: Any, steps: list[str], expression: str) -> Any:
    for step in steps:
        if not isinstance(data, Mapping) or is_token(data) or step not in data:
            return reference(expression)
        data = data[step]
    return data


def read_configuration(configuration: Mapping[str, Any], place: Place) -> ClusterContents:
    scope = JsonEvaluator(configuration)
    resources = [
        instance
        for kind, named in (configuration.get("resource") or {}).items()
        if kind in HOLDERS or kind in STACK_TYPES
        for name, arguments in named.items()
        for instance in _instances(kind, name, arguments, scope, place)
    ]
    region = scope.evaluate(providers_region(configuration))
    clusters = [each for each in resources if each.type == "aws_eks_cluster"]
    if not clusters:
        looked_up = [*(configuration.get("data") or {}).get("aws_eks_cluster", {}).values()]
        name = scope.evaluate(looked_up[0].get("name")) if len(looked_up) == 1 else None
        kind = EXISTING_CLUSTER
        clusters = [Resource(address=kind, type=kind, values={"name": name}, file=place)]
    resources = [each for each in resources if each.type != "aws_eks_cluster"]
    resources += (replace(each, values={"region": region, **each.values}) for each in clusters)
    contents = contents_of(resources, "Terraform JSON")
    contents.cluster = replace(
        contents.cluster,
        definitions=_definitions(configuration, scope, place),
        moves=_moves(configuration),
    )
    for name, arguments in (configuration.get("module") or {}).items():
        text = json.dumps(arguments)
        if unread.declares_an_object(text) or unread.may_be_convertible(text):
            where = replace(place, path=f"module.{name}")
            contents.findings.append(not_read(where, "a module makes them", PASS_A_PLAN))
    is_silent = not (contents.objects or contents.findings)
    if is_silent and unread.declares_an_object(json.dumps(configuration)):
        cause = "the objects are written in a form that only Terraform can work out"
        contents.findings.append(not_read(place, cause, PASS_A_PLAN))
    return contents


def _moves(configuration: Mapping[str, Any]) -> dict[str, str | None]:
    moves = {each["from"]: each["to"] for each in configuration.get("moved") or ()}
    for each in configuration.get("removed") or ():
        if value_at(each, "lifecycle", "destroy") is False:
            moves[each["from"]] = None
    return moves


def _definitions(
    configuration: Mapping[str, Any], scope: JsonEvaluator, place: Place
) -> dict[str, dict[str, Setting]]:
    """What decides the variables, the look-ups and the attributes of resources."""
    definitions: dict[str, dict[str, Setting]] = {}

    def define(address: str, key: str, value: Any) -> None:
        definitions[address] = {key: Setting(value, replace(place, path=address))}

    def query(arguments: Mapping[str, Any]) -> Any:
        return scope.evaluate({k: v for k, v in arguments.items() if k not in _META_ARGUMENTS})

    for name, declared in (configuration.get("variable") or {}).items():
        define(f"var.{name}", "default", (declared or {}).get("default"))
    for name, value in (configuration.get("locals") or {}).items():
        if isinstance(value, str):
            define(f"local.{name}", "arguments", scope.evaluate(value))
    for name, arguments in (configuration.get("module") or {}).items():
        define(f"module.{name}", "arguments", query(arguments))
    for kind, named in (configuration.get("data") or {}).items():
        for name, arguments in named.items():
            define(f"data.{kind}.{name}", "arguments", query(arguments))
    for kind, named in (configuration.get("resource") or {}).items():
        for name, arguments in named.items() if kind not in HOLDERS else ():
            # The attributes of a stack's resource change only when it is replaced, which is seen.
            if kind in _NAMED_TYPES or kind == "aws_sqs_queue":
                naming = {key: arguments.get(key) for key in ("name", "name_prefix")}
                define(f"{kind}.{name}", "arguments", query(naming))
            elif kind not in STACK_TYPES:
                define(f"{kind}.{name}", "arguments", query({**arguments, "tags": None}))
    return definitions


def _instances(
    kind: str, name: str, arguments: Mapping[str, Any], scope: JsonEvaluator, place: Place
) -> Iterator[Resource]:
    """A resource's instances.

    Where only Terraform knows them, one stands for all, with `each` unknown.
    """
    for_each = scope.evaluate(arguments.get("for_each"))
    if isinstance(for_each, list):
        for_each = {str(key): key for key in for_each}
    items = for_each.items() if isinstance(for_each, Mapping) else [(None, None)]
    for key, value in items if arguments.get("count") != 0 else ():
        each = None if key is None else {"key": key, "value": value}
        address = f"{kind}.{name}" + ("" if key is None else f"[{json.dumps(key)}]")
        values = scope.evaluate(arguments, each)
        yield Resource(address=address, type=kind, index=key, values=values, file=place)
