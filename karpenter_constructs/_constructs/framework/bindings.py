"""Load the aws bindings one submodule at a time, and let Node work while Python imports.

Their JavaScript index imports all of their two thousand submodules, and under CDKTF so does their
Python package. This module avoids both, in memory only, or else runs the ordinary import.
"""

import importlib
import importlib.util
import io
import json
import os
import pkgutil
import re
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from karpenter_constructs._constructs.framework.choice import CDKTF, FRAMEWORK
from karpenter_constructs._model.findings import Code, ConfigurationError, Place

NO_NODE = Code("setup/no-node")
NODE_FAILED = Code("setup/node-failed")
JSII_CACHE = Code("setup/jsii-cache")

_PACKAGE = FRAMEWORK.provider_package("aws")
_FIRST_RUN = "karpenter-constructs: unpacking the AWS bindings. This is a one-time wait."
_HOOK_NAME = "karpenter-constructs-lazy-aws"
_HOOK_VERSION = "1.0.0"
_HOOK_SCRIPT = Path(__file__).with_name("lazy_bindings.js")

# What Node and jsii say of a package's file that is missing, cut short or empty.
_DAMAGED_FILE = re.compile(
    r"Cannot find module|Could not find symbol|^SyntaxError|\(node:internal/modules/", re.MULTILINE
)


def load_bindings() -> None:
    """Make the aws bindings cheap to import, for us and for the user."""
    if _PACKAGE in sys.modules:
        return
    _require_node()
    spec = importlib.util.find_spec(_PACKAGE)
    if spec is None or (version := _known_version(spec)) is None:
        return
    if _is_first_run(version):
        print(_FIRST_RUN, file=sys.stderr, flush=True)
    if os.environ.get("KARPENTER_CONSTRUCTS_EAGER") == "1":
        _import_eagerly()
    elif _BackgroundLoader.install() and FRAMEWORK is CDKTF:
        sys.modules[_PACKAGE] = _lazy_package(spec)


def read_types_ahead() -> None:
    """Let Node read the aws bindings' types now, while Python has work of its own.

    Otherwise the first resource waits for that.
    """
    if loader := _BackgroundLoader.installed:
        loader.prepare(_ask_for_a_type)


def _require_node() -> None:
    node = os.environ.get("JSII_NODE", "node")
    if shutil.which(node) is None:
        summary = f"synthesis needs Node.js, and {node} was not found: install Node.js 22 or later."
        raise ConfigurationError([NO_NODE.at(Place(), summary, "", "")])


def _known_version(spec: ModuleSpec) -> str | None:
    """The version of the bindings, if they are laid out as this module expects."""
    tarballs = Path(spec.origin or "").parent.glob("_jsii/provider-aws@*.jsii.tgz")
    return next((path.name.split("@")[1].removesuffix(".jsii.tgz") for path in tarballs), None)


def _is_first_run(version: str) -> bool:
    """Whether jsii has yet to unpack the bindings into its cache."""
    is_cached = os.environ.get("JSII_RUNTIME_PACKAGE_CACHE", "enabled").lower() == "enabled"
    entry = cache_folder() / f"@{FRAMEWORK.name}/provider-aws" / version
    return is_cached and not os.path.isdir(entry)  # noqa: PTH112 - never raises


def _import_eagerly() -> None:
    try:
        for package in (_PACKAGE, FRAMEWORK.provider_package("helm")):
            importlib.import_module(package)
    except ImportError:
        raise
    except Exception as error:
        raise load_failure(error) from error


class _BackgroundLoader:
    """Stands in for jsii's link to Node until the next call that needs an answer.

    Importing a binding only tells Node to load it. Those requests go out from another thread, in
    their order, so that Node starts and loads while Python goes on importing.
    """

    installed: ClassVar["_BackgroundLoader | None"] = None

    def __init__(self, kernel: Any) -> None:
        self._kernel, self._link = kernel, kernel.provider
        self._worker: ThreadPoolExecutor | None = None
        self._loads: list[Future[object]] = []

    @classmethod
    def install(cls) -> bool:
        import jsii

        kernel: Any = jsii.kernel
        if type(getattr(kernel, "provider", None)).__name__ != "ProcessProvider":
            return False
        loader = cls.installed = cls(kernel)
        loader.prepare(_hook_node)
        # A forked child has no such thread, and would wait for it for ever.
        if sys.platform != "win32":
            os.register_at_fork(before=loader._wait)
        return True

    def prepare(self, step: Callable[[Any], object]) -> None:
        """Run a step that only saves time later, so that nobody asks whether it failed."""
        self._kernel.provider = self
        self._running_worker().submit(step, self._link)

    def load(self, request: object) -> None:
        self._loads.append(self._running_worker().submit(self._load, request))

    def __getattr__(self, name: str) -> object:
        self._wait()
        for load in self._loads:
            load.result()
        self._kernel.provider = self._link
        return getattr(self._link, name)

    def _load(self, request: object) -> None:
        try:
            self._link.load(request)
        except Exception as error:
            raise load_failure(error) from error

    def _running_worker(self) -> ThreadPoolExecutor:
        self._worker = self._worker or ThreadPoolExecutor(1, thread_name_prefix="jsii-load")
        return self._worker

    def _wait(self) -> None:
        if self._worker is not None:
            self._worker.shutdown()
            self._worker = None


def _hook_node(link: Any) -> None:
    from jsii._kernel.types import LoadRequest

    identity = {"name": _HOOK_NAME, "version": _HOOK_VERSION}
    assembly = {**identity, "schema": "jsii/0.10.0", "jsiiVersion": "5.0.0", "types": {}}
    files = {
        "package.json": json.dumps({**identity, "main": "index.js"}),
        ".jsii": json.dumps(assembly),
        "index.js": _HOOK_SCRIPT.read_text(encoding="utf-8"),
    }
    with tempfile.TemporaryDirectory() as folder:
        tarball = Path(folder, "hook.tgz")
        _write_tarball(tarball, files)
        link.load(LoadRequest(**identity, tarball=str(tarball)))


def _ask_for_a_type(link: Any) -> None:
    from jsii._kernel.types import StaticGetRequest

    link.sget(StaticGetRequest(f"@{FRAMEWORK.name}/provider-aws.vpc.Vpc", "tfResourceType"))


def _write_tarball(target: Path, files: dict[str, str]) -> None:
    # No times and no compression: jsii caches a package by the hash of these bytes.
    with tarfile.open(target, "w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))


def _lazy_package(spec: ModuleSpec) -> ModuleType:
    class Package(ModuleType):
        def __dir__(self) -> list[str]:
            found = pkgutil.iter_modules(self.__path__)
            return [module.name for module in found if not module.name.startswith("_")]

        def __getattr__(self, name: str) -> object:
            if name == "__all__":
                return dir(self)
            if name.isidentifier() and importlib.util.find_spec(f"{_PACKAGE}.{name}"):
                return importlib.import_module(f"{_PACKAGE}.{name}")
            raise AttributeError(f"module {_PACKAGE!r} has no attribute {name!r}")

    package = importlib.util.module_from_spec(spec)
    package.__class__ = Package
    return package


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
