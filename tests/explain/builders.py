"""Short ways to write the manifests of explain's tests."""

from typing import Any

AWS = "karpenter.k8s.aws/"
ARCH = "kubernetes.io/arch"
TYPE = "node.kubernetes.io/instance-type"
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"

Manifest = dict[str, Any]


def rule(key: str, operator: str, *values: str, **more: Any) -> Manifest:
    return {
        "key": key,
        "operator": operator,
        **({"values": list(values)} if values else {}),
        **more,
    }


def pool(
    *requirements: Manifest,
    name: str = "main",
    labels: Manifest | None = None,
    template: Manifest | None = None,
    **spec: Any,
) -> Manifest:
    reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "nodes"}
    inner = {"nodeClassRef": reference, "requirements": list(requirements), **(template or {})}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": {"metadata": {"labels": labels or {}}, "spec": inner}, **spec},
    }


def node_class(alias: str = "al2023@latest", **spec: Any) -> Manifest:
    return {
        "apiVersion": "karpenter.k8s.aws/v1",
        "kind": "EC2NodeClass",
        "metadata": {"name": "nodes"},
        "spec": {
            "role": "node",
            "amiSelectorTerms": [{"alias": alias}],
            "subnetSelectorTerms": [{"id": "subnet-1"}],
            "securityGroupSelectorTerms": [{"id": "sg-1"}],
            **spec,
        },
    }


def container(requests: Manifest | None = None, **more: Any) -> Manifest:
    return {"name": "app", "resources": {"requests": requests or {}}, **more}


def pod(requests: Manifest | None = None, **spec: Any) -> Manifest:
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "app"},
        "spec": {"containers": [container(requests)], **spec},
    }


def affinity(*terms: list[Manifest], preferred: dict[int, Manifest] | None = None) -> Manifest:
    node: Manifest = {
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": weight, "preference": {"matchExpressions": [expression]}}
            for weight, expression in (preferred or {}).items()
        ]
    }
    if terms:
        node["requiredDuringSchedulingIgnoredDuringExecution"] = {
            "nodeSelectorTerms": [{"matchExpressions": term} for term in terms]
        }
    return {"nodeAffinity": node}


def deployment(
    name: str,
    replicas: Any,
    cpu: str = "1",
    *,
    kind: str = "Deployment",
    claims: list[Manifest] | None = None,
    **spec: Any,
) -> Manifest:
    """With `claims` it is a StatefulSet."""
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [container({"cpu": cpu}, image=name)], **spec},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet" if claims else kind,
        "metadata": {"name": name},
        "spec": {
            **({} if replicas is None else {"replicas": replicas}),
            **({"volumeClaimTemplates": claims} if claims else {}),
            "selector": {"matchLabels": {"app": name}},
            "template": template,
        },
    }


def daemon_set(name: str, cpu: str = "0", **spec: Any) -> Manifest:
    return deployment(name, None, cpu, kind="DaemonSet", **spec)


def spread(app: str, key: str = ZONE, **more: Any) -> Manifest:
    selector = {"matchLabels": {"app": app}}
    required = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologyKey": key, "labelSelector": selector, **required, **more}


def apart(app: str, key: str = HOST, *, weight: int = 0, **more: Any) -> Manifest:
    """Anti-affinity to the pods of `app`. With a weight it is a preference."""
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **more}
    when = "preferred" if weight else "required"
    entry = {"weight": weight, "podAffinityTerm": term} if weight else term
    return {"podAntiAffinity": {f"{when}DuringSchedulingIgnoredDuringExecution": [entry]}}


def storage_class(*zones: str, **more: Any) -> Manifest:
    expression = {"key": "topology.ebs.csi.aws.com/zone", "values": list(zones)}
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "disks"},
        "provisioner": "ebs.csi.aws.com",
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowedTopologies": [{"matchLabelExpressions": [expression]}],
        **more,
    }


def bound_volume(claim: str, zone: str, namespace: str = "default") -> list[Manifest]:
    """A claim, and the volume in one zone that it is bound to."""
    name, size = f"{namespace}-{claim}", {"storage": "1Gi"}
    terms = [{"matchExpressions": [rule(ZONE, "In", zone)]}]
    modes = {"accessModes": ["ReadWriteOnce"]}
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    return [
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": claim, "namespace": namespace, **bound},
            "spec": {"volumeName": name, "resources": {"requests": size}, **modes},
        },
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": name},
            "spec": {
                "capacity": size,
                "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": name},
                "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
                **modes,
            },
        },
    ]


def overlay(
    capacity: Manifest, *requirements: Manifest, name: str = "more", **spec: Any
) -> Manifest:
    return {
        "apiVersion": "karpenter.sh/v1alpha1",
        "kind": "NodeOverlay",
        "metadata": {"name": name},
        "spec": {"requirements": list(requirements), "capacity": capacity, **spec},
    }
