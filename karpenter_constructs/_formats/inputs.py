"""Files, folders and standard input, in any shape that we know, as v1 documents."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from karpenter_constructs._formats import folders, manifests, shapes, syntax, text
from karpenter_constructs._formats.conversion import ClusterFacts
from karpenter_constructs._formats.shapes import Inputs, Reading
from karpenter_constructs._model.findings import ConfigurationError

__all__ = ["Inputs", "read_inputs"]


def read_inputs(
    paths: Sequence[str],
    *,
    cluster_name: str | None = None,
    role: str | None = None,
    substitute: Mapping[str, str] | None = None,
    facts: ClusterFacts | None = None,
) -> Inputs:
    """Read every path. What cannot be read becomes a finding; nothing is raised.

    Args:
        paths: Files, folders, and `-` for standard input.
        cluster_name: For the selectors of converted classes; by default a placeholder.
        role: For converted classes that name none; by default a placeholder.
        substitute: Values for the `${NAME}` placeholders of manifests.
        facts: In place of `cluster_name` and `role`. `ClusterFacts()` leaves the role and the
            selectors of older manifests out, for a construct to fill.
    """
    inputs = Inputs()
    facts = facts or ClusterFacts.by_discovery(cluster_name, role)
    reading = Reading(inputs=inputs, facts=facts, substitute=substitute or {})
    seen = set()
    for path in paths:
        is_folder = path != text.STANDARD_INPUT and text.is_folder(path)
        for file in folders.files_in(path) if is_folder else [path]:
            if (identity := Path(file).absolute()) not in seen:
                seen.add(identity)
                _read_file(file, replace(reading, is_named=not is_folder))
    if any(manifests.is_older(document.body) for document in inputs.documents):
        from karpenter_constructs._formats.older.upgrade import upgrade

        documents, inputs.documents = inputs.documents, []
        inputs.extend(upgrade(documents, facts))
    return inputs


def _read_file(path: str, reading: Reading) -> None:
    try:
        if reading.is_named or folders.may_be_karpenters(path):
            shapes.read_file(text.read_text(path), text.display_name(path), reading)
    except ConfigurationError as error:
        is_template = error.findings[0].code == syntax.TEMPLATE.name
        if reading.is_named or not is_template:
            reading.inputs.findings += error.findings
