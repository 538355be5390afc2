"""How the objects reach the cluster: the choices that go together, and the one that was made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from karpenter_constructs._constructs.access_check import add_access_check
from karpenter_constructs._constructs.arguments.forms import NAMESPACE, Form
from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import ITerraformDependable, TerraformProvider
from karpenter_constructs._constructs.neighbours import claim_name
from karpenter_constructs._constructs.pools import by_argocd, by_helm, by_kubernetes
from karpenter_constructs._constructs.pools.objects import ByKind, declare
from karpenter_constructs._model.argument_codes import (
    CONFLICTING_ARGUMENTS,
    INVALID_ARGUMENT,
    MISSING_ARGUMENT,
)
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.unknowns import is_token

Method = Literal["helm", "kubernetes", "argocd"]
DeletionPolicy = Literal["delete", "retain"]

TAKING_OVER = Code("delivery/taking-over")
NEEDS_LIVE_CRDS = Code("delivery/needs-live-crds")
NO_OBJECTS = Code("pools/none")

_RELEASE_NAME = Form(
    "a Helm release's name",
    r"[a-z0-9]([-a-z0-9]{0,51}[a-z0-9])?",
    "Use up to 53 lower-case letters, digits and hyphens.",
)


@dataclass(frozen=True, kw_only=True)
class Delivery:
    method: Method
    retain: bool
    take_over: bool
    argocd: by_argocd.ArgoCd | None
    name: str | None
    namespace: str
    timeout: int
    provider: TerraformProvider | None
    depends_on: Sequence[ITerraformDependable]
    follows_release: bool
    """Whether the same stack installs the CRDs."""
    access_checked: bool
    """Whether a release of this stack checks the access of the same helm provider."""
    cluster_endpoint: str | None

    @property
    def annotations(self) -> Mapping[str, str]:
        # Uninstalling a release whose take-over failed would delete all that it had claimed.
        if self.method == "helm" and (self.retain or self.take_over):
            return by_helm.KEEP
        return by_argocd.KEEP if self.method == "argocd" and self.retain else {}

    def release_name(self, builder: Builder) -> str:
        return self.name or by_helm.default_name(builder.prefix)


def check_delivery(faults: Faults, builder: Builder, how: Delivery) -> None:
    if not is_token(how.timeout) and (type(how.timeout) is not int or how.timeout < 1):
        summary, remedy = "timeout is not a number of seconds", "Write one such as 1800."
        faults.add(INVALID_ARGUMENT, "timeout", summary, f"it is {how.timeout!r}", remedy)
    if how.method == "argocd" and not how.argocd:
        summary, remedy = "nothing says where the files go", "Give argocd a repository and a path."
        faults.add(MISSING_ARGUMENT, "argocd", summary, "delivery is argocd", remedy)
    if how.method != "argocd" and how.argocd:
        summary, remedy = "argocd would not be used", "Set delivery to argocd, or remove this."
        faults.add(CONFLICTING_ARGUMENTS, "argocd", summary, f"delivery is {how.method}", remedy)
    if how.provider and (kind := how.provider.terraform_resource_type) != how.method:
        summary, cause = f"delivery by {how.method} cannot use this provider", f"it is {kind}"
        faults.add(CONFLICTING_ARGUMENTS, "provider", summary, cause, "Leave it out, or change it.")
    if how.method == "helm":
        _check_helm(faults, builder, how)
    elif how.method == "kubernetes":
        _check_kubernetes(faults, how)


def _check_helm(faults: Faults, builder: Builder, how: Delivery) -> None:
    _RELEASE_NAME.check_given(faults, "name", how.name)
    NAMESPACE.check(faults, "namespace", how.namespace)
    alias = how.provider.alias if how.provider else None
    release = (alias, "helm", how.namespace, how.release_name(builder))
    claim_name(faults, builder, "name", release, "Give this release another name.")
    if how.take_over and not how.retain:
        faults.add(
            TAKING_OVER,
            "take_over",
            "pools are retained while take_over is on",
            "neither a destroy nor removing a pool deletes one",
            "Turn it off once an apply has succeeded.",
        )


def _check_kubernetes(faults: Faults, how: Delivery) -> None:
    if how.retain:
        faults.add(
            CONFLICTING_ARGUMENTS,
            "deletion_policy",
            "delivery by kubernetes cannot retain objects",
            "Terraform deletes a kubernetes_manifest that leaves the configuration",
            "Leave it at delete, and let objects go with `terraform state rm`.",
        )
    if how.take_over:
        faults.add(
            TAKING_OVER,
            "take_over",
            "every object has to exist while take_over is on",
            "each is imported, and the plan fails for one that the cluster lacks",
            "Turn it off once an apply has succeeded, and add new objects then.",
        )
    if how.follows_release:
        faults.add(
            NEEDS_LIVE_CRDS,
            "delivery",
            "the plan fails until Karpenter's CRDs are in the cluster",
            "kubernetes_manifest reads them at plan time, and this stack is what installs them",
            "For a first apply use delivery by helm, or apply once with no pools.",
        )


def deliver(faults: Faults, builder: Builder, objects: ByKind, how: Delivery) -> None:
    """Raises for the faults that show only once the objects are sound."""
    if how.argocd:
        by_argocd.check(faults, how.argocd, objects)
    elif how.method == "helm":
        by_helm.check_size(faults, objects)
    elif how.take_over:
        by_kubernetes.check_importable(faults, objects)
    if not objects:
        cause = "an apply deletes any that it had, and drains their nodes"
        remedy = "Give it node_pools, provisioners or manifests, unless that is what you mean."
        faults.add(NO_OBJECTS, "node_pools", "the construct has no pool or class", cause, remedy)
    faults.settle()

    local = declare(builder, objects)
    if how.argocd:
        by_argocd.deliver(builder, objects, local, how.argocd, how.depends_on)
    elif how.method == "kubernetes":
        by_kubernetes.deliver(
            builder,
            objects,
            local,
            take_over=how.take_over,
            timeout=how.timeout,
            provider=how.provider,
            depends_on=how.depends_on,
        )
    else:
        depends_on = list(how.depends_on)
        if not how.access_checked:
            check = add_access_check(
                builder,
                cluster=how.cluster_endpoint,
                namespace=how.namespace,
                provider=how.provider,
                depends_on=how.depends_on,
            )
            depends_on.append(check)
        by_helm.deliver(
            builder,
            local,
            name=how.release_name(builder),
            namespace=how.namespace,
            take_over=how.take_over,
            timeout=how.timeout,
            provider=how.provider,
            depends_on=depends_on,
        )
