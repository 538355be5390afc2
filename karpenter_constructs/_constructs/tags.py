"""Tags that all of a construct's resources share."""

from collections.abc import Mapping

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.framework.core import Fn, Token
from karpenter_constructs._model.unknowns import is_token

TagMap = Mapping[str, str] | None


class ResourceTags:
    """A construct's shared tags, which may be one token."""

    def __init__(self, builder: Builder, shared: TagMap) -> None:
        self._builder = builder
        self.shared = shared or None

    def plus(self, owner: str, *layers: TagMap) -> Mapping[str, str]:
        """The shared tags under those of one resource. Later layers win."""
        given = [layer for layer in (self.shared, *layers) if layer]
        if not any(map(is_token, given)):
            return {key: value for layer in given for key, value in layer.items()}
        maps = [
            layer if is_token(layer) else self._builder.local(f"{owner}_tags_{n}", layer).expression
            for n, layer in enumerate(given)
        ]
        return Token.as_string_map(Fn.merge(maps))
