"""The arguments and the model of Chart."""

import gzip
import os
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from karpenter_constructs._arguments.reading import Known, PassedOn, report_missing
from karpenter_constructs._arguments.scope import REPORTED, Argument
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.text import UNREADABLE, is_folder
from karpenter_constructs._inputs.extends import path_from
from karpenter_constructs._inputs.folders import files_in
from karpenter_constructs._model.drift import on_nodes
from karpenter_constructs._model.findings import CONFLICTING_ARGUMENTS, INVALID_ARGUMENT, Code
from karpenter_constructs._model.plain_data import deep_merge, value_at
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._stack.argument_checks import (
    HelmTimeout,
    Namespace,
    check_values,
    text_format,
)
from karpenter_constructs._stack.cluster.model import ClusterModel
from karpenter_constructs._stack.names import identifier, sha256_of
from karpenter_constructs._stack.pools.delivery import is_release_name
from karpenter_constructs._stack.roles import read_named_file
from karpenter_constructs._stack.rules.first_apply import check_chart

NEEDS_VALUE = Code("cluster/chart-needs-value")
INVALID_CHART = Code("objects/invalid-chart")
POOLS_IN_CHART = Code("objects/pools-in-chart")


is_repository = text_format(
    "a chart repository's address",
    r"[\w+-]+://\S+",
    "Write its URL, which starts with https:// or oci://, not the name that `helm repo add` gave.",
)
_is_chart = text_format(
    "a chart's name", r"\w[\w.-]*", "Write the name alone, and put all before it in repository."
)
is_pinned = text_format(
    "one exact version",
    r"v?\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?",
    "Write all three numbers, such as 1.2.3. With a range, any apply could upgrade the chart.",
)

LOAD_BALANCER_CHART = "aws-load-balancer-controller"
KARPENTER_OBJECT_IN_TEXT = re.compile(
    r"karpenter\.(?:sh|k8s\.aws)/v\d|kind\W{1,8}(?:NodePool|EC2NodeClass|NodeOverlay)\b"
)

_OF_A_REPOSITORY = ("repository", "chart", "version")
_MOST_BYTES = 20 * 2**20
_NEVER_VENDORED = ("*.tfstate", "*.tfstate.*", ".DS_Store")

Resolve = Callable[[Source], Any]
"""Gives the data of a file, with a marker for each reference to the stack or to a variable."""


@on_nodes(
    may_replace="repository chart version path namespace name values values_files",
    none="before_pools wait timeout",
)
@dataclass(frozen=True, kw_only=True)
class ChartProps:
    """A Helm release, ordered with the roles and the pools."""

    repository: Annotated[str, is_repository] | None = None
    """The URL of the chart's repository or OCI registry."""
    chart: Annotated[str, _is_chart] | None = None
    """The chart's name in its repository."""
    version: Annotated[str, is_pinned] | None = None
    """The chart's exact version, such as 1.2.3."""
    path: Known[str] | os.PathLike[str] | None = None
    """A local chart's folder, in place of `repository`, `chart` and `version`. It is vendored, and
    any edit of it upgrades the release. The path is from the config file; in Python, from the
    working directory."""
    namespace: Namespace = "kube-system"
    """The release's namespace. It is made if it is missing, and stays when the release goes."""
    name: Annotated[str, is_release_name] | None = None
    """The release's name. By default its key in the config file, or the construct's id."""
    values: Mapping[str, Any] | None = None
    """The chart's values."""
    values_files: Known[Sequence[Known[str] | os.PathLike[str]]] = ()
    """Files of values, which may refer to the stack. Later ones win, and `values` wins over all."""
    before_pools: bool = False
    """Install the chart before the pools and remove it after them. Use this for what nodes need in
    order to become ready; the chart's pods cannot wait for Karpenter's nodes. By default a chart is
    installed after the pools."""
    wait: PassedOn[bool] = True
    """Whether an apply waits until the release's pods are ready."""
    timeout: HelmTimeout = 600
    """How many seconds Helm may take, which includes launching nodes for the pods."""


@on_nodes(none="after")
@dataclass(frozen=True, kw_only=True)
class ChartEntry(ChartProps):
    """A Helm release, ordered with the roles and the pools."""

    after: Sequence[Known[str]] = ()
    """The keys of other charts, which are installed before this one and removed after it."""


