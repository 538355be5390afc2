"""Files, folders and standard input, in any shape that we know, as v1 documents."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from karpenter_constructs._formats import folders, manifests, maps, readers, syntax, text
from karpenter_constructs._formats.conversion import ClusterFacts
from karpenter_constructs._formats.defaults import defaults_from, with_defaults
from karpenter_constructs._formats.readers import Inputs, Reading
from karpenter_constructs._formats.source import Source
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, ConfigurationError, Finding
from karpenter_constructs._model.releases.versions import parse_minor
from karpenter_constructs._model.unknowns import variable

if TYPE_CHECKING:
    from karpenter_constructs._formats.config import Config

__all__ = ["Inputs", "read_for_deploying", "read_inputs"]

SEVERAL_CONFIGS = Code("config/several")


def read_inputs(
    paths: Sequence[str],
    *,
    cluster_name: str | None = None,
    role: str | None = None,
    substitute: Mapping[str, str] | None = None,
) -> Inputs:
    """Read every path. What cannot be read becomes a finding; nothing is raised.

    Args:
        paths: Files, folders, and `-` for standard input.
        cluster_name: For the selectors of converted classes; by default a placeholder.
        role: For converted classes that name none; by default a placeholder.
        substitute: Values for the `${NAME}` placeholders of manifests.
    """
    facts = ClusterFacts.by_discovery(cluster_name, role)
    by_file = _read_files(paths, Reading(facts=facts, substitute=substitute or {}))
    configs = [config for each in by_file.values() for config in each.configs]
    if configs:
        # What it lists may be among the paths too, and counts once, as the config file has it.
        by_file |= _read_pools_of(configs[0], role)
    inputs = _joined(by_file, facts)
    if configs:
        inputs.findings += _other_clusters(configs + inputs.configs, configs[0].source.file)
        inputs.configs, settings = configs[:1], configs[0].settings
        inputs.kubernetes_version = parse_minor(settings.kubernetes_version or "")
    return inputs


def read_for_deploying(
    given: Sequence[str | Source],
    facts: ClusterFacts,
    substitute: Mapping[str, str],
    *,
    by_argocd: bool = False,
) -> Inputs:
    """Paths and manifests for a construct. What the inputs look up stays a Terraform variable."""
    reading = Reading(facts=facts, substitute=substitute, is_deployed=True, by_argocd=by_argocd)
    by_file = _read_files([each for each in given if isinstance(each, str)], reading)
    filled_in = [manifests.substituted(s, substitute) for s in given if isinstance(s, Source)]
    by_file[None] = Inputs(documents=[Document(each.data, each) for each in filled_in])
    inputs = _joined(by_file, facts)
    inputs.findings += _other_clusters(inputs.configs, None)
    return inputs


def _read_files(paths: Sequence[str], reading: Reading) -> dict[Path | None, Inputs]:
    by_file: dict[Path | None, Inputs] = {}
    for path in paths:
        is_folder = path != text.STANDARD_INPUT and text.is_folder(path)
        for file in folders.files_in(path) if is_folder else [path]:
            if (identity := Path(os.path.normpath(Path(file).absolute()))) not in by_file:
                by_file[identity] = Inputs()
                _read_file(file, replace(reading, inputs=by_file[identity], is_named=not is_folder))
    return by_file


def _read_file(path: str, reading: Reading) -> None:
    try:
        if reading.is_named or folders.may_be_karpenters(path):
            readers.read_file(text.read_text(path), text.display_name(path), reading)
    except ConfigurationError as error:
        is_template = error.findings[0].code == syntax.TEMPLATE.name
        if reading.is_named or not is_template:
            reading.inputs.findings += error.findings


def _joined(by_file: Mapping[Path | None, Inputs], facts: ClusterFacts) -> Inputs:
    inputs = Inputs()
    for each in by_file.values():
        inputs.extend(each)
        inputs.configs += each.configs
        inputs.variables += each.variables
        inputs.others.extend(each.others)
        inputs.live += each.live
    if any(manifests.is_older(document.body) for document in inputs.documents):
        from karpenter_constructs._formats.older.upgrade import upgrade

        documents, inputs.documents = inputs.documents, []
        inputs.extend(upgrade(documents, facts))
    return inputs


def _read_pools_of(config: "Config", role: str | None) -> dict[Path | None, Inputs]:
    """With stand-ins for what the constructs would fill in."""
    settings = config.settings
    facts = ClusterFacts.by_discovery(settings.name, role or variable("karpenter_node_role"))
    reading = Reading(
        facts=facts,
        substitute=settings.substitute,
        is_deployed=True,
        by_argocd=settings.delivery == "argocd",
    )
    by_file = _read_files(config.manifest_paths, reading)
    for each in by_file.values():
        each.documents = [with_defaults(doc, defaults_from(facts)) for doc in each.documents]
    own = by_file[None] = Inputs()
    if pools := config.pool_map("node_pools"):
        context = config.source.child("context")
        own.extend(maps.convert_cloud_posse(pools, context, settings.tags, facts))
    if provisioners := config.pool_map("provisioners"):
        own.extend(maps.convert_sak(provisioners, facts))
    return by_file


def _other_clusters(configs: list["Config"], own_file: str | None) -> list[Finding]:
    return [
        SEVERAL_CONFIGS.at(
            config.source.place(),
            "this config file is not read",
            "it describes a cluster of its own, and these files are one cluster's set",
            "Give each config file in a call of its own, and list only pools under manifests.",
        )
        for file, config in {config.source.file: config for config in configs}.items()
        if file != own_file
    ]
