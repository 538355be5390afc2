"""The page of finding codes."""

from collections.abc import Iterator
from itertools import groupby

from karpenter_constructs._model.codes import all_entries
from scripts.reference.markdown import link, table


def page() -> Iterator[str]:
    entries = all_entries()
    areas = {area: list(codes) for area, codes in groupby(entries, lambda c: c.partition("/")[0])}
    yield "# Finding codes"
    yield (
        "Every finding has a code in brackets, whose name never changes. `karpenter-constructs "
        "code CODE` prints its entry. A code starts with `schema/` exactly when the API server "
        "would refuse the object."
    )
    yield ", ".join(map(link, areas))
    for area, codes in areas.items():
        yield f"## {area}"
        rows = ((f"`{c}`", entries[c].severity, entries[c].cause, entries[c].remedy) for c in codes)
        yield table(("Code", "Severity", "Cause", "Remedy"), rows)
