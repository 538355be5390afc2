"""A plan or a state, as `terraform show -json` prints it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from karpenter_constructs._documents.unread import not_read
from karpenter_constructs._model.cluster_contents import ClusterContents, Fate
from karpenter_constructs._model.findings import Place
from karpenter_constructs._model.plain_data import mapping_at, texts_in, value_at
from karpenter_constructs._model.unknowns import KNOWN_AFTER_APPLY
from karpenter_constructs._terraform.json_syntax.objects import HOLDERS, contents_of
from karpenter_constructs._terraform.json_syntax.resources import Resource, any_marked, with_marked

_HOLDER = re.compile(r"_([a-z0-9]+)_version$")
_KEY = re.compile(r"""\[(?:\d+|"(?:[^"\\]|\\.)*")\]""")
# The arguments in which a resource holds objects.
_CONTENT = ("yaml_body", "manifest", "values", "content")
# What is sensitive in these is only a provider's login, or the objects themselves.
_NO_SOURCE_OF_SECRETS = {"aws_eks_cluster_auth", "aws_ecrpublic_authorization_token", *HOLDERS}


def read_state(state: Mapping[str, Any], place: Place) -> ClusterContents:
    return contents_of(list(_in_state(state.get("values"), place)), "state")


def read_plan(plan: Mapping[str, Any], place: Place) -> tuple[ClusterContents, ClusterContents]:
    """The cluster's contents before and after a plan.

    A resource that the plan passes over, as with -target, stays as it is.
    """
    prior = _in_state((plan.get("prior_state") or {}).get("values"), place)
    before = {resource.address: resource for resource in prior}
    after = dict(before)
    if "resource_changes" not in plan:
        after |= {each.address: each for each in _in_state(plan["planned_values"], place)}
    for entry in plan.get("resource_changes") or ():
        if entry.get("mode") != "data" and "deposed" not in entry:
            old, new = _sides(entry, place)
            before.pop(entry.get("previous_address"), None)
            after.pop(entry.get("previous_address"), None)
            for side, resource in ((before, old), (after, new)):
                if resource:
                    side[resource.address] = resource
                else:
                    side.pop(entry["address"], None)
    secrets = _Secrets(plan)
    for side in (before, after):
        side.update({key: secrets.marked(e) for key, e in side.items() if e.type in HOLDERS})
    sides = contents_of([*before.values()], "plan"), contents_of([*after.values()], "state", before)
    sides[1].cluster = replace(sides[1].cluster, newest_aliases=_newest_aliases(before, after))
    if plan.get("errored"):
        cause = "planning failed, so the plan is not whole"
        sides[1].findings.append(not_read(place, cause, "Fix the error, and plan again."))
    return sides


class _Secrets:
    """Follows the references of a plan's configuration, to find what is made from a secret.

    Terraform's own marks do not say: the kubectl provider marks every manifest, and a data source
    marks no result. Any function may have changed the secret, so a search for its value is not
    enough. The search is for the old objects, whose configuration a plan does not have.
    """

    def __init__(self, plan: Mapping[str, Any]) -> None:
        self._modules = {"": mapping_at(plan, "configuration", "root_module")}
        self._calls: dict[str, tuple[str, Mapping[str, Any]]] = {}
        self._blocks: dict[str, Mapping[str, Any]] = {}
        for prefix in (prefixes := [""]):
            module = self._modules[prefix]
            self._blocks |= {prefix + each["address"]: each for each in module.get("resources", ())}
            for name, call in mapping_at(module, "module_calls").items():
                prefixes.append(inner := f"{prefix}module.{name}.")
                self._modules[inner], self._calls[inner] = call.get("module", {}), (prefix, call)
        prior = _entries(value_at(plan, "prior_state", "values"))
        marks = [(each, each.get("sensitive_values")) for each in prior]
        for each in plan.get("resource_changes") or ():
            marks.append((each, each["change"].get("after_sensitive")))
        self._attributes = {
            f"{_KEY.sub('', entry['address'])}.{name}"
            for entry, marked in marks
            if entry["type"] not in _NO_SOURCE_OF_SECRETS
            for name, mark in mapping_at(marked).items()
            if any_marked(mark)
        }
        self._known: dict[tuple[str, str, bool], bool] = {}
        self._texts = _sensitive_texts(plan)

    def marked(self, holder: Resource) -> Resource:
        """The resource, which says whether its objects may hold a secret that no mark shows."""
        address = _KEY.sub("", holder.address)
        prefix = address[: address.rfind(f"{holder.type}.")]
        is_kubectl = holder.type == "kubectl_manifest"
        if is_kubectl and any(each in str(holder.values.get("yaml_body")) for each in self._texts):
            return replace(holder, may_hold_secret=True)
        block = self._blocks.get(address)
        if block is None:
            return replace(holder, may_hold_secret=is_kubectl and self._has_any(prefix))
        # Only a constant is surely plain: a plan does not show a call of `sensitive("text")`.
        constant = value_at(block, "expressions", "yaml_body", "constant_value")
        if is_kubectl and constant == holder.values.get("yaml_body"):
            return replace(holder, hides_free_text=False)
        content = [value_at(block, "expressions", name) for name in _CONTENT]
        # For the other types, Terraform's marks do follow a secret through locals.
        return replace(holder, may_hold_secret=self._reaches(content, block, prefix, is_kubectl))

    def _reaches(
        self, expressions: Any, block: Mapping[str, Any], prefix: str, with_locals: bool
    ) -> bool:
        """Whether a secret reaches some expressions of a block, in the module with this prefix."""
        names = _references(expressions)
        if any(name.startswith("each.") for name in names):
            names |= _references(block.get("for_each_expression"))
        # With each attribute, Terraform also lists the whole that it is a part of.
        names -= {name.rpartition(".")[0] for name in names}
        return any(self._is_secret(name, prefix, with_locals) for name in names)

    def _is_secret(self, name: str, prefix: str, with_locals: bool) -> bool:
        if (key := (name, prefix, with_locals)) not in self._known:
            self._known[key] = False  # This ends a cycle.
            self._known[key] = self._traced(*key)
        return self._known[key]

    def _traced(self, name: str, prefix: str, with_locals: bool) -> bool:
        match name.split("."):
            case ["local", *_]:
                # A plan does not say how a local is defined.
                return with_locals and self._has_any(prefix)
            case ["var", variable, *_]:
                caller, call = self._calls.get(prefix, ("", {}))
                given = value_at(call, "expressions", variable)
                is_marked = value_at(self._modules.get(prefix), "variables", variable, "sensitive")
                return bool(is_marked) or self._reaches(given, call, caller, with_locals)
            case ["module", call_name, *steps]:
                inner = f"{prefix}module.{call_name}."
                outputs = mapping_at(self._modules.get(inner), "outputs")
                return any(
                    each.get("sensitive") or self._reaches(each, {}, inner, with_locals)
                    for output, each in outputs.items()
                    if output in steps[:1] or not steps
                )
            case ["data", kind, label, *_]:
                block = self._blocks.get(f"{prefix}data.{kind}.{label}", {})
                if self._reaches(block.get("expressions"), block, prefix, with_locals):
                    return True
        own = f"{prefix}{name}."
        return any(own.startswith(f"{each}.") or each.startswith(own) for each in self._attributes)

    def _has_any(self, prefix: str) -> bool:
        """Whether the module has a secret that one of its locals could be made from."""
        module = self._modules.get(prefix, {})
        names = [f"var.{name}" for name in mapping_at(module, "variables")]
        names += (f"module.{name}" for name in mapping_at(module, "module_calls"))
        names += (each["address"] for each in module.get("resources", ()))
        return any(self._is_secret(name, prefix, True) for name in names)


