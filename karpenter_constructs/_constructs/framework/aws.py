"""The classes of the aws provider. To use another resource, list its submodule here."""

# ruff: noqa: F403
from functools import partial
from typing import TYPE_CHECKING

from karpenter_constructs._constructs.framework.classes import provider_class

if TYPE_CHECKING:
    from cdktf_cdktf_provider_aws.cloudwatch_event_rule import *
    from cdktf_cdktf_provider_aws.cloudwatch_event_target import *
    from cdktf_cdktf_provider_aws.cloudwatch_log_group import *
    from cdktf_cdktf_provider_aws.data_aws_availability_zones import *
    from cdktf_cdktf_provider_aws.data_aws_caller_identity import *
    from cdktf_cdktf_provider_aws.data_aws_ecr_authorization_token import *
    from cdktf_cdktf_provider_aws.data_aws_ecrpublic_authorization_token import *
    from cdktf_cdktf_provider_aws.data_aws_eks_addon_version import *
    from cdktf_cdktf_provider_aws.data_aws_eks_cluster import *
    from cdktf_cdktf_provider_aws.data_aws_eks_cluster_auth import *
    from cdktf_cdktf_provider_aws.data_aws_eks_node_group import *
    from cdktf_cdktf_provider_aws.data_aws_eks_node_groups import *
    from cdktf_cdktf_provider_aws.data_aws_iam_openid_connect_provider import *
    from cdktf_cdktf_provider_aws.data_aws_iam_policy_document import *
    from cdktf_cdktf_provider_aws.data_aws_iam_session_context import *
    from cdktf_cdktf_provider_aws.data_aws_kms_key import *
    from cdktf_cdktf_provider_aws.data_aws_partition import *
    from cdktf_cdktf_provider_aws.data_aws_region import *
    from cdktf_cdktf_provider_aws.data_aws_security_groups import *
    from cdktf_cdktf_provider_aws.data_aws_service_principal import *
    from cdktf_cdktf_provider_aws.data_aws_subnet import *
    from cdktf_cdktf_provider_aws.data_aws_subnets import *
    from cdktf_cdktf_provider_aws.default_security_group import *
    from cdktf_cdktf_provider_aws.ec2_tag import *
    from cdktf_cdktf_provider_aws.egress_only_internet_gateway import *
    from cdktf_cdktf_provider_aws.eip import *
    from cdktf_cdktf_provider_aws.eks_access_entry import *
    from cdktf_cdktf_provider_aws.eks_access_policy_association import *
    from cdktf_cdktf_provider_aws.eks_addon import *
    from cdktf_cdktf_provider_aws.eks_cluster import *
    from cdktf_cdktf_provider_aws.eks_node_group import *
    from cdktf_cdktf_provider_aws.eks_pod_identity_association import *
    from cdktf_cdktf_provider_aws.iam_instance_profile import *
    from cdktf_cdktf_provider_aws.iam_openid_connect_provider import *
    from cdktf_cdktf_provider_aws.iam_policy import *
    from cdktf_cdktf_provider_aws.iam_role import *
    from cdktf_cdktf_provider_aws.iam_role_policy import *
    from cdktf_cdktf_provider_aws.iam_role_policy_attachment import *
    from cdktf_cdktf_provider_aws.internet_gateway import *
    from cdktf_cdktf_provider_aws.kms_alias import *
    from cdktf_cdktf_provider_aws.kms_key import *
    from cdktf_cdktf_provider_aws.launch_template import *
    from cdktf_cdktf_provider_aws.nat_gateway import *
    from cdktf_cdktf_provider_aws.provider import *
    from cdktf_cdktf_provider_aws.route import *
    from cdktf_cdktf_provider_aws.route_table import *
    from cdktf_cdktf_provider_aws.route_table_association import *
    from cdktf_cdktf_provider_aws.security_group import *
    from cdktf_cdktf_provider_aws.security_group_rule import *
    from cdktf_cdktf_provider_aws.sqs_queue import *
    from cdktf_cdktf_provider_aws.sqs_queue_policy import *
    from cdktf_cdktf_provider_aws.subnet import *
    from cdktf_cdktf_provider_aws.vpc import *
    from cdktf_cdktf_provider_aws.vpc_endpoint import *
else:
    __getattr__ = partial(provider_class, "aws")
