"""The `diff` command, and its answer as text and as Markdown for a pull request."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import click

from karpenter_constructs._cli.options import karpenter_version_option, kubernetes_version_option
from karpenter_constructs._cli.report import echo_coloured, json_row, report
from karpenter_constructs._diff.answers import Diff, PoolDiff, Reason, pool_diff
from karpenter_constructs._diff.comparison import NOT_COMPARED, compare
from karpenter_constructs._diff.sides import Side, read_sides
from karpenter_constructs._diff.values import SENSITIVE_IN_WORDS
from karpenter_constructs._documents.text import STANDARD_INPUT
from karpenter_constructs._model.findings import ConfigurationError, errors_in, printable
from karpenter_constructs._model.secrets import HIDDEN
from karpenter_constructs._model.wording import listed

_FAILING_EFFECTS = {"replace": {"some", "all", "deleted"}, "delete": {"deleted"}}


@click.command()
@click.argument("paths", metavar="OLD NEW | PLAN.json | --base REF PATH", nargs=-1)
@click.option("--base", metavar="REF", help="Compare PATH with itself at this git revision.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    show_default=True,
    help="How to print the answer. Markdown is for a comment on a pull request.",
)
@click.option(
    "--fail-on",
    type=click.Choice(list(_FAILING_EFFECTS)),
    help="Exit with 1 if the cluster, a pool or a node group may be deleted, or with replace also "
    "if any node may be replaced.",
)
@click.option(
    "--nodes",
    metavar="N",
    type=click.IntRange(1, 1_000_000),
    help="Count the rounds that replacing a pool of N nodes takes.",
)
@click.option(
    "--show-values",
    is_flag=True,
    help="Print user data, Helm values and sensitive values, which may be secret.",
)
@karpenter_version_option
@kubernetes_version_option
def diff(
    paths: tuple[str, ...],
    base: str | None,
    output_format: str,
    fail_on: str | None,
    **options: Any,
) -> None:
    """Show what a change does to running nodes, before the apply.

    OLD and NEW are anything that check reads: a file, a folder, or - for standard input. PLAN.json
    is the output of `terraform show -json` for a saved plan. A folder may hold several clusters.
    If the two sides name different versions, those are used in place of the version options.
    Exits with 1 if a side cannot be read, or the change cannot be applied.
    """
    try:
        answer = compare(*_read(paths, base, options["show_values"]), **options)
    except ConfigurationError as error:
        answer = Diff(verdict=NOT_COMPARED, pools=(), findings=error.findings)
    _print(answer, output_format)
    failing = _FAILING_EFFECTS.get(fail_on or "", ())
    if errors_in(answer.findings) or not answer.effects.isdisjoint(failing):
        raise click.exceptions.Exit(1)


def _read(paths: tuple[str, ...], base: str | None, show_values: bool) -> tuple[Side, Side]:
    if paths.count(STANDARD_INPUT) > (base is None):
        raise click.UsageError("Standard input can be only one side, and has no git revision.")
    if len(paths) == 1 and base is not None:
        from karpenter_constructs._diff.revisions import read_against_base

        return read_against_base(base, paths[0], show_values=show_values)
    if len(paths) in (1, 2) and base is None:
        return read_sides(*paths, show_values=show_values)
    raise click.UsageError("Give OLD and NEW, or one PLAN.json, or --base REF and one PATH.")


def _print(answer: Diff, output_format: str) -> None:
    if output_format == "json":
        click.echo(json.dumps(asdict(answer) | {"findings": list(map(json_row, answer.findings))}))
    elif output_format == "markdown":
        click.echo("\n".join(markdown_lines(answer)))
    else:
        echo_coloured("\n".join(text_lines(answer)))
        report(answer.findings, err=True)


_OUTCOMES = {
    ("deleted", True): "deleted, with every node",
    ("deleted", False): "may be deleted, with every node",
    ("all", True): "every node is replaced",
    ("all", False): "every node may be replaced",
    ("some", True): "some nodes are replaced",
    ("some", False): "some nodes may be replaced",
    ("added", True): "added",
    ("none", True): "no node is replaced",
}
_STACK = "the stack"
_COLOURS = {"deleted": "red", "all": "red", "some": "yellow", "added": "green", "none": "green"}
_HELD_BACK = (
    "Karpenter launches each replacement first. A PodDisruptionBudget or a do-not-disrupt "
    "annotation can hold a node back."
)
_MOST_VALUE_CHARACTERS = 300
_MOST_CHANGED_LINES = 12
# GitHub refuses a comment of more than 65,536 characters.
_MOST_MARKDOWN_CHARACTERS = 60_000

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~#$!]")
# Such a word would mention a user, close an issue, or become a link or an emoji.
_LIVE_WORD = re.compile(r"(\S*(?:[@#]|://|www\.|:\w+:)\S*)")


class _PoolGroup(NamedTuple):
    """Pools with the same outcome, reasons and pace. `pool` is the first of them."""

    names: list[str]
    pool: PoolDiff
    reasons: list[Reason]
    repeated: list[str]  # the classes and settings whose changes an earlier section shows


def text_lines(answer: Diff) -> Iterator[str]:
    yield click.style(printable(answer.verdict), bold=True)
    for names, pool, reasons, repeated in _sections(answer):
        outcome = click.style(_outcome(pool), fg=_COLOURS[pool.effect])
        yield ""
        yield f"{printable(listed(names, most=None))}: {outcome}"
        for reason in reasons:
            where = _location(reason)
            heading = " ".join(filter(None, (reason.object, reason.path, where and f"({where})")))
            yield f"  {printable(heading)}"
            yield from (f"    {printable(line)}" for line in (*_values(reason), reason.message))
        yield from (f"  {printable(name)}: as above" for name in repeated)
        if pool.pace:
            yield f"  Pace: {printable(pool.pace.message)}"
    yield from (line for note in _footnotes(answer) for line in ("", note))


def markdown_lines(answer: Diff) -> Iterator[str]:
    yield f"### {_prose(answer.verdict)}"
    blocks = [
        *("\n".join(_fenced(str(finding).split("\n"), "text")) for finding in answer.findings),
        *("\n".join(_markdown_section(section)) for section in _sections(answer)),
        *_footnotes(answer),
    ]
    room = _MOST_MARKDOWN_CHARACTERS
    for count, block in enumerate(blocks):
        room -= len(block) + 2
        yield ""
        if room < 0:
            yield f"{len(blocks) - count:,} more entries do not fit here. Run `diff` to see them."
            return
        yield block


def _markdown_section(section: _PoolGroup) -> Iterator[str]:
    names, pool, reasons, repeated = section
    yield f"#### {listed(map(_code, names), most=20)}: {_outcome(pool)}"
    if reasons or repeated:
        yield ""
    for reason in reasons:
        field = _code(" ".join(filter(None, (reason.object, reason.path))))
        where = _location(reason)
        yield f"- {field}{f' in {_code(where)}' if where else ''}: {_prose(reason.message)}"
        if values := list(_values(reason)):
            yield from (f"  {line}" for line in _fenced(values, "diff"))
    yield from (f"- {_code(name)}: as above" for name in repeated)
    if pool.pace:
        yield f"- Pace: {_prose(pool.pace.message)}"


def _outcome(pool: PoolDiff) -> str:
    if pool.name == _STACK:
        return "every node goes" if pool.effect == "deleted" and pool.certain else "nodes may go"
    return _OUTCOMES[pool.effect, pool.certain]


def _sections(answer: Diff) -> Iterator[_PoolGroup]:
    """The stack, the pools and the node groups that changed. A shared reason is shown once."""
    of_stacks: dict[str, list[Reason]] = {}
    for reason in answer.stack:
        of_stacks.setdefault(reason.environment, []).append(reason)
    stacks = (replace(pool_diff(_STACK, own), environment=at) for at, own in of_stacks.items())
    node_groups = (replace(each, name=f"node group {each.name}") for each in answer.node_groups)
    groups: dict[object, tuple[list[str], PoolDiff]] = {}
    for pool in (*stacks, *answer.pools, *node_groups):
        if pool.reasons or pool.harmless:
            key = (pool.name == _STACK, pool.effect, pool.pace, *map(id, _shown(pool)))
            name = f"{pool.name} in {pool.environment}" if pool.environment else pool.name
            groups.setdefault(key, ([], pool))[0].append(name)
    seen: set[object] = set()
    for names, pool in groups.values():
        reasons = [each for each in _shown(pool) if each.change not in seen]
        repeated = {each.object or each.path: None for each in _shown(pool) if each.change in seen}
        seen.update(each.change for each in reasons)
        yield _PoolGroup(names, pool, reasons, list(repeated))


def _location(reason: Reason) -> str | None:
    return f"{reason.file}:{reason.line}" if reason.line else reason.file


def _shown(pool: PoolDiff) -> tuple[Reason, ...]:
    return () if pool.effect == "added" else pool.reasons or pool.harmless


def _footnotes(answer: Diff) -> Iterator[str]:
    if unchanged := sum(not (pool.reasons or pool.harmless) for pool in answer.pools):
        yield "1 pool is unchanged." if unchanged == 1 else f"{unchanged:,} pools are unchanged."
    shown = (r for pool in answer.pools for r in pool.reasons)
    values = (value for each in (*shown, *answer.stack) for value in (each.before, each.after))
    if any(value in (HIDDEN, SENSITIVE_IN_WORDS) for value in values):
        yield "Values that may be secret are not shown. --show-values prints them."
    if any(pool.pace for pool in answer.pools):
        yield _HELD_BACK


def _values(reason: Reason) -> Iterator[str]:
    """The old value after a minus, and the new one after a plus."""
    before, after = reason.before, reason.after
    if isinstance(before, str) and isinstance(after, str) and "\n" in before + after:
        # Not difflib, which takes minutes over long text whose lines repeat.
        old, new = Counter(before.splitlines(True)), Counter(after.splitlines(True))
        changed = (("-", old - new), ("+", new - old))
        lines = [f"{sign} {_value(line)}" for sign, own in changed for line in own.elements()]
        lines = lines or ["  the same lines, in another order"]
        yield from lines[:_MOST_CHANGED_LINES]
        if len(lines) > _MOST_CHANGED_LINES:
            yield f"  and {len(lines) - _MOST_CHANGED_LINES:,} more lines"
    elif before is not None or after is not None:
        yield f"- {_value(before)}"
        yield f"+ {_value(after)}"


def _value(value: Any) -> str:
    if value is None:
        return "(absent)"
    is_plain = isinstance(value, str) and value and value == value.strip()
    text = value if is_plain else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MOST_VALUE_CHARACTERS else f"{text[:_MOST_VALUE_CHARACTERS]}..."


def _backticks(text: str, at_least: int) -> str:
    """A run of backticks longer than any in the text, so that the text cannot end its code span."""
    return "`" * max(at_least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    ticks = _backticks(text, 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"


def _fenced(lines: list[str], language: str) -> list[str]:
    fence = _backticks(" ".join(lines), 3)
    return [f"{fence}{language}", *map(printable, lines), fence]


def _prose(text: str) -> str:
    parts = _LIVE_WORD.split(printable(text))
    parts[::2] = [_MARKDOWN_SPECIAL.sub(r"\\\g<0>", part) for part in parts[::2]]
    parts[1::2] = map(_code, parts[1::2])
    return "".join(parts)
