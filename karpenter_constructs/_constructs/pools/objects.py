"""The manifests of one construct, as the one Terraform local that every delivery reads."""

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.framework.core import TerraformLocal, Token
from karpenter_constructs._model.merging import deep_merge
from karpenter_constructs._model.unknowns import is_token
from karpenter_constructs._stack.pools.objects import KINDS, ByKind, Manifest

RESOURCE_NAMES = {
    "EC2NodeClass": "ec2_node_class",
    "NodeOverlay": "node_overlay",
    "NodePool": "node_pool",
}


def declare(builder: Builder, objects: ByKind) -> TerraformLocal:
    selectors = _SelectorsById(builder)
    classes = {name: selectors.expand(body) for name, body in objects.get(KINDS[0], {}).items()}
    local = builder.local("objects", {**objects, KINDS[0]: classes} if classes else objects)
    builder.record.manifest_locals.append(local.friendly_unique_id)
    return local


class _SelectorsById:
    """Turns `[{"id": <a list that only Terraform knows>}]` into a term for each id."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._terms: dict[str, str] = {}

    def expand(self, node_class: Manifest) -> Manifest:
        spec, expanded = node_class.get("spec"), {}
        for field, terms in spec.items() if isinstance(spec, dict) else ():
            match terms:
                case [{"id": list() as ids}] if is_token(ids):
                    expanded[field] = self._for_each(ids)
        return deep_merge(node_class, {"spec": expanded}) if expanded else node_class

    def _for_each(self, ids: list[str]) -> str:
        if ids[0] not in self._terms:
            source = Token.as_string(Token.as_any(ids))
            name = f"terms_{len(self._terms) + 1}"
            terms = self._builder.compute(name, f"[for id in {source} : {{ id = id }}]")
            self._terms[ids[0]] = terms.as_string
        return self._terms[ids[0]]
