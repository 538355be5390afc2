extends: base.yaml
name: staging
network: {cidr: 10.20.0.0/16}