class LocalChart(NamedTuple):
    files: dict[str, bytes]
    """The files that Helm would load, by their paths in the chart's folder."""
    digest: str
    makes_pools: bool
    """Whether any of the files may hold one of Karpenter's objects."""


class ChartModel(NamedTuple):
    props: ChartProps
    """The arguments, with the release's name filled in and `values_files` merged into `values`."""
    local: LocalChart | None = None
    after: Sequence[str] = ()
    """In a config file, the keys of the charts that it waits for."""


def new_chart(
    props: ChartProps,
    id: str,
    cluster: ClusterModel,
    at: Argument,
    resolve: Resolve = lambda source: source.data,
) -> ChartModel:
    if props.name is None:
        props = replace(props, name=identifier(id).replace("_", "-"))
        is_release_name(at["name"], props.name)
    if props.name and props.namespace != REPORTED:
        at["name"].claim(("helm", props.namespace), props.name, "Give this release another name.")
    _check_origin(props, at)
    check_values(at["values"], props.values or {})
    if props.values_files:
        props = replace(props, values=_merged_values(props, resolve, at))
    if props.wait is True:
        check_chart(props.values or {}, cluster, at, before_pools=props.before_pools)
    _check_vpc_id(props, cluster, at)
    if props.path is None or props.path == REPORTED:
        return ChartModel(props)
    folder = path_from(at["path"].place, os.fspath(props.path))
    return ChartModel(props, _read_folder(folder, at["path"]))


def _check_origin(props: ChartProps, at: Argument) -> None:
    for name in _OF_A_REPOSITORY:
        if props.path is not None and getattr(props, name) is not None:
            summary, cause = f"{name} would not be used", "the chart is the folder in path"
            at[name].report(CONFLICTING_ARGUMENTS, summary, cause, "Remove one of the two.")
        elif props.path is None and getattr(props, name) is None:
            cause = "a chart needs repository, chart and version, or the path of its folder"
            report_missing(at, name, cause)


def _merged_values(props: ChartProps, resolve: Resolve, at: Argument) -> dict[str, Any]:
    """Merge the values as Helm does: key by key, and a null stays to remove the chart's default."""
    merged: dict[str, Any] = {}
    for index, given in enumerate(props.values_files):
        entry = at["values_files"][index]
        path = path_from(entry.place, os.fspath(given))
        for document in () if given == REPORTED else read_named_file(path, entry) or ():
            in_file = at.in_document(document)
            if not isinstance(values := resolve(document), dict):
                summary, cause = "these are not a chart's values", "they are not a mapping"
                in_file.report(INVALID_ARGUMENT, summary, cause, "Write each value under its key.")
            elif check_values(in_file, values):
                merged = deep_merge(merged, values)
    if is_token(props.values):
        summary = "values cannot be merged with the files"
        cause = "the keys of values are not known until Terraform runs"
        at["values"].report(CONFLICTING_ARGUMENTS, summary, cause, "Write the mapping out.")
        return merged
    return deep_merge(merged, props.values or {})


def _read_folder(folder: str, at: Argument) -> LocalChart | None:
    """Read a local chart. If the folder cannot be used, report why and return None."""
    if not os.path.isfile(Path(folder, "Chart.yaml")):  # noqa: PTH113 - never raises
        cause = "it has no Chart.yaml" if is_folder(folder) else "there is no such folder"
        remedy = "Name the folder that holds Chart.yaml. Plain manifests go under objects."
        at.report(INVALID_CHART, f"{folder} is not a chart", cause, remedy)
        return None
    try:
        files = _chart_files(folder, at)
        texts = {
            name: gzip.decompress(content) if name.endswith(".tgz") else content
            for name, content in files.items()
        }
    except (OSError, EOFError, ValueError, zlib.error) as error:
        remedy = "Check its files and their permissions."
        at.report(UNREADABLE, f"{folder} cannot be read", str(error), remedy)
        return None
    _check_metadata(str(Path(folder, "Chart.yaml")), files, at)
    found = (n for n in texts if KARPENTER_OBJECT_IN_TEXT.search(texts[n].decode(errors="replace")))
    if with_pools := next(found, None):
        at.report(
            POOLS_IN_CHART,
            "this chart may make pools or classes, which are neither checked nor protected",
            f"{with_pools} names one of Karpenter's kinds, and only Helm can render it",
            "Move them to manifests.",
        )
    sums = [(name, sha256_of(content)) for name, content in files.items()]
    return LocalChart(files, sha256_of(ascii(sums).encode()), bool(with_pools))


