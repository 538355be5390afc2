"""`diff`: what a change does to running nodes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from karpenter_constructs._diff import stack, validation
from karpenter_constructs._diff.answers import (
    Diff,
    PoolDiff,
    Reason,
    uncertain,
    worst_first,
)
from karpenter_constructs._diff.environments import Environment, environments
from karpenter_constructs._diff.pools import PoolComparison
from karpenter_constructs._diff.sides import Input, Side, read_sides
from karpenter_constructs._diff.stack import StackComparison
from karpenter_constructs._diff.values import REDEFINED, Redefinitions, for_people
from karpenter_constructs._documents import text
from karpenter_constructs._model.cluster_contents import ClusterContents
from karpenter_constructs._model.findings import ConfigurationError, Finding, Place, errors_in
from karpenter_constructs._model.plain_data import map_scalars, map_texts, shared_start
from karpenter_constructs._model.secrets import HIDDEN, is_plain_argument, is_secret, without_logins
from karpenter_constructs._model.wording import listed
from karpenter_constructs._stack.inputs import argument_error
from karpenter_constructs._terraform import json_syntax

NOT_COMPARED = "Nothing was compared, since the input has errors."

_CLAUSES = {
    ("deleted", True): "deletes {} and drains all {} nodes",
    ("deleted", False): "may delete {} and drain all {} nodes",
    ("all", True): "replaces every node of {}",
    ("all", False): "may replace every node of {}",
    ("some", True): "replaces some nodes of {}",
    ("some", False): "may replace some nodes of {}",
}
_NO_VERDICT = "What this change does to nodes is not known: {} cannot be compared."


def diff(
    old: Input | Iterable[Input],
    new: Input | Iterable[Input] | None = None,
    *,
    nodes: int | None = None,
    karpenter_version: str | None = None,
    kubernetes_version: str | None = None,
    show_values: bool = False,
) -> Diff:
    """Say, offline, what going from `old` to `new` does to running nodes.

    Args:
        old: The path of anything that `check` reads, a typed object, a manifest or Terraform's
            JSON as data, or a list that may mix them. Alone, a plan from `terraform show -json`.
        new: The input after the change, in any form that `old` takes.
        nodes: How many nodes a pool has, to count the rounds that replacing them takes.
        karpenter_version: The release that you run, unless the sides give different ones. By
            default that of a config file or of Terraform's JSON, or else the newest known.
        kubernetes_version: The cluster's version, unless the sides give different ones.
        show_values: Give user data, Helm values and sensitive values in the reasons.

    Raises:
        ConfigurationError: A side cannot be read. A change that the API server or EKS would refuse
            is not raised: it is an error in `findings`.
    """
    if nodes is not None and (type(nodes) is not int or nodes < 1):
        raise argument_error("diff", "nodes", f"it is {nodes!r}", "Give a whole number above 0.")
    return compare(
        *read_sides(old, new, show_values=show_values),
        nodes=nodes,
        karpenter_version=karpenter_version,
        kubernetes_version=kubernetes_version,
        show_values=show_values,
    )


def compare(
    old: Side,
    new: Side,
    *,
    nodes: int | None = None,
    karpenter_version: str | None = None,
    kubernetes_version: str | None = None,
    show_values: bool = False,
) -> Diff:
    """The answer for every environment. Raises ConfigurationError if a side cannot be read."""
    checks = validation.Validation(old, new, karpenter_version, kubernetes_version)
    runs = [("", each) for each in environments(old.parts, new.parts)]
    for file in {**old.with_variables, **new.with_variables}:
        parts = (side.with_variables.get(file, side.parts) for side in (old, new))
        runs += ((file, each) for each in environments(*parts))
    runs = [(file, checks.validated(_unmasked(e) if show_values else e)) for file, e in runs]
    checks.raise_errors()
    pools: list[PoolDiff] = []
    groups: list[PoolDiff] = []
    changes: list[Reason] = checks.doubts()
    findings = [*checks.warnings, *new.findings]
    plain: dict[str, Diff] = {}
    for file, environment in runs:
        answer = _Comparison(environment, file, old, show_values).answer(nodes)
        if not file:
            plain[environment.name] = answer
        elif base := plain.get(environment.name):
            answer = _beyond(answer, base)
        pools += answer.pools
        groups += answer.node_groups
        changes += answer.stack
        findings += answer.findings
    answer = Diff(
        verdict="",
        pools=tuple(sorted(pools, key=worst_first)),
        findings=tuple(dict.fromkeys(_readable(each, old) for each in findings)),
        node_groups=tuple(sorted(groups, key=worst_first)),
        stack=tuple(sorted(changes, key=worst_first)),
    )
    return replace(answer, verdict=_verdict_of(answer))


class _Comparison:
    """One environment's answer. `variable_file` is the tfvars file that it supposes, if any."""

    def __init__(
        self, environment: Environment, variable_file: str, old: Side, show_values: bool
    ) -> None:
        name, self._old, self._new = environment
        self._variable_file, self._shown_as = variable_file, old.shown_as
        self._environment = variable_file or name
        self._show_values = show_values
        self._redefinitions = Redefinitions(self._old.cluster, self._new.cluster)
        self._finished: dict[int, tuple[Reason, Reason]] = {}

    def answer(self, nodes: int | None) -> Diff:
        redefinitions = self._redefinitions
        old, new = self._old, self._new
        old = redefinitions.applied_to(old, is_new=False)
        comparable = redefinitions.applied_to(new, is_new=True)
        around = StackComparison(old.cluster, comparable.cluster)
        if around.losses:
            for address, loss in around.losses.items():
                redefinitions.add(address, Place(file=loss.file, line=loss.line))
            comparable = redefinitions.applied_to(new, is_new=True)
        comparison = PoolComparison(old, comparable, around)
        pools = tuple(map(self._finished_pool, comparison.pools(nodes)))
        groups = tuple(map(self._finished_pool, around.node_groups()))
        changes = (*around.reasons(), *comparison.for_pools_elsewhere())
        changes = tuple(map(self._finished_reason, changes))
        findings = (
            *stack.kubernetes_findings(old.cluster, new.cluster),
            *stack.controller_findings(groups),
            *comparison.findings(),
            *validation.upgrade_findings(self._old, self._new),
        )
        return Diff(verdict="", pools=pools, findings=findings, node_groups=groups, stack=changes)

    def _finished_pool(self, pool: PoolDiff) -> PoolDiff:
        reasons = tuple(map(self._finished_reason, pool.reasons))
        return replace(
            pool,
            name=REDEFINED.sub("", pool.name),
            certain=reasons[0].certain if reasons else True,
            reasons=reasons,
            harmless=tuple(map(self._finished_reason, pool.harmless)),
            environment=self._environment,
        )

    def _finished_reason(self, reason: Reason) -> Reason:
        """The reason as users see it. Pools that share a reason still share it afterwards."""
        if id(reason) not in self._finished:
            shown = self._at_its_cause(reason)
            if not self._show_values:
                shown = _without_secrets(shown)
            if self._variable_file and shown.effect not in ("none", "added"):
                shown = uncertain(shown, f"This holds if Terraform is given {self._variable_file}.")
            file = shown.file and self._shown_as(shown.file)
            shown = replace(shown, file=file, environment=self._environment)
            self._finished[id(reason)] = reason, shown
        return self._finished[id(reason)][1]

    def _at_its_cause(self, reason: Reason) -> Reason:
        """An unknown value that differs only in what it depends on is placed at that change."""
        if not (found := REDEFINED.search(str(reason.after))):
            return reason
        place = self._redefinitions.changes[int(found[1])]
        where = f"{place.file}:{place.line}" if place.line else place.file or place.path
        return replace(
            reason,
            object=REDEFINED.sub("", reason.object),
            after=map_texts(reason.after, partial(REDEFINED.sub, ", redefined")),
            message=f"{reason.message} What it depends on changes at {self._shown_as(where)}.",
            file=place.file or reason.file,
            line=place.line if place.file else reason.line,
        )


