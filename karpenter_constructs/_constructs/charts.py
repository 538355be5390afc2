"""The Helm releases that users add: Chart, KubernetesObjects and LoadBalancerController."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from constructs import Construct

from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._constructs.arguments import Call, from_model
from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.expressions import with_tokens
from karpenter_constructs._constructs.facts import facts_of
from karpenter_constructs._constructs.framework.core import (
    Fn,
    ITerraformDependable,
    TerraformProvider,
    TerraformResource,
    Token,
)
from karpenter_constructs._constructs.framework.helm import Release
from karpenter_constructs._constructs.helm_releases import (
    RELEASE_SETTINGS,
    add_access_check,
    local_chart,
)
from karpenter_constructs._constructs.neighbours import (
    Stage,
    add_to_stage,
    in_same_stack,
    order_resources,
)
from karpenter_constructs._constructs.providers import check_reaches, helm_of
from karpenter_constructs._constructs.roles import PodRole
from karpenter_constructs._constructs.stacks import stack_of
from karpenter_constructs._documents.source import Source
from karpenter_constructs._model.findings import INVALID_ARGUMENT
from karpenter_constructs._model.plain_data import texts_in
from karpenter_constructs._model.unknowns import VARIABLE, split_marker_name
from karpenter_constructs._stack.charts import (
    ChartModel,
    ChartProps,
    LocalChart,
    Resolve,
    check_after,
    new_chart,
)
from karpenter_constructs._stack.config.references import INVALID_REFERENCE, References
from karpenter_constructs._stack.config.stack_facts import Parts
from karpenter_constructs._stack.load_balancer import (
    REPOSITORY,
    ROLE_ARN_FACT,
    LoadBalancerModel,
    LoadBalancerProps,
    new_load_balancer,
)
from karpenter_constructs._stack.markers import Facts, with_facts
from karpenter_constructs._stack.objects import (
    NAMESPACE,
    ObjectsModel,
    ObjectsProps,
    Step,
    new_objects,
    release_name,
)

# The pools' chart, under a name of its own: `diff` looks for pools in the releases of the other.
_OBJECTS_CHART = "karpenter-objects", Path(__file__).with_name("helm_charts") / "pools"
_STAGES = {
    Step.FIRST: Stage.FIRST_OBJECTS,
    Step.BEFORE_POOLS: Stage.OBJECTS_BEFORE_POOLS,
    Step.MAIN: Stage.OBJECTS,
    Step.SERVICES: Stage.OBJECTS,
}


class Chart(Construct):
    """A Helm release of one exact version or of a folder, ordered with the rest of its stack.

    It is installed after the cluster's PodRoles, pools and add-ons, and removed before them.

    Args:
        cluster: The cluster that the chart is installed in.
        after: Charts that are installed before this one, and removed after it.
        provider: The helm provider: by default that of the cluster's Providers, else the stack's.
        depends_on: Resources of your own that the release needs until it is gone.
    """

    release: Release
    resources: dict[str, TerraformResource]
    """The raw resources, by Terraform address."""
    _props: ChartProps
    _STAGE = Stage.CHARTS

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        cluster: Cluster,
        repository: str | None = None,
        chart: str | None = None,
        version: str | None = None,
        path: str | os.PathLike[str] | None = None,
        namespace: str = "kube-system",
        name: str | None = None,
        values: Mapping[str, Any] | None = None,
        values_files: Sequence[str | os.PathLike[str]] = (),
        before_pools: bool = False,
        wait: bool = True,
        timeout: int = 600,
        after: "Sequence[Chart]" = (),
        provider: TerraformProvider | None = None,
        depends_on: Sequence[ITerraformDependable] = (),
        _model: ChartModel | None = None,
    ) -> None:
        super().__init__(scope, id)
        call = Call(self, locals())
        call.check_types(cluster=Cluster, provider="helm", depends_on=ITerraformDependable)
        at = call.at
        self._check_charts(at["after"], after)
        call.raise_errors()
        provider = call.use_provider(provider or helm_of(cluster, self))
        with _references_in_files(cluster, at) as resolve:
            model = _model or new_chart(call.read(ChartProps), id, cluster._model, at, resolve)
        check_after(model.props, {each.node.path: each._props for each in after}, at["after"])
        check_reaches(cluster.name, provider, call, what="the chart")
        call.finish()

        builder = Builder(self, provider)
        self._props = props = with_tokens(
            builder.record.stack, model.props, {} if _model else _facts(cluster)
        )
        layers = [builder.json("values", props.values)] if props.values else []
        if model.local:
            # Terraform sees no edit in a chart's files, but it does see one in this comment.
            layers.append(f"{{}} # The chart's files: {model.local.digest}")
        access = _access(builder, cluster, props.namespace)
        self.release = builder.add(
            Release,
            "",
            name=props.name or "",
            repository=props.repository and props.repository.rstrip("/"),
            chart=props.chart or "",
            version=props.version,
            namespace=props.namespace,
            create_namespace=props.namespace != "kube-system",
            values=layers or None,
            wait=props.wait,
            timeout=props.timeout,
            depends_on=[*access, *(each.release for each in after), *depends_on],
            **RELEASE_SETTINGS,
        )
        if model.local:
            self.release.chart = _vendored(builder, model.local)
        self.resources = builder.resources
        stage = Stage.CHARTS_BEFORE_POOLS if props.before_pools else self._STAGE
        add_to_stage(builder, cluster._model.name, stage)

    def _check_charts(self, at: Argument, after: object) -> None:
        charts = after if isinstance(after, list | tuple) else [None]
        if not all(isinstance(each, Chart) and in_same_stack(self, each) for each in charts):
            cause, remedy = "it is not a list of this stack's Charts", "Pass one, as in [chart]."
            at.report(INVALID_ARGUMENT, "after has the wrong type", cause, remedy)


class KubernetesObjects(Construct):
    """Kubernetes objects of any kind but Karpenter's, delivered by Helm in the first apply.

    Namespaces, CRDs, StorageClasses and PriorityClasses are delivered before the cluster's pools
    and charts, which may need them, and other objects afterwards. A Namespace, a CRD, a claim or a
    volume that you remove stays in the cluster, unless its group had `deletion_policy: delete`.

    Args:
        cluster: The cluster that gets the objects.
        provider: The helm provider: by default that of the cluster's Providers, else the stack's.
        depends_on: Resources of your own that the objects need until they are gone.
    """

    resources: dict[str, TerraformResource]
    """The raw resources, by Terraform address."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        cluster: Cluster,
        objects: Sequence[str | os.PathLike[str] | Mapping[str, Any]],
        name: str | None = None,
        timeout: int = 600,
        provider: TerraformProvider | None = None,
        depends_on: Sequence[ITerraformDependable] = (),
        _model: ObjectsModel | None = None,
    ) -> None:
        super().__init__(scope, id)
        call = Call(self, locals())
        call.require_types(cluster=Cluster, provider="helm", depends_on=ITerraformDependable)
        provider = call.use_provider(provider or helm_of(cluster, self))
        written = Source(None, construct=call.at.place.construct, prefix=("objects",))
        with _references_in_files(cluster, call.at) as resolve:
            model = _model or new_objects(
                call.read(ObjectsProps), written, cluster._model, resolve, call.at
            )
        check_reaches(cluster.name, provider, call, what="the objects")
        call.finish()

        builder = Builder(self, provider)
        self.resources = builder.resources
        if not model.steps:
            return
        stack, facts = builder.record.stack, {} if _model else _facts(cluster)
        access = _access(builder, cluster, NAMESPACE)
        earlier: list[TerraformResource] = []
        for step, manifests in model.steps.items():
            # The first comes before every other release, so it cannot wait for one.
            own = [e for e in depends_on if step is not Step.FIRST or not isinstance(e, Release)]
            values = {"objects": with_tokens(stack, manifests, facts)}
            release = builder.add(
                Release,
                step.value,
                name=release_name(model.release.name, step),
                namespace=NAMESPACE,
                chart="",
                values=[builder.json(release_name("values", step), values)],
                # In the first, Helm waits until the API server serves the CRDs' kinds.
                wait=step in (Step.FIRST, Step.SERVICES),
                timeout=with_tokens(stack, model.release).timeout,
                depends_on=[*access, *earlier, *own],
                **RELEASE_SETTINGS,
            )
            release.chart = local_chart(stack, *_OBJECTS_CHART)
            order_resources(stack, cluster._model.name, _STAGES[step], [release])
            earlier = [release]


