"""Makes `import htcondor` and `import classad` find the layer."""

import contextlib
import sys
import types
from collections.abc import Iterator
from importlib.machinery import ModuleSpec

from wmcore_lite.shim.legacy import classad, htcondor, real_package, submodules


def _package(name: str, names: types.ModuleType) -> types.ModuleType:
    """A package of that name, which has what that module exports."""
    package = types.ModuleType(name, names.__doc__)
    special = ("__all__", "__getattr__", "__version__", "__file__")
    vars(package).update({each: getattr(names, each) for each in (*names.__all__, *special)})
    package.__spec__ = ModuleSpec(name, None, is_package=True)
    package.__path__ = []
    # The real package has its names from an extension module that is named as it is.
    setattr(package, name, package)
    return package


_PACKAGES = {"htcondor": _package("htcondor", htcondor), "classad": _package("classad", classad)}
vars(_PACKAGES["htcondor"]).update(classad=_PACKAGES["classad"])

# Blocks may be nested, and may end in any order. The last to end undoes the work of the first.
_blocks: list[object] = []
_undo = contextlib.ExitStack()


@contextlib.contextmanager
def modules_installed() -> Iterator[None]:
    """The modules are the same each time and hold no pool, so names imported in one block work in the next."""
    try:
        install_modules()
        yield
    finally:
        _blocks.pop()
        if not _blocks:
            _undo.close()


def install_modules() -> None:
    """Begin a block. Called alone, it installs the modules for the rest of the process's life."""
    _blocks.append(object())
    if len(_blocks) > 1:
        return
    for name, package in _PACKAGES.items():
        if real_package.is_imported(name):
            real_package.take_over(name, package, _undo)
        else:
            _make_importable(name, package)
            _make_importable(f"{name}.{name}", package)
    submodules.make_importable(_undo)


def _make_importable(name: str, package: types.ModuleType) -> None:
    if name in sys.modules:
        _undo.callback(sys.modules.update, {name: sys.modules[name]})
    else:
        _undo.callback(sys.modules.pop, name, None)
    sys.modules[name] = package
