"""The keys of a config file, as the arguments of their constructs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from karpenter_constructs._constructs.framework.core import TerraformStack
from karpenter_constructs._constructs.from_files.keywords import (
    POOL_MAPS,
    SECTIONS,
    Keywords,
    section_type,
)
from karpenter_constructs._constructs.from_files.places import TOP_KEYS
from karpenter_constructs._constructs.from_files.references import Variables
from karpenter_constructs._constructs.variables import with_tokens
from karpenter_constructs._formats.config import Config, Settings
from karpenter_constructs._formats.keyed import validate
from karpenter_constructs._formats.source import Source
from karpenter_constructs._formats.syntax import unknown_key
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS
from karpenter_constructs._model.findings import ConfigurationError, Finding, by_line

_VALUES = ("name", "region", "kubernetes_version", "tags")
_VPC_IDS = ("vpc_id", "private_subnet_ids", "public_subnet_ids", "intra_subnet_ids")
_SIGN_THAT_IT_EXISTS = {
    "network": "the ids of a VPC or subnets, or a cluster that exists",
    "cluster": "`existing: true`",
    "release": "`existing: true`",
}


def refers_to_existing(config: Config, section: str) -> bool:
    """Whether a section describes what is there already, and not what to make."""
    if section == "network":
        return config.exists("cluster") or any(key in config.settings.network for key in _VPC_IDS)
    return section in _SIGN_THAT_IT_EXISTS and config.exists(section)


def read_arguments(stack: TerraformStack, config: Config) -> dict[str, Any]:
    """By top-level key, with tokens for variables. A map of pools is a `Source`, or None.

    Raises:
        ConfigurationError: With the mistakes of all keys together.
    """
    variables = Variables(stack, config)

    def read(key: str) -> Any:
        if key in POOL_MAPS:
            source = config.pool_map(key)
            fitted = source and variables.fitted(key, source.data, POOL_MAPS[key])
            return source and replace(source, data=with_tokens(stack, fitted))
        if key in SECTIONS:
            return with_tokens(stack, _read_section(config, key, variables))
        annotation = Settings.model_fields[key].annotation
        return with_tokens(stack, variables.fitted(key, getattr(config.settings, key), annotation))

    # A placeholder may stand for a value of any type, so its variable is left as it is.
    arguments = {"substitute": with_tokens(stack, config.settings.substitute)}
    findings: list[Finding] = []
    for key in (*_VALUES, *SECTIONS, *POOL_MAPS):
        try:
            arguments[key] = read(key)
        except ConfigurationError as error:
            findings += error.findings
    if findings:
        raise ConfigurationError(by_line(findings))
    return arguments


def _read_section(config: Config, name: str, variables: Variables) -> dict[str, Any]:
    source = config.source.child(name)
    if not source.data:
        return {}
    exists = refers_to_existing(config, name)
    form = SECTIONS[name][-1 if exists else 0]
    if findings := list(_misplaced(source, name, form, exists)):
        raise ConfigurationError(findings)
    kind = section_type(form)
    fitted = variables.fitted(name, source.data, kind)
    arguments: dict[str, Any] = variables.checked(fitted, lambda data: validate(kind, data, source))
    arguments.pop("existing", None)
    return arguments


def _misplaced(source: Source, section: str, form: Keywords, exists: bool) -> Iterator[Finding]:
    """Keys that are right for the construct, and so have no nearest known one."""
    for key in source.data:
        if key in section_type(form).__annotations__:
            continue
        if key in form.without and (top := TOP_KEYS.get(key, key)) in Settings.model_fields:
            remedy = f"Remove it: the construct gets {top} from the top of the file."
            yield unknown_key(source.place(key), key, remedy)
        elif any(key in section_type(other).__annotations__ for other in SECTIONS[section]):
            sign = _SIGN_THAT_IT_EXISTS[section]
            kind, cause, remedy = (
                ("is made", f"this one exists, since it has {sign}", f"Remove {key}.")
                if exists
                else ("exists", "this file makes one", f"Remove {key}, or give it {sign}.")
            )
            summary = f"{key} is only for a {section} that {kind}"
            yield CONFLICTING_ARGUMENTS.at(source.place(key), summary, cause, remedy)
