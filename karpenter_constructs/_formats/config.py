"""The config file: its keys, its variables and its pools.

The sections that are a construct's keywords are checked at synth, against the construct itself.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from karpenter_constructs._formats.fields import KnownText, Record, Text
from karpenter_constructs._formats.keyed import validate
from karpenter_constructs._formats.source import Source
from karpenter_constructs._formats.syntax import NOT_EVALUABLE
from karpenter_constructs._formats.text import STANDARD_INPUT
from karpenter_constructs._formats.yaml_text import tag_findings
from karpenter_constructs._model.findings import Code, ConfigurationError, FieldPath, Finding
from karpenter_constructs._model.suggestions import nearest
from karpenter_constructs._model.unknowns import list_variable, variable

UNDECLARED_VARIABLE = Code("config/undeclared-variable", "error")
BAD_VARIABLE = Code("config/bad-variable", "error")
BAD_BACKEND = Code("config/bad-backend", "error")
MISSING_VERSION = Code("config/missing-kubernetes-version", "error")

POOL_KEYS = ("node_pools", "provisioners", "manifests")

# Frozen: a change to anything here but the limits would replace the nodes of all who rely on it.
DEFAULT_POOLS = {
    "default": {
        "ami_selector_terms": [{"alias": "al2023@latest"}],
        "requirements": [
            {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]},
            {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]},
            {
                "key": "karpenter.k8s.aws/instance-category",
                "operator": "In",
                "values": ["c", "m", "r"],
            },
            {"key": "karpenter.k8s.aws/instance-generation", "operator": "Gt", "values": ["4"]},
        ],
        "total_cpu_limit": "1000",
        "disruption": {"consolidate_after": "1m", "max_instance_lifetime": "720h"},
        "metadata_options": {"httpPutResponseHopLimit": 1},
    }
}

_REFERENCE = re.compile(r"(?P<escape>\$?)\$\{var\.(?P<name>[\w-]+)\}", re.ASCII)
_VARIABLE_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_RESERVED_NAMES = ("count", "depends_on", "for_each", "lifecycle", "locals", "providers", "source")
# Terraform reads these as they stand.
_WITHOUT_REFERENCES = ("variables", "backend")

Section = dict[str, Any]
VariableType = Literal["string", "number", "bool", "list(string)"]


class Variable(Record):
    """A Terraform variable. Values in this file refer to it as ${var.NAME}."""

    type: VariableType = "string"
    description: KnownText | None = None
    default: Any = None
    sensitive: bool | None = None


class Settings(Record):
    """A config file of karpenter-constructs."""

    name: Text = Field(description="The cluster's name, and the stack's.")
    region: Text = Field(description="The AWS region.")
    kubernetes_version: Text | None = Field(None, description="Optional for a cluster that exists.")
    karpenter_version: KnownText = Field(description="Picks the charts, the grants and the checks.")
    tags: dict[str, Text] = Field({}, description="For AWS resources, and nodes of node_pools.")
    aws: Section = Field({}, description="Keywords of Providers.")
    backend: dict[str, Section | None] = Field({}, description="One backend, as in Terraform.")
    variables: dict[str, Variable | None] = Field({}, description="Terraform variables.")
    network: Section = Field({}, description="Keywords of ClusterNetwork, or the ids of a VPC.")
    cluster: Section = Field({}, description="Keywords of Cluster; existing: true looks it up.")
    karpenter: Section = Field({}, description="Keywords of KarpenterInfra.")
    release: Section = Field({}, description="Keywords of KarpenterRelease, or existing: true.")
    node_pools: Any = Field(None, description="Cloud Posse's map of pools.")
    context: Section = Field({}, description="Cloud Posse's context, for the tags of node_pools.")
    provisioners: Any = Field(None, description="The sak module's map of pools.")
    manifests: list[KnownText] = Field([], description="Files and folders, from this file.")
    substitute: dict[str, Text] = Field({}, description="Values for ${NAME} in those manifests.")
    delivery: Literal["helm", "kubernetes", "argocd"] = Field(
        "helm", description="How the pools reach the cluster."
    )
    deletion_policy: Literal["delete", "retain"] = Field(
        "delete", description="With retain, pools stay in the cluster when they leave this file."
    )
    take_over: bool = Field(False, description="Take over pools of the same names that exist.")
    argocd: Section = Field({}, description="Where delivery by argocd writes.")
    pool_release: Section = Field({}, description="The Helm release that holds the pools.")
    ignore: list[KnownText] = Field([], description="Finding codes to silence.")


@dataclass(frozen=True)
class Config:
    """`source` and `settings` hold markers where the file refers to a variable."""

    source: Source
    settings: Settings

    @property
    def variables(self) -> dict[str, Variable]:
        return {name: given or Variable() for name, given in self.settings.variables.items()}

    @property
    def has_default_pool(self) -> bool:
        """A key that is there but empty says that there are no pools."""
        return not any(key in self.source.data for key in POOL_KEYS)

    def exists(self, section: str) -> bool:
        """Whether a section says `existing: true`."""
        existing = self.source.child(section, "existing")
        return existing.data is not None and bool(validate(bool, existing.data, existing))

    def pool_map(self, key: str) -> Source | None:
        if self.has_default_pool and key == "node_pools":
            return Source(DEFAULT_POOLS, file=self.source.file, prefix=(key,))
        return self.source.child(key) if self.source.data.get(key) is not None else None

    @property
    def manifest_paths(self) -> list[str]:
        folder = Path(self.source.file or "").parent
        paths = (str(folder / path) for path in self.settings.manifests)
        return [f"./{path}" if path == STANDARD_INPUT else path for path in paths]


def read_config(source: Source) -> Config:
    """Raises ConfigurationError with every mistake in the keys that need no construct."""
    if source.tags:
        raise ConfigurationError(tag_findings(source))
    references = _References(source)
    resolved = replace(source, data=references.resolve(source.data, ()))
    try:
        config = Config(resolved, validate(Settings, resolved.data, resolved))
    except ConfigurationError as error:
        raise ConfigurationError([*error.findings, *references.findings]) from None
    if findings := [*references.findings, *_judge(config)]:
        raise ConfigurationError(findings)
    return config


class _References:
    """Turns `${var.NAME}` into a marker. All other `${...}` is text, and so is `$${var.NAME}`."""

    def __init__(self, source: Source) -> None:
        declared = source.child("variables").data
        self._declared = declared if isinstance(declared, dict) else {}
        self._source = source
        self.findings: list[Finding] = []

    def resolve(self, data: Any, path: FieldPath) -> Any:
        if len(path) == 1 and path[0] in _WITHOUT_REFERENCES:
            return data
        if isinstance(data, dict):
            return {key: self.resolve(item, (*path, key)) for key, item in data.items()}
        if isinstance(data, list):
            return [self.resolve(item, (*path, index)) for index, item in enumerate(data)]
        if not isinstance(data, str) or "${var." not in data:
            return data
        whole = _REFERENCE.fullmatch(data)
        is_value = not path or not isinstance(path[-1], int)
        if whole and is_value and not whole["escape"] and self._is_list(whole["name"]):
            return list_variable(whole["name"])
        return _REFERENCE.sub(lambda reference: self._marker(reference, path), data)

    def _is_list(self, name: str) -> bool:
        declared = self._declared.get(name)
        return isinstance(declared, dict) and declared.get("type") == "list(string)"

    def _marker(self, reference: re.Match[str], path: FieldPath) -> str:
        name, place = reference["name"], self._source.locate(path)
        if reference["escape"]:
            return reference[0][1:]
        if name not in self._declared:
            guess = nearest(name, self._declared)
            remedy = f"Write {guess}" if guess else "Declare it under variables"
            remedy += f", or write ${reference[0]} for the text itself."
            summary, cause = f"There is no variable {name}", f"{reference[0]} refers to it"
            self.findings.append(UNDECLARED_VARIABLE.at(place, summary, cause, remedy))
        elif self._is_list(name):
            summary, cause = f"The variable {name} is a list", "it stands where text is wanted"
            remedy = f"Make it the whole value of a key, as in `key: {reference[0]}`."
            self.findings.append(BAD_VARIABLE.at(place, summary, cause, remedy))
        return variable(name)


def _judge(config: Config) -> list[Finding]:
    settings, place = config.settings, config.source.place
    findings = [
        BAD_VARIABLE.at(
            place("variables", name),
            f"Terraform refuses a variable named {name}",
            "the name is reserved, or is not an identifier",
            "Choose another, of letters, digits and underscores.",
        )
        for name in settings.variables
        if not _VARIABLE_NAME.fullmatch(name) or name in (*_RESERVED_NAMES, "version")
    ]
    if len(settings.backend) > 1:
        summary, cause = "A stack has one backend", f"it names {', '.join(settings.backend)}"
        findings.append(BAD_BACKEND.at(place("backend"), summary, cause, "Keep one."))
    if _REFERENCE.search(str(settings.backend)):
        summary, cause = "A backend takes no variables", "Terraform reads it before it has them"
        remedy = "Write the value, or leave it to `terraform init -backend-config`."
        findings.append(NOT_EVALUABLE.at(place("backend"), summary, cause, remedy))
    if settings.kubernetes_version is None and not config.exists("cluster"):
        findings.append(
            MISSING_VERSION.at(
                place("kubernetes_version"),
                "kubernetes_version is missing",
                "a new cluster needs it",
                "Add it, or write `cluster: {existing: true}` to look the cluster up.",
            )
        )
    return findings
