"""Import the module behind a public name."""

import gc
import os
import sys
from importlib import import_module
from types import ModuleType


def wants_ordinary_import() -> bool:
    """The one switch that turns off all that we do to import faster."""
    return os.environ.get("KARPENTER_CONSTRUCTS_EAGER") == "1"


def import_for_good(module: str) -> ModuleType:
    """Classes are never garbage, and scanning the bindings' would take a tenth of a synth."""
    if module in sys.modules or "._constructs." not in module or wants_ordinary_import():
        return import_module(module)
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(module)
    finally:
        gc.freeze()
        if was_collecting:
            gc.enable()
