"""How long EKS supports each Kubernetes version, from its release calendar."""

from datetime import date
from typing import Literal

from karpenter_constructs._model.releases.versions import Minor

UpgradePolicy = Literal["STANDARD", "EXTENDED"]

# The versions whose standard support has ended, and when. The same input must give the same
# findings on any day, so add a row once its date has passed. Next is 1.35, on 2027-03-27.
STANDARD_SUPPORT_ENDED = {
    Minor(1, 29): date(2025, 3, 23),
    Minor(1, 30): date(2025, 7, 23),
    Minor(1, 31): date(2025, 11, 26),
    Minor(1, 32): date(2026, 3, 23),
    Minor(1, 33): date(2026, 7, 29),
    Minor(1, 34): date(2026, 12, 2),
}
OLDEST_IN_STANDARD_SUPPORT = Minor(1, max(STANDARD_SUPPORT_ENDED).minor + 1)
