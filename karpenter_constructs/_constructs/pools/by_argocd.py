"""Deliver the objects as files in a GitOps checkout, with the Application that syncs them."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.expressions import literal
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.core import Fn, ITerraformDependable, TerraformLocal
from karpenter_constructs._constructs.pools.objects import ByKind, Manifest
from karpenter_constructs._constructs.raw import LocalFile
from karpenter_constructs._model.argument_codes import INVALID_ARGUMENT
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.unknowns import is_token

FILE_COLLISION = Code("delivery/file-collision")

KEEP = {"argocd.argoproj.io/sync-options": "Prune=false,Delete=false"}

_REQUIREMENT = {"source": "hashicorp/local", "version": ">= 2.2.3, < 3"}
_PERMISSIONS = {"file_permission": "0644", "directory_permission": "0755"}
_OBJECT_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")
# Each kind's resource, and the end of its files' names. Those of pools and classes are sak's.
_FILES = {
    "EC2NodeClass": ("ec2_node_class", "-template.yaml"),
    "NodeOverlay": ("node_overlay", "-overlay.yaml"),
    "NodePool": ("node_pool", ".yaml"),
}


@dataclass(frozen=True, kw_only=True)
class ArgoCd:
    """Where `delivery="argocd"` writes, and what the Application points at.

    Args:
        repository: The URL of the Git repository that Argo CD reads.
        path: The folder to write in: absolute, or from where Terraform runs.
        full_path: The same folder from the top of the repository. By default `path`.
        branch: The revision that Argo CD follows.
        project: The Argo CD project.
        namespace: The namespace that Argo CD runs in.
        application_name: The name of the Application, its file and the manifests' folder.
    """

    repository: str
    path: str
    full_path: str | None = None
    branch: str = "main"
    project: str = "default"
    namespace: str = "argocd"
    application_name: str = "provisioners"


def check(faults: Faults, argocd: ArgoCd, objects: ByKind) -> None:
    def refuse(field: str, cause: str, remedy: str) -> None:
        faults.add(INVALID_ARGUMENT, f"argocd.{field}", "Argo CD cannot use this", cause, remedy)

    for field in fields(argocd):
        if getattr(argocd, field.name) == "":
            refuse(field.name, "it is empty", "Give it a value, or leave it out.")
    name = argocd.application_name
    if name and not is_token(name) and not _OBJECT_NAME.fullmatch(name):
        refuse("application_name", f"it is {name!r}", "Use lower-case letters, digits and hyphens.")
    source = _source_path(argocd)
    if source.startswith(("/", "../")):
        cause = f"{source} is not a folder within a repository"
        refuse("full_path", cause, "Give full_path, from the top of the repository.")
    files = Counter(name + _FILES[kind][1] for kind, named in objects.items() for name in named)
    for file in (file for file, count in files.items() if count > 1):
        cause = "a pool is named like another object with -template or -overlay added"
        faults.add(
            FILE_COLLISION, "node_pools", f"two objects would be {file}", cause, "Rename one."
        )


def deliver(
    builder: Builder,
    objects: ByKind,
    local: TerraformLocal,
    argocd: ArgoCd,
    depends_on: Sequence[ITerraformDependable],
) -> None:
    builder.record.unconfigured_providers["local"] = _REQUIREMENT
    base = posixpath.join(argocd.path, argocd.application_name)
    for kind in objects:
        name, ending = _FILES[kind]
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


def _source_path(argocd: ArgoCd) -> str:
    folder = argocd.full_path or argocd.path
    return posixpath.normpath(posixpath.join(folder, argocd.application_name))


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
                "path": _source_path(argocd),
            },
            "destination": {"server": "https://kubernetes.default.svc"},
            "syncPolicy": {"automated": {"prune": True, "selfHeal": True}},
        },
    }
