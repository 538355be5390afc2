"""Karpenter's objects in Terraform's resources."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from karpenter_constructs._documents import manifests, unread
from karpenter_constructs._documents.source import Source, Within
from karpenter_constructs._documents.unread import not_read
from karpenter_constructs._model import cluster_contents as model
from karpenter_constructs._model.cluster_contents import ClusterContents, DeployedObject
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import ConfigurationError, FieldPath, Finding
from karpenter_constructs._model.plain_data import deep_merge, put, texts_in, without_entries
from karpenter_constructs._model.releases.crds import API_VERSIONS
from karpenter_constructs._model.unknowns import (
    KNOWN_AFTER_APPLY,
    SENSITIVE,
    is_token,
    sensitive_name,
    without_tokens,
)
from karpenter_constructs._terraform.json_syntax.free_text import without_free_text
from karpenter_constructs._terraform.json_syntax.resources import (
    Resource,
    any_marked,
    cluster_of,
    documents_in,
    with_marked,
)

_NAMES_A_KIND = re.compile(r"node[_-]?(?:pool|class|overlay)", re.IGNORECASE)
_NAMES_KARPENTER = re.compile(rf"karpenter|{_NAMES_A_KIND.pattern}", re.IGNORECASE)
_DELETE_POOLS = "deletePools"  # A value of our pool chart.
PASS_A_PLAN = "Pass the output of `terraform show -json` for a plan."


class _Held(NamedTuple):
    """What one resource holds. `manifests` is None if that is not known until apply."""

    owner: str
    attribute: str
    manifests: list[tuple[FieldPath, Any]] | None
    marks: Any = None  # the sensitive parts of each manifest
    delete_pools: Sequence[str] | None = None  # only a release of our pool chart has them


class _UnreadableError(Exception):
    """The resource holds Karpenter objects that cannot be read. The argument says why."""


def contents_of(
    resources: Sequence[Resource],
    form: model.InputForm,
    before: Mapping[str, Resource] | None = None,
) -> ClusterContents:
    """The Karpenter objects that these resources hold.

    `before` has a plan's resources as they were, to name the objects that the plan cannot show.
    """
    cluster, findings = cluster_of(resources, form)
    contents = ClusterContents(cluster=cluster, findings=findings)
    for resource in resources:
        try:
            held = HOLDERS[resource.type](resource) if resource.type in HOLDERS else None
            if held is None:
                continue
            if held.manifests is None and form == "Terraform JSON":
                if _NAMES_KARPENTER.search(f"{resource.address} {resource.values}"):
                    raise _UnreadableError("only Terraform can work them out", PASS_A_PLAN)
            elif held.manifests is None:
                _add_unknown(contents, resource, held, resources, before or {})
            else:
                _add_known(contents, resource, held)
        except _UnreadableError as error:
            contents.findings.append(not_read(resource.place(), *error.args))
    return contents


def _add_known(contents: ClusterContents, resource: Resource, held: _Held) -> None:
    objects = list(_objects(resource, held))
    contents.objects += objects
    if objects and "count" in resource.values and resource.values["count"] != 1:
        raise _UnreadableError("only Terraform knows the resource's count", PASS_A_PLAN)
    if any(not each.is_shown for each in objects):
        cause = "Terraform marks them as sensitive, or knows them only after apply"
        contents.not_shown.append(_not_shown(resource, held, cause))


def _not_shown(resource: Resource, held: _Held, cause: str) -> Finding:
    remedy = "Check their source instead, such as the cdk.tf.json."
    return not_read(resource.place(held.attribute), cause, remedy)


def _objects(resource: Resource, held: _Held) -> Iterator[DeployedObject]:
    marks = held.marks if any_marked(held.marks) else resource.may_hold_secret
    for path, manifest in held.manifests or ():
        for found in manifests.karpenter_objects(Source(manifest)):
            written = _without_nulls(found.data)
            origin = Within(resource, (held.attribute, *path))
            document = Document(_masked(written, marks) if marks else written, origin)
            if resource.hides_free_text:
                document = without_free_text(document)
            yield DeployedObject(
                document,
                owner=held.owner,
                delete_pools=held.delete_pools,
                clear_spec=written.get("spec") if marks or document.clear_body else None,
                may_have_extra=True,
                # A file is written anew for every change, which deletes nothing in the cluster.
                is_destroyed=resource.fate not in (None, "forgotten")
                and held.owner != model.ARGO_CD,
                is_forgotten=resource.fate == "forgotten"
                or resource.values.get("apply_only") is True,
            )


def _without_nulls(data: Any) -> Any:
    """The data without the null that a provider writes, and never sends, for each unset field."""
    return without_entries(data, lambda _, item: item is None)


def _masked(body: dict[str, Any], marks: Any) -> dict[str, Any]:
    """Of an object that is sensitive as a whole, only what names it and what retains it is kept."""
    if marks is not True:
        masked: dict[str, Any] = _without_nulls(with_marked(body, marks))
        if Document(masked, Source(None)).name not in ("", SENSITIVE):
            return masked
        marks = {**marks, "metadata": None}
    metadata = body.get("metadata") or {}
    annotations = (metadata.get("annotations") or {}).items()
    kept = {key: value for key, value in annotations if key in model.RETAINING_ANNOTATIONS}
    name = metadata.get("name")
    if marks is not True:
        name = sensitive_name(name)
    shown = {key: body.get(key) for key in ("apiVersion", "kind")} | {"spec": SENSITIVE}
    return shown | {"metadata": {"name": name, "annotations": kept}}


def _add_unknown(
    contents: ClusterContents,
    resource: Resource,
    held: _Held,
    resources: Sequence[Resource],
    before: Mapping[str, Resource],
) -> None:
    """The objects that the resource held are taken to stay, but for what the markers say."""
    earlier = before.get(resource.address)
    was_held = HOLDERS[earlier.type](earlier) if earlier else None
    were = _objects(earlier, was_held) if earlier and was_held else ()
    names = [(each.document.kind, each.document.name) for each in were]
    if marked := _marked_pools(resource, resources):
        unmarked = _marked_pools(resource, [*before.values()]).keys() - marked.keys()
        names = [name for name in dict.fromkeys([*names, *marked]) if name not in unmarked]
    elif not names and isinstance(resource.index, str) and "node_pool[" in resource.address:
        names = [("NodePool", resource.index)]
    for kind, name in names:
        body = {"apiVersion": API_VERSIONS.get(kind), "kind": kind, "metadata": {"name": name}}
        origin = Within(resource, (held.attribute, kind, name))
        document = Document(body | {"spec": KNOWN_AFTER_APPLY}, origin)
        contents.objects.append(DeployedObject(document, owner=held.owner))
    if names or resource.type == "helm_release" or _NAMES_KARPENTER.search(resource.address):
        contents.not_shown.append(_not_shown(resource, held, "they are known only after apply"))


def _marked_pools(release: Resource, resources: Sequence[Resource]) -> dict[tuple[str, str], None]:
    if release.type != "helm_release":
        return {}
    module, _, name = release.address.rpartition("helm_release.")
    start = f"{module}terraform_data.{name}_{model.MARKER_NAME}["
    return {("NodePool", each.index): None for each in resources if each.address.startswith(start)}


def _decoded(value: Any) -> list[Any] | None:
    """The documents of an attribute that holds YAML or JSON; None if it is not known."""
    if isinstance(value, str):
        if is_token(value) and not without_tokens(value):
            return None
        if not unread.names_a_kind(value) and _DELETE_POOLS not in value:
            return []
    try:
        return documents_in(value)
    except ConfigurationError:
        # The parser's own message may quote a sensitive line.
        raise _UnreadableError("the YAML is not well-formed", "Run check on its source.") from None


def _in_text(resource: Resource, owner: str, attribute: str, marks: Any) -> _Held:
    documents = _decoded(resource.values.get(attribute))
    return _Held(owner, attribute, documents and [((), each) for each in documents], marks)


def _in_helm_release(resource: Resource) -> _Held | None:
    values = resource.values
    owner = model.helm_release(values.get("namespace") or "default", values.get("name"))
    layers = values.get("values") or []
    decoded = [_decoded(layer) for layer in ([layers] if isinstance(layers, str) else layers)]
    if model.POOL_CHART not in str(values.get("chart")):
        if unread.declares_an_object(json.dumps(decoded)):
            cause = "they are in the values of another chart, which may change them"
            raise _UnreadableError(cause, "Pass the output of `helm template`.")
        if _NAMES_A_KIND.search(str(values.get("chart")).rpartition("/")[2]):
            cause = "by its name the chart makes pools or classes, and only Helm can render it"
            raise _UnreadableError(cause, "Pass the output of `helm template`.")
        return None
    if any(values.get(name) for name in ("set", "set_list", "set_sensitive")):
        raise _UnreadableError("the release's `set` may change them", "Put all in its `values`.")
    if None in decoded:
        return _Held(owner, "values", None)
    merged: dict[str, Any] = {}
    for documents in filter(None, decoded):
        merged = deep_merge(merged, documents[0])
    found: list[tuple[FieldPath, Any]] = [
        ((kind, name), body) for kind in API_VERSIONS for name, body in merged.get(kind, {}).items()
    ]
    marks = any_marked(resource.marks("values"))
    return _Held(owner, "values", found, marks, merged.get(_DELETE_POOLS) or ())


def _in_kubernetes_manifest(resource: Resource) -> _Held:
    # Just after an import, the state has only what the cluster holds.
    attribute = "object" if resource.values.get("manifest") is None else "manifest"
    manifest = _as_live(resource.values.get(attribute), resource.values.get("object"))
    is_known = isinstance(manifest, dict) and not is_token(manifest.get("kind"))
    found: list[tuple[FieldPath, Any]] | None = [((), manifest)] if is_known else None
    return _Held(model.KUBERNETES_MANIFEST, attribute, found, resource.marks(attribute))


def _as_live(written: Any, live: Any) -> Any:
    """The written fields with the cluster's values: an apply undoes edits made with kubectl."""
    if isinstance(written, dict) and isinstance(live, dict):
        return {key: _as_live(item, live.get(key)) for key, item in written.items()}
    is_known = live is not None and not any(is_token(text) for _, text in texts_in([written, live]))
    return live if is_known and written is not None else written


