"""`explain` costs little more than `check`, and grows no faster than its workloads or replicas."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import write_inputs
from benchmarks.measuring import cli, measure
from benchmarks.targets import Row, time_ratio

_POOLS = 100
_DAEMON_SET = """\
apiVersion: apps/v1
kind: DaemonSet
metadata: {{name: agent-{number}}}
spec:
  template:
    spec:
      tolerations: [{{operator: Exists}}]
      containers: [{{name: main, resources: {{requests: {{cpu: 50m, memory: 64Mi}}}}}}]
"""
_DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: app-{number}}}
spec:
  replicas: {replicas}
  template:
    metadata: {{labels: {{app: app-{number}}}}}
    spec:
      {where}
      {apart}
      containers:
        - name: main
          resources: {{requests: {{cpu: {cpu}m, memory: {memory}Mi}}}}
"""
_SELECTOR = "labelSelector: {{matchLabels: {{app: app-{number}}}}}"
_APART = (
    "",
    "topologySpreadConstraints: [{{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, "
    f"whenUnsatisfiable: DoNotSchedule, {_SELECTOR}}}}}]",
    "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: "
    f"[{{{{topologyKey: kubernetes.io/hostname, {_SELECTOR}}}}}]}}}}}}}}",
)


def _workloads(folder: Path, count: int, replicas: int) -> Path:
    """No two alike. One in four may use every pool, and the others their team's."""
    documents = [_DAEMON_SET.format(number=number) for number in range(3)]
    for number in range(count):
        team = f"team-{number % _POOLS}"
        own = f"tolerations: [{{key: team, value: {team}}}]\n      nodeSelector: {{team: {team}}}"
        documents.append(
            _DEPLOYMENT.format(
                number=number,
                replicas=replicas,
                where=own if number % 4 else "tolerations: [{operator: Exists}]",
                apart=_APART[number % len(_APART)].format(number=number),
                cpu=100 + number * 37 % 1900,
                memory=128 + number * 101 % 4000,
            )
        )
    file = folder / f"workloads-{count}-{replicas}.yaml"
    file.write_text("---\n".join(documents))
    return file


def results(folder: Path) -> Iterator[Row]:
    _, pools = write_inputs(folder, _POOLS)
    sizes = ((100, 10), (1000, 10), (100, 100))
    commands = (cli("explain", pools, "--pod", _workloads(folder, *size)) for size in sizes)
    check, base, more_workloads, more_replicas = measure(cli("check", pools), *commands)
    work = "`explain`, 100 pools and 100 workloads of 10 replicas"
    yield time_ratio(work, "`check` of those pools", base, check, at_most=5)
    yield time_ratio("`explain`, 1,000 workloads", "100", more_workloads, base, at_most=11)
    yield time_ratio("`explain`, 100 replicas each", "10", more_replicas, base, at_most=11)
