"""Lead from a construct's argument back to the line of the config file that gave it."""

from dataclasses import replace
from typing import Any

from karpenter_constructs._formats.source import Source
from karpenter_constructs._model.findings import FieldPath, Finding, dotted

# The section that holds each construct's keywords, by the construct's id.
_SECTIONS = {"providers": "aws", "pools": "pool_release"}
# Arguments that the file gives under another name, or in another section.
TOP_KEYS = {"cluster_name": "name"}
_MOVED = {"node_role": "release"}


def in_config(finding: Finding, source: Source) -> Finding:
    if finding.file or not (finding.construct or finding.path):
        return finding
    construct = (finding.construct or "").rpartition("/")[2]
    section = _MOVED.get(finding.path) or _SECTIONS.get(construct, construct)
    argument = TOP_KEYS.get(finding.path, finding.path)
    steps = _written_part(source.data.get(section), argument)
    if not steps and (at_top := _written_part(source.data, argument)):
        line, path = source.locate(at_top).line, argument
    else:
        line = source.locate((section, *steps)).line
        path = (
            f"{section}.{argument}".rstrip(".") if section != "pool_release" or steps else argument
        )
    return replace(finding, file=source.file, line=line, construct=None, path=path)


def _written_part(data: Any, path: str) -> FieldPath:
    """The steps of a dotted path that the data has. Keys may hold dots, so it is not just split."""
    steps = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    for step in sorted(steps, key=lambda step: -len(str(step))):
        rest = path.removeprefix(dotted([step]))
        if rest != path and rest[:1] in ("", ".", "["):
            return (step, *_written_part(data[step], rest.removeprefix(".")))
    return ()
