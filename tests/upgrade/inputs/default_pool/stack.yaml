name: prod
region: eu-west-1
kubernetes_version: "1.33"
karpenter_version: 1.6.0
cluster: {existing: true}
