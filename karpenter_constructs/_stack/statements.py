"""Users' IAM statements, in the shape of the `aws_iam_policy_document` data source."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, cast

from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._model.findings import (
    CONFLICTING_ARGUMENTS,
    INVALID_ARGUMENT,
    MISSING_ARGUMENT,
)
from karpenter_constructs._model.unknowns import is_token, map_around_tokens, without_tokens
from karpenter_constructs._stack.argument_checks import text_format

Statement = dict[str, Any]

_is_sid = text_format("a sid that IAM accepts", "[A-Za-z0-9]*", "Use letters and digits only.")
_is_principal_type = text_format(
    "a type of principal",
    r"AWS|Service|Federated|CanonicalUser|\*",
    "Write AWS, Service, Federated, CanonicalUser or *.",
)


@dataclass(frozen=True, kw_only=True)
class PolicyPrincipal:
    """Whom a statement of the queue's policy is about."""

    type: Annotated[str, _is_principal_type]
    """`AWS`, `Service`, `Federated`, `CanonicalUser` or `*`."""
    identifiers: Sequence[str]
    """ARNs, account ids or service names."""


@dataclass(frozen=True, kw_only=True)
class PolicyCondition:
    """When a statement applies."""

    test: str
    """An IAM operator, such as `StringEquals`."""
    variable: str
    """A condition key, such as `aws:RequestedRegion`."""
    values: Sequence[str]
    """The condition holds when one of these matches."""


@dataclass(frozen=True, kw_only=True)
class PolicyStatement:
    """One statement of an IAM or queue policy."""

    sid: str | None = None
    """The statement's name."""
    effect: Literal["Allow", "Deny"] | None = None
    """`Allow`, the default, or `Deny`."""
    actions: Sequence[str] | None = None
    """The actions that the statement covers."""
    not_actions: Sequence[str] | None = None
    """The statement covers every action but these."""
    resources: Sequence[str] | None = None
    """The ARNs that the statement covers. In a queue's policy, the queue by default."""
    not_resources: Sequence[str] | None = None
    """The statement covers every resource but these."""
    principals: Sequence[PolicyPrincipal | Mapping[str, Any]] | None = None
    """Whom the statement covers, in a queue's policy."""
    not_principals: Sequence[PolicyPrincipal | Mapping[str, Any]] | None = None
    """The statement covers everyone but these, in a queue's policy."""
    condition: Sequence[PolicyCondition | Mapping[str, Any]] | None = None
    """Conditions that must all hold."""


def document(statements: Iterable[Statement]) -> dict[str, Any]:
    return {"Version": "2012-10-17", "Statement": list(statements)}


def size_of(policy: Mapping[str, Any]) -> int:
    """The size of a policy in the characters that IAM counts.

    A token counts as no characters, so the result is a lower bound.
    """
    text = json.dumps(policy, ensure_ascii=False, default=lambda _: "")
    return len("".join(without_tokens(text).split()))


def check_sids(statements: Iterable[Statement], at: Argument) -> None:
    counts = Counter(statement["Sid"] for statement in statements if "Sid" in statement)
    for sid in (sid for sid, count in counts.items() if count > 1):
        summary, cause = f"two statements have the sid {sid}", "they are in one policy"
        at.report(CONFLICTING_ARGUMENTS, summary, cause, "Give your statement another sid.")


def role_statement(given: PolicyStatement, at: Argument) -> Statement:
    """A statement of a role's policy as JSON data. It must name resources, and no principal."""
    statement = _as_json(given, at)
    _require("Resource", statement, at)
    if statement.keys() & {"Principal", "NotPrincipal"}:
        summary, cause = "a role's policy cannot name principals", "IAM refuses such a policy"
        at.report(INVALID_ARGUMENT, summary, cause, "Leave the principals out.")
    _is_sid(at["sid"], given.sid or "")
    return statement


def queue_statement(key: str, given: PolicyStatement, at: Argument) -> Statement:
    """A statement of the queue's policy as JSON data. With no sid, it is named by its key."""
    statement = {"Sid": key} | _as_json(given, at)
    _require("Principal", statement, at)
    return statement


def _as_json(statement: PolicyStatement, at: Argument) -> Statement:
    parts = {
        "Sid": statement.sid,
        "Effect": statement.effect or "Allow",
        "Action": _texts(statement.actions),
        "NotAction": _texts(statement.not_actions),
        "Resource": _texts(statement.resources),
        "NotResource": _texts(statement.not_resources),
        "Principal": _principals(statement.principals, at["principals"]),
        "NotPrincipal": _principals(statement.not_principals, at["not_principals"]),
        "Condition": _conditions(statement.condition, at["condition"]),
    }
    written = {key: value for key, value in parts.items() if value}
    _require("Action", written, at)
    for key in ("Action", "Resource", "Principal"):
        if written.keys() >= {key, f"Not{key}"}:
            summary = f"a statement has both {key.lower()}s and not_{key.lower()}s"
            at.report(CONFLICTING_ARGUMENTS, summary, "IAM takes one", "Keep one.")
    return written


def _require(key: str, statement: Statement, at: Argument) -> None:
    if not statement.keys() & {key, f"Not{key}"}:
        name = f"{key.lower()}s"
        summary, remedy = f"a statement has no {name}", f"Add {name} or not_{name}."
        at.report(MISSING_ARGUMENT, summary, "AWS refuses such a policy", remedy)


def _texts(given: Sequence[str] | None) -> list[str]:
    """The texts, with IAM's spelling of a policy variable for the data source's `&{aws:userid}`."""

    def respelt(text: str) -> str:
        return map_around_tokens(text, lambda part: part.replace("&{", "${"))

    return [respelt(each) if isinstance(each, str) else each for each in given or ()]


def _principals(given: object, at: Argument) -> str | dict[str, list[str]]:
    by_type: dict[str, list[str]] = {}
    for index, principal in enumerate(cast(Sequence[PolicyPrincipal], given or ())):
        _join(by_type.setdefault(principal.type, []), principal.identifiers, at[index])
    return "*" if "*" in by_type else by_type


def _conditions(given: object, at: Argument) -> dict[str, dict[str, list[str]]]:
    by_test: dict[str, dict[str, list[str]]] = {}
    for index, condition in enumerate(cast(Sequence[PolicyCondition], given or ())):
        values = by_test.setdefault(condition.test, {}).setdefault(condition.variable, [])
        _join(values, condition.values, at[index])
    return by_test


def _join(so_far: list[str], more: Sequence[str], at: Argument) -> None:
    if so_far and (is_token(so_far) or is_token(more)):
        summary = "a list that Terraform supplies cannot be joined to an earlier entry's"
        remedy = "Write one entry, and join the lists with Fn.concat."
        at.report(CONFLICTING_ARGUMENTS, summary, "both have the same key", remedy)
    so_far += _texts(more)
