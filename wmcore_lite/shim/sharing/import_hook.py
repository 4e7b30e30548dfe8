"""The `sitecustomize` of a pool's child processes. It points HTCondor's bindings at the pool as they are imported.

Every Python that starts under the pool loads this, whatever its version and its packages. So it uses only the standard
library and old syntax, and does nothing until the bindings are wanted.
"""

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(__file__)
_POOL_FOLDER = os.path.dirname(_HERE)
_FIRST_GENERATION = ("htcondor", "classad")
# Attaching imports the shim's modules, which import the bindings. So it must come before any has begun to load.
_ATTACH_AFTER = ("htcondor2", "wmcore_lite.shim")


class _Finder:
    """An import hook that steps in for the first import of the bindings."""

    def __init__(self) -> None:
        self._attached = False
        self._searching = set()  # type: set[str]

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name in _FIRST_GENERATION and self._real_spec("htcondor2"):
            return importlib.machinery.ModuleSpec(name, _Loader(None, self._install_first_generation))  # type: ignore[arg-type]
        if name not in _ATTACH_AFTER or self._attached or name in self._searching:
            return None
        spec = self._real_spec(name)
        if spec:
            spec.loader = _Loader(spec.loader, self._attach)
        return spec

    def _real_spec(self, name: str) -> "Any":
        self._searching.add(name)
        try:
            return importlib.util.find_spec(name)
        finally:
            self._searching.discard(name)

    def _attach(self) -> None:
        if self._attached:
            return
        self._attached = True
        # Not an ImportError, which the program might take for "HTCondor is not installed".
        if sys.version_info < (3, 11):  # noqa: UP036
            raise RuntimeError("The fake pool needs Python 3.11 or later, unlike " + sys.executable)
        if not importlib.util.find_spec("wmcore_lite"):
            sys.path.append(os.path.join(_POOL_FOLDER, "package"))
        importlib.import_module("wmcore_lite.shim.sharing.attaching").attach(_POOL_FOLDER)

    def _install_first_generation(self) -> None:
        self._attach()
        importlib.import_module("wmcore_lite.shim.sharing.attaching").install_first_generation()


class _Loader:
    """A loader that calls a function once the module's real loader, if it has one, is done."""

    def __init__(self, real: "Any", then: "Any") -> None:
        self._real = real
        self._then = then

    def create_module(self, spec: "Any") -> None:
        return None

    def exec_module(self, module: "Any") -> None:
        if self._real:
            module.__loader__ = module.__spec__.loader = self._real
            self._real.exec_module(module)
        self._then()


def _load_hidden_sitecustomize() -> None:
    """This module has taken the name of any that the system or the user has."""
    others = [entry for entry in sys.path if entry != _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Finder())
    _load_hidden_sitecustomize()