def _in_kubectl_manifest(resource: Resource) -> _Held:
    """The objects of a `kubectl_manifest`.

    The provider marks every `yaml_body` as sensitive, and shows it in `yaml_body_parsed`.
    """
    marks = resource.marks("yaml_body")
    shown = resource.values.get("yaml_body_parsed")
    if shown and not is_token(shown) and not resource.marks("yaml_body_parsed"):
        marks = None
    for field in resource.values.get("sensitive_fields") or () if marks is not True else ():
        mark: dict[str, Any] = {}
        put(mark, field.split("."), True)
        marks = deep_merge(marks or {}, mark)
    marks = resource.may_hold_secret or marks
    return _in_text(resource, model.KUBECTL_MANIFEST, "yaml_body", marks)


def _in_file(resource: Resource) -> _Held:
    is_sensitive = resource.type == "local_sensitive_file" or resource.marks("content")
    return _in_text(resource, model.ARGO_CD, "content", bool(is_sensitive))


HOLDERS: dict[str, Callable[[Resource], _Held | None]] = {
    "helm_release": _in_helm_release,
    "kubernetes_manifest": _in_kubernetes_manifest,
    "kubectl_manifest": _in_kubectl_manifest,
    "local_file": _in_file,
    "local_sensitive_file": _in_file,
}
