"""All the inputs of one call of the module: its provisioners, cluster and Argo CD settings."""

from dataclasses import dataclass, replace
from typing import Any

from karpenter_constructs._formats.conversion import (
    DISCOVERY_TAG,
    ClusterFacts,
    Conversion,
    Variable,
)
from karpenter_constructs._formats.fields import Record, Text
from karpenter_constructs._formats.keyed import validate
from karpenter_constructs._formats.sak.pools import convert_provisioners
from karpenter_constructs._formats.source import Source
from karpenter_constructs._model.unknowns import VARIABLE, is_token, variable

# ruff: noqa: RUF012

_ARGOCD_KEYS = ("repository", "branch", "namespace", "project", "path", "full_path")


class Arguments(Record):
    """Every variable of the module."""

    provisioners: Any = {}
    cluster_name: Text | None = None
    argocd_enabled: bool = True
    application_name: Text = "provisioners"
    argocd: dict[str, Text] = {}


@dataclass(frozen=True, kw_only=True)
class SakModule:
    """What it takes to write the module's stack. Text may hold the markers of `variables`.

    `argocd` has sak's keys: repository, branch, namespace, project, path and full_path.
    """

    cluster_name: str | None
    argocd_enabled: bool
    application_name: str
    argocd: dict[str, str]
    variables: list[Variable]
    conversion: Conversion


def read_module(source: Source, facts: ClusterFacts | None = None) -> SakModule:
    """Read the module's arguments: from `hcl.modules`, a tfvars or YAML file, or `Source(dict)`.

    As in sak, an entry with no selectors takes subnets whose discovery tag is "true" and security
    groups whose tag is the cluster's name.

    Args:
        source: The arguments.
        facts: The role, and the cluster's name if the arguments do not have it as text. Without
            it the role is left out.

    Raises:
        ConfigurationError: The arguments are not the module's. Mistakes in `provisioners` are in
            the result's `conversion.findings`.
    """
    data = source.data
    if isinstance(data, dict) and isinstance(data.get("argocd"), str) and is_token(data["argocd"]):
        # `module.argocd.state`, as sak's own examples have it.
        data = {**data, "argocd": {key: variable(f"argocd_{key}") for key in _ARGOCD_KEYS}}
    given: Arguments = validate(Arguments, data, source)
    facts, name = facts or ClusterFacts(), given.cluster_name
    if not name or is_token(name):
        name = facts.cluster_name or name or variable("cluster_name")
    facts = replace(
        facts,
        cluster_name=name,
        private_subnets=[{"tags": {DISCOVERY_TAG: "true"}}],
        security_groups=[{"tags": {DISCOVERY_TAG: name}}],
    )
    origin = source.child("provisioners")
    conversion = convert_provisioners(given.provisioners, origin, facts, from_module=True)
    argocd = given.argocd if given.argocd_enabled else {}
    used = str([name, given.application_name, argocd, [d.body for d in conversion.documents]])
    return SakModule(
        cluster_name=name,
        argocd_enabled=given.argocd_enabled,
        application_name=given.application_name,
        argocd=argocd,
        variables=[
            Variable(each, "string", "A value that the sak module took from elsewhere")
            for each in dict.fromkeys(VARIABLE.findall(used))
        ],
        conversion=conversion,
    )
