"""Values that a CRD accepts and Karpenter cannot use: a wrong type, or an unfilled placeholder."""

import re
from collections.abc import Iterator

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedClass, ParsedObject, ParsedPool
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.plain_data import texts_in
from karpenter_constructs._model.units import parse_duration
from karpenter_constructs._model.unknowns import first_placeholder, is_free_text

UNREADABLE = Code("fields/unreadable")
LEFT_IN = Code("placeholders/left-in")

_INT32 = 2**31 - 1
_MOST_DIGITS = 19
_FRACTION_IN_EXPONENT = re.compile(r"[eE][+-]?\d*\.")
_KUBELET_COUNTS = ("maxPods", "podsPerCore", "evictionMaxPodGracePeriod")
_KUBELET_AMOUNTS = ("kubeReserved", "systemReserved", "evictionHard", "evictionSoft")


def in_pool(pool: ParsedPool) -> Iterator[Finding]:
    disruption = pool.spec["disruption"]
    for field in (pool.node_spec["expireAfter"], disruption["consolidateAfter"]):
        if field.raw != "Never":
            yield from _duration(pool, field)
    yield from _duration(pool, pool.node_spec["terminationGracePeriod"])
    for budget in disruption["budgets"].items():
        yield from _duration(pool, budget["duration"])
        if len((budget["nodes"].text or "").lstrip("0")) > _MOST_DIGITS:
            cause = "the number does not fit in 64 bits"
            yield _unreadable(pool, budget["nodes"], cause, 'Write "100%" to allow every node.')
    yield from _quantities(pool, pool.spec["limits"])


def in_class(node_class: ParsedClass) -> Iterator[Finding]:
    spec, kubelet = node_class.spec, node_class.spec["kubelet"]
    counts = [spec["ipPrefixCount"], *(kubelet[name] for name in _KUBELET_COUNTS)]
    for interface in spec["networkInterfaces"].items():
        counts += (interface["networkCardIndex"], interface["deviceIndex"])
    for field in counts:
        if field.integer is not None and not -_INT32 - 1 <= field.integer <= _INT32:
            cause = f"{field.integer} does not fit in 32 bits"
            yield _unreadable(node_class, field, cause, "Write a smaller number, or leave it out.")
    for name in _KUBELET_AMOUNTS:
        yield from _quantities(node_class, kubelet[name])
    for field in kubelet["evictionSoftGracePeriod"].entries().values():
        yield from _duration(node_class, field)
    for field in kubelet["evictionHard"].entries().values():
        if field.text == "":
            yield _unreadable(node_class, field, "it is empty", "Write it as in 5% or 500Mi.")


def _duration(parsed: ParsedObject, field: Field) -> Iterator[Finding]:
    if (text := field.text) is not None and parse_duration(text) is None:
        cause = f'"{text}" is not a duration in h, m and s, of at most 292 years'
        yield _unreadable(parsed, field, cause, "Write it as in 90s, 1h30m or 720h.")


def _quantities(parsed: ParsedObject, amounts: Field) -> Iterator[Finding]:
    for field in amounts.entries().values():
        if _FRACTION_IN_EXPONENT.search(field.text or ""):
            cause = f"the exponent of {field.text} is not a whole number"
            yield _unreadable(parsed, field, cause, "Write it as in 500m or 64Gi.")


def _unreadable(parsed: ParsedObject, field: Field, cause: str, remedy: str) -> Finding:
    return UNREADABLE.at(field.place, f"Karpenter cannot read {parsed.title}", cause, remedy)


def left_in(parsed: ParsedObject) -> Iterator[Finding]:
    if not parsed.target.deploying:
        return
    for path, text in texts_in(parsed.document.body):
        found = first_placeholder(text)
        if found and not is_free_text(path):
            yield LEFT_IN.at(
                parsed.document.place(*path),
                f"{parsed.title} would be deployed with a placeholder in it",
                f"nothing fills in {found[0][:80]}",
                _remedy(found),
            )


def _remedy(found: re.Match[str]) -> str:
    name = found.groupdict().get("name") or found["bare"]
    if not name:
        return "Write the value."
    if name.startswith("var."):
        return (
            f"Declare {name.removeprefix('var.')} under variables in the config file, or give "
            f"{name} under substitute. A list variable has to be the whole value of a key."
        )
    return f"Write the value, or give {name} under substitute."
