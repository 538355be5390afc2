"""Pools and pods from paths, manifests as data and typed objects."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from typing import Any, TypeAlias, cast

from karpenter_constructs._checks.parsed import ParsedSet, Target
from karpenter_constructs._checks.versions import Versions, check_versions
from karpenter_constructs._explain.budgets import Week, zone_named, zone_remedy
from karpenter_constructs._explain.workloads import Workload, workloads_in
from karpenter_constructs._formats.inputs import Inputs, read_inputs
from karpenter_constructs._formats.manifests import karpenter_objects
from karpenter_constructs._formats.source import Source, copied
from karpenter_constructs._formats.text import display_name
from karpenter_constructs._formats.yaml_text import read_yaml
from karpenter_constructs._model.argument_codes import INVALID_ARGUMENT
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import (
    Code,
    ConfigurationError,
    FieldPath,
    Finding,
    Place,
    dotted,
    errors_in,
)
from karpenter_constructs._model.objects import EC2NodeClass, NodeOverlay, NodePool, documents_of
from karpenter_constructs._model.objects.origin import ArgumentOrigin

NO_POD = Code("pod/not-found")

PodSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
PoolSource: TypeAlias = PodSource | NodePool | EC2NodeClass | NodeOverlay

_CALL = "explain"
# KarpenterNodePools fills these in from its cluster, and they have no bearing on any answer.
_FROM_THE_CLUSTER = {
    "role": "node",
    "subnetSelectorTerms": [{"tags": {"karpenter.sh/discovery": "cluster"}}],
    "securityGroupSelectorTerms": [{"tags": {"karpenter.sh/discovery": "cluster"}}],
}


def read_sources(
    pools: PoolSource | Iterable[PoolSource],
    pod: PodSource | Iterable[PodSource] | None,
    karpenter_version: str | None,
) -> tuple[Inputs, ParsedSet, list[Workload]]:
    """Objects that the API server would accept, and the workloads. Errors are raised together."""
    inputs = _read_pools(list(_each(pools, "pools")))
    versions = _versions(inputs, karpenter_version)
    inputs.findings += versions.findings
    parsed = ParsedSet(inputs.documents, Target(versions.karpenter, versions.kubernetes))
    findings = [*inputs.findings, *(f for each in parsed.objects for f in each.schema_findings)]
    workloads: list[Workload] = []
    for source, path in _each(() if pod is None else pod, "pod"):
        try:
            workloads += _read_pods(source, path)
        except ConfigurationError as error:
            findings += error.findings
    if errors := errors_in(findings):
        raise ConfigurationError(errors)
    return inputs, parsed, workloads


def _versions(inputs: Inputs, karpenter: str | None) -> Versions:
    """Whether the two versions go together is for `check` to say."""
    place = Place()
    if karpenter is None and inputs.configs:
        karpenter = inputs.configs[0].settings.karpenter_version
        place = inputs.configs[0].source.place("karpenter_version")
    versions = check_versions(karpenter, karpenter_place=place)
    return versions._replace(kubernetes=inputs.kubernetes_version)


def read_week(day: object, time_zone: object) -> Week:
    if not isinstance(time_zone, str):
        raise _refused("time_zone", _of_type(time_zone), 'Give a name such as "Europe/Berlin".')
    if not isinstance(day, date | None):
        raise _refused("week", _of_type(day), "Give a datetime.date.")
    if day and not 1970 <= day.year < 3000:
        raise _refused("week", f"it is in the year {day.year}", "Give a day of 1970 to 2999.")
    if (zone := zone_named(time_zone)) is None:
        raise _refused("time_zone", f"{time_zone!r} is no time zone", zone_remedy(time_zone))
    return Week.around(day, zone)


def _each(given: object, argument: str) -> Iterator[tuple[object, FieldPath]]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping):
        yield from ((item, (argument, index)) for index, item in enumerate(given))
    else:
        yield given, (argument,)


def _read_pools(sources: list[tuple[object, FieldPath]]) -> Inputs:
    # Read in one go, since an older pool and its template may be in separate files.
    inputs = read_inputs([os.fspath(s) for s, _ in sources if isinstance(s, str | os.PathLike)])
    for source, path in sources:
        if isinstance(source, NodePool | EC2NodeClass | NodeOverlay):
            inputs.documents += _typed_documents(source, path)
        elif isinstance(source, Mapping):
            found = karpenter_objects(_as_source(source, path))
            inputs.documents += [Document(each.data, replace(each, prefix=path)) for each in found]
        elif not isinstance(source, str | os.PathLike):
            inputs.findings.append(_wrong(source, path, "a NodePool, a manifest or a path"))
    return inputs


def _typed_documents(
    source: NodePool | EC2NodeClass | NodeOverlay, path: FieldPath
) -> Iterator[Document]:
    for document in documents_of([source], construct=_CALL, extra=False):
        origin = cast(ArgumentOrigin, document.origin)
        body = document.body
        if document.kind == "EC2NodeClass" and isinstance(spec := body.get("spec", {}), dict):
            body = body | {"spec": _FROM_THE_CLUSTER | spec}
            if "instanceProfile" in spec and "role" not in spec:
                del body["spec"]["role"]
        # documents_of counts from its own list; the user's argument takes its place.
        yield Document(body, replace(origin, argument=(*path, *origin.argument[2:])))


def _read_pods(source: object, path: FieldPath) -> list[Workload]:
    if isinstance(source, Mapping):
        documents, place = [_as_source(source, path)], Place(construct=_CALL, path=dotted(path))
    elif isinstance(source, str | os.PathLike):
        file = os.fspath(source)
        documents, place = read_yaml(file), Place(file=display_name(file))
    else:
        raise ConfigurationError([_wrong(source, path, "a manifest or a path")])
    if workloads := workloads_in(documents):
        return workloads
    cause = "nothing in it holds a pod spec with containers"
    remedy = "Give a Pod, or a workload with a pod template, such as a Deployment."
    raise ConfigurationError([NO_POD.at(place, "there is no pod to place", cause, remedy)])


def _as_source(manifest: Mapping[str, Any], path: FieldPath) -> Source:
    return Source(copied(dict(manifest)), construct=_CALL, prefix=path)


def _wrong(source: object, path: FieldPath, wanted: str) -> Finding:
    return _argument_fault(dotted(path), _of_type(source), f"Give {wanted}, or a list of those.")


def _refused(argument: str, cause: str, remedy: str) -> ConfigurationError:
    return ConfigurationError([_argument_fault(argument, cause, remedy)])


def _argument_fault(path: str, cause: str, remedy: str) -> Finding:
    place = Place(construct=_CALL, path=path)
    return INVALID_ARGUMENT.at(place, "an argument cannot be read", cause, remedy)


def _of_type(given: object) -> str:
    return f"this is of type {type(given).__name__}"
