vars: {namespace: acme, stage: prod}
components:
  terraform:
    eks/karpenter-node-pool:
      vars:
        name: pools
        region: eu-west-1
        account_map_enabled: false
        eks: {eks_cluster_id: shop, karpenter_iam_role_name: shop-nodes}
        vpc: {private_subnet_ids: [subnet-0a1b2c3d, subnet-4e5f6a7b]}
        node_pools:
          web:
            total_cpu_limit: 200
            ami_selector_terms: [{alias: al2023@v20260714}]
            requirements:
              - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m]}
