"""KarpenterStack. The ids of its parts are part of users' Terraform addresses."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from constructs import Construct

from karpenter_constructs._constructs.arguments import (
    IGNORE_CONTEXT,
    from_model,
    ignored_codes,
)
from karpenter_constructs._constructs.charts import Chart, KubernetesObjects, LoadBalancerController
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.expressions import declare_variable, literal_data, with_tokens
from karpenter_constructs._constructs.facts import References, facts_of
from karpenter_constructs._constructs.framework.bindings import read_types_ahead
from karpenter_constructs._constructs.framework.choice import refuse_other_framework
from karpenter_constructs._constructs.framework.core import (
    TerraformBackend,
    TerraformOutput,
    TerraformRemoteState,
    TerraformStack,
)
from karpenter_constructs._constructs.infra import KarpenterInfra
from karpenter_constructs._constructs.network import ClusterNetwork
from karpenter_constructs._constructs.pools import KarpenterNodePools
from karpenter_constructs._constructs.providers import Providers
from karpenter_constructs._constructs.release import KarpenterRelease
from karpenter_constructs._constructs.roles import PodRole
from karpenter_constructs._constructs.stacks import path_of, record_of
from karpenter_constructs._model.findings import ConfigurationError, Place, errors_in
from karpenter_constructs._model.objects.node_class import EC2NodeClass
from karpenter_constructs._model.objects.node_pool import NodeOverlay, NodePool
from karpenter_constructs._stack.config import section_types as keys
from karpenter_constructs._stack.config.model import StackModel, read_keywords, read_stack
from karpenter_constructs._stack.config.references import fact_error
from karpenter_constructs._stack.config.settings import CLOUD, Output, Settings
from karpenter_constructs._stack.config.stack_facts import Parts
from karpenter_constructs._stack.pools.props import ArgoCd, DeletionPolicy, Method

Keys = Mapping[str, Any]
Path = str | os.PathLike[str]

# A new default output could collide with one of the user's own, so any other is opt-in.
_DEFAULT_OUTPUTS = {
    "cluster_name": "The cluster's name",
    "cluster_endpoint": "The address of the cluster's API",
    "cluster_certificate_authority_data": "The cluster's certificate authority, in base64",
    "iam_role_arn": "The controller's role",
    "queue_name": "The interruption queue",
    "node_iam_role_name": "The nodes' role",
    "node_iam_role_arn": "The ARN of the nodes' role",
}


class KarpenterStack(TerraformStack):
    """A whole stack in one call: a network, a cluster, Karpenter, its pools and the providers.

    The keywords are the [keys of a config file](config.md), with the same meanings, defaults and
    findings. None leaves a key out, and `name` is the id by default. `pools` and `classes` also
    take lists of typed objects. Paths are relative to the working directory.

    It is a `TerraformStack`, so add your own resources and constructs to it.
    """

    network: ClusterNetwork | None
    """The VPC and its subnets. None for an existing cluster, unless `network` is given."""
    cluster: Cluster
    providers: Providers
    infra: KarpenterInfra | None
    """Karpenter's IAM roles and interruption queue. None where Karpenter is installed already."""
    release: KarpenterRelease | None
    """Karpenter's Helm releases. None where Karpenter is installed already."""
    pools: KarpenterNodePools
    roles: dict[str, PodRole]
    charts: dict[str, Chart]
    load_balancer_controller: LoadBalancerController | None
    objects: KubernetesObjects | None
    """The Kubernetes objects that `objects` lists. None if it lists none."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        extends: Path | Sequence[Path] | None = None,
        name: str | None = None,
        region: str | None = None,
        kubernetes_version: str | None = None,
        karpenter_version: str | None = None,
        tags: Mapping[str, str] | None = None,
        backend: Mapping[str, Keys] | None = None,
        variables: Mapping[str, Keys] | None = None,
        pools: Sequence[NodePool | EC2NodeClass | NodeOverlay] | Mapping[str, Keys] | None = None,
        classes: Sequence[EC2NodeClass] | Mapping[str, Keys] | None = None,
        manifests: Sequence[Path] | None = None,
        windows: bool | None = None,
        aws: keys.AwsKeys | None = None,
        network: keys.NetworkKeys | None = None,
        cluster: keys.ClusterKeys | None = None,
        karpenter: keys.KarpenterKeys | None = None,
        release: keys.ReleaseKeys | None = None,
        pool_release: keys.PoolReleaseKeys | None = None,
        roles: Mapping[str, keys.RoleKeys] | None = None,
        charts: Mapping[str, keys.ChartKeys] | None = None,
        objects: Sequence[Path | Keys] | None = None,
        object_release: keys.ObjectReleaseKeys | None = None,
        load_balancer_controller: keys.LoadBalancerControllerKeys | None = None,
        outputs: Keys | None = None,
        node_pools: Keys | None = None,
        provisioners: Keys | None = None,
        context: Keys | None = None,
        substitute: Mapping[str, str] | None = None,
        delivery: Method | None = None,
        deletion_policy: DeletionPolicy | None = None,
        delete_pools: Sequence[str] | None = None,
        take_over: bool | None = None,
        plan_markers: bool | None = None,
        argocd: ArgoCd | Keys | None = None,
        ignore: Sequence[str] | None = None,
        _model: StackModel | None = None,
    ) -> None:
        given = {k: v for k, v in locals().items() if k in Settings.__dataclass_fields__}
        model = _model or _checked(scope, lambda ignore: read_keywords(id, given, ignore))
        super().__init__(scope, id)
        if model.settings.ignore:
            self.node.set_context(IGNORE_CONTEXT, [*ignored_codes(scope), *model.settings.ignore])
        self._model, self._references = model, References(self, model.providers.region)
        record_of(self).references = self._references.token
        record_of(self).owners |= model.claims
        self._add_settings(model)
        self._add_parts(model)
        self._references.finish()
        self._add_outputs(model)
        if _model is None:
            record_of(self).add_check(self, model.findings_with)

    @classmethod
    def from_file(cls, scope: Construct, path: Path, id: str | None = None) -> Self:
        """The stack of a config file, as `synth` makes it. The id is its `name` by default."""
        from karpenter_constructs._stack.inputs import read_config_file

        model = _checked(
            scope, lambda ignore: read_stack(read_config_file(os.fspath(path)), ignore)
        )
        stack = cls(scope, id or stack_id(model), _model=model)
        record_of(stack).add_check(stack, model.findings_with)
        return stack

    def fact(self, name: str) -> Any:
        """The token of a [stack fact](config.md#stack-facts), such as `account_id`."""
        model = self._model
        parts = Parts(model.cluster, model.infra)
        if error := fact_error(name, model.roles, parts, Place(construct=path_of(self))):
            raise ConfigurationError([error])
        return self._references.facts[name]()

    def _add_settings(self, model: StackModel) -> None:
        for name, block in model.variables.items():
            declare_variable(self, name, block)
        for kind in model.settings.backend:
            # An account's id keeps its leading zero. Terraform makes a number of text where needed.
            settings = model.source.child("backend", kind).with_numbers_as_typed()
            _AnyBackend(self, kind, settings or {})

    def _add_parts(self, model: StackModel) -> None:
        references = self._references
        self.network = self.infra = self.release = None
        if model.cluster.network:
            self.network = from_model(ClusterNetwork, self, "network", model.cluster.network)
        cluster = from_model(Cluster, self, "cluster", model.cluster, network=self.network)
        self.cluster = cluster
        references.facts |= facts_of(cluster, None)
        self.providers = from_model(Providers, self, "providers", model.providers, cluster=cluster)
        if release := model.release:
            infra = from_model(KarpenterInfra, self, "karpenter", release.infra, cluster=cluster)
            self.infra = infra
            references.facts |= facts_of(None, infra)
            self.release = from_model(KarpenterRelease, self, "release", release, infra=infra)
        self.pools = from_model(
            KarpenterNodePools, self, "pools", model.pools, release=self.release, cluster=cluster
        )
        self.roles, self.charts = {}, {}
        scope = Construct(self, "roles") if model.roles else self
        for key, role in model.roles.items():
            self.roles[key] = from_model(PodRole, scope, key, role, cluster=cluster)
            references.add_role(key, self.roles[key])
        scope = Construct(self, "charts") if model.charts else self
        for key, chart in model.charts.items():
            after = [self.charts[each] for each in chart.after]
            self.charts[key] = from_model(Chart, scope, key, chart, cluster=cluster, after=after)
        self.load_balancer_controller = self.objects = None
        if balancer := model.load_balancer:
            self.load_balancer_controller = from_model(
                LoadBalancerController, self, "load_balancer_controller", balancer, cluster=cluster
            )
        if model.objects.steps:
            self.objects = from_model(
                KubernetesObjects, self, "objects", model.objects, cluster=cluster
            )

    def _add_outputs(self, model: StackModel) -> None:
        facts = self._references.facts
        defaults = {
            name: Output(value=facts[name](), description=description)
            for name, description in _DEFAULT_OUTPUTS.items()
            if name in facts
        }
        add_outputs(self, defaults | with_tokens(self, model.outputs))


def stack_id(model: StackModel) -> str:
    """The stack's id: the cluster's name, unless that is a variable or cannot name a folder."""
    return model.settings.name if re.fullmatch(r"\w[\w-]*", model.settings.name) else "karpenter"


def _checked(scope: Construct, read: Callable[[list[str]], StackModel]) -> StackModel:
    """Read a model, given the codes that the app silences, and raise all its errors together."""
    refuse_other_framework(scope)
    ignore = ignored_codes(scope)
    read_types_ahead()
    model = read(ignore)
    if errors := errors_in(model.findings):
        raise ConfigurationError(errors)
    return model


def add_outputs(stack: TerraformStack, outputs: Mapping[str, Output]) -> None:
    """Add each output to the stack, except those whose value is None."""
    for name, each in outputs.items():
        if each.value is not None:
            value = literal_data(each.value)
            is_text = isinstance(value, str)
            output = TerraformOutput(
                stack,
                f"output.{name}",
                value=value if is_text else "",
                # Terraform reads no template in a description.
                description=each.description,
                sensitive=each.sensitive,
            )
            if not is_text:
                # As an argument, a list or a mapping would make CDKTF print a deprecation warning.
                output.add_override("value", value)
            output.override_logical_id(name)


class _AnyBackend(TerraformBackend):
    """A backend with its settings as the user wrote them. Terraform reads no template in them."""

    def __init__(self, stack: TerraformStack, kind: str, settings: dict[str, Any]) -> None:
        super().__init__(stack, "backend", kind)
        self._kind, self._settings = kind, settings

    def to_terraform(self) -> dict[str, Any]:
        block = {self._kind: self._settings}
        return {"terraform": block if self._kind == CLOUD else {"backend": block}}

    def get_remote_state_data_source(self, scope: Construct, name: str, _from_stack: str) -> Any:
        """How another stack of the app reads this one's values."""
        state = _AnyRemoteState(scope, name, "remote" if self._kind == CLOUD else self._kind)
        state.add_override("config", literal_data(self._settings))
        return state


class _AnyRemoteState(TerraformRemoteState):
    """A remote state of any backend. CDKTF has a subclass only for the backends that it knows."""
