"""What the rest of a stack knows of the cluster that a set of pools goes to."""

from collections.abc import Callable
from typing import NamedTuple

from karpenter_constructs._model.unknowns import with_expressions
from karpenter_constructs._stack.cluster.model import ClusterModel
from karpenter_constructs._stack.infra.model import InfraModel
from karpenter_constructs._stack.release.model import ReleaseModel


class Destination(NamedTuple):
    """None is for what the stack does not have. No rule guesses it."""

    cluster: ClusterModel | None = None
    release: ReleaseModel | None = None
    region: str | None = None
    cluster_name: str | None = None
    node_role: str | None = None
    """The role that the user named for classes that have none."""
    resolve: Callable[[str], str] = with_expressions
    """Text with each token as the Terraform expression that it stands for."""

    @property
    def infra(self) -> InfraModel | None:
        return self.release.infra if self.release else None

    @property
    def isolated(self) -> bool:
        if self.release:
            return bool(self.release.props.isolated_vpc)
        return self.cluster is not None and self.cluster.isolated