def _unmasked(environment: Environment) -> Environment:
    def in_clear(side: ClusterContents) -> ClusterContents:
        objects = [e if e.clear_spec is None else e.with_spec(e.clear_spec) for e in side.objects]
        return replace(side, objects=objects)

    return environment._replace(old=in_clear(environment.old), new=in_clear(environment.new))


def _without_secrets(reason: Reason) -> Reason:
    """Say where a secret changes, and not what it is."""
    before, after, message = reason.before, reason.after, reason.message
    path = reason.path.split(".")
    if reason.category == "field":
        hides_all = _is_secret_key(path[-1])
    elif reason.category == "unproven":
        hides_all = is_secret(path) or not is_plain_argument(reason.path, [before, after])
    else:
        hides_all = is_secret(path)
    if hides_all and isinstance(before, str) and isinstance(after, str) and "\n" in before + after:
        message = f"{message} {_lines_that_differ(before, after)}"

    def hidden(value: Any) -> Any:
        if hides_all:
            return value if value is None or isinstance(value, bool) else HIDDEN
        return map_scalars(value, _hidden_scalar)

    return replace(reason, before=hidden(before), after=hidden(after), message=message)


def _hidden_scalar(value: Any, path: Sequence[str | int]) -> Any:
    if not isinstance(value, str):
        return value
    return HIDDEN if path and _is_secret_key(path[-1]) else without_logins(value)


def _is_secret_key(key: str | int) -> bool:
    """Whether a key may hold a secret.

    In a pool or a class, `values` are those of a requirement, and are no secret.
    """
    return key != "values" and is_secret([key])


def _lines_that_differ(before: str, after: str) -> str:
    old, new = before.splitlines(True), after.splitlines(True)
    first = shared_start(old, new)
    last = len(new) - shared_start(old[first:][::-1], new[first:][::-1])
    if last <= first + 1:
        return f"It differs at line {first + 1:,}."
    return f"It differs between lines {first + 1:,} and {last:,}."