class _LoadBalancerChart(Chart):
    _STAGE = Stage.LOAD_BALANCER


class LoadBalancerController(Construct):
    """The AWS Load Balancer Controller: its role, that version's IAM policy, and its chart.

    It is installed after the cluster's pools and add-ons and before its charts and objects, so a
    destroy removes their Ingresses and Services while it still runs.

    Args:
        cluster: The cluster that the controller runs in. An existing cluster must have the add-on
            eks-pod-identity-agent, or an OIDC provider for `irsa`.
        provider: The aws provider: by default the cluster's, else the stack's.
        helm_provider: By default that of the cluster's Providers, else the stack's.
    """

    role: PodRole
    chart: Chart
    resources: dict[str, TerraformResource]
    """The raw resources, by Terraform address."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        cluster: Cluster,
        version: str,
        policy_file: str | os.PathLike[str] | None = None,
        values: Mapping[str, Any] | None = None,
        repository: str = REPOSITORY,
        irsa: bool = False,
        permissions_boundary: str | None = None,
        timeout: int = 600,
        tags: Mapping[str, str] | None = None,
        provider: TerraformProvider | None = None,
        helm_provider: TerraformProvider | None = None,
        _model: LoadBalancerModel | None = None,
    ) -> None:
        super().__init__(scope, id)
        call = Call(self, locals())
        call.require_types(cluster=Cluster, provider="aws", helm_provider="helm")
        provider = call.use_aws_provider(cluster)
        role, chart = _model or new_load_balancer(
            call.read(LoadBalancerProps), cluster._model, call.at
        )
        call.finish()

        facts = _facts(cluster)
        role = role._replace(inline_policies=with_facts(role.inline_policies, facts))
        self.role = from_model(PodRole, self, "role", role, cluster=cluster, provider=provider)
        facts = {**facts, ROLE_ARN_FACT: lambda: self.role.arn}
        chart = chart._replace(props=with_facts(chart.props, facts))
        self.chart = from_model(
            _LoadBalancerChart, self, "chart", chart, cluster=cluster, provider=helm_provider
        )
        self.resources = self.role.resources | self.chart.resources


def _access(builder: Builder, cluster: Cluster, namespace: str) -> list[ITerraformDependable]:
    """Add the check that Helm can get into the cluster. Returns it, and all that gives access."""
    access = cluster.dependencies if stack_of(cluster) is builder.record.stack else []
    check = add_access_check(
        builder, cluster=cluster.endpoint, namespace=namespace, depends_on=access
    )
    return [check, *access]


def _facts(cluster: Cluster) -> Facts:
    """What a construct can know from its cluster alone. The account's facts are in the ARN."""

    def in_arn(index: int) -> Any:
        return Token.as_string(Fn.element(Fn.split(":", cluster.arn), index))

    indexes = {"partition": 1, "region": 3, "account_id": 4}
    return {**facts_of(cluster, None), **{name: partial(in_arn, n) for name, n in indexes.items()}}


