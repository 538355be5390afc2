"""The controller's role, its policies, and the way its pods come by it."""

from karpenter_constructs._constructs.framework.aws import (
    EksPodIdentityAssociation,
    IamPolicy,
    IamRole,
    IamRolePolicyAttachment,
)
from karpenter_constructs._constructs.framework.core import TerraformResource
from karpenter_constructs._constructs.iam import Statement, document
from karpenter_constructs._constructs.infra import limits
from karpenter_constructs._constructs.infra.policies import MAIN, controller_policies
from karpenter_constructs._constructs.infra.queue import queue_key_arn
from karpenter_constructs._constructs.infra.roles import add_role
from karpenter_constructs._constructs.infra.site import InfraSite, after_first_slash, naming

_POD_IDENTITY = {
    "Sid": "PodIdentity",
    "Effect": "Allow",
    "Principal": {"Service": "pods.eks.amazonaws.com"},
    "Action": ["sts:AssumeRole", "sts:TagSession"],
}


def add_controller(site: InfraSite, *, node_role_arn: str, queue_arn: str | None) -> IamRole:
    options = site.options
    name = options.controller.name or ""
    role = add_role(site, "controller", options.controller, name=name, trust=_trust(site))
    where = {
        "partition": site.partition,
        "region": site.region,
        "account": site.account,
        "cluster": options.cluster_name,
    }
    statements = controller_policies(
        options.policy,
        where,
        node_role_arn=node_role_arn,
        queue_arn=queue_arn,
        queue_key_arn=queue_key_arn(site) if queue_arn else None,
    )
    if options.policy.inline:
        _add_inline_policy(site, role.name, statements[MAIN])
    else:
        _add_managed_policies(site, role.name, statements)
    if options.trust.pod_identity:
        association = site.builder.add(
            EksPodIdentityAssociation,
            "controller",
            region=options.region,
            cluster_name=site.live_cluster_name,
            namespace=options.trust.namespace,
            service_account=options.trust.service_account,
            role_arn=role.arn,
            tags=site.tags.shared,
        )
        site.adopt(association, "aws_eks_pod_identity_association.karpenter[0]")
    return role


def _trust(site: InfraSite) -> str:
    options = site.options.trust
    statements = [_POD_IDENTITY, _web_identity(site)] if options.irsa else [_POD_IDENTITY]
    ours = site.builder.json("controller_trust", document(statements))
    if not options.source_documents and not options.override_documents:
        return ours
    from karpenter_constructs._constructs.framework.aws import DataAwsIamPolicyDocument

    # By sid, ours replace those of the sources, and the overrides replace ours.
    merged = ours
    for label, sources, overrides in (
        ("controller_trust_sources", options.source_documents, None),
        ("controller_trust_overrides", None, options.override_documents),
    ):
        if sources or overrides:
            merged = site.builder.add(
                DataAwsIamPolicyDocument,
                label,
                source_policy_documents=sources or [merged],
                override_policy_documents=overrides or [merged],
            ).json
    return merged


def _web_identity(site: InfraSite) -> Statement:
    options = site.options.trust
    issuer = after_first_slash(options.oidc_provider_arn or "")
    subject = f"system:serviceaccount:{options.namespace}:{options.service_account}"
    return {
        "Sid": "IRSA",
        "Effect": "Allow",
        "Principal": {"Federated": options.oidc_provider_arn},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {
            "StringEquals": {f"{issuer}:sub": subject, f"{issuer}:aud": "sts.amazonaws.com"}
        },
    }


def _add_inline_policy(site: InfraSite, role: str, statements: list[Statement]) -> None:
    from karpenter_constructs._constructs.framework.aws import IamRolePolicy

    options = site.options.policy
    policy = site.builder.add(
        IamRolePolicy,
        "controller",
        **naming(options.name, as_prefix=options.use_name_prefix),
        role=role,
        policy=site.builder.json("controller_policy", document(statements)),
    )
    site.adopt(policy, "aws_iam_role_policy.controller[0]")


def _add_managed_policies(
    site: InfraSite, role: str, statements: dict[str, list[Statement]]
) -> None:
    options = site.options.policy
    as_prefix, tags = options.use_name_prefix, site.tags.shared

    def add(
        key: str, label: str, name: str, after: list[TerraformResource] | None = None
    ) -> tuple[IamPolicy, IamRolePolicyAttachment]:
        policy = site.builder.add(
            IamPolicy,
            label,
            **naming(name, as_prefix=as_prefix),
            path=options.path,
            description=options.description,
            policy=site.builder.json(f"{label}_policy", document(statements[key])),
            tags=tags,
            depends_on=after,
        )
        return policy, site.builder.add(
            IamRolePolicyAttachment, label, role=role, policy_arn=policy.arn
        )

    attached: list[TerraformResource] = []
    for key in (key for key in statements if key != MAIN):
        label, name = f"controller_{key}", f"{options.name}-{key.title()}"
        name = site.derived_name(label, name, limits.POLICY_NAME, as_prefix=as_prefix)
        _, attachment = add(key, label, name)
        attached.append(attachment)
    # An adopted policy holds every grant, so it may shrink only once the others are attached.
    main, attachment = add(MAIN, "controller", options.name, after=attached)
    site.adopt(main, "aws_iam_policy.controller[0]")
    site.adopt(attachment, "aws_iam_role_policy_attachment.controller[0]")
