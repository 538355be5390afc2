"""Reads the arguments of `explain`: pools, workloads, the cluster around them, and options."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from karpenter_constructs._checks.parsed import (
    ParsedClass,
    ParsedObject,
    ParsedOverlay,
    ParsedPool,
    ParsedSet,
    Target,
)
from karpenter_constructs._documents import text
from karpenter_constructs._documents.manifests import objects_in
from karpenter_constructs._documents.source import Source, copied
from karpenter_constructs._documents.unread import LeftOut, bears_on_pods, unread_as_errors
from karpenter_constructs._documents.yaml_text import read_yaml
from karpenter_constructs._explain.answers import AddressUse
from karpenter_constructs._explain.budgets import Week
from karpenter_constructs._explain.cluster import ClusterSetup, ControllerSettings
from karpenter_constructs._explain.daemon_sets import addon_daemon_sets, addon_notes
from karpenter_constructs._explain.pods.reader import Workloads
from karpenter_constructs._explain.pods.templates import POD_SPECS, name_of
from karpenter_constructs._explain.pods.volumes import STORAGE_KINDS, Storage
from karpenter_constructs._explain.pods.workload import Workload
from karpenter_constructs._inputs.classify import Purpose, Syntax, classify
from karpenter_constructs._inputs.folders import Found, files_in
from karpenter_constructs._inputs.inputs import Inputs
from karpenter_constructs._model.catalogue import region_named
from karpenter_constructs._model.findings import (
    Code,
    ConfigurationError,
    FieldPath,
    Finding,
    Place,
    dotted,
    errors_in,
)
from karpenter_constructs._model.node_labels import REGION_PATTERN
from karpenter_constructs._model.objects.node_class import EC2NodeClass
from karpenter_constructs._model.objects.node_pool import NodeOverlay, NodePool
from karpenter_constructs._model.plain_data import refuse_endless
from karpenter_constructs._model.unknowns import is_token, is_unknown
from karpenter_constructs._model.wording import nearest, suggestion
from karpenter_constructs._stack.inputs import (
    argument_error,
    bad_argument,
    items_of,
    load_argument,
    type_of,
)
from karpenter_constructs._stack.pools.props import ManifestSource
from karpenter_constructs._stack.rules.addresses import addresses_by_pool, subnet_addresses

if TYPE_CHECKING:
    from karpenter_constructs._stack.config.model import StackModel

PodSource: TypeAlias = ManifestSource
PoolSource: TypeAlias = ManifestSource | NodePool | EC2NodeClass | NodeOverlay

CONFIG_HAS_ERRORS = Code("explain/config-has-errors")

_Parsed = TypeVar("_Parsed", bound=ParsedObject)


CALL = "explain"  # where a finding says that a manifest from Python was given
NO_POD = Code("pod/not-found")

_NOT_RENDERED = {
    "chart": "is not read. Give what helm template prints",
    "kustomization": "is not applied. Give what kustomize build prints",
}


@dataclass(frozen=True, kw_only=True)
class ExplainInputs:
    """The objects that could be read, and the errors of those that could not."""

    pools: list[ParsedPool]
    classes: list[ParsedClass]
    overlays: list[ParsedOverlay]
    setup: ClusterSetup
    addresses: AddressUse | None
    workloads: list[Workload]
    daemon_sets: list[Workload]  # of the workloads, the pools' files and the add-ons
    notes: list[str]
    warnings: list[Finding]
    errors: list[Finding]
    is_whole: bool  # False if a part of the input could not be read, or was replaced by a guess


def read_inputs(
    pools: PoolSource | Iterable[PoolSource],
    pod: PodSource | Iterable[PodSource] | None,
    karpenter_version: str | None,
    region: str | None,
) -> ExplainInputs:
    """Read the pools and the pods, and collect their errors.

    Raises:
        ConfigurationError: The version or the region is wrong, which would change every answer.
    """
    check_region(region)
    loaded = load_argument(pools, Place(construct=CALL, path="pools"), extra=False)
    inputs = loaded.one_cluster()
    # Only `check` reports that the two versions do not go together.
    versions = loaded.versions(karpenter_version, karpenter_place=Place(), checks_kubernetes=False)
    setup = _setup(loaded.stack)
    config_errors = errors_in(loaded.stack.findings) if loaded.stack else []
    if errors_in(versions.findings):
        raise ConfigurationError(errors_in([*inputs.findings, *versions.findings]))
    parsed = ParsedSet(inputs.documents, Target(versions.karpenter, versions.kubernetes))
    findings = [*inputs.findings, *versions.findings]
    findings += (finding for each in parsed.objects for finding in each.schema_findings)

    pods = PodFiles()
    for source, path in items_of(() if pod is None else pod, "pod"):
        pods.read(source, path)
    findings += pods.workloads.findings
    workloads = pods.workloads.read
    if any(workload.claims for workload in workloads):
        storage = Storage([*inputs.objects_of_kind(*STORAGE_KINDS), *pods.storage])
        workloads = list(map(storage.attach, workloads))

    background = _background_daemon_sets(inputs, setup, workloads)
    # A cluster has one DaemonSet of a name, however often the input repeats it.
    by_name = {(w.namespace, w.name): w for w in (*background.read, *workloads) if w.is_daemon_set}
    unlisted = [each for each in background.read if by_name[each.namespace, each.name] is each]
    errors = list(dict.fromkeys(errors_in(findings)))
    warnings = [each for each in (*inputs.findings, *versions.findings) if each not in errors]
    reported = {(each.code, each.file, each.line) for each in errors}
    unreported = [e for e in config_errors if (e.code, e.file, e.line) not in reported]
    if unreported:
        warnings.append(_config_warning(unreported))
    notes = [
        *_region_notes(setup.region, region),
        *pods.workloads.notes,
        *_namesake_notes(workloads),
        *addon_notes(setup.addons),
        *map(_uncounted_note, background.findings),
        *(f'DaemonSet "{w.name}": {doubt}' for w in unlisted for doubt in w.doubts),
    ]
    if setup.charts:
        notes.append(
            f"These charts are not rendered: {', '.join(setup.charts)}. To count their pods, give "
            "what helm template prints with --pod."
        )
    if parsed.pools and not pod and inputs.has_kind(*(POD_SPECS.keys() - {"DaemonSet"})):
        notes.append("The input has workloads. To place them, give their files with --pod.")
    if errors:
        notes.append("These answers leave out what could not be read, which may change them.")
    accepted_pools = _accepted(parsed.pools)
    return ExplainInputs(
        pools=accepted_pools,
        addresses=_addresses(loaded.stack, accepted_pools) if loaded.stack else None,
        classes=_accepted(parsed.classes),
        overlays=_accepted(parsed.overlays),
        setup=replace(setup, region=setup.region or region),
        workloads=workloads,
        daemon_sets=list(by_name.values()),
        notes=notes,
        warnings=warnings,
        errors=errors,
        is_whole=not (errors_in(unread_as_errors(findings)) or background.findings or unreported),
    )


def _setup(stack: "StackModel | None") -> ClusterSetup:
    if stack is None:
        return ClusterSetup(controller=ControllerSettings.read(None))
    region, network = stack.providers.region, stack.cluster.network
    zones = getattr(network.props, "chosen_zones", None) if network else None
    is_named = isinstance(zones, list) and not any(map(is_token, zones))
    return ClusterSetup(
        region=None if is_unknown(region) else region,
        zones=tuple(zones or ()) if is_named else (),
        zone_count=zones if type(zones) is int else ClusterSetup.zone_count,
        addons={name: addon.configuration or {} for name, addon in stack.cluster.addons.items()},
        charts=tuple(stack.charts),
        controller=ControllerSettings.read(stack.release.values if stack.release else None),
    )


def _addresses(stack: "StackModel", pools: Iterable[ParsedPool]) -> AddressUse:
    destination = stack.pools.destination
    needed = {pool.name: count for pool, count in addresses_by_pool(destination, pools).items()}
    return AddressUse(needed=needed, available=subnet_addresses(destination))


def _background_daemon_sets(
    inputs: Inputs, setup: ClusterSetup, workloads: Iterable[Workload]
) -> Workloads:
    """The DaemonSets of the pools' files and the add-ons, which take room but get no answer."""
    found = Workloads()
    found.add(inputs.objects_of_kind("DaemonSet"))
    # A rendered chart often lacks its namespace, so the name alone replaces an add-on's DaemonSet.
    given = {each.name for each in (*found.read, *workloads) if each.is_daemon_set}
    found.add([each for each in addon_daemon_sets(setup.addons) if name_of(each) not in given])
    return found


