"""Config files with any number of pools, no two alike."""

from pathlib import Path

_FAMILIES = ("m7i", "c7i", "r7i", "m6i", "c6i", "r6i", "m7a", "c7a", "r7a", "m6a", "c6a")
_POOLS_PER_CLASS = 10

FOUR_LINE_CONFIG = """\
name: bench
region: eu-west-1
kubernetes_version: 1.33
karpenter_version: 1.14.1
"""
_CLASS = """\
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: class-{number}
spec:
  amiSelectorTerms:
    - alias: al2023@v20250915
  subnetSelectorTerms:
    - tags: {{karpenter.sh/discovery: bench}}
  securityGroupSelectorTerms:
    - tags: {{karpenter.sh/discovery: bench}}
  instanceProfile: nodes
  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs: {{volumeSize: {disk}Gi, volumeType: gp3, encrypted: true}}
"""
_POOL = """\
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: team-{number}
spec:
  template:
    metadata:
      labels: {{team: team-{number}}}
    spec:
      nodeClassRef: {{group: karpenter.k8s.aws, kind: EC2NodeClass, name: class-{node_class}}}
      taints:
        - {{key: team, value: team-{number}, effect: NoSchedule}}
      requirements:
        - {{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}}
        - {{key: karpenter.k8s.aws/instance-family, operator: In, values: [{families}]}}
        - {{key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ["{cpus}"]}}
  limits: {{cpu: {limit}}}
  disruption: {{consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 1m}}
"""


def manifests(pools: int) -> str:
    """That many pools, and a class for every ten."""
    documents = []
    for number in range(pools):
        node_class, first_of_class = divmod(number, _POOLS_PER_CLASS)
        if not first_of_class:
            documents.append(_CLASS.format(number=node_class, disk=50 + node_class))
        families = (_FAMILIES[(number + step) % len(_FAMILIES)] for step in (0, 3, 7))
        documents.append(
            _POOL.format(
                number=number,
                node_class=node_class,
                families=", ".join(families),
                cpus=9 + number % 89,
                limit=100 + number,
            )
        )
    return "---\n".join(documents)


def write_inputs(folder: Path, pools: int) -> tuple[Path, Path]:
    """The config file, and the file of manifests that it names."""
    config, objects = folder / f"config-{pools}.yaml", folder / f"pools-{pools}.yaml"
    objects.write_text(manifests(pools))
    config.write_text(f"{FOUR_LINE_CONFIG}manifests: [{objects.name}]\n")
    return config, objects
