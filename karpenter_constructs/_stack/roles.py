"""The arguments and the model of PodRole."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from karpenter_constructs._arguments.reading import Known
from karpenter_constructs._arguments.scope import REPORTED, Argument
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.yaml_text import read_yaml
from karpenter_constructs._inputs.extends import path_from
from karpenter_constructs._model.drift import on_nodes
from karpenter_constructs._model.findings import (
    CONFLICTING_ARGUMENTS,
    INVALID_ARGUMENT,
    Code,
    ConfigurationError,
    Place,
)
from karpenter_constructs._model.plain_data import texts_in
from karpenter_constructs._model.unknowns import fact, is_token, without_tokens
from karpenter_constructs._model.wording import did_you_mean
from karpenter_constructs._stack import names
from karpenter_constructs._stack.argument_checks import (
    IamName,
    IamPath,
    IamTags,
    Namespace,
    PolicyArn,
    ServiceAccount,
)
from karpenter_constructs._stack.cluster.addons import ROLES
from karpenter_constructs._stack.cluster.model import ClusterModel, claim_service_account
from karpenter_constructs._stack.providers import claim_roles
from karpenter_constructs._stack.statements import (
    PolicyStatement,
    check_sids,
    document,
    role_statement,
    size_of,
)

NO_PERMISSIONS = Code("roles/no-permissions")
POLICY_TOO_LARGE = Code("roles/policy-too-large")
TOO_MANY_POLICIES = Code("roles/too-many-policies")
INVALID_POLICY = Code("roles/invalid-policy")

_VERSIONS = ("2012-10-17", "2008-10-17")
_POLICY_KEYS = ("Version", "Id", "Statement")
_STATEMENT_KEYS = ("Sid", "Effect", "Action", "NotAction", "Resource", "NotResource", "Condition")


@on_nodes(
    none="namespace service_account policies statements policy_file irsa name path "
    "permissions_boundary tags"
)
@dataclass(frozen=True, kw_only=True)
class PodRoleProps:
    """An IAM role for the pods of one service account."""

    namespace: Namespace
    """The service account's namespace."""
    service_account: ServiceAccount
    """The service account's name. Make the service account itself with a chart or a manifest."""
    policies: Mapping[str, PolicyArn] | None = None
    """The ARNs of managed policies, under names of your choice."""
    statements: Sequence[PolicyStatement] | None = None
    """Statements for an inline policy."""
    policy_file: Known[str] | os.PathLike[str] | None = None
    """A policy document in JSON or YAML, for another inline policy. All of it is text, including
    `${aws:username}`. The path is from the config file; in Python, from the working directory."""
    irsa: bool = False
    """Use IRSA in place of Pod Identity, as pods on Fargate or Windows must. The service account
    then needs the annotation `eks.amazonaws.com/role-arn`."""
    name: IamName | None = None
    """The role's exact name. By default a unique one, which starts with the cluster's."""
    path: IamPath = "/"
    """The role's IAM path."""
    permissions_boundary: PolicyArn | None = None
    """The policy that bounds the role."""
    tags: IamTags | None = None
    """Tags for the role and its Pod Identity association."""


class PodRoleModel(NamedTuple):
    props: PodRoleProps
    inline_policies: dict[str, dict[str, Any]]
    """Each inline policy's document, under the name of the argument that gave it."""
    has_association: bool
    """Whether the role makes its own Pod Identity association. False with IRSA, and where an add-on
    that names the role makes the association."""
    purpose: str | None = None
    """What follows the cluster's name in the role's, in place of the construct's id."""


