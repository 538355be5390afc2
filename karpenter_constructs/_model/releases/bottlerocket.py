"""The keys of Bottlerocket's `settings.kubernetes` that Karpenter passes on. It drops any other.

From bottlerocketsettings.go in the newest patch of each release.
"""

from karpenter_constructs._model.releases.versions import OLDEST, Minor

_ADDED = {
    OLDEST: """
        allowed-unsafe-sysctls api-server cloud-provider cluster-certificate cluster-dns-ip
        cluster-domain cluster-name container-log-max-files container-log-max-size
        cpu-cfs-quota-enforced cpu-manager-policy cpu-manager-reconcile-period credential-providers
        event-burst event-qps eviction-hard image-gc-high-threshold-percent
        image-gc-low-threshold-percent kube-api-burst kube-api-qps kube-reserved max-pods
        node-labels node-taints pod-pids-limit registry-burst registry-qps seccomp-default
        server-tls-bootstrap shutdown-grace-period shutdown-grace-period-for-critical-pods
        static-pods system-reserved topology-manager-policy topology-manager-scope
    """,
    Minor(1, 2): "device-ownership-from-security-context",
    Minor(1, 5): """
        eviction-max-pod-grace-period eviction-soft eviction-soft-grace-period
        single-process-oom-kill
    """,
    Minor(1, 6): "container-log-max-workers container-log-monitor-interval",
    Minor(1, 9): "cpu-manager-policy-options hostname-override-source ids-per-pod log-level",
    Minor(1, 10): "memory-manager-policy",
    Minor(1, 13): "topology-manager-policy-options",
}

# Each key, with the first release that passes it on.
KUBERNETES_SETTINGS = {key: since for since, keys in _ADDED.items() for key in keys.split()}

# The keys that a field of the class's `kubelet` replaces whole.
KUBELET_FIELDS = {
    "cpu-cfs-quota-enforced": "cpuCFSQuota",
    "eviction-hard": "evictionHard",
    "eviction-max-pod-grace-period": "evictionMaxPodGracePeriod",
    "eviction-soft": "evictionSoft",
    "eviction-soft-grace-period": "evictionSoftGracePeriod",
    "image-gc-high-threshold-percent": "imageGCHighThresholdPercent",
    "image-gc-low-threshold-percent": "imageGCLowThresholdPercent",
    "kube-reserved": "kubeReserved",
    "system-reserved": "systemReserved",
}