def _config_warning(errors: list[Finding]) -> Finding:
    first, others = errors[0], len(errors) - 1
    return CONFIG_HAS_ERRORS.at(
        Place(file=first.file, line=first.line),
        "the config has errors, so these answers may rest on a guess",
        first.summary + (f", and {others} more" if others else ""),
        "Run karpenter-constructs check on the config file, and fix them.",
    )


def _accepted(objects: list[_Parsed]) -> list[_Parsed]:
    return [each for each in objects if not errors_in(each.schema_findings)]


def _uncounted_note(finding: Finding) -> str:
    """A note for a DaemonSet that cannot be read. It is no error unless it was given as a pod."""
    where = f"{finding.file}:{finding.line}" if finding.file else finding.construct
    return f"{finding.summary}, and is not counted ({where}: {finding.path}: {finding.cause})."


def _namesake_notes(workloads: Iterable[Workload]) -> Iterator[str]:
    counts = Counter((w.kind, w.namespace, w.name) for w in workloads if not w.is_daemon_set)
    for (kind, _, name), count in counts.items():
        if count > 1:
            yield f'{kind} "{name}" is in the input {count} times, and each one is placed.'


def _region_notes(of_config: str | None, given: str | None) -> Iterator[str]:
    if of_config and given and of_config != given:
        yield f"The config file's region, {of_config}, counts in place of {given}."
    if (region := of_config or given) and not region_named(region):
        yield f"The zones and instance types of {region} are not known, so all are allowed."


