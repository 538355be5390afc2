"""Reading the fields of a pod, with an error for each that Kubernetes would refuse."""

from collections.abc import Collection, Mapping

from karpenter_constructs._formats.source import Source
from karpenter_constructs._model.allocatable import Resources, amount
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.suggestions import nearest
from karpenter_constructs._model.unknowns import is_unknown

INVALID_POD = Code("pod/invalid")

# Fields that are often indented too far, or not far enough.
OF_THE_POD = dict.fromkeys(
    ("nodeSelector", "affinity", "tolerations"), "into the pod's spec, beside containers"
)


class Fields:
    """Gives each field as the type that is wanted. A wrong one is recorded, and read as empty."""

    def __init__(self, title: str) -> None:
        self._title = title
        self.findings: list[Finding] = []

    def refuse(self, at: Source, cause: str, remedy: str) -> None:
        finding = INVALID_POD.at(at.place(), f"{self._title} cannot be read", cause, remedy)
        if finding not in self.findings:
            self.findings.append(finding)

    def mapping(self, at: Source, known: Collection[str] | None = None) -> dict[str, Source]:
        """The entries that are not null. A key outside `known` is a mistake."""
        if not isinstance(at.data, dict):
            if at.data is not None:
                self.refuse(at, "this is not a mapping", "Write it as `key: value` lines.")
            return {}
        for key in at.data if known else ():
            if known and key not in known:
                guess = nearest(str(key), known)
                remedy = f"Write {guess}." if guess else f"Use one of {', '.join(known)}."
                self.refuse(at.child(key), "there is no such field", remedy)
        return {str(key): at.child(key) for key, value in at.data.items() if value is not None}

    def near_misses(self, at: Source, read: Collection[str], astray: Mapping[str, str]) -> None:
        """Refuse what is meant to decide the node, but is misspelt or in the wrong place.

        Any other key passes, since each Kubernetes release adds some.
        """
        for key, entry in self.mapping(at).items():
            if key in astray:
                self.refuse(entry, "this field does not belong here", f"Move it {astray[key]}.")
            elif key not in read and (guess := nearest(key, read, cutoff=0.87)):
                self.refuse(entry, "there is no such field", f"Write {guess}.")

    def part(self, at: Source, key: str, known: Collection[str] | None = None) -> Source:
        """One entry of a mapping, after checking the mapping."""
        self.mapping(at, known)
        return at.child(key)

    def items(self, at: Source) -> list[Source]:
        if isinstance(at.data, list):
            return [at.child(index) for index in range(len(at.data))]
        if at.data is not None:
            self.refuse(at, "this is not a list", "Start each item with a dash.")
        return []

    def text(self, at: Source, choices: Collection[str] = ()) -> str:
        if at.data is None:
            return ""
        if not isinstance(at.data, str):
            self.refuse(at, "this is not text", "Put it in quotes.")
            return ""
        if choices and at.data and at.data not in choices:
            self.refuse(at, f'"{at.data}" is not allowed', f"Use one of {', '.join(choices)}.")
        return at.data

    def quantities(self, at: Source) -> Resources:
        found = {}
        for name, entry in self.mapping(at).items():
            number = amount(name, entry.data)
            if number is not None and number >= 0:
                found[name] = number
            elif is_unknown(entry.data):
                self.refuse(entry, f"{entry.data} is not known offline", "Fill in its value.")
            else:
                cause = "this is not a quantity of zero or more"
                self.refuse(entry, cause, "Write it as in 2, 500m or 1.5Gi.")
        return found
