"""What the rest of a stack tells the rules about its pools."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from karpenter_constructs._checks.parsed import ParsedObject
from karpenter_constructs._model.findings import Finding
from karpenter_constructs._stack.cluster.model import ClusterModel
from karpenter_constructs._stack.infra.model import InfraModel
from karpenter_constructs._stack.release.model import ReleaseModel

# Each finding comes with the object that may silence it.
Findings = Iterator[tuple[ParsedObject, Finding]]


class StackFacts(NamedTuple):
    """None is for what the stack does not have. No rule guesses it."""

    cluster: ClusterModel | None
    infra: InfraModel | None
    release: ReleaseModel | None
    region: str | None
    """None too if only Terraform knows it."""
    isolated: bool
    node_role: str | None
    """The role that the user named for classes that have none."""
    resolve: Callable[[str], str]
    """Text with each token as the Terraform expression that it stands for."""
