"""The arguments and the model of LoadBalancerController: a role, its policy and a chart."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from karpenter_constructs._arguments.reading import Known
from karpenter_constructs._arguments.scope import Argument
from karpenter_constructs._model.drift import on_nodes
from karpenter_constructs._model.findings import CONFLICTING_ARGUMENTS, Code
from karpenter_constructs._model.plain_data import deep_merge, value_at
from karpenter_constructs._model.unknowns import fact
from karpenter_constructs._stack.argument_checks import HelmTimeout, IamTags, PolicyArn
from karpenter_constructs._stack.charts import (
    LOAD_BALANCER_CHART,
    ChartModel,
    ChartProps,
    is_pinned,
    is_repository,
    new_chart,
)
from karpenter_constructs._stack.cluster.addons import check_endpoints
from karpenter_constructs._stack.cluster.model import ClusterModel
from karpenter_constructs._stack.release.rules import IRSA_ANNOTATION
from karpenter_constructs._stack.roles import PodRoleModel, PodRoleProps, new_pod_role
from karpenter_constructs._stack.statements import document

UNKNOWN_VERSION = Code("roles/unknown-controller-version")

REPOSITORY = "https://aws.github.io/eks-charts"
ROLE_ARN_FACT = "load_balancer_role_arn"

# The newest patch of each chart version whose controller needs exactly `_GRANTS`. Chart 1.13 is
# controller 2.13; from 3.0 on the two have one number.
_NEWEST_PATCHES = {
    "1.13": 4,
    "1.14": 1,
    "1.15": 0,
    "1.16": 0,
    "1.17": 1,
    "3.0": 0,
    "3.1": 0,
    "3.2": 2,
    "3.3": 0,
    "3.4": 3,
    "3.5": 0,
}
_KNOWN = {f"{minor}.{n}" for minor, patch in _NEWEST_PATCHES.items() for n in range(patch + 1)}

_ELB = "elasticloadbalancing"
_IN_REQUEST, _ON_RESOURCE = (f"aws:{of}Tag/elbv2.k8s.aws/cluster" for of in ("Request", "Resource"))
_GETS_TAG = {"Null": {_IN_REQUEST: "false"}}
_HAS_TAG = {"Null": {_ON_RESOURCE: "false"}}
_KEEPS_TAG = {"Null": {_IN_REQUEST: "true", _ON_RESOURCE: "false"}}
_SECURITY_GROUPS = "security-group/*"
_TARGET_GROUPS = "targetgroup/*/*"
_BALANCERS = f"{_TARGET_GROUPS} loadbalancer/net/*/* loadbalancer/app/*/*"
_LISTENERS = "listener/net/*/*/* listener/app/*/*/* listener-rule/net/*/*/* listener-rule/app/*/*/*"
_WEB_ACLS = "GetWebACL GetWebACLForResource AssociateWebACL DisassociateWebACL"


class _Grant(NamedTuple):
    actions: Mapping[str, str]
    """The IAM actions, by service."""
    condition: Mapping[str, Any] = {}
    resources: str = ""
    """The ends of the resources' ARNs, all of one service. With none, the statement is for every
    resource."""


# The permissions that docs/install/iam_policy.json in the controller's repository grants.
_GRANTS = (
    _Grant(
        {
            "acm": "DescribeCertificate ListCertificates",
            "cognito-idp": "DescribeUserPoolClient",
            "ec2": "AuthorizeSecurityGroupIngress CreateSecurityGroup DescribeAccountAttributes "
            "DescribeAddresses DescribeAvailabilityZones DescribeCoipPools DescribeInstances "
            "DescribeInternetGateways DescribeIpamPools DescribeNetworkInterfaces "
            "DescribeRouteTables DescribeSecurityGroups DescribeSubnets DescribeTags "
            "DescribeVpcPeeringConnections DescribeVpcs GetCoipPoolUsage GetSecurityGroupsForVpc "
            "RevokeSecurityGroupIngress",
            _ELB: "AddListenerCertificates CreateListener CreateRule DeleteListener DeleteRule "
            "DescribeCapacityReservation DescribeListenerAttributes DescribeListenerCertificates "
            "DescribeListeners DescribeLoadBalancerAttributes DescribeLoadBalancers DescribeRules "
            "DescribeSSLPolicies DescribeTags DescribeTargetGroupAttributes DescribeTargetGroups "
            "DescribeTargetHealth DescribeTrustStores ModifyListener ModifyRule "
            "RemoveListenerCertificates SetRulePriorities SetWebAcl",
            "iam": "GetServerCertificate ListServerCertificates",
            "shield": "CreateProtection DeleteProtection DescribeProtection GetSubscriptionState",
            "waf-regional": _WEB_ACLS,
            "wafv2": _WEB_ACLS,
        }
    ),
    _Grant(
        {"iam": "CreateServiceLinkedRole"},
        {"StringEquals": {"iam:AWSServiceName": f"{_ELB}.amazonaws.com"}},
    ),
    _Grant({_ELB: "CreateLoadBalancer CreateTargetGroup"}, _GETS_TAG),
    _Grant(
        {
            "ec2": "DeleteSecurityGroup",
            _ELB: "DeleteLoadBalancer DeleteTargetGroup ModifyCapacityReservation ModifyIpPools "
            "ModifyListenerAttributes ModifyLoadBalancerAttributes ModifyTargetGroup "
            "ModifyTargetGroupAttributes SetIpAddressType SetSecurityGroups SetSubnets",
        },
        _HAS_TAG,
    ),
    _Grant({_ELB: "DeregisterTargets RegisterTargets"}, resources=_TARGET_GROUPS),
    _Grant(
        {"ec2": "CreateTags"},
        {**_GETS_TAG, "StringEquals": {"ec2:CreateAction": "CreateSecurityGroup"}},
        _SECURITY_GROUPS,
    ),
    _Grant(
        {_ELB: "AddTags"},
        {
            **_GETS_TAG,
            "StringEquals": {f"{_ELB}:CreateAction": ["CreateLoadBalancer", "CreateTargetGroup"]},
        },
        _BALANCERS,
    ),
    _Grant({"ec2": "CreateTags DeleteTags"}, _KEEPS_TAG, _SECURITY_GROUPS),
    _Grant({_ELB: "AddTags RemoveTags"}, _KEEPS_TAG, _BALANCERS),
    _Grant({_ELB: "AddTags RemoveTags"}, resources=_LISTENERS),
)


@on_nodes(none="version policy_file values repository irsa permissions_boundary timeout tags")
@dataclass(frozen=True, kw_only=True)
class LoadBalancerProps:
    """The AWS Load Balancer Controller."""

    version: Known[Annotated[str, is_pinned]]
    """The chart's exact version, such as 3.5.0. It picks the IAM policy too."""
    policy_file: Known[str] | os.PathLike[str] | None = None
    """An IAM policy in place of ours. A version that this library does not know needs one."""
    values: Mapping[str, Any] | None = None
    """The chart's values, merged over those that the stack gives."""
    repository: Annotated[str, is_repository] = REPOSITORY
    """The URL of the chart's repository, or of a mirror."""
    irsa: bool = False
    """Give the controller its role through IRSA in place of Pod Identity."""
    permissions_boundary: PolicyArn | None = None
    """The policy that bounds the role."""
    timeout: HelmTimeout = 600
    """How many seconds Helm may take, which includes launching nodes for the pods."""
    tags: IamTags | None = None
    """Tags for the role. To tag the load balancers, set the chart's value `defaultTags`."""


