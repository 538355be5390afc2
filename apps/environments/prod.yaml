extends: base.yaml
name: prod
network: {cidr: 10.30.0.0/16, nat_gateways: per_zone}
cluster: {deletion_protection: true}
pools:
  spot: {limits: {cpu: 1000}}
  graviton: {limits: {cpu: 500}}
  gpu: {limits: {nvidia.com/gpu: 16}}
