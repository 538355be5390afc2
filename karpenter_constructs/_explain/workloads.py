"""The pod templates in a manifest of any kind, reduced to what decides their node."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from karpenter_constructs._explain.pod_fields import OF_THE_POD, Fields
from karpenter_constructs._explain.pod_requests import pod_requests
from karpenter_constructs._formats.source import Source
from karpenter_constructs._model.allocatable import MEMORY, WINDOWS_ADDRESS, Resources
from karpenter_constructs._model.findings import ConfigurationError, FieldPath, Finding, dotted
from karpenter_constructs._model.node_labels import OS
from karpenter_constructs._model.quantities import MI
from karpenter_constructs._model.selection import Allowed, Constraint
from karpenter_constructs._model.unknowns import is_unknown

_TEMPLATE = ("spec", "template", "spec")
_POD_SPECS: dict[str, FieldPath] = {
    "Pod": ("spec",),
    "PodTemplate": ("template", "spec"),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
    **dict.fromkeys(
        ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job"),
        _TEMPLATE,
    ),
}
_SPEC_FIELDS = (*OF_THE_POD, "containers", "initContainers", "nodeName", "overhead", "resources")
_NOT_OF_A_SPEC = {"nodeAffinity": "under affinity"}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
_ON_WINDOWS = Constraint.label(OS, "windows")
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_TOLERATION_FIELDS = ("key", "operator", "value", "effect", "tolerationSeconds")

_NOT_MODELLED = {
    ("topologySpreadConstraints",): "Its topology spread is not modelled, and may need more nodes.",
    ("affinity", "podAffinity"): "Its affinity to other pods is not modelled.",
    ("affinity", "podAntiAffinity"): "Its anti-affinity is not modelled, and may need more nodes.",
    ("runtimeClassName",): "Its RuntimeClass may add overhead, selectors and tolerations.",
    ("resourceClaims",): "Its resource claims are not modelled.",
    ("schedulingGates",): "No node is launched for it until its scheduling gates are removed.",
}


class Toleration(NamedTuple):
    """An empty key or effect matches any."""

    key: str
    values: Allowed
    effect: str

    def tolerates(self, taint: Mapping[str, Any]) -> bool:
        return (
            self.key in ("", taint["key"])
            and self.values.has(str(taint.get("value") or ""))
            and self.effect in ("", taint["effect"])
        )


class Term(NamedTuple):
    """Constraints that must hold together, and how a message calls them."""

    title: str
    constraints: tuple[Constraint, ...] = ()
    has_match_fields: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload:
    name: str
    kind: str
    requests: Resources
    tolerations: tuple[Toleration, ...]
    selector: Term
    required: tuple[Term, ...]  # one of them must hold
    preferred: tuple[Term, ...]  # the heaviest first
    node_name: str
    has_host_port: bool  # so that no two of its pods share a node
    notes: tuple[str, ...]


def workloads_in(documents: Iterable[Source]) -> list[Workload]:
    """Every pod template of the documents and their `List`s. Other objects are passed over."""
    workloads: list[Workload] = []
    findings: list[Finding] = []
    for body in chain.from_iterable(map(_objects, documents)):
        kind = str(body.data.get("kind") or "Pod")
        metadata = body.child("metadata")
        name = str(metadata.child("name").data or metadata.child("generateName").data or kind)
        paths = list(_pod_specs(body.data, ()))
        if not paths and kind in _POD_SPECS and "kind" in body.data:
            paths = [_POD_SPECS[kind]]
        for path in paths:
            fields = Fields(f'{kind} "{name}"')
            title = name if len(paths) == 1 else f"{name} {dotted(path)}"
            workloads.append(_Reader(body, path, fields).workload(title, kind))
            findings += fields.findings
    if findings:
        raise ConfigurationError(findings)
    return workloads


def _objects(source: Source) -> Iterator[Source]:
    if isinstance(source.data, list):
        for index in range(len(source.data)):
            yield from _objects(source.child(index))
    elif isinstance(source.data, dict):
        is_list = str(source.data.get("kind")).endswith("List") and "items" in source.data
        yield from _objects(source.child("items")) if is_list else [source]


def _pod_specs(data: object, path: FieldPath) -> Iterator[FieldPath]:
    """Found by their shape, so that the templates in custom resources count too."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _pod_specs(item, (*path, index))
    elif isinstance(data, dict) and path[:1] not in (("status",), ("metadata",)):
        if isinstance(data.get("containers"), list) and path[-1:] in (("spec",), ("podSpec",)):
            yield path
        else:
            for key, value in data.items():
                yield from _pod_specs(value, (*path, key))