class LoadBalancerModel(NamedTuple):
    role: PodRoleModel
    chart: ChartModel


def new_load_balancer(
    props: LoadBalancerProps, cluster: ClusterModel, at: Argument
) -> LoadBalancerModel:
    _check_version(props, at["version"])
    _check_values(props.values or {}, at["values"])
    if cluster.network:
        check_endpoints("the load balancer controller", [_ELB], cluster.network, at)
    role = PodRoleProps(
        namespace="kube-system",
        service_account=LOAD_BALANCER_CHART,
        policy_file=props.policy_file,
        irsa=props.irsa,
        permissions_boundary=props.permissions_boundary,
        tags=props.tags,
    )
    chart = ChartProps(
        repository=props.repository,
        chart=LOAD_BALANCER_CHART,
        version=props.version,
        values=deep_merge(_values(props, cluster), props.values or {}),
        timeout=props.timeout,
    )
    policy = document(map(_statement, _GRANTS)) if props.policy_file is None else None
    return LoadBalancerModel(
        new_pod_role(role, cluster, at, policy)._replace(purpose="load-balancer"),
        new_chart(chart, LOAD_BALANCER_CHART, cluster, at),
    )


def _statement(grant: _Grant) -> dict[str, Any]:
    start = f"arn:{fact('partition')}:{next(iter(grant.actions))}:*:*:"
    statement = {
        "Effect": "Allow",
        "Action": [f"{of}:{name}" for of, names in grant.actions.items() for name in names.split()],
        "Resource": [start + end for end in grant.resources.split()] or "*",
    }
    return {**statement, "Condition": grant.condition} if grant.condition else statement


def _values(props: LoadBalancerProps, cluster: ClusterModel) -> dict[str, Any]:
    values: dict[str, Any] = {
        "clusterName": fact("cluster_name"),
        # Pods cannot ask their node's metadata service for these two.
        "region": fact("region"),
        "vpcId": fact("vpc_id"),
        "serviceAccount": {"name": LOAD_BALANCER_CHART},
        "nodeSelector": {"kubernetes.io/os": "linux"},
        # Otherwise each upgrade makes a new certificate, and the webhook fails until pods load it.
        "keepTLSSecret": True,
    }
    if props.irsa:
        values["serviceAccount"]["annotations"] = {IRSA_ANNOTATION: fact(ROLE_ARN_FACT)}
    if cluster.controller.tolerations and not cluster.controller.on_fargate:
        values["tolerations"] = cluster.controller.tolerations
    if cluster.isolated:
        values |= dict.fromkeys(("enableShield", "enableWaf", "enableWafv2"), False)
    return values


def _check_version(props: LoadBalancerProps, at: Argument) -> None:
    version = props.version.removeprefix("v")
    if version.startswith("2."):
        summary, cause = f"the chart has no version {version}", "that is a controller's version"
        at.report(UNKNOWN_VERSION, summary, cause, "Write the chart's: controller 2.17 is in 1.17.")
    elif version not in _KNOWN and props.policy_file is None:
        at.report(
            UNKNOWN_VERSION,
            f"the IAM policy of version {version} is not known",
            f"this library has that of {', '.join(_NEWEST_PATCHES)}",
            "Save docs/install/iam_policy.json from the controller's repository at that version, "
            "and name it in policy_file.",
        )


def _check_values(values: Mapping[str, Any], at: Argument) -> None:
    if value_at(values, "serviceAccount", "name") not in (None, LOAD_BALANCER_CHART):
        summary = "the controller would run without its role"
        cause = f"the role is for the service account {LOAD_BALANCER_CHART}"
        at["serviceAccount"]["name"].report(CONFLICTING_ARGUMENTS, summary, cause, "Remove it.")