def _sensitive_texts(plan: Mapping[str, Any]) -> list[str]:
    """Each line of each sensitive variable of the root module."""
    declared = mapping_at(plan, "configuration", "root_module", "variables")
    names = (name for name in declared if value_at(declared, name, "sensitive"))
    values = [value_at(plan, "variables", name, "value") for name in names]
    texts = (text for path, text in texts_in(values) if text != path[-1])  # Not the keys.
    return [line.strip() for text in texts for line in text.splitlines() if line.strip()]


def _references(expressions: Any) -> set[str]:
    """What expressions refer to, without the keys of instances."""
    texts = texts_in(expressions)
    return {_KEY.sub("", text) for path, text in texts if path[-2:-1] == ("references",)}


def _newest_aliases(before: Mapping[str, Resource], after: Mapping[str, Resource]) -> set[str]:
    """The AMI aliases that this plan starts to hold, each at the newest image's version."""
    holders = (each for address, each in after.items() if address not in before)
    return {
        f"{found[1]}@{each.get('input.version')}"
        for each in holders
        if each.type == "terraform_data" and (found := _HOLDER.search(each.address))
    }


def _entries(values: Mapping[str, Any] | None) -> Iterator[Mapping[str, Any]]:
    """The resources and the data sources of all the modules of a state."""
    modules = [values["root_module"]] if values and values.get("root_module") else []
    for module in modules:
        modules += module.get("child_modules") or ()
        yield from module.get("resources") or ()


def _in_state(values: Mapping[str, Any] | None, place: Place) -> Iterator[Resource]:
    for entry in _entries(values):
        if entry.get("mode") != "data" and "deposed_key" not in entry:
            yield _resource(entry, entry.get("values") or {}, entry.get("sensitive_values"), place)


def _sides(entry: Mapping[str, Any], place: Place) -> tuple[Resource | None, Resource | None]:
    change, old, new = entry["change"], None, None
    if change.get("before") is not None:
        old = _resource(entry, change["before"], change.get("before_sensitive"), place)
        old = replace(old, fate=_fate_of(change["actions"]))
    if change.get("after") is not None and change["actions"] != ["forget"]:
        values = with_marked(change["after"], change.get("after_unknown"), KNOWN_AFTER_APPLY)
        new = _resource(entry, values, change.get("after_sensitive"), place)
    return old, new


def _fate_of(actions: list[str]) -> Fate | None:
    if "delete" not in actions:
        return "forgotten" if "forget" in actions else None
    if "create" not in actions:
        return "destroyed"
    return "replaced by creating first" if actions[0] == "create" else "replaced"


def _resource(entry: Mapping[str, Any], values: Any, sensitive: Any, place: Place) -> Resource:
    return Resource(
        address=entry["address"],
        type=entry["type"],
        index=entry.get("index"),
        values=values,
        sensitive=sensitive,
        # This provider marks every manifest as sensitive, so its marks do not tell a secret.
        hides_free_text=entry["type"] == "kubectl_manifest",
        file=place,
    )
