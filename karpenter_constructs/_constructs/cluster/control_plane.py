"""The EKS cluster itself, with its role, its key and its logs."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, ip_network
from typing import Literal, get_args

from karpenter_constructs._constructs.arguments.forms import SUBNET_ID, Form
from karpenter_constructs._constructs.arguments.values import items, parse_cidr, parse_ipv4_cidr
from karpenter_constructs._constructs.cluster.site import ClusterSite
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._constructs.framework.aws import (
    CloudwatchLogGroup,
    EksCluster,
    IamPolicy,
    IamRole,
    KmsAlias,
    KmsKey,
)
from karpenter_constructs._constructs.framework.core import (
    TerraformResource,
    TerraformResourceLifecycle,
)
from karpenter_constructs._constructs.network import ClusterNetwork
from karpenter_constructs._model.argument_codes import CONFLICTING_ARGUMENTS, INVALID_ARGUMENT
from karpenter_constructs._model.findings import Code
from karpenter_constructs._model.releases.eks import (
    OLDEST_IN_STANDARD_SUPPORT,
    STANDARD_SUPPORT_ENDED,
    UpgradePolicy,
)
from karpenter_constructs._model.releases.versions import Minor
from karpenter_constructs._model.unknowns import is_token

UNREACHABLE = Code("cluster/endpoint-unreachable")
EXTENDED_SUPPORT = Code("cluster/extended-support")
TOO_FEW_SUBNETS = Code("cluster/too-few-subnets")

LogType = Literal["api", "audit", "authenticator", "controllerManager", "scheduler"]

_RETENTION_DAYS = (
    *(0, 1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180),
    *(365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653),
)
_PRIVATE_RANGES = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")))
_TIER = Form(
    "a scaling tier",
    r"standard|tier-\d*xl",
    "Write standard, or a tier such as tier-xl or tier-2xl.",
)
_KEY_ARN = Form(
    "a KMS key's ARN",
    r"arn:[\w-]+:kms:[\w-]+:\d{12}:key/[\w-]+",
    "Write arn:<partition>:kms:<region>:<account>:key/<id>.",
)


@dataclass(frozen=True, kw_only=True)
class ControlPlane:
    """The arguments of Cluster that shape the control plane."""

    kubernetes_version: str
    network: ClusterNetwork
    subnet_ids: Sequence[str] | None
    ip_family: str
    service_ipv4_cidr: str | None
    public_access: bool
    public_access_cidrs: Sequence[str] | None
    private_access_cidrs: Sequence[str]
    scaling_tier: str
    upgrade_policy: UpgradePolicy | None
    encrypt_secrets: bool
    kms_key_arn: str | None
    log_types: Sequence[str]
    log_retention_days: int
    deletion_protection: bool

    def check(self, faults: Faults) -> None:
        self._check_subnets(faults)
        self._check_addresses(faults)
        self._check_endpoint(faults)
        self._check_encryption(faults)
        self._check_logs(faults)
        _TIER.check(faults, "scaling_tier", self.scaling_tier)
        if self.upgrade_policy is not None and not is_token(self.upgrade_policy):
            faults.choice("upgrade_policy", self.upgrade_policy, get_args(UpgradePolicy))

    def check_support(self, faults: Faults, kubernetes: Minor | None) -> None:
        if kubernetes is None or kubernetes >= OLDEST_IN_STANDARD_SUPPORT:
            return
        ended = STANDARD_SUPPORT_ENDED.get(kubernetes)
        cause = (
            "with upgrade_policy STANDARD, EKS does not keep a cluster on this version"
            if self.upgrade_policy == "STANDARD"
            else "in the year of extended support, the control plane costs six times as much"
        )
        faults.add(
            EXTENDED_SUPPORT,
            "kubernetes_version",
            f"standard support for Kubernetes {kubernetes} "
            + (f"ended on {ended}" if ended else "has ended"),
            cause,
            f"Use {OLDEST_IN_STANDARD_SUPPORT} or later. "
            "Upgrade a running cluster one minor version at a time.",
        )

    def build(
        self, site: ClusterSite, security_group_id: str, rules: list[TerraformResource]
    ) -> TerraformResource:

        role = site.add_role(
            "control_plane", "cluster", "eks", ["sts:AssumeRole", "sts:TagSession"]
        )
        # EKS uses the role to delete what it made, so the policies must outlive the cluster.
        needs = [
            *rules,
            site.attach("control_plane", role, site.aws_policy("AmazonEKSClusterPolicy")),
        ]
        key_arn = self.kms_key_arn or (_add_key(site) if self.encrypt_secrets else None)
        if key_arn:
            needs.append(_allow_key(site, role, key_arn))
        if self.log_types:
            # Made first, or EKS makes one that never expires and that a destroy leaves behind.
            needs.append(
                site.builder.add(
                    CloudwatchLogGroup,
                    "",
                    name=f"/aws/eks/{site.name}/cluster",
                    retention_in_days=self.log_retention_days,
                    tags=site.tags.shared,
                )
            )
        # EKS refuses to change a control plane's zones, so it keeps them when the network grows.
        frozen = TerraformResourceLifecycle(ignore_changes=["vpc_config[0].subnet_ids"])
        cluster = site.builder.add(
            EksCluster,
            "",
            name=site.name,
            version=self.kubernetes_version,
            role_arn=role.arn,
            vpc_config={
                "subnet_ids": self.subnet_ids or self.network.intra_subnet_ids,
                "security_group_ids": [security_group_id],
                "endpoint_private_access": True,
                "endpoint_public_access": self.public_access,
                "public_access_cidrs": self._public_cidrs(),
            },
            kubernetes_network_config={
                "ip_family": self.ip_family,
                "service_ipv4_cidr": self.service_ipv4_cidr,
            },
            access_config={
                "authentication_mode": "API_AND_CONFIG_MAP",
                "bootstrap_cluster_creator_admin_permissions": False,
            },
            bootstrap_self_managed_addons=False,
            control_plane_scaling_config={"tier": self.scaling_tier},
            upgrade_policy={"support_type": self.upgrade_policy} if self.upgrade_policy else None,
            encryption_config=(
                {"provider": {"key_arn": key_arn}, "resources": ["secrets"]} if key_arn else None
            ),
            enabled_cluster_log_types=self.log_types or None,
            deletion_protection=self.deletion_protection,
            tags=site.tags.shared,
            depends_on=needs,
            lifecycle=None if self.subnet_ids else frozen,
        )
        if key_arn:
            _refuse_another_key(site, cluster, self.kms_key_arn)
        return cluster

    def _public_cidrs(self) -> Sequence[str] | None:
        # Spelt out, since the provider would take a removed list to mean "as it was".
        if self.public_access_cidrs or self.public_access is not True:
            return self.public_access_cidrs or None
        return ["0.0.0.0/0", "::/0"] if self.ip_family == "ipv6" else ["0.0.0.0/0"]

    def _check_subnets(self, faults: Faults) -> None:
        SUBNET_ID.check_each(faults, "control_plane_subnet_ids", self.subnet_ids)
        subnets = self.subnet_ids or self.network.intra_subnet_ids
        if not is_token(subnets) and len(subnets) < 2:
            faults.add(
                TOO_FEW_SUBNETS,
                "control_plane_subnet_ids" if self.subnet_ids else "network",
                "the control plane has one subnet",
                "EKS needs subnets in at least two zones",
                "Add a subnet in another zone.",
            )

    def _check_addresses(self, faults: Faults) -> None:
        if self.ip_family == "ipv6" and self.network.ip_family != "ipv6":
            summary, cause = "an IPv6 cluster needs an IPv6 network", "the network's is ipv4"
            remedy = "Set ip_family on the network; the cluster follows it."
            faults.add(CONFLICTING_ARGUMENTS, "ip_family", summary, cause, remedy)
        if self.service_ipv4_cidr is None:
            return
        argument, summary = "service_ipv4_cidr", "EKS refuses this range for Services"
        block = parse_ipv4_cidr(faults, argument, self.service_ipv4_cidr, 12, 24)
        vpc = self.network.cidr
        if self.ip_family == "ipv6":
            faults.add(CONFLICTING_ARGUMENTS, argument, summary, "ip_family is ipv6", "Remove it.")
        elif block and not any(map(block.subnet_of, _PRIVATE_RANGES)):
            remedy = f"Choose a part of {' or '.join(map(str, _PRIVATE_RANGES))}."
            faults.add(INVALID_ARGUMENT, argument, summary, f"{block} is not private", remedy)
        elif block and vpc and not is_token(vpc) and block.overlaps(ip_network(vpc)):
            cause, remedy = f"{block} overlaps the VPC's {vpc}", "Choose a range outside the VPC."
            faults.add(CONFLICTING_ARGUMENTS, argument, summary, cause, remedy)

    def _check_endpoint(self, faults: Faults) -> None:
        argument = "endpoint_public_access_cidrs"
        for at, text in items(faults, argument, self.public_access_cidrs):
            block = parse_cidr(faults, at, text)
            if isinstance(block, IPv4Network) and any(map(block.subnet_of, _PRIVATE_RANGES)):
                summary = "a private range cannot reach the public endpoint"
                remedy = "Move it to endpoint_private_access_cidrs."
                faults.add(INVALID_ARGUMENT, at, summary, f"EKS refuses {block}", remedy)
            elif block and block.version == 6 and self.ip_family != "ipv6":
                summary, cause = "the public endpoint has no IPv6 address", "ip_family is ipv4"
                faults.add(CONFLICTING_ARGUMENTS, at, summary, cause, "Write an IPv4 range.")
        for at, text in items(faults, "endpoint_private_access_cidrs", self.private_access_cidrs):
            parse_cidr(faults, at, text)
        if self.public_access and self.public_access_cidrs in ([], ()):
            summary, cause = "no range may reach the public endpoint", "EKS would admit every one"
            remedy = "Name a range, or set endpoint_public_access to false."
            faults.add(INVALID_ARGUMENT, argument, summary, cause, remedy)
        if not self.public_access and self.public_access_cidrs:
            summary, cause = "there is no public endpoint to limit", "endpoint_public_access is off"
            faults.add(CONFLICTING_ARGUMENTS, argument, summary, cause, "Remove one of the two.")
        if not self.public_access and not self.private_access_cidrs:
            faults.add(
                UNREACHABLE,
                "endpoint_public_access",
                "Terraform may not reach the cluster to install Karpenter",
                "there is no public endpoint, and the private one admits only nodes",
                "Put the range that Terraform runs in into endpoint_private_access_cidrs.",
            )

    def _check_encryption(self, faults: Faults) -> None:
        _KEY_ARN.check_given(faults, "kms_key_arn", self.kms_key_arn)
        if self.kms_key_arn and not self.encrypt_secrets:
            summary, cause = "the key would encrypt nothing", "encrypt_secrets is off"
            faults.add(
                CONFLICTING_ARGUMENTS, "kms_key_arn", summary, cause, "Remove one of the two."
            )

    def _check_logs(self, faults: Faults) -> None:
        for at, log_type in items(faults, "log_types", self.log_types):
            if not is_token(log_type):
                faults.choice(at, log_type, get_args(LogType))
        days = self.log_retention_days
        if not is_token(days) and days not in _RETENTION_DAYS:
            summary = "CloudWatch does not offer this retention"
            remedy = f"Write 0 for ever, or one of {', '.join(map(str, _RETENTION_DAYS[1:]))}."
            faults.add(INVALID_ARGUMENT, "log_retention_days", summary, f"it is {days!r}", remedy)


def _add_key(site: ClusterSite) -> str:

    # KMS's default policy names the account and no caller, so IAM alone says who may use the key.
    key = site.builder.add(
        KmsKey,
        "",
        description=f"{site.name} cluster encryption key",
        enable_key_rotation=True,
        tags=site.tags.shared,
    )
    site.builder.add(KmsAlias, "", name=f"alias/eks/{site.name}", target_key_id=key.key_id)
    return key.arn


def _refuse_another_key(site: ClusterSite, cluster: TerraformResource, given: str | None) -> None:
    """The provider would report the change as made, and the key in use would then be deleted."""
    key = site.builder.local("key", given or "made with the cluster").as_string
    unchanged = {
        "condition": f"${{self.input.key == {key}}}",
        "error_message": "EKS cannot change the key of a cluster. Set kms_key_arn as it was.",
    }
    until = {"cluster": cluster.get_string_attribute("id")}
    site.remember("key", {"key": key}, until=until, postcondition=[unchanged])


def _allow_key(site: ClusterSite, role: IamRole, key_arn: str) -> TerraformResource:

    actions = ["kms:Decrypt", "kms:DescribeKey", "kms:Encrypt", "kms:ListGrants"]
    policy = site.builder.add(
        IamPolicy,
        "encryption",
        name_prefix=site.name_prefix("encryption"),
        description="Lets the EKS control plane use its key",
        policy=site.policy("encryption", {"Action": actions, "Resource": key_arn}),
        tags=site.tags.shared,
    )
    return site.attach("encryption", role, policy.arn)
