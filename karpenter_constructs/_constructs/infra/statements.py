"""Users' IAM statements, in the shape of the `aws_iam_policy_document` data source."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from karpenter_constructs._constructs.arguments.types import read_structure
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.iam import Statement
from karpenter_constructs._model.argument_codes import (
    CONFLICTING_ARGUMENTS,
    INVALID_ARGUMENT,
    MISSING_ARGUMENT,
)
from karpenter_constructs._model.unknowns import is_token

# The data source's spelling of an IAM policy variable, such as &{aws:username}.
_POLICY_VARIABLE = re.compile(r"&\{(?!TfToken\[)")


@dataclass(frozen=True, kw_only=True)
class PolicyPrincipal:
    """Whom a statement of the queue's policy is about.

    Args:
        type: `AWS`, `Service`, `Federated`, `CanonicalUser` or `*`.
        identifiers: ARNs, account ids or service names.
    """

    type: str
    identifiers: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class PolicyCondition:
    """When a statement applies.

    Args:
        test: An IAM operator, such as `StringEquals`.
        variable: A condition key, such as `aws:RequestedRegion`.
        values: The condition holds when one of these matches.
    """

    test: str
    variable: str
    values: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class PolicyStatement:
    """One statement of an IAM or queue policy.

    Args:
        sid: The statement's name.
        effect: `Allow`, the default, or `Deny`.
        actions: The actions that it is about.
        not_actions: It is about every action but these.
        resources: The ARNs that it is about. In a queue's policy, the queue by default.
        not_resources: It is about every resource but these.
        principals: Whom it is about, in a queue's policy.
        not_principals: It is about everyone but these, in a queue's policy.
        condition: Conditions that must all hold.
    """

    sid: str | None = None
    effect: Literal["Allow", "Deny"] | None = None
    actions: Sequence[str] | None = None
    not_actions: Sequence[str] | None = None
    resources: Sequence[str] | None = None
    not_resources: Sequence[str] | None = None
    principals: Sequence[PolicyPrincipal | Mapping[str, Any]] | None = None
    not_principals: Sequence[PolicyPrincipal | Mapping[str, Any]] | None = None
    condition: Sequence[PolicyCondition | Mapping[str, Any]] | None = None


GivenStatement = PolicyStatement | Mapping[str, Any]


def role_statements(faults: Faults, given: Sequence[GivenStatement]) -> list[Statement]:
    """Read `iam_policy_statements`. A role's policy names resources and no principal."""
    statements = []
    for index, each in enumerate(given):
        argument = f"iam_policy_statements[{index}]"
        statement = _read(faults, argument, each)
        _require(faults, argument, statement, "Resource")
        if statement.keys() & {"Principal", "NotPrincipal"}:
            summary, cause = "a role's policy cannot name principals", "IAM refuses such a policy"
            faults.add(INVALID_ARGUMENT, argument, summary, cause, "Leave the principals out.")
        sid = statement.get("Sid", "")
        if not is_token(sid) and not re.fullmatch("[A-Za-z0-9]*", sid):
            summary = f"IAM refuses the sid {sid!r}"
            remedy = "Use letters and digits only."
            faults.add(INVALID_ARGUMENT, f"{argument}.sid", summary, "it has other signs", remedy)
        statements.append(statement)
    return statements


def queue_statements(faults: Faults, given: Mapping[str, GivenStatement]) -> list[Statement]:
    """Read `queue_policy_statements`. A statement with no sid is named by its key."""
    statements = []
    for key, each in given.items():
        argument = f"queue_policy_statements.{key}"
        statements.append({"Sid": key} | _read(faults, argument, each))
        _require(faults, argument, statements[-1], "Principal")
    return statements


def _read(faults: Faults, argument: str, given: GivenStatement) -> Statement:
    statement = read_structure(faults, PolicyStatement, given, argument)
    faults.choice(f"{argument}.effect", statement.effect or "Allow", ("Allow", "Deny"))
    parts = {
        "Sid": statement.sid,
        "Effect": statement.effect or "Allow",
        "Action": _texts(statement.actions),
        "NotAction": _texts(statement.not_actions),
        "Resource": _texts(statement.resources),
        "NotResource": _texts(statement.not_resources),
        "Principal": _principals(faults, f"{argument}.principals", statement.principals),
        "NotPrincipal": _principals(faults, f"{argument}.not_principals", statement.not_principals),
        "Condition": _conditions(faults, f"{argument}.condition", statement.condition),
    }
    written = {key: value for key, value in parts.items() if value}
    _require(faults, argument, written, "Action")
    for key in ("Action", "Resource", "Principal"):
        if written.keys() >= {key, f"Not{key}"}:
            summary = f"a statement has both {key.lower()}s and not_{key.lower()}s"
            faults.add(CONFLICTING_ARGUMENTS, argument, summary, "IAM takes one", "Keep one.")
    return written


def _require(faults: Faults, argument: str, statement: Statement, key: str) -> None:
    if not statement.keys() & {key, f"Not{key}"}:
        name = f"{key.lower()}s"
        summary, remedy = f"a statement has no {name}", f"Add {name} or not_{name}."
        faults.add(MISSING_ARGUMENT, argument, summary, "AWS refuses such a policy", remedy)


def _texts(given: Sequence[str] | None) -> list[str]:
    texts = given or ()
    return [_POLICY_VARIABLE.sub("${", text) if isinstance(text, str) else text for text in texts]


def _principals(
    faults: Faults, argument: str, given: Sequence[PolicyPrincipal | Mapping[str, Any]] | None
) -> str | dict[str, list[str]]:
    by_type: dict[str, list[str]] = {}
    for index, each in enumerate(given or ()):
        place = f"{argument}[{index}]"
        principal = read_structure(faults, PolicyPrincipal, each, place)
        types = ("AWS", "Service", "Federated", "CanonicalUser", "*")
        faults.choice(f"{place}.type", principal.type, types)
        _gather(faults, place, by_type.setdefault(principal.type, []), principal.identifiers)
    return "*" if "*" in by_type else by_type


def _conditions(
    faults: Faults, argument: str, given: Sequence[PolicyCondition | Mapping[str, Any]] | None
) -> dict[str, dict[str, list[str]]]:
    by_test: dict[str, dict[str, list[str]]] = {}
    for index, each in enumerate(given or ()):
        place = f"{argument}[{index}]"
        condition = read_structure(faults, PolicyCondition, each, place)
        values = by_test.setdefault(condition.test, {}).setdefault(condition.variable, [])
        _gather(faults, place, values, condition.values)
    return by_test


def _gather(faults: Faults, argument: str, so_far: list[str], more: Sequence[str]) -> None:
    if so_far and (is_token(so_far) or is_token(more)):
        summary = "a list that Terraform supplies cannot be joined to an earlier entry's"
        remedy = "Write one entry, and join the lists with Fn.concat."
        faults.add(CONFLICTING_ARGUMENTS, argument, summary, "both have the same key", remedy)
    so_far += _texts(more)
