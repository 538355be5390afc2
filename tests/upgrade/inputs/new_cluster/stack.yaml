name: prod
region: eu-west-1
kubernetes_version: "1.35"
karpenter_version: 1.14.1
tags: {Team: platform}
variables:
  owner: {default: data}
network: {zones: 2}
context: {namespace: acme, stage: prod}
node_pools:
  plain:
    ami_selector_terms: [{alias: al2023@v20260714}]
    total_cpu_limit: 100
    requirements:
      - {key: kubernetes.io/arch, operator: In, values: [amd64]}
  tuned:
    name: graviton
    ami_selector_terms: [{alias: bottlerocket@v1.62.0}]
    total_cpu_limit: 200
    total_memory_limit: 800Gi
    weight: 10
    labels: {tier: batch}
    annotations: {example.com/owner: "${var.owner}"}
    taints: [{key: batch, value: "true", effect: NoSchedule}]
    kubelet: {maxPods: 50}
    disruption: {consolidate_after: 5m, max_instance_lifetime: 168h}
    block_device_mappings:
      - {deviceName: /dev/xvdb, ebs: {volumeSize: 100Gi, volumeType: gp3, encrypted: true}}
    requirements:
      - {key: kubernetes.io/arch, operator: In, values: [arm64]}
      - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: [6]}
provisioners:
  sak:
    ami_family: Bottlerocket
    subnet_selector: {karpenter.sh/discovery: prod}
    kubelet_max_pods: "58"
    ttl_seconds_until_expired: 86400
    resources_limits: {cpu: 50}
manifests: [pools]
substitute: {CLUSTER_NAME: prod}
