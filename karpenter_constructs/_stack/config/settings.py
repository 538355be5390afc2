"""The top-level keys of a config file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from karpenter_constructs._arguments.reading import Known
from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.syntax import NOT_EVALUABLE
from karpenter_constructs._model.drift import on_nodes
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.plain_data import texts_in
from karpenter_constructs._model.unknowns import expressions_in, has_token
from karpenter_constructs._model.wording import did_you_mean
from karpenter_constructs._stack.argument_checks import check_values, text_format
from karpenter_constructs._stack.config.references import Variable
from karpenter_constructs._stack.pools.props import PoolSettings

INVALID_BACKEND = Code("config/invalid-backend")

UNREAD_KEYS = re.compile(r"^(\$schema$|x-)")
"""Top-level keys that are skipped: `$schema` is for editors, and `x-` keys hold YAML anchors."""
POOL_KEYS = ("pools", "node_pools", "provisioners", "manifests")

WrittenSection = Mapping[str, Any] | None
"""A section as it is written: the arguments of the construct that `sections.py` names for it."""

CLOUD = "cloud"
"""HCP Terraform, which has a block of its own in place of a backend."""
_KINDS = (
    "azurerm",
    CLOUD,
    "consul",
    "cos",
    "gcs",
    "http",
    "kubernetes",
    "local",
    "oci",
    "oss",
    "pg",
    "remote",
    "s3",
)
_EXAMPLE = "as in `backend: {s3: {bucket: state, key: prod}}`"

_is_name = text_format(
    "a name that Terraform accepts", r"[A-Za-z_][\w-]*", "Use letters, digits and underscores."
)


@dataclass(frozen=True, kw_only=True)
class Output:
    """A Terraform output, in its long form."""

    value: Any
    """Plain data, with references anywhere in it."""
    description: Known[str] | None = None
    """The output's description."""
    sensitive: bool | None = None
    """Keep the value out of Terraform's output. By default, true if the value holds a sensitive
    variable."""


WrittenOutputs = Mapping[str, Output | str | bool | int | float | Sequence[Any]]


def read_outputs(
    given: WrittenOutputs, variables: Mapping[str, Mapping[str, Any]], at: Argument
) -> dict[str, Output]:
    outputs = {}
    sensitive = {f"var.{name}" for name, block in variables.items() if block.get("sensitive")}
    for name, value in given.items():
        _is_name(at[name], name)
        output = value if isinstance(value, Output) else Output(value=value)
        at_value = at[name]["value"] if output is value else at[name]
        check_values(at_value, output.value, "the output cannot be written")
        # Terraform refuses an output that reveals a sensitive variable.
        if any(expressions_in(text) & sensitive for _, text in texts_in(output.value)):
            output = replace(output, sensitive=True)
        outputs[name] = output
    return outputs


@on_nodes(
    replaces_cluster="name region",
    upgrades="kubernetes_version karpenter_version",
    by_field="aws network cluster karpenter release pool_release roles charts objects "
    "object_release load_balancer_controller",
    replaces_controller_nodes="tags",
    through_pools="extends variables pools classes manifests windows",
    none="backend outputs",
)
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Settings(PoolSettings):
    """A config file of karpenter-constructs."""

    extends: str | Sequence[str] | None = None
    """A config file to build on, or several, of which the later win. Mappings merge, lists
    replace, and null removes."""
    name: str
    """The cluster's name, and the stack's."""
    region: str
    """The AWS region."""
    kubernetes_version: str | None = None
    """The Kubernetes version, such as "1.35". Optional for an existing cluster."""
    karpenter_version: Known[str]
    """The Karpenter version, such as 1.14.1. It picks the charts, the IAM permissions and the
    checks."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """Tags for AWS resources, and for the nodes of `node_pools` and of the default pool: a change
    replaces those nodes. The tags do not reach `classes`, `provisioners` or `manifests`."""
    backend: Mapping[str, Mapping[str, Any] | None] = field(default_factory=dict)
    """One backend, as in Terraform. Such as `{s3: {bucket: b, key: k}}`, or `{cloud: {...}}` for
    HCP Terraform."""
    variables: Mapping[str, Variable | None] = field(default_factory=dict)
    """Terraform variables, by name."""
    pools: Mapping[str, WrittenSection] | None = None
    """The arguments of NodePool, by the pool's name."""
    classes: Mapping[str, WrittenSection] | None = None
    """The arguments of EC2NodeClass, by the class's name."""
    manifests: Known[Sequence[Known[str]]] = ()
    """Files and folders that hold pools and classes, relative to this file. Any shape that `check`
    reads will do. Objects of other kinds go under `objects`."""
    windows: bool = False
    """Set up all that Windows pools need, with a node role of their own for Windows classes."""
    aws: WrittenSection = None
    """How Terraform and Helm reach AWS."""
    network: WrittenSection = None
    """The VPC to make, or the ids of one that exists."""
    cluster: WrittenSection = None
    """The cluster to make. With `existing: true` it is looked up."""
    karpenter: WrittenSection = None
    """Karpenter's IAM roles and its interruption queue."""
    release: WrittenSection = None
    """Karpenter's Helm releases. Write `existing: true` if Karpenter is installed already."""
    pool_release: WrittenSection = None
    """The Helm release that holds the pools."""
    roles: Mapping[str, WrittenSection] | None = None
    """The arguments of PodRole, each under a name: IAM roles for service accounts."""
    charts: Mapping[str, WrittenSection] | None = None
    """The arguments of Chart, each under a name: Helm releases of your own. Here, `after` takes the
    names of other entries."""
    objects: Known[Sequence[Known[str] | Mapping[str, Any]]] = ()
    """Kubernetes objects of any other kind: files and folders, relative to this file, and
    manifests. An item may also be a group, which has such a list under `manifests`, and
    `before_pools: true` or `deletion_policy: delete`."""
    object_release: WrittenSection = None
    """The Helm releases that hold the objects."""
    load_balancer_controller: WrittenSection = None
    """The AWS Load Balancer Controller, with its role."""
    outputs: WrittenOutputs = field(default_factory=dict)
    """More Terraform outputs: each a value such as `{$stack: vpc_id}`, or the long form."""


def check_backend(backend: Source) -> Iterator[Finding]:
    if not isinstance(backend.data, dict):
        return
    if unknown := next((kind for kind in backend.data if kind not in _KINDS), None):
        yield INVALID_BACKEND.at(
            backend.place(unknown),
            f"Terraform has no backend named {unknown}",
            "the key under backend is the backend's type",
            did_you_mean(unknown, _KINDS) or f"Put the settings under their type, {_EXAMPLE}.",
        )
    elif len(backend.data) > 1:
        cause = f"it names {', '.join(backend.data)}"
        yield INVALID_BACKEND.at(backend.place(), "a stack has one backend", cause, "Keep one.")
    if has_token(backend.data) or re.search(r"\$\{(var|stack)\.|\$(stack|tf)'", str(backend.data)):
        summary = "a backend takes no variables or references"
        cause = "Terraform reads it before it has them"
        remedy = "Write the value, or leave it to `terraform init -backend-config`."
        yield NOT_EVALUABLE.at(backend.place(), summary, cause, remedy)
