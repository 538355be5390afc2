"""Short ways to write the manifests of explain's tests."""

from typing import Any

AWS = "karpenter.k8s.aws/"
ARCH = "kubernetes.io/arch"
TYPE = "node.kubernetes.io/instance-type"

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
