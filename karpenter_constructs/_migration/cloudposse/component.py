"""All the inputs of one instance of the component: its pools, cluster, context and providers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from karpenter_constructs._arguments.reading import validate
from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._documents.source import Layers, Source, Tagged, text_of
from karpenter_constructs._documents.syntax import NOT_EVALUABLE
from karpenter_constructs._documents.yaml_text import typed
from karpenter_constructs._migration.cloudposse.labels import Context, inherited, tags_of
from karpenter_constructs._migration.cloudposse.pools import NodePools, convert_valid_pools
from karpenter_constructs._migration.conversion import ClusterFacts, Conversion, LookupVariable
from karpenter_constructs._migration.terraform_types import KnownText, Record, Text, TextList
from karpenter_constructs._model.documents import Origin
from karpenter_constructs._model.findings import Code, ConfigurationError, FieldPath, Finding
from karpenter_constructs._model.plain_data import map_scalars, mapping_at
from karpenter_constructs._model.tags import DISCOVERY_TAG, by_id
from karpenter_constructs._model.unknowns import VARIABLE, list_variable, variable

# ruff: noqa: RUF012

ACCOUNT_MAP = Code("convert/account-map")
DISABLED = Code("convert/disabled")
BY_DISCOVERY = Code("convert/by-discovery")

_CLUSTER_TAG = "aws:eks:cluster-name"

CHANGED_NUMBER = Code("convert/respelt-number")
FINAL_NEWLINE = Code("convert/final-newline")

DESCRIBE = "Pass the output of `atmos describe component NAME -s STACK`, which has every value."

_LOOKUPS = ("!terraform.state", "!terraform.output", "!store", "!store.get", "!env", "!exec")
_LISTS = ("private_subnet_ids", "public_subnet_ids", "values", "reasons", "clusterDNS")
# Other braces, as in user data, are text.
_ATMOS_TEMPLATE = re.compile(r"\{\{[^{}]*(?:\.(?:vars|settings|locals)\.|\.atmos_|\batmos\.)")


class AtmosLookups:
    """Replaces lookups with variables, and keeps the list of them."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self.variables: dict[str, LookupVariable] = {}
        self.findings: list[Finding] = []

    def resolve(self, data: Any) -> Any:
        return map_scalars(data, self._resolve_scalar)

    def _resolve_scalar(self, data: Any, path: FieldPath) -> Any:
        if isinstance(data, Tagged) and data.tag in _LOOKUPS:
            return self.variable_for(path, f"What Atmos read with {data.tag} {data.value}")
        if isinstance(data, Tagged):
            self._refuse(path, f"its tag is not one of {', '.join(_LOOKUPS)}")
        elif isinstance(data, str) and "{{" in data and _ATMOS_TEMPLATE.search(data):
            self._refuse(path, "it holds a Go template")
        return data

    def variable_for(self, path: FieldPath, description: str) -> Any:
        """The marker of a new variable, named after the input that it fills."""
        steps = path[1:] if path[0] in ("eks", "vpc") and path[1:] else path
        name = re.sub(r"\W+", "_", "_".join(map(str, steps)), flags=re.ASCII)
        while name in self.variables:
            name += "_"
        is_list = path[-1] in _LISTS
        self.variables[name] = LookupVariable(
            name, "list(string)" if is_list else "string", description
        )
        return list_variable(name) if is_list else variable(name)

    def _refuse(self, path: FieldPath, cause: str) -> None:
        place = self._origin.locate(path)
        self.findings.append(
            NOT_EVALUABLE.at(place, "only Atmos can work this value out", cause, DESCRIBE)
        )


class Eks(Record):
    """The cluster. Empty text means not given."""

    eks_cluster_id: Text = ""
    eks_cluster_arn: Text = ""
    eks_cluster_endpoint: Text = ""
    eks_cluster_certificate_authority_data: Text = ""
    eks_cluster_identity_oidc_issuer: Text = ""
    karpenter_iam_role_name: Text = ""
    karpenter_node_role_arn: Text = ""


