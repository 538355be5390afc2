"""Find a class of the framework, or of a provider's bindings, by its name."""

import re
from importlib import import_module
from importlib.util import find_spec

from karpenter_constructs._constructs.framework.choice import FRAMEWORK


def core_class(name: str) -> object:
    if not name[0].isupper():
        raise AttributeError(name)
    return getattr(import_module(FRAMEWORK.name), name)


def provider_class(provider: str, name: str) -> object:
    """A class's name starts with its submodule's: `EksAddonTimeouts` is in `eks_addon`."""
    if not name[0].isupper():
        raise AttributeError(name)
    package = FRAMEWORK.provider_package(provider)
    if name.startswith(f"{provider.title()}Provider"):
        return getattr(import_module(f"{package}.provider"), name)
    words = [word.lower() for word in re.findall("[A-Z][^A-Z]*", name)]
    for count in range(len(words), 0, -1):
        submodule = f"{package}.{'_'.join(words[:count])}"
        if find_spec(submodule) and hasattr(module := import_module(submodule), name):
            return getattr(module, name)
    raise AttributeError(f"{package} has no class {name}")
