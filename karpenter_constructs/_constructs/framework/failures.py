"""Tell a broken installation of jsii or Node from a mistake in the user's input."""

import os
import re
import sys
from pathlib import Path

from karpenter_constructs._model.findings import Code, ConfigurationError, Place

JSII_CACHE = Code("setup/jsii-cache")
NODE_FAILED = Code("setup/node-failed")

# What Node and jsii say of a package's file that is missing, cut short or empty.
_DAMAGED_FILE = re.compile(
    r"Cannot find module|Could not find symbol|^SyntaxError|\(node:internal/modules/", re.MULTILINE
)


def cache_folder() -> Path:
    """Where jsii unpacks the bindings."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 - never raises
    by_system = {
        "darwin": home / "Library/Caches/com.amazonaws.jsii",
        "win32": Path(os.environ.get("LOCALAPPDATA", ""), "AWS/jsii"),
    }
    usual = by_system.get(sys.platform, home / ".cache/aws/jsii") / "package-cache"
    return Path(os.environ.get("JSII_RUNTIME_PACKAGE_CACHE_ROOT") or usual)


def javascript_stack(error: BaseException) -> str | None:
    """The stack in Node, if that is where the error was thrown."""
    return getattr(error.__cause__, "stack", None)


def first_sentence(error: BaseException) -> str:
    return str(error).removeprefix("Error: ").partition("\n")[0].partition(". ")[0]


def is_damaged_package(error: BaseException) -> bool:
    """Submodules load on first use, so damage can show long after the import."""
    return bool(_DAMAGED_FILE.search(javascript_stack(error) or ""))


def load_failure(error: BaseException) -> ConfigurationError:
    """What to raise when the framework or a provider's bindings did not load."""
    if javascript_stack(error) is None:
        node = os.environ.get("JSII_NODE", "node")
        cause = str(error) if isinstance(error, OSError) else "it gave no answer"
        remedy = f"Check that `{node} --version` prints 22 or later, and that memory is free."
        finding = NODE_FAILED.at(Place(), "Node.js stopped as it started", cause, remedy)
    else:
        finding = JSII_CACHE.at(
            Place(file=str(cache_folder())),
            "jsii's package cache is damaged or cannot be used",
            first_sentence(error),
            "Delete the cache, or set JSII_RUNTIME_PACKAGE_CACHE_ROOT to a new folder that you "
            "can write to.",
        )
    return ConfigurationError([finding])
