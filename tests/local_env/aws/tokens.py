"""Answer the API server's TokenReviews as EKS does: by the cluster's access entries."""

import base64
from urllib.parse import parse_qsl, urlsplit

from tests.local_env.aws import backends
from tests.local_env.aws.eks import Eks
from tests.local_env.aws.eks_cluster import ADMIN_POLICY

_PREFIX = "k8s-aws-v1."


def review_token(eks: Eks, endpoint: str, review: dict) -> dict:
    user = _user(eks, endpoint, review["spec"]["token"])
    status = {"authenticated": True, "user": user} if user else {"authenticated": False}
    return {"apiVersion": review["apiVersion"], "kind": "TokenReview", "status": status}


def _user(eks: Eks, endpoint: str, token: str) -> dict | None:
    if not token.startswith(_PREFIX):
        return None
    url = base64.urlsafe_b64decode(token.removeprefix(_PREFIX) + "==").decode()
    claims = dict(parse_qsl(urlsplit(url).query))
    access_key = claims["X-Amz-Credential"].partition("/")[0]
    for cluster in eks.clusters.values():
        # A token from `aws_eks_cluster_auth` names its cluster only in its signature.
        is_meant = claims.get("cluster", cluster.name) == cluster.name
        if is_meant and cluster.document["endpoint"] == endpoint:
            principal = claims.get("role") or backends.principal_of(access_key, cluster.region)
            if entry := cluster.parts["AccessEntry"].get(principal):
                return {"username": entry["username"], "groups": _groups(entry)}
    return None


def _groups(entry: dict) -> list[str]:
    is_admin = any(
        arn.endswith(f"/{ADMIN_POLICY}") and policy["accessScope"]["type"] == "cluster"
        for arn, policy in entry.get("policies", {}).items()
    )
    return ["system:masters"] if is_admin else entry.get("kubernetesGroups", [])