class Vpc(Record):
    """The subnets that pools choose between."""

    private_subnet_ids: TextList = []
    public_subnet_ids: TextList = []


class Vars(Context):
    """Every variable of the component."""

    node_pools: NodePools
    region: Text | None = None
    context: Context = Context()
    eks: Eks = Eks()
    vpc: Vpc = Vpc()
    account_map_enabled: bool = True
    eks_component_name: Text = "eks/cluster"
    vpc_component_name: Text = "vpc"
    kubeconfig_file_enabled: bool = False
    kubeconfig_file: Text = ""
    kubeconfig_context: Text = ""
    kubeconfig_context_format: KnownText = ""
    kubeconfig_exec_auth_api_version: Text = "client.authentication.k8s.io/v1beta1"
    kube_data_auth_enabled: bool = False
    kube_exec_auth_enabled: bool = True
    kube_exec_auth_role_arn: Text = ""
    kube_exec_auth_role_arn_enabled: bool = True
    kube_exec_auth_aws_profile: Text = ""
    kube_exec_auth_aws_profile_enabled: bool = False
    helm_manifest_experiment_enabled: bool = False
    # Earlier releases of the component had these, and stacks still set them.
    import_profile_name: Text | None = None
    import_role_arn: Text | None = None


@dataclass(frozen=True, kw_only=True)
class Component:
    """What it takes to write the component's stack. Text may hold variables' markers.

    `names` gives each key of the outputs `node_pools` and `ec2_node_classes` its objects' name.
    With `enabled` false there are no documents and no names.
    """

    enabled: bool
    variables: Vars
    names: dict[str, str]
    conversion: Conversion


def read_component(source: Source | Layers, fallback: ClusterFacts | None = None) -> Component:
    """Read the component's variables: a stack's `vars`, a tfvars file, or `Source(mapping)`.

    Args:
        source: The variables.
        fallback: For manifests that stand alone, what replaces the cluster's facts that are
            missing or looked up. Without it, for a stack, each of those is a Terraform variable.

    Raises:
        ConfigurationError: The variables are not the component's. Mistakes that come to light
            in converting the pools are in the result's `conversion.findings`.
    """
    lookups = AtmosLookups(source)
    data = lookups.resolve(source.data)
    if lookups.findings:
        raise ConfigurationError(lookups.findings)
    given: Vars = validate(Vars, data, source)
    context = inherited(given, given.context)
    enabled = context.enabled is not False
    pools, tags = (given.node_pools, tags_of(context)) if enabled else ({}, {})

    conversion = Conversion()
    at = conversion.input_at(source)
    if enabled:
        _note_account_map(given, source, at)
        _note_changed_values(source, at)
    else:
        cause = "it has no pools, and applying that deletes those that it had"
        remedy = "Set enabled to true to get its pools."
        at["enabled"].report(DISABLED, "the component is disabled", cause, remedy)
    if fallback is None:
        given = _with_variables(given, lookups) if enabled else given
        facts = _facts(given)
    else:
        facts = _standalone(_facts(given), fallback)
        if enabled:
            _note_discovery(given, at)
    conversion.documents += convert_valid_pools(pools, at["node_pools"], replace(facts, tags=tags))
    conversion.variables += lookups.variables.values()
    return Component(
        enabled=enabled,
        variables=given,
        names={key: pool.name or key for key, pool in pools.items()},
        conversion=conversion,
    )


def _subnet_inputs(given: Vars) -> list[str]:
    """The inputs of `vpc` that some pool uses."""
    tiers = {
        "private" if p.private_subnets_enabled else "public" for p in given.node_pools.values()
    }
    return [f"{tier}_subnet_ids" for tier in sorted(tiers)]


def _with_variables(given: Vars, lookups: AtmosLookups) -> Vars:
    """Ask Terraform's user for what the objects need and the input lacks."""
    needs = {"eks": ["eks_cluster_id", "karpenter_iam_role_name"], "vpc": _subnet_inputs(given)}
    for group, names in needs.items():
        record, component = getattr(given, group), getattr(given, f"{group}_component_name")
        asked = {
            name: lookups.variable_for((group, name), f"The output {name} of {component}")
            for name in names
            if not getattr(record, name)
        }
        given = replace(given, **{group: replace(record, **asked)})
    return given


