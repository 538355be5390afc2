"""The maps of Cloud Posse and sak, where Python or the config file gives them.

Their readers are imported on use, since typed pools and manifests have no need of pydantic.
"""

from collections.abc import Mapping
from dataclasses import replace

from karpenter_constructs._formats.conversion import ClusterFacts, Conversion
from karpenter_constructs._formats.source import Source
from karpenter_constructs._model.findings import ConfigurationError
from karpenter_constructs._model.plain_data import refuse_endless


def convert_cloud_posse(
    pools: Source, context: Source, tags: Mapping[str, str], facts: ClusterFacts
) -> Conversion:
    """The classes get the tags that the context generates, with `tags` over them."""
    from karpenter_constructs._formats.cloudposse.labels import Context, tags_of
    from karpenter_constructs._formats.cloudposse.pools import convert_node_pools
    from karpenter_constructs._formats.keyed import validate

    for given in (pools, context):
        refuse_endless(given.data, given.place())
    generated: dict[str, str] = {}
    if context.data:
        try:
            labels: Context = validate(Context, context.data, context)
        except ConfigurationError as error:
            return Conversion(findings=list(error.findings))
        if labels.enabled is False:
            return Conversion()
        generated = tags_of(labels)
    return convert_node_pools(pools.data, pools, replace(facts, tags={**generated, **tags} or None))


def convert_sak(provisioners: Source, facts: ClusterFacts) -> Conversion:
    from karpenter_constructs._formats.sak.pools import convert_provisioners

    refuse_endless(provisioners.data, provisioners.place())
    return convert_provisioners(provisioners.data, provisioners, facts)
