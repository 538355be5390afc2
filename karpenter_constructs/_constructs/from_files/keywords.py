"""The config file's sections as types, taken from the signatures of the constructs."""

import dataclasses
import inspect
import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, reduce
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Union, get_args, get_origin, get_type_hints

from pydantic import Field
from typing_extensions import TypedDict

from karpenter_constructs._constructs.cluster import Cluster
from karpenter_constructs._constructs.infra import KarpenterInfra
from karpenter_constructs._constructs.network import ClusterNetwork
from karpenter_constructs._constructs.pools import ArgoCd, KarpenterNodePools
from karpenter_constructs._constructs.providers import Providers
from karpenter_constructs._constructs.release import KarpenterRelease
from karpenter_constructs._formats.cloudposse.inputs import NodePools
from karpenter_constructs._formats.cloudposse.labels import Context
from karpenter_constructs._formats.sak.inputs import Provisioners

_CLUSTER = ("name", "kubernetes_version")
_KARPENTER = ("cluster_name", "karpenter_version")
_ARGUMENT_DOC = re.compile(r"^    (\w+): (.*(?:\n {8}.*)*)", re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class Keywords:
    """The plain-data keywords of a constructor, less those that the top of the file gives."""

    title: str
    constructor: Callable[..., Any]
    without: Collection[str] = ()
    only: Collection[str] | None = None
    has_existing: bool = False
    """Whether the key `existing` chooses between this form and the section's other."""


# A section's forms: the one that makes the thing, then any that refers to one which exists.
SECTIONS = {
    "aws": [Keywords("Providers", Providers, ("region", "alias"))],
    "network": [
        Keywords("NewNetwork", ClusterNetwork, ("cluster_name",)),
        Keywords("ExistingNetwork", ClusterNetwork.existing, ("cluster_name",)),
    ],
    "cluster": [
        Keywords("NewCluster", Cluster, _CLUSTER, has_existing=True),
        Keywords("ExistingCluster", Cluster.existing, _CLUSTER, has_existing=True),
    ],
    "karpenter": [Keywords("KarpenterInfra", KarpenterInfra, _KARPENTER)],
    "release": [
        Keywords("NewRelease", KarpenterRelease, _KARPENTER, has_existing=True),
        Keywords("ExistingRelease", KarpenterNodePools, only=("node_role",), has_existing=True),
    ],
    "argocd": [Keywords("ArgoCd", ArgoCd)],
    "pool_release": [
        Keywords("PoolRelease", KarpenterNodePools, only=("name", "namespace", "timeout"))
    ],
}
POOL_MAPS = {"node_pools": NodePools, "provisioners": Provisioners, "context": Context}


@cache
def section_type(keywords: Keywords) -> Any:
    """A TypedDict, so that what pydantic returns is plain data that the construct takes."""
    constructor = keywords.constructor
    function = constructor.__init__ if isinstance(constructor, type) else constructor  # type: ignore[misc]
    hints = get_type_hints(constructor if dataclasses.is_dataclass(constructor) else function)
    docs = dict(_ARGUMENT_DOC.findall(inspect.getdoc(constructor) or ""))
    fields = {}
    for name, parameter in inspect.signature(function).parameters.items():
        is_wanted = name not in keywords.without and name in (keywords.only or (name,))
        if is_wanted and name in hints and name != "id" and (kind := _as_data(hints[name])):
            described = Annotated[kind, Field(description=" ".join(docs.get(name, "").split()))]  # type: ignore[valid-type]
            is_required = parameter.default is parameter.empty
            fields[name] = described if is_required else NotRequired[described]
    if keywords.has_existing:
        fields["existing"] = NotRequired[bool]
    return TypedDict(keywords.title, fields)  # type: ignore[operator]


def _as_data(kind: Any) -> Any:
    """The type as a file can hold it; None for a construct, a provider or a resource."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _union_as_data(arguments)
    if origin is Sequence:
        return list[item] if (item := _as_data(arguments[0])) else None  # type: ignore[valid-type]
    if origin is Mapping:
        return dict[str, item] if (item := _as_data(arguments[1])) else None  # type: ignore[valid-type]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        only_for_manifests = ("extra", "time_added")
        return section_type(Keywords(f"{kind.__name__}Keywords", kind, without=only_for_manifests))
    return kind if origin is Literal or kind in (str, int, bool, Any) else None


def _union_as_data(members: tuple[Any, ...]) -> Any:
    # "A dataclass, or any mapping" is a mapping of that dataclass's fields.
    has_record = any(map(dataclasses.is_dataclass, members))
    wanted = (m for m in members if not (has_record and get_origin(m) is Mapping))
    kinds = [kind for member in wanted if member is not NoneType and (kind := _as_data(member))]
    return reduce(operator.or_, kinds) if kinds else None
