"""Karpenter's Helm charts: where they are, and the values that each release reads."""

import re

from karpenter_constructs._model.releases.versions import Minor

REPOSITORY = "oci://public.ecr.aws/karpenter"
CONTROLLER_CHART = "karpenter"
CRD_CHART = "karpenter-crd"

# The CRD chart takes annotations, and so can be told to keep its CRDs, from this release on.
CRDS_KEPT_SINCE = Minor(1, 2)

# These ask IAM for instance profiles before they let any class go, even in an isolated VPC.
CALLS_IAM_WHEN_ISOLATED = re.compile(r"1\.7\.\d+|1\.8\.[0-2]")

DEFAULT_REPLICAS = 2
DEFAULT_TOLERATION = {"key": "CriticalAddonsOnly", "operator": "Exists"}

# The controller chart's keys by section, under the release line that brought them. A key that is
# not itself a section holds anything. Helm gives every chart `global`.
_KEYS = {
    Minor(1, 1): {
        "": """
            additionalAnnotations additionalClusterRoleRules additionalLabels affinity controller
            dnsConfig dnsPolicy extraVolumes fullnameOverride global hostNetwork imagePullPolicy
            imagePullSecrets logErrorOutputPaths logLevel logOutputPaths nameOverride nodeSelector
            podAnnotations podDisruptionBudget podLabels podSecurityContext priorityClassName
            replicas revisionHistoryLimit schedulerName service serviceAccount serviceMonitor
            settings strategy terminationGracePeriodSeconds tolerations topologySpreadConstraints
        """,
        "controller": """
            containerName env envFrom extraVolumeMounts healthProbe image metrics resources
            sidecarContainer sidecarVolumeMounts
        """,
        "controller.healthProbe": "port",
        "controller.image": "digest repository tag",
        "controller.metrics": "port",
        "podDisruptionBudget": "maxUnavailable name",
        "service": "annotations",
        "serviceAccount": "annotations create name",
        "serviceMonitor": "additionalLabels enabled endpointConfig",
        "settings": """
            batchIdleDuration batchMaxDuration clusterCABundle clusterEndpoint clusterName
            eksControlPlane featureGates interruptionQueue isolatedVPC reservedENIs
            vmMemoryOverheadPercent
        """,
        "settings.featureGates": "nodeRepair spotToSpotConsolidation",
    },
    Minor(1, 3): {"settings.featureGates": "reservedCapacity"},
    Minor(1, 4): {"": "initContainers", "settings": "preferencePolicy"},
    Minor(1, 5): {
        "controller": "securityContext",
        "controller.securityContext": "appArmorProfile seLinuxOptions seccompProfile",
        "serviceMonitor": "metricRelabelings relabelings",
    },
    Minor(1, 6): {"settings": "disableDryRun minValuesPolicy"},
    Minor(1, 7): {"settings.featureGates": "nodeOverlay"},
    Minor(1, 8): {
        "settings": "disableClusterStateObservability ignoreDRARequests",
        "settings.featureGates": "staticCapacity",
    },
    Minor(1, 9): {"serviceMonitor": "sampleLimit"},
    Minor(1, 12): {"settings": "enableZonalShift"},
    Minor(1, 13): {"settings": "amiRefreshInterval subnetRefreshInterval"},
    Minor(1, 14): {"settings.featureGates": "capacityBuffer"},
}


def chart_keys(section: str) -> dict[str, Minor]:
    """The keys of a section, such as `settings`, each with its first release; empty if free."""
    return {
        key: release
        for release, sections in _KEYS.items()
        for key in sections.get(section, "").split()
    }