def new_pod_role(
    props: PodRoleProps, cluster: ClusterModel, at: Argument, policy: dict[str, Any] | None = None
) -> PodRoleModel:
    """Check a PodRole's arguments and make its model.

    `policy` is a document of our own, in place of the user's statements.
    """
    inline = {"statements": policy} if policy else _inline_policies(props, at)
    own_arn = fact(f"{at.scope.owner}.arn")
    is_an_addons = any(
        (addon.pod_identity or {}).get(props.service_account) == own_arn
        for addon in cluster.addons.values()
    )
    model = PodRoleModel(props, inline, has_association=not (props.irsa or is_an_addons))
    claim_roles(at)
    _check_name(props.name, at["name"])
    _check_policies(model, at)
    if not props.irsa:
        if not is_an_addons:
            _check_against_addons(props, cluster, at["service_account"])
        claim_service_account(props.namespace, props.service_account, cluster, at)
    elif is_an_addons:
        summary = "the add-on could not assume this role"
        cause = "the add-on names the role under pod_identity, and the role has irsa"
        remedy = "Leave irsa out, or give the role to the add-on as service_account_role_arn."
        at["irsa"].report(CONFLICTING_ARGUMENTS, summary, cause, remedy)
    elif not cluster.oidc_provider_arn:
        summary, cause = "IRSA has no identity provider to trust", "the cluster has no enable_irsa"
        remedy = "Set enable_irsa on the cluster, or leave irsa out to use Pod Identity."
        at["irsa"].report(CONFLICTING_ARGUMENTS, summary, cause, remedy)
    return model


def _inline_policies(props: PodRoleProps, at: Argument) -> dict[str, dict[str, Any]]:
    statements = [
        role_statement(statement, at["statements"][index])
        for index, statement in enumerate(props.statements or ())
    ]
    check_sids(statements, at["statements"])
    policies = {"statements": document(statements)} if statements else {}
    file = None if props.policy_file == REPORTED else props.policy_file
    if file is not None and (policy := _read_policy_file(file, at["policy_file"])):
        policies["policy_file"] = policy
    return policies


def _check_name(name: str | None, at: Argument) -> None:
    if name and (length := len(without_tokens(name))) > names.ROLE_NAME:
        cause = f"it has {length} characters, and there is room for {names.ROLE_NAME}"
        at.report(INVALID_ARGUMENT, f"{at.name} is too long for AWS", cause, "Shorten it.")
    elif name:
        at.claim("role", name, "Choose another name, or leave it out.")


def _check_policies(model: PodRoleModel, at: Argument) -> None:
    props, inline = model.props, model.inline_policies
    if not (props.policies or props.statements or inline) and props.policy_file is None:
        summary, cause = "the role has no permissions", "it has no policy"
        at.report(NO_PERMISSIONS, summary, cause, "Give it policies, statements or a policy_file.")
    for argument, policy in inline.items():
        _check_actions_and_resources(policy, at[argument])
    if (size := sum(map(size_of, inline.values()))) > names.INLINE_POLICIES:
        at[max(inline, key=lambda key: size_of(inline[key]))].report(
            POLICY_TOO_LARGE,
            "the role's inline policies are too large for IAM",
            f"they have at least {size:,} characters, and the limit is {names.INLINE_POLICIES:,}",
            "Use wildcards, or put a part in a managed policy and name that in policies.",
        )
    if (count := len(props.policies or {})) > names.POLICIES_PER_ROLE:
        at["policies"].report(
            TOO_MANY_POLICIES,
            f"the role would have {count} managed policies",
            f"an account's default quota is {names.POLICIES_PER_ROLE}",
            "Join some of them, or have the quota raised.",
        )


def _check_actions_and_resources(policy: dict[str, Any], at: Argument) -> None:
    for path, text in texts_in(policy):
        if text in ("*", path[-1]) or is_token(text) or "Condition" in path:
            continue
        if {"Action", "NotAction"} & {*path} and ":" not in text:
            remedy = "Write its service and its name, such as s3:GetObject, or *."
            at.report(INVALID_ARGUMENT, "IAM refuses an action", f"it is {text!r}", remedy)
        elif {"Resource", "NotResource"} & {*path} and not text.startswith(("arn:", "${")):
            remedy = "Write its ARN, such as arn:aws:s3:::bucket/*, or *."
            at.report(INVALID_ARGUMENT, "IAM refuses a resource", f"it is {text!r}", remedy)


