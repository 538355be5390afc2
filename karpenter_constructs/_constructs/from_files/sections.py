"""The sections of a config file, as the keyword arguments of their constructs."""

from typing import Any

from cdktf import TerraformStack

from karpenter_constructs._constructs.from_files import keywords
from karpenter_constructs._constructs.from_files.keywords import Keywords, section_type
from karpenter_constructs._constructs.stacks import record_of
from karpenter_constructs._constructs.variables import with_tokens
from karpenter_constructs._formats.config import Config
from karpenter_constructs._formats.keyed import validate
from karpenter_constructs._model.findings import ConfigurationError, Finding
from karpenter_constructs._model.unknowns import VARIABLE

_VPC_IDS = ("vpc_id", "private_subnet_ids", "public_subnet_ids", "intra_subnet_ids")
# What a variable of each type passes for while its section is checked, and its token after.
_STAND_INS = {"number": (0, "number_value"), "bool": (False, "boolean_value")}


def forms_of(config: Config) -> dict[str, Keywords]:
    """The constructor that each section is for."""
    has_cluster = config.exists("cluster")
    has_vpc = has_cluster or any(key in config.settings.network for key in _VPC_IDS)
    has_release = config.exists("release")
    return {
        "aws": keywords.PROVIDERS,
        "network": keywords.EXISTING_NETWORK if has_vpc else keywords.NETWORK,
        "cluster": keywords.EXISTING_CLUSTER if has_cluster else keywords.CLUSTER,
        "karpenter": keywords.INFRA,
        "release": keywords.EXISTING_RELEASE if has_release else keywords.RELEASE,
        "argocd": keywords.ARGOCD,
        "pool_release": keywords.POOL_RELEASE,
    }


def read_sections(stack: TerraformStack, config: Config) -> dict[str, dict[str, Any]]:
    """Raises ConfigurationError with the mistakes of all sections together."""
    sections: dict[str, dict[str, Any]] = {}
    findings: list[Finding] = []
    for name, form in forms_of(config).items():
        try:
            sections[name] = _read_section(stack, config, name, form)
        except ConfigurationError as error:
            findings += error.findings
    if findings:
        raise ConfigurationError(findings)
    return sections


def _read_section(stack: TerraformStack, config: Config, name: str, form: Keywords) -> Any:
    written = getattr(config.settings, name)
    if not written:
        return {}
    kind = section_type(form)
    valid = validate(kind, _with_stand_ins(written, config), config.source.child(name))
    arguments = with_tokens(stack, _with_typed_tokens(valid, written, config, stack))
    arguments.pop("existing", None)
    return arguments


def _typed_variable(value: object, config: Config) -> str | None:
    """The number or boolean variable that is this whole value."""
    marker = VARIABLE.fullmatch(value) if isinstance(value, str) else None
    return (
        marker["name"] if marker and config.variables[marker["name"]].type in _STAND_INS else None
    )


def _with_stand_ins(data: Any, config: Config) -> Any:
    if isinstance(data, dict):
        return {key: _with_stand_ins(item, config) for key, item in data.items()}
    if isinstance(data, list):
        return [_with_stand_ins(item, config) for item in data]
    name = _typed_variable(data, config)
    return _STAND_INS[config.variables[name].type][0] if name else data


def _with_typed_tokens(valid: Any, written: Any, config: Config, stack: TerraformStack) -> Any:
    if isinstance(valid, dict):
        return {k: _with_typed_tokens(v, written[k], config, stack) for k, v in valid.items()}
    if isinstance(valid, list):
        pairs = zip(valid, written, strict=True)
        return [_with_typed_tokens(item, given, config, stack) for item, given in pairs]
    name = _typed_variable(written, config)
    if name is None or isinstance(valid, str):
        return written if name else valid
    return getattr(record_of(stack).variables[name], _STAND_INS[config.variables[name].type][1])
