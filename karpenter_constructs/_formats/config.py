"""The config file: its keys, its variables and its pools.

The sections that are a construct's keywords are checked at synth, against the construct itself.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from karpenter_constructs._formats.backends import judge_backend
from karpenter_constructs._formats.keyed import validate
from karpenter_constructs._formats.section_keys import unknown_section_keys
from karpenter_constructs._formats.source import Source
from karpenter_constructs._formats.terraform_types import KnownText, Record, Text
from karpenter_constructs._formats.text import STANDARD_INPUT
from karpenter_constructs._formats.variables import References, Variable, judge_variable
from karpenter_constructs._formats.yaml_text import tag_findings
from karpenter_constructs._model.findings import Code, ConfigurationError, Finding, by_line

MISSING_VERSION = Code("config/missing-kubernetes-version")

UNREAD_KEYS = re.compile(r"^(\$schema$|x-)")
"""For editors, and for YAML's anchors."""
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

Section = dict[str, Any]


class Settings(Record):
    """A config file of karpenter-constructs."""

    name: Text = Field(description="The cluster's name, and the stack's.")
    region: Text = Field(description="The AWS region.")
    kubernetes_version: Text | None = Field(None, description="Optional for a cluster that exists.")
    karpenter_version: KnownText = Field(description="Picks the charts, the grants and the checks.")
    tags: dict[str, Text] = Field(
        {},
        description="For AWS resources, and for the nodes of node_pools: a change replaces those.",
    )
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

    def unknown_section_keys(self) -> list[Finding]:
        """What can be said of the constructs' keywords without the constructs."""
        return unknown_section_keys(self.source)

    @property
    def manifest_paths(self) -> list[str]:
        folder = Path(self.source.file or "").parent
        paths = (str(folder / path) for path in self.settings.manifests)
        return [f"./{path}" if path == STANDARD_INPUT else path for path in paths]


def read_config(source: Source) -> Config:
    """Raises ConfigurationError with every mistake in the keys that need no construct."""
    if source.tags:
        raise ConfigurationError(tag_findings(source))
    references = References(source)
    data = {key: value for key, value in source.data.items() if not UNREAD_KEYS.match(key)}
    resolved = replace(source, data=references.resolve(data))
    findings = [*references.findings, *judge_backend(source.child("backend"))]
    try:
        config = Config(resolved, validate(Settings, resolved.data, resolved))
        findings += _judge(config)
    except ConfigurationError as error:
        findings += error.findings
    if findings:
        raise ConfigurationError(by_line(findings))
    return config


def _judge(config: Config) -> Iterator[Finding]:
    for name, declared in config.variables.items():
        yield from judge_variable(name, declared, config.source.child("variables", name))
    if config.settings.kubernetes_version is None and not config.exists("cluster"):
        yield MISSING_VERSION.at(
            config.source.place("kubernetes_version"),
            "kubernetes_version is missing",
            "a new cluster needs it",
            "Add it, or write `cluster: {existing: true}` to look the cluster up.",
        )
