"""The pool of a config file that has none.

Frozen: a change to anything here but the limits would replace the nodes of all who rely on it.
"""

from collections.abc import Mapping

from karpenter_constructs._formats.conversion import Conversion
from karpenter_constructs._formats.source import Source
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.objects import EC2NodeClass, MetadataOptions, NodePool


def default_pool(file: str | None, tags: Mapping[str, str]) -> Conversion:
    pool = NodePool(
        name="default",
        node_class="default",
        capacity_types=["on-demand"],
        architectures=["amd64"],
        instance_categories=["c", "m", "r"],
        generation_above=4,
        expire_after="720h",
        consolidation_policy="WhenEmptyOrUnderutilized",
        consolidate_after="1m",
        limits={"cpu": "1000"},
        weight=50,
        extra={"spec": {"template": {"metadata": {}}}},
    )
    node_class = EC2NodeClass(
        name="default",
        ami_alias="al2023@latest",
        metadata_options=MetadataOptions(
            http_endpoint="enabled",
            http_protocol_ipv6="disabled",
            http_put_response_hop_limit=1,
            http_tokens="required",
        ),
        detailed_monitoring=False,
        tags=tags or None,
    )
    bodies = (pool.to_manifest(), node_class.to_manifest())
    return Conversion([Document(body, Source(body, file=file)) for body in bodies])