def _beyond(answer: Diff, base: Diff) -> Diff:
    """What the answer with a tfvars file adds to the one without."""

    def facts(reason: Reason) -> str:
        return repr((reason.object, reason.path, reason.before, reason.after))

    def outcome(pool: PoolDiff) -> tuple[str, ...]:
        return pool.name, *map(facts, (*pool.reasons, *pool.harmless))

    def new_ones(own: Sequence[PoolDiff], others: Sequence[PoolDiff]) -> tuple[PoolDiff, ...]:
        known = set(map(outcome, others))
        return tuple(each for each in own if outcome(each) not in known)

    return replace(
        answer,
        pools=new_ones(answer.pools, base.pools),
        node_groups=new_ones(answer.node_groups, base.node_groups),
        stack=tuple(each for each in answer.stack if facts(each) not in map(facts, base.stack)),
    )


def _readable(finding: Finding, old: Side) -> Finding:
    summary = REDEFINED.sub("", for_people(finding.summary))
    return validation.with_files_as(replace(finding, summary=summary), old)


def _verdict_of(answer: Diff) -> str:
    """The verdict, worst first: the cluster, then subnets, then pools, then node groups."""
    gone = [each for each in answer.stack if each.effect == "deleted" and each.certain]

    def own(outcomes: Sequence[PoolDiff]) -> list[PoolDiff]:
        return [e for e in outcomes if not (e.reasons and e.reasons[0] in gone)]

    pools, groups = own(answer.pools), own(answer.node_groups)
    clauses = [
        *_stack_clauses(answer.stack),
        *_pool_clauses(pools, "pool"),
        *_pool_clauses(groups, "node group"),
    ]
    of_pools = {reason.change for pool in answer.pools for reason in pool.reasons}
    if not answer.pools and not gone:
        clauses.append("may affect pools that are kept elsewhere, but neither side has one")
    elif not gone and any(e.effect == "all" and e.change not in of_pools for e in answer.stack):
        clauses.append("may replace other nodes" if clauses else "may replace nodes")
    clauses = clauses or ["replaces no node"]
    if retired := [pool for pool in pools if _is_guarded_removal(pool)]:
        clauses.append(f"removes {_named(retired, 'retired pool')}")
    if added := [pool for pool in pools if pool.effect == "added"]:
        clauses.append(f"adds {_named(added, 'pool')}")
    verdict = "; ".join(clauses)
    if errors_in(answer.findings):
        return f"This change cannot be applied as it is. If it could, it {verdict}."
    has_gaps = any(each.code != stack.CONTROLLER_NODES_ROLL.name for each in answer.findings)
    return f"This change {verdict}{' (but see the warnings)' if has_gaps else ''}."


def _is_guarded_removal(pool: PoolDiff) -> bool:
    return any(each.category == "retired" for each in (*pool.reasons, *pool.harmless))


def _stack_clauses(changes: Sequence[Reason]) -> Iterator[str]:
    for each in changes:
        if each.effect == "deleted":
            verb = "replace" if each.category == "replaced" else "destroy"
            noun = "cluster" if each.resource == "cluster" else "CRDs"
            where = f" of {each.environment}" if each.environment else ""
            verb = f"{verb}s" if each.certain else f"may {verb}"
            yield f"{verb} the {noun}{where}, and with it every node"
    gone = {each.environment for each in changes if each.effect == "deleted" and each.certain}
    subnets = {e.change: e for e in changes if e.resource == "subnet" and e.environment not in gone}
    if subnets:
        are_replaced = all(each.category == "replaced" for each in subnets.values())
        verb = "replaces" if are_replaced else "destroys"
        count = "a subnet" if len(subnets) == 1 else f"{len(subnets)} subnets"
        yield f"{verb} {count} that nodes may be in"


def _pool_clauses(pools: Sequence[PoolDiff], noun: str) -> Iterator[str]:
    for outcome, clause in _CLAUSES.items():
        if alike := [pool for pool in pools if (pool.effect, pool.certain) == outcome]:
            yield clause.format(_named(alike, noun), "its" if len(alike) == 1 else "their")


def _named(pools: Sequence[PoolDiff], noun: str) -> str:
    labels = [pool.label for pool in pools]
    if len(labels) == 1:
        return f"{noun} {labels[0]}"
    return f"{len(labels):,} {noun}s ({listed(labels, most=4)})"


def against_file(file: str, configuration: str) -> Diff:
    """Compare a stack with the file that it is about to replace.

    Every finding is a warning, since that file may never have been applied.
    """
    try:
        answer = compare(_read(text.read_text(file), file), _read(configuration, file))
    except ConfigurationError as error:
        answer = Diff(verdict=_NO_VERDICT.format(file), pools=(), findings=error.findings)
    findings = tuple(replace(finding, severity="warning") for finding in answer.findings)
    return replace(answer, findings=findings)


def _read(content: str, file: str) -> Side:
    read = json_syntax.read_text(content, file)
    if read is None:
        cause = "it is not a Terraform configuration"
        raise text.refusal(text.UNREADABLE, Place(file=file), cause, "Restore it.")
    return Side.of(read.after)