def _check_against_addons(props: PodRoleProps, cluster: ClusterModel, at: Argument) -> None:
    """Check that no add-on has the same service account.

    EKS takes one Pod Identity association for a service account.
    """
    namespace, account = props.namespace, props.service_account
    for name, addon in cluster.addons.items():
        given, needs = (addon.pod_identity or {}).get(account), ROLES.get(name)
        is_its = needs and (namespace, account) == (needs.namespace, needs.service_account)
        if is_its and (given or addon.create_role):
            summary = f"{account} would have two Pod Identity associations"
            cause = f"this role makes one, and so does the add-on {name}"
            at.report(CONFLICTING_ARGUMENTS, summary, cause, "Remove one of the two.")


def _read_policy_file(given: str | os.PathLike[str], at: Argument) -> dict[str, Any] | None:
    """Read the policy as it was written. If it cannot be used, report why and return None."""
    path = path_from(at.place, os.fspath(given))
    if (documents := read_named_file(path, at)) is None:
        return None
    if len(documents) != 1 or not _has_statements(documents[0].data):
        summary, cause = f"{path} is not an IAM policy", "it is not one object with a Statement"
        at.report(INVALID_POLICY, summary, cause, "Give a file with Version and Statement.")
        return None
    flaws = _flaws_of(documents[0])
    at.add(INVALID_POLICY.at(place, "IAM refuses this policy", *flaw) for place, *flaw in flaws)
    return None if flaws else documents[0].with_numbers_as_typed(booleans_too=True)


def read_named_file(path: str, at: Argument) -> list[Source] | None:
    """The documents of the file that an argument names. None if it cannot be read."""
    try:
        return read_yaml(path)
    except ConfigurationError as error:
        for each in error.findings:
            if each.line:
                at.add([each])
            else:  # A file that cannot be opened has no line, so show the one that names it.
                at.report(Code(each.code), f"{path} cannot be read", each.cause, each.remedy)
        return None


def _has_statements(data: object) -> bool:
    statements = data.get("Statement") if isinstance(data, dict) else None
    return bool(statements) and isinstance(statements, list | dict)


def _flaws_of(policy: Source) -> list[tuple[Place, str, str]]:
    """The place, the cause and the remedy of each fault in a policy document."""
    flaws = _unknown_keys(policy, _POLICY_KEYS)
    if (version := policy.data.get("Version", _VERSIONS[0])) not in _VERSIONS:
        flaws.append((policy.place("Version"), f"it is {version!r}", f"Write {_VERSIONS[0]}."))
    statements = policy.child("Statement")
    if isinstance(statements.data, dict):
        flaws += _flaws_of_statement(statements)
    else:
        for index in range(len(statements.data)):
            flaws += _flaws_of_statement(statements.child(index))
    return flaws + [
        (policy.locate(path), "this text looks like one of CDKTF's tokens", "Remove it.")
        for path, text in texts_in(policy.data)
        if is_token(text)
    ]


def _flaws_of_statement(statement: Source) -> list[tuple[Place, str, str]]:
    data, place = statement.data, statement.place()
    if not isinstance(data, dict):
        return [(place, "a statement is not an object", "Give it Effect, Action and Resource.")]
    if data.keys() & {"Principal", "NotPrincipal"}:
        remedy = "Give the role's permissions. Its trust policy is made for you."
        return [(place, "a role's policy cannot name principals", remedy)]
    if unknown := _unknown_keys(statement, _STATEMENT_KEYS):
        return unknown
    flaws = [
        (place, f"a statement takes either {key} or Not{key}", "Give it exactly one of the two.")
        for key in ("Action", "Resource")
        if bool(data.get(key)) == bool(data.get(f"Not{key}"))
    ]
    if data.get("Effect") not in ("Allow", "Deny"):
        remedy = "Write Allow or Deny, exactly."
        flaws.append((statement.place("Effect"), "it is not Allow or Deny", remedy))
    return flaws


def _unknown_keys(source: Source, known: tuple[str, ...]) -> list[tuple[Place, str, str]]:
    return [
        (source.place(key), f"it has no key {key}", did_you_mean(key, known) or "Remove it.")
        for key in source.data
        if key not in known
    ]