def check_region(region: object) -> None:
    is_valid = isinstance(region, str) and re.fullmatch(REGION_PATTERN, region)
    if region is not None and not is_valid:
        cause = f"{region!r} is not a region"
        raise argument_error(CALL, "region", cause, "Give one such as eu-west-1.")


def read_week(day: object, time_zone: object) -> Week:
    if not isinstance(time_zone, str):
        remedy = 'Give a name such as "Europe/Berlin".'
        raise argument_error(CALL, "time_zone", type_of(time_zone), remedy)
    if not isinstance(day, date | None):
        raise argument_error(CALL, "week", type_of(day), "Give a datetime.date.")
    if day and not 1970 <= day.year < 3000:
        cause = f"it is in the year {day.year}"
        raise argument_error(CALL, "week", cause, "Give a day of 1970 to 2999.")
    try:
        zone = UTC if time_zone.upper() == "UTC" else ZoneInfo(time_zone)
    except (KeyError, OSError, ValueError):
        cause = f"{time_zone!r} is not a time zone"
        raise argument_error(CALL, "time_zone", cause, _zone_remedy(time_zone)) from None
    return Week.around(day, zone)


def _zone_remedy(name: str) -> str:
    """The remedy for a wrong time zone. It suggests only by city, as CEST and EST look alike."""
    by_city = {z.rpartition("/")[2]: z for z in sorted(available_timezones()) if "/" in z}
    city = nearest(name.rpartition("/")[2], by_city, cutoff=0.8)
    return suggestion(by_city[city]) if city else "Give a name such as Europe/Berlin."


class PodFiles:
    def __init__(self) -> None:
        self.workloads = Workloads()
        self.storage: list[Source] = []
        self._was_of_use: dict[Path, bool] = {}  # for each file that was read

    def read(self, source: object, path: FieldPath) -> None:
        place = Place(construct=CALL, path=dotted(path))
        if isinstance(source, Mapping):
            refuse_endless(source, place)
            is_of_use = self._add([Source(copied(source), construct=CALL)], path)
        elif isinstance(source, str | os.PathLike):
            given = os.fspath(source)
            place = Place(file=text.display_name(given))
            is_folder = given != text.STANDARD_INPUT and text.is_folder(given)
            files = files_in(given) if is_folder else [Found(given, is_named=True)]
            is_of_use = self._read_files(files)
        else:
            remedy = "Give a manifest or a path, or a list of those."
            self.workloads.findings.append(bad_argument(place, type_of(source), remedy))
            return
        if not is_of_use:
            cause = "nothing in it holds a pod spec with containers"
            remedy = "Give a Pod, or a workload with a pod template, such as a Deployment."
            finding = NO_POD.at(place, "there is no pod to place", cause, remedy)
            self.workloads.findings.append(finding)

    def _read_files(self, files: Iterable[Found]) -> bool:
        is_of_use, skipped = False, []
        for file in files:
            match classify(file, Purpose.PLACE):
                case Syntax():
                    is_of_use |= self._read_file(file)
                case LeftOut(folder, what):
                    skipped.append(f"The {what} {folder} {_NOT_RENDERED[what]}.")
                case Finding(cause=cause):
                    skipped.append(f"{file.path} is not read: {cause}.")
        self.workloads.notes += dict.fromkeys(skipped)
        return is_of_use

    def _read_file(self, file: Found) -> bool:
        identity = text.absolute_path(file.path)
        if identity not in self._was_of_use:
            try:
                is_parsed = file.is_named or bears_on_pods(text.peek(file.path))
                documents = read_yaml(file.path) if is_parsed else []
                # A chart's values may look like a pod, but name no kind.
                self._was_of_use[identity] = self._add(documents, needs_kind=not file.is_named)
            except ConfigurationError as error:
                self.workloads.findings += error.findings
                self._was_of_use[identity] = True
        return self._was_of_use[identity]

    def _add(
        self, documents: Iterable[Source], prefix: FieldPath = (), *, needs_kind: bool = False
    ) -> bool:
        """Whether the documents hold anything that bears on the answer."""
        found = (replace(each, prefix=prefix) for d in documents for each in objects_in(d))
        objects = [each for each in found if "kind" in each.data or not needs_kind]
        storage = [each for each in objects if each.data.get("kind") in STORAGE_KINDS]
        self.storage += storage
        before = len(self.workloads)
        self.workloads.add(objects)
        return bool(storage) or len(self.workloads) > before
