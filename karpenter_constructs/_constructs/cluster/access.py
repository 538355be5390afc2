"""Between IAM and the cluster: who administers it, and how IAM trusts its service accounts."""

import hashlib
import re
from collections.abc import Sequence

from karpenter_constructs._constructs.arguments.forms import Form
from karpenter_constructs._constructs.cluster.site import ClusterSite
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.aws import (
    DataAwsCallerIdentity,
    DataAwsIamSessionContext,
    EksAccessEntry,
    EksAccessPolicyAssociation,
    IamOpenidConnectProvider,
)
from karpenter_constructs._constructs.framework.core import (
    Op,
    Precondition,
    TerraformIterator,
    TerraformResource,
    TerraformResourceLifecycle,
    Token,
)
from karpenter_constructs._constructs.neighbours import spelt
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.unknowns import is_token

NO_ADMIN = Code("cluster/no-admin")

_PRINCIPAL = Form(
    "a role or user that EKS admits",
    r"arn:[\w-]+:iam::\d{12}:(root|(role(?!/aws-service-role/)|user)/[\w+=,.@/-]+)",
    "Write arn:<partition>:iam::<account>:role/<name> or user/<name>, with its path if it has "
    "one. Sessions, groups and service-linked roles do not serve.",
)
_CREATOR_REPEATED = (
    "One of admins is the cluster's creator, and EKS takes one access entry for a principal. "
    "Leave it out of admins or, before the first apply, set creator_admin to false."
)


def check_admins(faults: Faults, creator_admin: bool, admins: Sequence[str]) -> None:
    _PRINCIPAL.check_each(faults, "admins", admins)
    if not creator_admin and not admins:
        faults.add(
            NO_ADMIN,
            "creator_admin",
            "nobody could install Karpenter",
            "it is off, and admins is empty",
            "Put the role that runs Terraform into admins.",
        )


def add_admins(
    site: ClusterSite, cluster_name: str, creator_admin: bool, admins: Sequence[str]
) -> list[TerraformResource]:

    made: list[TerraformResource] = []

    def admit(
        name: str,
        principal: str,
        lifecycle: TerraformResourceLifecycle | None,
        each: TerraformIterator | None = None,
    ) -> str:
        entry = site.builder.add(
            EksAccessEntry,
            name,
            cluster_name=cluster_name,
            principal_arn=principal,
            tags=site.tags.shared,
            for_each=each,
            lifecycle=lifecycle,
        )
        admitted = principal if each else entry.principal_arn
        association = site.builder.add(
            EksAccessPolicyAssociation,
            name,
            cluster_name=cluster_name,
            principal_arn=admitted,
            policy_arn=(
                f"arn:{site.partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
            ),
            access_scope={"type": "cluster"},
            for_each=each,
            depends_on=[entry] if each else None,
        )
        made.extend((entry, association))
        return admitted

    creator = None
    if creator_admin:
        # Frozen, or the entry would follow whoever runs Terraform next.
        frozen = TerraformResourceLifecycle(ignore_changes=["principal_arn"])
        creator = admit("creator", _caller(site), frozen)
    if is_token(admins):
        each = TerraformIterator.from_list(admins)
        principal = Token.as_string(each.value)
        admit("admins", principal, _unless_creator(principal, creator), each)
    else:
        for arn in admins:
            admit(f"admin_{_name_of(site, arn)}", arn, _unless_creator(arn, creator))
    return made


def add_oidc_provider(site: ClusterSite, issuer_url: str) -> str:

    # With no thumbprint, IAM checks the issuer against the authorities that it trusts.
    return site.builder.add(
        IamOpenidConnectProvider,
        "",
        url=issuer_url,
        client_id_list=["sts.amazonaws.com"],
        tags=site.tags.shared,
    ).arn


def _caller(site: ClusterSite) -> str:
    """The user who runs Terraform, or the role behind the session, with its path."""

    identity = site.builder.add(DataAwsCallerIdentity, "")
    return site.builder.add(DataAwsIamSessionContext, "", arn=identity.arn).issuer_arn


def _unless_creator(principal: str, creator: str | None) -> TerraformResourceLifecycle | None:
    if creator is None:
        return None
    condition = Token.as_string(Op.neq(creator, principal))
    return TerraformResourceLifecycle(
        precondition=[Precondition(condition=condition, error_message=_CREATOR_REPEATED)]
    )


def _name_of(site: ClusterSite, arn: str) -> str:
    """Readable, and the same whatever other admins there are."""
    if is_token(arn):
        return spelt(site.builder.record.stack, arn)
    account, resource = arn.split(":")[4:]
    kind, _, path = resource.partition("/")
    name = path.rpartition("/")[2].lower()
    # An address has one separator. It stands for the hyphen; a hash tells the other signs apart.
    if name and not re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", name):
        name += f"-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
    return f"{account}-{kind}-{name}"