def _chart_files(folder: str, at: Argument) -> dict[str, bytes]:
    from pathspec import GitIgnoreSpec

    listing = Path(folder, ".helmignore")
    lines = listing.read_text(encoding="utf-8-sig").splitlines() if listing.is_file() else []
    ignored = GitIgnoreSpec.from_lines([*_NEVER_VENDORED, *lines])
    files, size = {}, 0
    for found in files_in(folder):
        path = Path(found.path)
        if ignored.match_file(name := path.relative_to(folder).as_posix()):
            continue
        if found.problem:
            remedy = "Remove it, or list it in .helmignore."
            at.report(UNREADABLE, f"{path} cannot be read", found.problem, remedy)
        elif (size := size + path.stat().st_size) > _MOST_BYTES:
            cause = f"it has more than {_MOST_BYTES // 2**20} MiB"
            remedy = "List what is no part of the chart in .helmignore."
            at.report(INVALID_CHART, f"{folder} is too large for a chart", cause, remedy)
            break
        else:
            files[name] = path.read_bytes()
    return dict(sorted(files.items()))


def _check_metadata(file: str, files: Mapping[str, bytes], at: Argument) -> None:
    if (documents := read_named_file(file, at)) is None:
        return
    chart = documents[0] if documents else Source(None, file)
    flaws = [
        (key, f"it has no {key}", f"Add {key}.")
        for key in ("name", "version")
        if not chart.child(key).data
    ]
    if chart.child("type").data == "library":
        flaws.append(("type", "it is a library chart", "Name a chart that uses it."))
    if missing := _missing_dependencies(chart.child("dependencies").data, files):
        remedy = "Run `helm dependency build` in its folder, and keep charts/ with it."
        flaws.append(("dependencies", f"charts/ lacks its dependency {missing[0]}", remedy))
    summary = "Helm cannot install this chart"
    at.add(INVALID_CHART.at(chart.place(key), summary, *flaw) for key, *flaw in flaws)


def _missing_dependencies(dependencies: object, files: Mapping[str, bytes]) -> list[str]:
    """A dependency's folder may have any name, so its own Chart.yaml counts too."""
    present = " ".join(
        f"{name} {content.decode(errors='replace') if name.endswith('/Chart.yaml') else ''}"
        for name, content in files.items()
        if name.startswith("charts/")
    )
    entries = dependencies if isinstance(dependencies, list) else []
    return [name for each in entries if (name := str(value_at(each, "name"))) not in present]


def _check_vpc_id(props: ChartProps, cluster: ClusterModel, at: Argument) -> None:
    """Check that a chart which needs the VPC's id is given it.

    In a cluster that the stack makes, a hop limit of 1 keeps pods from the metadata service.
    """
    if props.chart != LOAD_BALANCER_CHART or not cluster.made:
        return
    values = props.values or {}
    if not (is_token(values) or any(map(values.get, ("vpcId", "vpcTags", "hostNetwork")))):
        at["values"].report(
            NEEDS_VALUE,
            "the load balancer controller crashes as it starts, and the apply times out",
            "it has no vpcId, and pods cannot ask the metadata service for it",
            "Set the value vpcId to {$stack: vpc_id}, or in Python to the network's vpc_id.",
        )


def check_after(props: ChartProps, others: Mapping[str, ChartProps], at: Argument) -> None:
    """Check a chart's order against `others`, the charts that it waits for, by id."""
    for id, other in others.items():
        if props.before_pools and not other.before_pools:
            summary = f"the chart cannot come both before the pools and after {id}"
            cause, remedy = f"{id} comes after the pools", "Set before_pools on both, or neither."
            at.report(CONFLICTING_ARGUMENTS, summary, cause, remedy)
