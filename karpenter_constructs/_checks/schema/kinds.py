"""The shape of each kind of object in a release."""

from functools import cache

from karpenter_constructs._checks.schema.node_class import NODE_CLASS
from karpenter_constructs._checks.schema.node_overlay import NODE_OVERLAY
from karpenter_constructs._checks.schema.node_pool import node_pool
from karpenter_constructs._checks.schema.shapes import ObjectOf
from karpenter_constructs._model.releases.versions import Minor


@cache
def shapes_of(release: Minor) -> dict[str, ObjectOf]:
    """Kinds and fields of later releases are in here too, so that they can be told from typos."""
    return {"NodePool": node_pool(release), "EC2NodeClass": NODE_CLASS, "NodeOverlay": NODE_OVERLAY}
