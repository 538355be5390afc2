"""What an input says that a cluster holds: Karpenter's objects, and the stack around them."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Finding, Place
from karpenter_constructs._model.plain_data import field_at
from karpenter_constructs._model.unknowns import KNOWN_AFTER_APPLY, SENSITIVE

# What delivers an object. A Helm release is followed by its namespace and name.
HELM_RELEASE = "the Helm release"
ARGO_CD = "Argo CD"
KUBERNETES_MANIFEST = "its kubernetes_manifest"
KUBECTL_MANIFEST = "its kubectl_manifest"
KUSTOMIZATION = "its kustomization"

# With these, Helm and Argo CD leave an object in the cluster.
HELM_KEEP, ARGO_CD_KEEP = "helm.sh/resource-policy", "argocd.argoproj.io/sync-options"
RETAINING_ANNOTATIONS = (HELM_KEEP, ARGO_CD_KEEP)

POOL_CHART = "karpenter-node-pools"
# The end of the name of a construct's marker resource, which has an instance for each pool.
MARKER_NAME = "nodes"


def unicode_normalized(text: str) -> str:
    """Terraform joins each letter with its accents, and Karpenter hashes the result."""
    return unicodedata.normalize("NFC", text)


def helm_release(namespace: object, name: object) -> str:
    return f"{HELM_RELEASE} {namespace}/{name}"


@dataclass(frozen=True, slots=True)
class Setting:
    """A value of the stack, and where it was set."""

    value: Any
    place: Place


Settings = Mapping[str, Setting]

InputForm = Literal["config file", "Terraform JSON", "Terraform source", "plan", "state"]
ResourceKind = Literal[
    "cluster",
    "VPC",
    "subnet",
    "security group",
    "role",
    "instance profile",
    "access entry",
    "tag",
    "node group",
    "CRD release",
]
Fate = Literal["destroyed", "replaced", "replaced by creating first", "forgotten"]


@dataclass(frozen=True, kw_only=True)
class StackResource:
    """A Terraform resource that nodes run on or depend on."""

    kind: ResourceKind
    place: Place
    id: Any = None
    name: Any = None
    """For a role's access entry, the role's name."""
    tags: Any = None
    fixed: Settings = field(default_factory=dict)
    """The attributes that Terraform can change only by replacing the resource."""
    rolling: Settings = field(default_factory=dict)
    """A node group's attributes that EKS changes by replacing its nodes."""
    unproven: Settings = field(default_factory=dict)
    """The inputs that a module makes a node group from, which may or may not reach its nodes."""
    ignored: frozenset[str] = frozenset()
    """The attributes under `ignore_changes`."""
    fate: Fate | None = None
    """What a plan does to it."""
    creates_first: bool = False
    """Whether a replacement is made before this one is destroyed."""
    runs_controller: bool = False


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    """What bears on nodes besides their pool and class. None: the input does not say."""

    form: InputForm | None = None
    kubernetes_version: Setting | None = None
    karpenter_version: Setting | None = None
    unusable_release: Setting | None = None
    """In place of `karpenter_version`: a range of versions, or one that is older than we know."""
    resources: Mapping[str, StackResource] = field(default_factory=dict)
    """By Terraform address."""
    unproven: Settings = field(default_factory=dict)
    """Settings of which we cannot tell what a change does to nodes."""
    definitions: Mapping[str, Settings] = field(default_factory=dict)
    """What decides each unknown value, by its expression or address, such as `var.team`."""
    moves: Mapping[str, str | None] = field(default_factory=dict)
    """The new address of each `moved` block, and None for each `removed` one that keeps it."""
    traced_blocks: Collection[str] = ()
    """The address of every block in the modules that `definitions` come from."""
    newest_aliases: Collection[str] = ()
    """The AMI aliases with a version that a plan shows to be the newest."""
    ignored_codes: tuple[str, ...] = ()

    @property
    def clusters(self) -> list[StackResource]:
        return [each for each in self.resources.values() if each.kind == "cluster"]

    def address_now(self, address: str) -> str | None:
        """Where an address of an earlier configuration is in this one."""
        for _ in self.moves:
            starts = (old for old in self.moves if f"{address}.".startswith((f"{old}.", f"{old}[")))
            if (old := next(starts, None)) is None:
                break
            if (new := self.moves[old]) is None:
                return None
            address = new + address.removeprefix(old)
        return address


@dataclass(frozen=True, slots=True)
class DeployedObject:
    """A Karpenter object, and how it gets to the cluster."""

    document: Document
    owner: str | None = None  # what delivers it, and deletes it if it leaves
    address: str | None = None  # of the resource that applies it, in Terraform source
    file: str | None = None  # from the top of the folder that it was found in
    unproven: Settings = field(default_factory=dict)  # what may change it in ways that we miss
    delete_pools: Collection[str] | None = None  # of its release, if our pool chart delivers it
    is_stray: bool = False  # in a folder whose config files and resources do not deploy it
    is_remade_on_edit: bool = False  # its resource deletes it, and makes it again
    clear_spec: Any = field(default=None, repr=False)  # if the document hides sensitive values
    may_have_extra: bool = False  # fields that were passed as `extra`, which no schema knows
    is_destroyed: bool = False  # by the plan, even if the plan then creates it again
    is_forgotten: bool = False  # the plan stops managing it, and leaves it in the cluster
    is_live: bool = False  # from a dump of the cluster
    hash_version: str | None = None  # as Karpenter annotated a live class

    @property
    def is_shown(self) -> bool:
        """False if the whole spec is sensitive, or unknown until apply."""
        return self.document.body.get("spec") not in (SENSITIVE, KNOWN_AFTER_APPLY)

    @property
    def spec(self) -> Any:
        """For comparing only: it may hold sensitive values."""
        return self.document.body.get("spec") if self.clear_spec is None else self.clear_spec

    @property
    def class_name(self) -> str:
        """The name of a pool's class."""
        return str(field_at(self.spec, "template", "spec", "nodeClassRef", "name"))

    def with_body(self, body: dict[str, Any]) -> Self:
        return replace(self, document=Document(body, self.document.origin))

    def with_spec(self, spec: Any) -> Self:
        """The object with this spec in its document, and with none hidden."""
        return replace(self.with_body({**self.document.body, "spec": spec}), clear_spec=None)


@dataclass
class ClusterContents:
    """`not_shown` reports the objects whose spec is sensitive, or known only after apply."""

    objects: list[DeployedObject] = field(default_factory=list)
    cluster: ClusterSettings = field(default_factory=ClusterSettings)
    findings: list[Finding] = field(default_factory=list)
    not_shown: list[Finding] = field(default_factory=list)
