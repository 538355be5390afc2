"""Load the aws bindings one submodule at a time, and let Node work while Python imports.

Their Python package and their JavaScript index each import all 2,212 submodules. This module
steps round both, in memory only, and leaves the ordinary import to run whenever it cannot.
"""

import importlib
import importlib.util
import io
import json
import os
import pkgutil
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from karpenter_constructs._importing import wants_ordinary_import
from karpenter_constructs._model.findings import Code, ConfigurationError, Place

NO_NODE = Code("setup/no-node")

_PACKAGE = "cdktf_cdktf_provider_aws"
_FIRST_RUN = "karpenter-constructs: unpacking the AWS bindings. This is a one-time wait."
_HOOK_NAME = "karpenter-constructs-lazy-aws"
_HOOK_VERSION = "1.0.0"
_HOOK_SCRIPT = Path(__file__).with_name("lazy_bindings.js")


def load_bindings() -> None:
    """Make `cdktf_cdktf_provider_aws` cheap to import, for us and for the user."""
    if _PACKAGE in sys.modules:
        return
    _require_node()
    spec = importlib.util.find_spec(_PACKAGE)
    if spec is None or (version := _known_version(spec)) is None:
        return
    if _is_first_run(version):
        print(_FIRST_RUN, file=sys.stderr, flush=True)
    if not wants_ordinary_import() and (node := _HeadStart.install()):
        node.attempt(_hook_node)
        sys.modules[_PACKAGE] = _lazy_package(spec, node)


def _require_node() -> None:
    node = os.environ.get("JSII_NODE", "node")
    if shutil.which(node) is None:
        summary = f"CDKTF needs Node.js, and {node} was not found: install Node.js 22 or later."
        raise ConfigurationError([NO_NODE.at(Place(), summary, "", "")])


def _known_version(spec: ModuleSpec) -> str | None:
    """The version of the bindings, if they are laid out as this module expects."""
    tarballs = Path(spec.origin or "").parent.glob("_jsii/provider-aws@21.*.jsii.tgz")
    return next((path.name.split("@")[1].removesuffix(".jsii.tgz") for path in tarballs), None)


def _is_first_run(version: str) -> bool:
    """Whether jsii has yet to unpack the bindings into its cache."""
    environment, home = os.environ, Path(os.path.expanduser("~"))  # noqa: PTH111 - never raises
    if environment.get("JSII_RUNTIME_PACKAGE_CACHE", "enabled").lower() != "enabled":
        return False
    by_system = {
        "darwin": home / "Library/Caches/com.amazonaws.jsii",
        "win32": Path(environment.get("LOCALAPPDATA", ""), "AWS/jsii"),
    }
    usual = by_system.get(sys.platform, home / ".cache/aws/jsii") / "package-cache"
    cache = Path(environment.get("JSII_RUNTIME_PACKAGE_CACHE_ROOT") or usual)
    return not (cache / "@cdktf/provider-aws" / version).is_dir()


class _HeadStart:
    """Stands in for jsii's link to Node until the first call that needs an answer.

    Importing a binding only tells Node to load it. Those requests go out from another thread, in
    their order, so that Node starts and loads while Python goes on importing.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel, self._link = kernel, kernel.provider
        self._worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="jsii-load")
        self._loads: list[Future[object]] = []

    @classmethod
    def install(cls) -> "_HeadStart | None":
        import jsii

        kernel: Any = jsii.kernel
        if type(getattr(kernel, "provider", None)).__name__ != "ProcessProvider":
            return None
        stand_in = kernel.provider = cls(kernel)
        return stand_in

    def load(self, request: object) -> None:
        self._loads.append(self._worker.submit(self._link.load, request))

    def attempt(self, work: Callable[[Any], object]) -> None:
        """Queue work that only saves time, so that nothing is lost if it fails."""
        if self._kernel.provider is self:
            self._worker.submit(work, self._link)

    def __getattr__(self, name: str) -> object:
        self._worker.shutdown()
        self._kernel.provider = self._link
        for load in self._loads:
            load.result()
        return getattr(self._link, name)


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


def _write_tarball(target: Path, files: dict[str, str]) -> None:
    # No times and no compression: jsii caches a package by the hash of these bytes.
    with tarfile.open(target, "w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))


def _lazy_package(spec: ModuleSpec, node: _HeadStart) -> ModuleType:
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

        def __setattr__(self, name: str, submodule: object) -> None:
            """Python has just imported this, so Node will need its half soon."""
            super().__setattr__(name, submodule)
            node.attempt(partial(_preload, submodule))

    package = importlib.util.module_from_spec(spec)
    package.__class__ = Package
    return package


def _preload(submodule: Any, link: Any) -> None:
    from jsii._kernel.types import StaticGetRequest

    resource = getattr(submodule, submodule.__all__[0])
    link.sget(StaticGetRequest(fqn=resource.__jsii_type__, property="tfResourceType"))
