"""An accepted object without what is not known offline, so that the rest can be read plainly.

The schema lets a token or a placeholder stand for anything, even for a whole list.
"""

from typing import Any

from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import FieldPath, dotted
from karpenter_constructs._model.unknowns import is_unknown

# What explain reads: a dict is a mapping, a list holds its items' shape, and _VALUE is a scalar.
# A scalar that is not named stays as it is, for its reader to judge.
_VALUE, _EVERY_KEY = "value", "*"
_VALUES = {_EVERY_KEY: _VALUE}
_SPECS: dict[str, dict[str, Any]] = {
    "NodePool": {
        "template": {
            "metadata": {"labels": {}},
            "spec": {"nodeClassRef": {}, "requirements": [{}], "taints": [{}]},
        },
        "limits": _VALUES,
        "weight": _VALUE,
        "replicas": _VALUE,
        "disruption": {"budgets": [{"reasons": [_VALUE]}]},
    },
    "EC2NodeClass": {
        "kubelet": {
            "maxPods": _VALUE,
            "podsPerCore": _VALUE,
            "kubeReserved": _VALUES,
            "systemReserved": _VALUES,
            "evictionHard": _VALUES,
        },
        "blockDeviceMappings": [{"ebs": {"volumeSize": _VALUE}}],
        "networkInterfaces": [{}],
        "cpuOptions": _VALUES,
    },
}


class Known:
    """`spec` has every mapping that explain reads, if only an empty one. A list may be absent."""

    def __init__(self, document: Document) -> None:
        self.name, self.title, self.file = document.name, document.title, document.place().file
        self._unknown: list[str] = []
        self.spec = self._keep(document.body.get("spec"), _SPECS[document.kind], ("spec",))

    @property
    def notes(self) -> list[str]:
        parts = ", ".join(self._unknown)
        return [f"Not known offline in {self.title}, and passed over: {parts}."] if parts else []

    def _keep(self, value: Any, shape: Any, path: FieldPath) -> Any:
        if is_unknown(value):
            self._unknown.append(dotted(path))
            value = None
        if isinstance(shape, dict):
            given = {key: item for key, item in (value or {}).items() if item is not None}
            shapes = dict.fromkeys(given, _VALUE) if _EVERY_KEY in shape else shape
            kept = {key: self._keep(given.get(key), shapes[key], (*path, key)) for key in shapes}
            return {key: item for key, item in (given | kept).items() if item is not None}
        if isinstance(shape, list) and value is not None:
            items = ((item, self._keep(item, shape[0], (*path, n))) for n, item in enumerate(value))
            return [kept for item, kept in items if item is not None and not is_unknown(item)]
        return value
