"""The stack of prod/cluster.yaml, less its outputs, as a Python user would write it."""

from pathlib import Path

from constructs import Construct

import karpenter_constructs as kc
from karpenter_constructs.testing import new_stack

TAGS = {"Team": "platform"}
EXAMPLE = {"repository": "oci://charts.example.com/team", "chart": "example"}
ADDONS = ("aws-ebs-csi-driver", "aws-efs-csi-driver", "amazon-cloudwatch-observability")
SHOP = kc.AccessEntry(
    principal_arn="arn:aws:iam::123456789012:user/shopkeeper",
    policy="AmazonEKSEditPolicy",
    namespaces=["web"],
    groups=["shop"],
)


def production_stack():
    stack = new_stack("prod")
    network = kc.ClusterNetwork(stack, "network", cluster_name="prod", tags=TAGS)
    cluster = kc.Cluster(
        stack,
        "cluster",
        name="prod",
        kubernetes_version="1.35",
        network=network,
        windows=True,
        controller_nodes=kc.ControllerNodes(min_size=1, max_size=4, disk_size=50),
        access_entries={"shop": SHOP},
        control_plane_ingress={"office": kc.NodeIngress(cidrs=["192.168.0.0/24"], port=443)},
        addons={name: kc.Addon(create_role=True) for name in ADDONS},
        tags=TAGS,
    )
    kc.Providers(stack, "providers", region="eu-west-1", cluster=cluster)
    infra = kc.KarpenterInfra(
        stack, "karpenter", cluster=cluster, karpenter_version="1.14.1", tags=TAGS
    )
    kc.KarpenterNodePools(
        stack,
        "pools",
        release=kc.KarpenterRelease(stack, "release", infra=infra),
        node_pools=[
            kc.EC2NodeClass(name="default", ami_alias="al2023@v20260304"),
            kc.EC2NodeClass(name="windows", ami_alias="windows2022@latest"),
            kc.NodePool(
                name="windows",
                node_class="windows",
                taints=[kc.Taint(key="os", value="windows")],
                capacity_types=["on-demand"],
                requirements=[
                    kc.Requirement(key="kubernetes.io/os", operator="In", values=["windows"])
                ],
                limits={"cpu": 10},
            ),
            kc.NodePool(
                name="spot", node_class="default", capacity_types=["spot"], limits={"cpu": 500}
            ),
        ],
    )
    add_workloads(stack, network, cluster)
    return stack


def add_workloads(stack, network, cluster):
    roles, charts = Construct(stack, "roles"), Construct(stack, "charts")
    kc.PodRole(
        roles,
        "web",
        cluster=cluster,
        namespace="web",
        service_account="web",
        policy_file=Path(__file__).with_name("home.json"),
        policies={"queues": "arn:aws:iam::aws:policy/AmazonSQSReadOnlyAccess"},
        tags=TAGS,
    )
    role = kc.PodRole(
        roles,
        "agent",
        cluster=cluster,
        namespace="kube-system",
        service_account="agent",
        irsa=True,
        statements=[kc.PolicyStatement(actions=["eks:DescribeCluster"], resources=[cluster.arn])],
        tags=TAGS,
    )
    agent = kc.Chart(
        charts,
        "agent",
        cluster=cluster,
        version="1.4.0",
        before_pools=True,
        values={"role": role.arn},
        **EXAMPLE,
    )
    kc.Chart(
        charts,
        "web",
        cluster=cluster,
        version="1.2.3",
        namespace="web",
        after=[agent],
        values={
            "vpcId": network.vpc_id,
            "subnets": network.private_subnet_ids,
            "text": "${HOME} %{x}",
        },
        **EXAMPLE,
    )
