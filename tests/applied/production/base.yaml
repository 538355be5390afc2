region: eu-west-1
kubernetes_version: "1.35"
karpenter_version: 1.14.1
tags: {Team: platform}
windows: true

cluster:
  controller_nodes: {min_size: 1, max_size: 4, disk_size: 50}
  access_entries:
    shop:
      principal_arn: arn:aws:iam::123456789012:user/shopkeeper
      policy: AmazonEKSEditPolicy
      namespaces: [web]
      groups: [shop]
  control_plane_ingress:
    office: {cidrs: [192.168.0.0/24], port: 443}
  addons:
    aws-ebs-csi-driver: {create_role: true}
    aws-efs-csi-driver: {create_role: true}
    amazon-cloudwatch-observability: {create_role: true}

classes:
  default: {ami_alias: al2023@v20260304}
  windows: {ami_alias: windows2022@latest}
pools:
  windows:
    node_class: windows
    capacity_types: [on-demand]
    requirements: [{key: kubernetes.io/os, operator: In, values: [windows]}]
    taints: [{key: os, value: windows}]
    limits: {cpu: 10}
  spot: {node_class: default, capacity_types: [spot], limits: {cpu: 10}}

roles:
  web:
    namespace: web
    service_account: web
    policy_file: home.json
    policies: {queues: "arn:aws:iam::aws:policy/AmazonSQSReadOnlyAccess"}
  agent:
    namespace: kube-system
    service_account: agent
    irsa: true
    statements:
      - {actions: ["eks:DescribeCluster"], resources: [{$stack: cluster_arn}]}

charts:
  web:
    repository: oci://charts.example.com/team
    chart: example
    version: 1.2.3
    namespace: web
    after: [agent]
    values: {vpcId: {$stack: vpc_id}, subnets: {$stack: private_subnet_ids}, text: "${HOME} %{x}"}
  agent:
    repository: oci://charts.example.com/team
    chart: example
    version: 1.4.0
    before_pools: true
    values: {role: {$stack: roles.agent.arn}}