@contextmanager
def _references_in_files(cluster: Cluster, at: Argument) -> Iterator[Resolve]:
    """Outside a config file, the files that a construct reads can name the facts of its cluster."""
    references = References(Source({}))

    def resolve(document: Source) -> Any:
        data = references.resolve_file(document)
        for path, text in texts_in(data):
            if any(split_marker_name(each["name"])[0] == "tf" for each in VARIABLE.finditer(text)):
                summary, cause = "this reference cannot be used", "$tf is for a config file"
                remedy = "Give this part as data in Python, with the resource's attribute in it."
                at.add([INVALID_REFERENCE.at(document.locate(path), summary, cause, remedy)])
        return data

    yield resolve
    at.add([*references.findings, *references.missing_facts(Parts(cluster._model, None))])


def _vendored(builder: Builder, chart: LocalChart) -> str:
    """Add the chart's files to the stack, and return the Terraform expression of their folder."""
    copy = Path(tempfile.mkdtemp(prefix="chart-"))
    # CDKTF reads the folder when the app is synthesized.
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    for name, content in chart.files.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes(content)
    # `diff` does not render a chart. It knows one that makes pools by the folder's name.
    last_step = "chart-with-nodepools" if chart.makes_pools else "chart"
    return local_chart(builder.record.stack, f"{builder.prefix}-files", copy, last_step)
