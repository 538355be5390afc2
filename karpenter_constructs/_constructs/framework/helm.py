"""The classes of the helm provider. To use another resource, list its submodule here."""

# ruff: noqa: F403
from functools import partial
from typing import TYPE_CHECKING

from karpenter_constructs._constructs.framework.classes import provider_class

if TYPE_CHECKING:
    from cdktf_cdktf_provider_helm.data_helm_template import *
    from cdktf_cdktf_provider_helm.provider import *
    from cdktf_cdktf_provider_helm.release import *
else:
    __getattr__ = partial(provider_class, "helm")