def _facts(given: Vars) -> ClusterFacts:
    return ClusterFacts(
        cluster_name=given.eks.eks_cluster_id,
        role=given.eks.karpenter_iam_role_name,
        private_subnets=by_id(given.vpc.private_subnet_ids),
        public_subnets=by_id(given.vpc.public_subnet_ids),
        security_groups=[{"tags": {_CLUSTER_TAG: given.eks.eks_cluster_id}}],
    )


def _is_known(value: Any) -> bool:
    return bool(value) and not VARIABLE.search(str(value))


def _standalone(own: ClusterFacts, fallback: ClusterFacts) -> ClusterFacts:
    name = own.cluster_name if _is_known(own.cluster_name) else fallback.cluster_name
    if name != fallback.cluster_name:
        fallback = ClusterFacts.by_discovery(name, fallback.role)
    known: dict[str, Any] = {
        fact: getattr(own, fact)
        for fact in ("role", "private_subnets", "public_subnets")
        if _is_known(getattr(own, fact))
    }
    if own.cluster_name and name:
        known["security_groups"] = [{"tags": {_CLUSTER_TAG: name}}]
    return replace(fallback, **known)


def _note_account_map(given: Vars, source: Source | Layers, at: Argument) -> None:
    is_stated = source.data.get("account_map_enabled") is not None
    if given.account_map_enabled and (is_stated or not given.eks.eks_cluster_id):
        at["account_map_enabled"].report(
            ACCOUNT_MAP,
            "the cluster and its subnets are not looked up",
            "account_map_enabled, true by default and deprecated, reads other components' state",
            "Set it to false, and pass eks.eks_cluster_id, eks.karpenter_iam_role_name and "
            "vpc.private_subnet_ids, as values or with !terraform.state.",
        )


def _note_discovery(given: Vars, at: Argument) -> None:
    for name in _subnet_inputs(given):
        if not _is_known(getattr(given.vpc, name)):
            at["vpc"][name].report(
                BY_DISCOVERY,
                f"subnets are selected by the tag {DISCOVERY_TAG}",
                "the component selected them by id, and the ids are not in this file",
                f"Tag the subnets, or write their ids in vpc.{name}.",
            )


def _note_changed_values(source: Source | Layers, at: Argument) -> None:
    """Warn of values that the component wrote differently, since that replaces every node.

    `source` holds its variables, which are valid.
    """
    _note_changed_numbers(mapping_at(source.data, "tags"), at["tags"])
    for key, pool in source.data["node_pools"].items():
        for name in ("labels", "annotations"):
            _note_changed_numbers(mapping_at(pool, name), at["node_pools"][key][name])
        # Unlike kubectl, Atmos supplies no newline to user data that ends its file without one.
        text, text_at = pool.get("user_data"), at["node_pools"][key]["user_data"]
        if isinstance(text, str) and source.as_typed(*text_at.path) == text[:-1]:
            text_at.report(
                FINAL_NEWLINE,
                "the user data gets a final newline",
                "the file ends without one, so the component wrote none, and that would replace "
                "nodes",
                "Write |- in place of | to keep the nodes, or end the file with a newline.",
            )


def _note_changed_numbers(written: Mapping[str, Any], at: Argument) -> None:
    """Warn of numbers that Terraform wrote with other digits than were typed: "1.3" for 1.30."""
    for key, value in written.items():
        if type(value) in (int, float):
            text = text_of(value, at.scope.origin, at[key].path)
            if text != str(value) and typed(text) == value:
                at[key].report(
                    CHANGED_NUMBER,
                    f"{text} is kept as typed",
                    f"the component wrote {value}, and the difference would replace nodes",
                    f'Write "{value}" to keep the nodes, or "{text}" if that is what you meant.',
                )
