"""The real kube-scheduler and DaemonSet controller, on the nodes that `explain` names.

Each cluster first runs as a user's would. The scheduler is free to pack otherwise than Karpenter
planned, and may then bind fewer pods or more. So a cluster where the counts differ, or where pods
are left, runs again with each pod held to its planned node. There the scheduler must bind every
pod that `explain` placed, and find no node for any of the others.
"""

import copy
from collections import Counter

import pytest

from karpenter_constructs import explain
from tests.explain.builders import HOST
from tests.explain.seeded_clusters import seeded_cluster
from tests.local_env.certificate import make_certificate
from tests.local_env.kube import Kube
from tests.local_env.processes import wait_until
from tests.local_env.scheduling import create, scheduling

SEEDS = range(60)
ONLY_HERE = "example.com/only-{}"  # a resource of one node, which holds a pod to it


class Case:
    def __init__(self, seed, prefix):
        self.seed, self.cluster = seed, seeded_cluster(seed, f"{prefix}-{seed}")
        self.name, pools, daemon_sets, workloads, storage = self.cluster
        self.answer = explain([*pools, *daemon_sets, *storage], pod=workloads)
        every = [each for each in self.answer.packing for _ in range(each.count)]
        self.nodes = {f"{self.name}-{number}": node for number, node in enumerate(every)}
        self.placed = +Counter({w.name: w.replicas - w.unplaced for w in self.answer.workloads})
        self.unplaced = sum(each.unplaced for each in self.answer.workloads)
        self.agents = {(d, name) for name, node in self.nodes.items() for d in node.daemon_sets}

    def infrastructure(self):
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}}
        yield from self.cluster.storage
        pools = {each["metadata"]["name"]: each["spec"] for each in self.cluster.pools}
        for name, node in self.nodes.items():
            resources = {key: str(amount) for key, amount in node.allocatable.items()}
            resources |= {"cpu": resources["cpu"] + "m", ONLY_HERE.format(name): "999"}
            yield {
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": name, "labels": {**node.labels, HOST: name}},
                "spec": {"taints": pools[node.pool]["template"]["spec"].get("taints", [])},
                "status": {"capacity": resources, "allocatable": resources},
            }

    def pod_of(self, workload, name, node=None):
        [manifest] = [w for w in self.cluster.workloads if w["metadata"]["name"] == workload]
        pod = copy.deepcopy(manifest["spec"]["template"]) | {"apiVersion": "v1", "kind": "Pod"}
        pod["metadata"] |= {"name": name, "namespace": self.name}
        if node:
            limits = pod["spec"]["containers"][0]["resources"].setdefault("limits", {})
            limits[ONLY_HERE.format(node)] = 1
        return pod

    def planned_pods(self):
        for name, node in self.nodes.items():
            for number, workload in enumerate(Counter(node.pods).elements()):
                yield self.pod_of(workload, f"{name}-{number}", name)

    def left_pods(self):
        """One of each workload shows it, since the replicas are alike."""
        return [self.pod_of(w.name, f"left-{w.name}") for w in self.answer.workloads if w.unplaced]


class Scheduler:
    def __init__(self, kube, processes):
        self._kube, self._processes = kube, processes
        self._pods = {}

    def create(self, manifests):
        for manifest in manifests:
            create(self._kube, manifest)

    def set_up(self, cases):
        self.create(each for case in cases for each in case.infrastructure())
        self.create(each for case in cases for each in case.cluster.daemon_sets)
        self.wait(cases, lambda case: self.agents(case) >= case.agents, "the DaemonSets' pods")

    def wait(self, cases, is_done, what):
        waiting = list(cases)

        def all_done():
            assert all(each.running for each in self._processes), self._processes[0].output
            while waiting and is_done(self.look_at(waiting[0])):
                del waiting[0]
            return not waiting

        try:
            wait_until(all_done, what, timeout=120)
        except TimeoutError as error:
            case = waiting[0]
            raise AssertionError(f"{error} of {case.name}: {self.refusals(case)}") from None

    def look_at(self, case):
        answer = self._kube.request("GET", f"/api/v1/namespaces/{case.name}/pods")
        self._pods[case.name] = answer.checked()["items"]
        return case

    def _apps_and_nodes(self, case, prefix):
        pairs = (
            (p["metadata"]["labels"]["app"], p["spec"].get("nodeName"))
            for p in self._pods[case.name]
        )
        return [(app, node) for app, node in pairs if app.startswith(prefix)]

    def agents(self, case):
        """A pod that is not bound has no node here, so it matches none that was planned."""
        return set(self._apps_and_nodes(case, "agent"))

    def bound(self, case):
        return Counter(app for app, node in self._apps_and_nodes(case, "app") if node)

    def refusals(self, case):
        return [
            condition["message"]
            for pod in self._pods[case.name]
            for condition in pod["status"].get("conditions", ())
            if condition.get("reason") == "Unschedulable" and not pod["spec"].get("nodeName")
        ]

    def has_decided(self, case, count):
        return self.bound(case).total() + len(self.refusals(case)) == count


@pytest.fixture
def scheduler(tmp_path):
    """On an API server of its own, since the shared one would be slow to empty afterwards."""
    kube = Kube(tmp_path, make_certificate(tmp_path))
    try:
        kube.start()
        with scheduling(kube, tmp_path) as processes:
            yield Scheduler(kube, processes)
    finally:
        kube.stop()


@pytest.mark.local_env
def test_the_scheduler_binds_as_many_pods_as_explain_places(scheduler):
    free = [Case(seed, "free") for seed in SEEDS]
    assert sum(bool(case.nodes) for case in free) >= 50
    kinds = {o.kind for case in free for w in case.answer.workloads for o in w.obstacles}
    assert kinds >= {"limits", "spread", "anti-affinity", "pool"}

    scheduler.set_up(free)
    scheduler.create(each for case in free for each in case.cluster.workloads)
    scheduler.wait(
        free, lambda c: scheduler.has_decided(c, c.placed.total() + c.unplaced), "all pods"
    )
    differing = [case for case in free if scheduler.bound(scheduler.look_at(case)) != case.placed]

    held = [Case(c.seed, "held") for c in free if c in differing or (c.unplaced and c.nodes)]
    scheduler.set_up(held)
    scheduler.create(each for case in held for each in case.planned_pods())
    scheduler.wait(held, lambda case: scheduler.bound(case) == case.placed, "the planned pods")
    scheduler.create(each for case in held for each in case.left_pods())
    scheduler.wait(
        held, lambda c: scheduler.has_decided(c, c.placed.total() + len(c.left_pods())), "the rest"
    )

    assert {case.name: scheduler.bound(case) for case in held} == {c.name: c.placed for c in held}
    every = [*free, *held]
    assert {case.name: scheduler.agents(case) for case in every} == {
        c.name: c.agents for c in every
    }
    assert len(differing) < len(free) / 2