class _Reader:
    def __init__(self, body: Source, path: FieldPath, fields: Fields) -> None:
        self._body, self._spec, self._fields = body, body.child(*path), fields
        self._notes: list[str] = []

    def workload(self, name: str, kind: str) -> Workload:
        spec, fields = self._spec, self._fields
        self._refuse_near_misses(kind)
        if not spec.child("containers").data:
            remedy = "List them here; check the indentation."
            fields.refuse(spec.child("containers"), "the pod has no containers", remedy)
        affinity = fields.part(
            spec.child("affinity"),
            "nodeAffinity",
            ("nodeAffinity", "podAffinity", "podAntiAffinity"),
        )
        required = fields.part(affinity, _REQUIRED, (_REQUIRED, _PREFERRED))
        terms = fields.items(fields.part(required, "nodeSelectorTerms", ("nodeSelectorTerms",)))
        selector = self._selector()
        return Workload(
            name=name,
            kind=kind,
            requests=self._requests(selector),
            tolerations=tuple(map(self._toleration, fields.items(spec.child("tolerations")))),
            selector=selector,
            required=tuple(
                self._term(f"nodeSelectorTerms[{index}]", term) for index, term in enumerate(terms)
            ),
            preferred=self._preferences(affinity.child(_PREFERRED)),
            node_name=fields.text(spec.child("nodeName")),
            has_host_port=self._has_host_port(),
            notes=(*self._notes, *self._unmodelled()),
        )

    def _refuse_near_misses(self, kind: str) -> None:
        self._fields.near_misses(self._spec, _SPEC_FIELDS, _NOT_OF_A_SPEC)
        # A custom resource may give these names a meaning of its own.
        path = _POD_SPECS.get(kind, ())
        for depth in range(len(path)):
            self._fields.near_misses(self._body.child(*path[:depth]), (), OF_THE_POD)

    def _requests(self, selector: Term) -> Resources:
        requests = pod_requests(self._spec, self._fields)
        if requests.get(MEMORY, MI) < MI:
            self._notes.append("It requests under 1Mi of memory. Megabytes are Mi or M, not m.")
        # The webhook of EKS's VPC resource controller adds this; it does not look at affinity.
        if _ON_WINDOWS in selector.constraints and not self._spec.child("hostNetwork").data:
            requests.setdefault(WINDOWS_ADDRESS, 1)
        return requests

    def _has_host_port(self) -> bool:
        items = self._fields.items
        key = "containerPort" if self._spec.child("hostNetwork").data else "hostPort"
        containers = items(self._spec.child("containers"))
        return any(
            port.child(key).data for each in containers for port in items(each.child("ports"))
        )

    def _toleration(self, at: Source) -> Toleration:
        fields = self._fields
        key = fields.text(fields.part(at, "key", _TOLERATION_FIELDS))
        operator = fields.text(at.child("operator"), ("Equal", "Exists", "Gt", "Lt"))
        if not key and operator != "Exists":
            fields.refuse(at, "this toleration has no key", "Add one, or `operator: Exists`.")
        value = fields.text(at.child("value"))
        values = Allowed() if operator == "Exists" else Allowed(only=frozenset({value}))
        if operator in ("Gt", "Lt"):
            if bound := Constraint.read({"key": key, "operator": operator, "values": [value]}):
                values = bound.allowed
            else:
                fields.refuse(at.child("value"), f"{operator} compares integers", "Give it one.")
        return Toleration(key, values, fields.text(at.child("effect"), _EFFECTS))

    def _selector(self) -> Term:
        entries = self._fields.mapping(self._spec.child("nodeSelector"))
        pairs = ((key, self._fields.text(value)) for key, value in entries.items())
        known = (Constraint.label(*pair) for pair in pairs if self._is_known(*pair))
        return Term("nodeSelector", tuple(known))

    def _preferences(self, at: Source) -> tuple[Term, ...]:
        weighted = []
        for item in self._fields.items(at):
            weight = self._fields.part(item, "weight", ("weight", "preference"))
            if type(weight.data) is int and 1 <= weight.data <= 100:
                title = f"preference of weight {weight.data}"
                weighted.append((weight.data, self._term(title, item.child("preference"))))
            else:
                self._fields.refuse(weight, "a preference needs a weight", "Give it 1 to 100.")
        return tuple(term for _, term in sorted(weighted, key=lambda pair: -pair[0]))

    def _term(self, title: str, at: Source) -> Term:
        expressions = self._fields.part(at, "matchExpressions", ("matchExpressions", "matchFields"))
        constraints = map(self._expression, self._fields.items(expressions))
        return Term(title, tuple(filter(None, constraints)), bool(at.child("matchFields").data))

    def _expression(self, at: Source) -> Constraint | None:
        fields, earlier = self._fields, len(self._fields.findings)
        key = fields.text(fields.part(at, "key", ("key", "operator", "values")))
        operator = fields.text(at.child("operator"), _OPERATORS)
        values = [fields.text(value) for value in fields.items(at.child("values"))]
        if len(fields.findings) > earlier or not self._is_known(key, *values):
            return None
        constraint = Constraint.read(at.data)
        if not (key and constraint) or bool(values) == operator.endswith(("Exists", "Exist")):
            fields.refuse(
                at,
                "the key, operator and values do not go together",
                "Give In and NotIn some values, Gt and Lt one integer, and the others none.",
            )
        return constraint

    def _is_known(self, key: str, *values: str) -> bool:
        if unknown := any(map(is_unknown, (key, *values))):
            self._notes.append(f"What it wants of {key} is not known offline, and is passed over.")
        return not unknown

    def _unmodelled(self) -> Iterator[str]:
        yield from (note for path, note in _NOT_MODELLED.items() if self._spec.child(*path).data)
        volumes = self._fields.items(self._spec.child("volumes"))
        claims = [volume.child("persistentVolumeClaim") for volume in volumes]
        if any(claim.data for claim in [*claims, self._body.child("spec", "volumeClaimTemplates")]):
            yield "A persistent volume may tie it to one zone, which is not modelled."
