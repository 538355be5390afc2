"""The three ways that objects reach the cluster: Helm, `kubernetes_manifest` and Argo CD."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.expressions import literal
from karpenter_constructs._constructs.framework.core import (
    Fn,
    ITerraformDependable,
    TerraformLocal,
    TerraformProvider,
    Token,
)
from karpenter_constructs._constructs.framework.helm import Release
from karpenter_constructs._constructs.framework.raw import KubernetesManifest, LocalFile
from karpenter_constructs._constructs.guards import GuardedSet, guard_pools
from karpenter_constructs._constructs.helm_releases import RELEASE_SETTINGS, local_chart
from karpenter_constructs._constructs.neighbours import expression_of
from karpenter_constructs._constructs.providers import KUBERNETES_REQUIREMENT
from karpenter_constructs._model.cluster_contents import POOL_CHART
from karpenter_constructs._model.plain_data import deep_merge
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._stack.pools.delivery import (
    FILE_ENDINGS,
    ByKind,
    Manifest,
    source_path,
)
from karpenter_constructs._stack.pools.leaving import TAKE_OVER, is_retained, plain_name
from karpenter_constructs._stack.pools.props import ArgoCd, PoolsProps

_RESOURCE_NAMES = {
    "EC2NodeClass": "ec2_node_class",
    "NodeOverlay": "node_overlay",
    "NodePool": "node_pool",
}

_CHART = Path(__file__).with_name("helm_charts") / "pools"

_LOCAL_REQUIREMENT = {"source": "hashicorp/local", "version": ">= 2.2.3, < 3"}
_PERMISSIONS = {"file_permission": "0644", "directory_permission": "0755"}


def declare(builder: Builder, objects: ByKind) -> TerraformLocal:
    selectors = _SelectorsById(builder)
    classes = {
        name: selectors.expand(body) for name, body in objects.get("EC2NodeClass", {}).items()
    }
    local = builder.local("objects", {**objects, "EC2NodeClass": classes} if classes else objects)
    builder.record.manifest_locals.append(local.friendly_unique_id)
    return local


class _SelectorsById:
    """Turns `[{"id": <a list that only Terraform knows>}]` into a term for each id."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._terms: dict[str, str] = {}

    def expand(self, node_class: Manifest) -> Manifest:
        spec, expanded = node_class.get("spec"), {}
        for field, terms in spec.items() if isinstance(spec, dict) else ():
            match terms:
                case [{"id": list() as ids}] if is_token(ids):
                    expanded[field] = self._for_each(ids)
        return deep_merge(node_class, {"spec": expanded}) if expanded else node_class

    def _for_each(self, ids: list[str]) -> str:
        if ids[0] not in self._terms:
            source = Token.as_string(Token.as_any(ids))
            name = f"terms_{len(self._terms) + 1}"
            terms = self._builder.compute(name, f"[for id in {source} : {{ id = id }}]")
            self._terms[ids[0]] = terms.as_string
        return self._terms[ids[0]]


def guard(builder: Builder, objects: ByKind, props: PoolsProps) -> None:
    """Put what the builder has delivered under the stack's pool guard."""
    stack = builder.record.stack

    def plain(text: str) -> str:
        return plain_name(expression_of(stack, text))

    key = [props.delivery, builder.prefix]
    if props.argocd:
        key.append(source_path(props.argocd))
    elif props.delivery == "helm":
        key.append(f"{props.namespace}/{props.name}")
    pools = {plain(name): pool for name, pool in objects.get("NodePool", {}).items()}
    guarded = GuardedSet(
        key=" ".join(map(plain, key)),
        pools=sorted(pools),
        deletable=sorted(name for name in pools if not is_retained(pools[name], props.delivery)),
        delete_pools=[plain(name) for name in props.delete_pools],
        sees_nodes=props.delivery == "helm",
        addresses=[at for at in builder.resources if not at.startswith("terraform_data.")],
    )
    guard_pools(stack, guarded)


def by_helm(
    builder: Builder,
    objects: TerraformLocal,
    props: PoolsProps,
    provider: TerraformProvider | None,
    depends_on: Sequence[ITerraformDependable],
) -> None:
    values = [Fn.jsonencode(objects.expression)]
    if props.take_over:
        values.append(TAKE_OVER)
    if props.delete_pools:
        values.append(builder.json("delete_pools", {"deletePools": props.delete_pools}))
    release = builder.add(
        Release,
        "",
        name=props.name or "",
        namespace=props.namespace,
        chart="",
        values=values,
        # Never `atomic` or `upgrade_install`: each can delete pools that hold running nodes.
        take_ownership=props.take_over or None,
        # An uninstall then ends only when the classes' finalizers say that every node is gone.
        wait=True,
        timeout=props.timeout,
        provider=provider,
        depends_on=list(depends_on) or None,
        **RELEASE_SETTINGS,
    )
    release.chart = local_chart(builder.record.stack, POOL_CHART, _CHART)


def by_kubernetes(
    builder: Builder,
    objects: ByKind,
    local: TerraformLocal,
    props: PoolsProps,
    provider: TerraformProvider | None,
    depends_on: Sequence[ITerraformDependable],
) -> None:
    builder.record.unconfigured_providers["kubernetes"] = KUBERNETES_REQUIREMENT
    existing: dict[str, str] = {}
    for kind, named in objects.items():
        # Pools go before their class, whose finalizer waits for their nodes.
        earlier = [*depends_on, *builder.resources.values()]
        resource = builder.add(
            KubernetesManifest, _RESOURCE_NAMES[kind], provider=provider, depends_on=earlier
        )
        resource.set(
            for_each=f"${{local.{local.friendly_unique_id}.{kind}}}",
            manifest="${each.value}",
            # An object that changes delivery keeps the field owners of the tool before.
            field_manager={"force_conflicts": True},
            timeouts={"delete": f"{props.timeout}s"},
        )
        address = builder.address(resource)
        existing |= {
            f'{address}["{name}"]': f"apiVersion={body['apiVersion']},kind={kind},name={name}"
            for name, body in named.items()
        }
    if props.take_over:
        builder.imported(existing)


def by_argocd(
    builder: Builder,
    objects: ByKind,
    local: TerraformLocal,
    argocd: ArgoCd,
    depends_on: Sequence[ITerraformDependable],
) -> None:
    builder.record.unconfigured_providers["local"] = _LOCAL_REQUIREMENT
    base = posixpath.join(argocd.path, argocd.application_name)
    for kind in objects:
        name, ending = _RESOURCE_NAMES[kind], FILE_ENDINGS[kind]
        builder.add(LocalFile, name, depends_on=depends_on).set(
            for_each=f"${{local.{local.friendly_unique_id}.{kind}}}",
            filename=f"{literal(base)}/${{each.key}}{ending}",
            content="${yamlencode(each.value)}",
            **_PERMISSIONS,
        )
    application = builder.local("application", _application(argocd))
    builder.add(LocalFile, "application", depends_on=depends_on).set(
        filename=literal(f"{base}.yaml"),
        content=Fn.yamlencode(application.expression),
        **_PERMISSIONS,
    )


def _application(argocd: ArgoCd) -> Manifest:
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": argocd.application_name, "namespace": argocd.namespace},
        "spec": {
            "project": argocd.project,
            "source": {
                "repoURL": argocd.repository,
                "targetRevision": argocd.branch,
                "path": source_path(argocd),
            },
            "destination": {"server": "https://kubernetes.default.svc"},
            "syncPolicy": {"automated": {"prune": True, "selfHeal": True}},
        },
    }
