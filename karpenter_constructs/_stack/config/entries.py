"""The named entries of a config file: its pools and classes, its roles and its charts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from karpenter_constructs._arguments.reading import read_props
from karpenter_constructs._arguments.scope import REPORTED, Argument
from karpenter_constructs._checks.schema.kubelet import PASSED_ON, is_expression
from karpenter_constructs._documents.syntax import unknown_key
from karpenter_constructs._model.findings import CONFLICTING_ARGUMENTS, INVALID_ARGUMENT, FieldPath
from karpenter_constructs._model.objects.base import KubernetesObject
from karpenter_constructs._model.objects.node_class import EC2NodeClass, Kubelet
from karpenter_constructs._model.objects.node_pool import NodePool
from karpenter_constructs._model.objects.origin import KarpenterObject
from karpenter_constructs._model.releases.versions import NEWEST, Minor, parse_minor
from karpenter_constructs._model.wording import did_you_mean, nearest
from karpenter_constructs._stack.argument_checks import distinct_addresses, text_format
from karpenter_constructs._stack.charts import (
    ChartEntry,
    ChartModel,
    Resolve,
    check_after,
    new_chart,
)
from karpenter_constructs._stack.cluster.model import ClusterModel
from karpenter_constructs._stack.config.sections import Sections
from karpenter_constructs._stack.config.settings import Settings
from karpenter_constructs._stack.roles import PodRoleModel, PodRoleProps, new_pod_role

OBJECT_KEYS: dict[str, type[NodePool | EC2NodeClass]] = {"classes": EC2NodeClass, "pools": NodePool}


_is_key = text_format(
    "a name for an entry", r"[A-Za-z0-9][\w-]*", "Use letters, digits, hyphens and underscores."
)


def read_objects(
    settings: Settings, sections: Sections, typed: Mapping[FieldPath, KubernetesObject]
) -> dict[FieldPath, KubernetesObject]:
    """Each entry by its path, or in its place the object of that name that Python gave.

    The rules check their values, as they do a manifest's.
    """
    objects = dict(typed)
    release = parse_minor(settings.karpenter_version or "") or NEWEST
    for key, kind in OBJECT_KEYS.items():
        own = (each for path, each in typed.items() if path[0] == key)
        from_python = {each.name for each in own if isinstance(each, kind)}
        for name, given in (getattr(settings, key) or {}).items():
            if name not in from_python:
                at = sections.scope(key, {(): (key, name)})
                objects[key, name] = _read(kind, name, given or {}, release, at)
    return objects


def _read(
    kind: type[NodePool | EC2NodeClass],
    name: str,
    given: Mapping[str, Any],
    release: Minor,
    at: Argument,
) -> KarpenterObject:
    if "name" in given:
        remedy = "Remove it: the entry's key is the name."
        at.add([unknown_key(at["name"].place, "name", remedy)])
    given = {**given, "name": name}
    if passed_on := _without_argument(given.get("kubelet")):
        given["kubelet"] = {k: v for k, v in given["kubelet"].items() if k not in passed_on}
    read: KarpenterObject = read_props(
        kind, given, at, takes_tokens=True, takes_any_choice=release > NEWEST
    )
    if passed_on and isinstance(read, EC2NodeClass) and isinstance(read.kubelet, Kubelet):
        read = replace(read, kubelet=vars(read.kubelet) | passed_on)
    if not at.scope.has_errors:
        return read
    # Only its name is known, so that no rule adds to the errors that it has.
    unknown = {"apiVersion": read.to_manifest()["apiVersion"], "spec": REPORTED}
    return kind.from_manifest({**unknown, "kind": kind.__name__, "metadata": {"name": name}})


def _without_argument(kubelet: object) -> dict[str, Any]:
    """The kubelet fields that Karpenter 1.15 takes and `Kubelet` has no argument for.

    The schema checks them.
    """
    return {
        key: value
        for key, value in (kubelet.items() if isinstance(kubelet, Mapping) else ())
        if nearest(str(key), PASSED_ON, cutoff=1) or (key == "max_pods" and is_expression(value))
    }


def read_roles(sections: Sections, cluster: ClusterModel) -> dict[str, PodRoleModel]:
    roles = {
        key: new_pod_role(read_props(PodRoleProps, given, at), cluster, at)
        for key, given, at in sections.entries("roles", PodRoleProps)
    }
    _check_keys(roles, sections.scope("roles"))
    return roles


def read_charts(
    sections: Sections, cluster: ClusterModel, resolve: Resolve
) -> dict[str, ChartModel]:
    """Read the charts, each after the charts that it waits for."""
    charts, places = {}, {}
    for key, given, at in sections.entries("charts", ChartEntry):
        entry = read_props(ChartEntry, given, at)
        charts[key] = new_chart(entry, key, cluster, at, resolve)._replace(after=entry.after)
        places[key] = at
    _check_keys(charts, sections.scope("charts"))
    for key, chart in charts.items():
        charts[key] = chart._replace(after=_known(chart.after, charts, places[key]["after"]))
        # A chart that could not be read whole may have meant before_pools.
        read = (each for each in charts[key].after if not places[each].is_refused)
        check_after(chart.props, {each: charts[each].props for each in read}, places[key]["after"])
    try:
        order = TopologicalSorter({key: chart.after for key, chart in charts.items()})
        return {key: charts[key] for key in order.static_order()}
    except CycleError as error:
        cycle = error.args[1][::-1]
        summary, cause = "a chart waits for itself", " comes after ".join(cycle)
        places[cycle[0]]["after"].report(CONFLICTING_ARGUMENTS, summary, cause, "Remove one.")
        return charts


def _check_keys(keys: Iterable[str], at: Argument) -> None:
    for key in keys:
        _is_key(at[key], key)
    distinct_addresses(at, keys)


def _known(after: Iterable[str], charts: dict[str, ChartModel], at: Argument) -> list[str]:
    for index, key in enumerate(after):
        if key not in charts:
            summary, cause = f"there is no chart {key}", "after takes the keys under charts"
            remedy = did_you_mean(key, charts) or "Remove it."
            at[index].report(INVALID_ARGUMENT, summary, cause, remedy)
    return [key for key in after if key in charts]
