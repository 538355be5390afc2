"""What the typed objects share: each says where its arguments go in a manifest."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from karpenter_constructs._model.findings import ConfigurationError, Place
from karpenter_constructs._model.objects import layout
from karpenter_constructs._model.plain_data import refuse_endless, too_deep

# A mapping of a part's arguments, accepted wherever the part is.
Arguments = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True, repr=False)
class Part:
    """A piece of a manifest. Nothing is checked here: synth reports all faults together."""

    extra: Mapping[str, Any] | None = None
    """Fields newer than this library, written as in the manifest. They are merged deeply over this
    piece, and are not checked. Mind the spelling: Helm drops a field that the CRD lacks, and says
    nothing."""

    # An argument goes under _PARENT, by its name in camel case, unless _PATHS has another place.
    _PARENT: ClassVar[str] = ""
    _PATHS: ClassVar[Mapping[str, str]] = {}
    # The arguments that hold a part, or a list of parts.
    _PARTS: ClassVar[Mapping[str, type["Part"]]] = {}
    # The arguments that take whole numbers where the manifest has them as text.
    _NUMBERS_AS_TEXT: ClassVar[tuple[str, ...]] = ()
    # Arguments that stand for the leading items of the list argument _SHORTCUTS_OF.
    _SHORTCUTS: ClassVar[tuple[str, ...]] = ()
    _SHORTCUTS_OF: ClassVar[str] = ""

    def _expand(self, shortcut: str) -> "Part":
        """The item that a shortcut stands for."""
        raise NotImplementedError

    def _argument(self, name: str) -> object:
        """An argument as the manifest holds it."""
        return getattr(self, name)

    def __repr__(self) -> str:
        given = ((field.name, getattr(self, field.name)) for field in fields(self))
        arguments = ", ".join(f"{name}={value!r}" for name, value in given if value is not None)
        return f"{type(self).__name__}({arguments})"


@dataclass(frozen=True, kw_only=True, repr=False)
class KubernetesObject(Part):
    """A whole manifest."""

    name: str
    """The object's name. A pool's nodes carry it as the label `karpenter.sh/nodepool`."""
    object_labels: Mapping[str, str] | None = None
    """Labels of the object itself, which nodes do not get."""
    object_annotations: Mapping[str, str] | None = None
    """Annotations of the object itself."""

    _PARENT = "spec"
    _PATHS: ClassVar[Mapping[str, str]] = {
        "name": "metadata.name",
        "object_labels": "metadata.labels",
        "object_annotations": "metadata.annotations",
    }
    # What every manifest of the kind holds, unless an argument says otherwise.
    _SKELETON: ClassVar[Mapping[str, Any]] = {}

    def to_manifest(self, *, extra: bool = True) -> dict[str, Any]:
        """The manifest, as new plain data. `extra=False` leaves out what was passed as `extra`."""
        try:
            return layout.write(self, extra=extra, skeleton=self._SKELETON)
        except RecursionError:
            raise ConfigurationError([too_deep(Place(path=type(self).__name__))]) from None

    @classmethod
    def from_manifest(cls, manifest: Mapping[str, Any]) -> Self:
        """The object whose `to_manifest()` gives this manifest back.

        What has no argument is kept in `extra`. Unlike an `extra` that you pass, it is checked at
        synth, so that a misspelt field in a file is still found.
        """
        refuse_endless(manifest, Place(path="manifest"))
        return layout.read(cls, manifest, skeleton=cls._SKELETON)
