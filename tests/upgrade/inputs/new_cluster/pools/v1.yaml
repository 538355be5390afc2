apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: current}
spec:
  amiSelectorTerms: [{alias: al2023@v20260714}]
  tags: {Cluster: "${CLUSTER_NAME}"}
  userData: |
    #!/bin/bash
    echo "${HOSTNAME} is 100%{ready}: é"
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: current}
spec:
  limits: {cpu: 100}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: current}
      terminationGracePeriod: 1h
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i, m6i], minValues: 2}
