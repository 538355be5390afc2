"""Files, folders and standard input, in any shape that we know, as v1 documents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from karpenter_constructs._formats import folders, manifests, text
from karpenter_constructs._formats.yaml_text import parse_yaml
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import ConfigurationError, Finding
from karpenter_constructs._model.releases.versions import Minor


@dataclass(kw_only=True)
class Inputs:
    """What the files hold."""

    documents: list[Document] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    karpenter_version: Minor | None = None
    kubernetes_version: Minor | None = None


def read_inputs(
    paths: Sequence[str],
    *,
    cluster_name: str | None = None,
    role: str | None = None,
    substitute: Mapping[str, str] | None = None,
) -> Inputs:
    """Read every path. What cannot be read becomes a finding; nothing is raised."""
    inputs = Inputs()
    for path in paths:
        is_folder = path != text.STANDARD_INPUT and Path(path).is_dir()
        for file in folders.files_in(path) if is_folder else [path]:
            try:
                if is_folder and not folders.may_be_karpenters(text.read_bytes(file)):
                    continue
                for source in parse_yaml(text.read_text(file), text.display_name(file)):
                    for found in manifests.karpenter_objects(source):
                        found = manifests.substituted(found, substitute or {})
                        inputs.documents.append(Document(found.data, found))
            except ConfigurationError as error:
                inputs.findings += error.findings
    return inputs
