apiVersion: karpenter.k8s.aws/v1alpha1
kind: AWSNodeTemplate
metadata: {name: alpha}
spec:
  amiFamily: Bottlerocket
  subnetSelector: {karpenter.sh/discovery: prod}
  securityGroupSelector: {karpenter.sh/discovery: prod}
---
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: alpha}
spec:
  providerRef: {name: alpha}
  ttlSecondsAfterEmpty: 30
  limits: {resources: {cpu: 100}}
