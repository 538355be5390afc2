"""Files and manifests on their way to a cluster."""

from collections.abc import Mapping, Sequence

from karpenter_constructs._formats.conversion import ClusterFacts
from karpenter_constructs._formats.inputs import Inputs, read_inputs
from karpenter_constructs._formats.source import Source
from karpenter_constructs._model.documents import Document


def read_for_deploying(
    given: Sequence[str | Source], facts: ClusterFacts, substitute: Mapping[str, str]
) -> Inputs:
    paths = [each for each in given if isinstance(each, str)]
    inputs = read_inputs(paths, facts=facts, substitute=substitute)
    inputs.documents += [Document(each.data, each) for each in given if isinstance(each, Source)]
    return inputs
