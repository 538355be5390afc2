"""A v1 manifest as plain data, with the way back to where its user wrote it."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from karpenter_constructs._model.findings import FieldPath, Place


class Origin(Protocol):
    """Leads from a field of a v1 manifest to the line or the argument that it came from."""

    def locate(self, path: FieldPath) -> Place:
        """The place of `path`, or of its nearest parent that the user wrote."""


@dataclass(frozen=True, slots=True)
class Document:
    """A NodePool, EC2NodeClass or NodeOverlay that is not checked yet."""

    body: dict[str, Any]
    origin: Origin
    clear_body: dict[str, Any] | None = field(default=None, repr=False)
    """If `body` hides text that may be secret: the body with that text. No message may quote it."""

    def unmasked(self) -> "Document":
        """The document with the text that it hides."""
        return Document(self.clear_body, self.origin) if self.clear_body else self

    @property
    def kind(self) -> str:
        return str(self.body.get("kind", ""))

    @property
    def name(self) -> str:
        metadata = self.body.get("metadata")
        return str(metadata.get("name") or "") if isinstance(metadata, dict) else ""

    @property
    def title(self) -> str:
        """How messages call it, as in `NodePool "batch"`."""
        return f'{self.kind} "{self.name}"' if self.name else self.kind

    @property
    def source(self) -> Origin:
        """What its user wrote, before any conversion. A conversion's origin has an `origin`."""
        origin = self.origin
        while inner := getattr(origin, "origin", None):
            origin = inner
        return origin

    @property
    def module_instance(self) -> tuple[str, ...]:
        """The folder of its Terraform root module, and the calls from there. Empty with none."""
        return tuple(getattr(self.source, "instance", ()))

    def place(self, *path: str | int) -> Place:
        return self.origin.locate(path)
