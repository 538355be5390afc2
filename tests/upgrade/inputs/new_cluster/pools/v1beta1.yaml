apiVersion: karpenter.k8s.aws/v1beta1
kind: EC2NodeClass
metadata: {name: beta}
spec:
  amiFamily: AL2023
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: prod}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: prod}}]
---
apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata: {name: beta}
spec:
  limits: {cpu: 100}
  disruption: {consolidationPolicy: WhenUnderutilized}
  template:
    spec:
      nodeClassRef: {name: beta}
      kubelet: {maxPods: 40}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
