"""The pure-Python parts of the old package, such as `htcondor.dags`. They are loaded from the installed bindings."""

import contextlib
import sys
import types
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any

import htcondor2

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.legacy import real_package
from wmcore_lite.shim.legacy.submit import Submit

_BORROWED = ("htcondor.dags", "htcondor.htchirp")
_DAG_WRITER = "htcondor.dags.writer"

# Kept between blocks, so that a class that was imported in one is the same class in the next.
_loaded: dict[str, types.ModuleType] = {}


def make_importable(undo: contextlib.ExitStack) -> None:
    theirs = _in_sys_modules()
    undo.callback(_put_away, theirs)
    if not theirs:
        sys.modules.update(_loaded)
        for name in _loaded.keys() & _BORROWED:
            setattr(sys.modules["htcondor"], name.removeprefix("htcondor."), _loaded[name])
    finder = _Finder()
    sys.meta_path.insert(0, finder)
    undo.callback(_remove, finder)


def _put_away(theirs: set[str]) -> None:
    for name in _in_sys_modules() - theirs:
        _loaded[name] = sys.modules.pop(name)


def _remove(finder: "_Finder") -> None:
    # A test may have put back an earlier list.
    if finder in sys.meta_path:
        sys.meta_path.remove(finder)


def _in_sys_modules() -> set[str]:
    return {name for name in list(sys.modules) if name.startswith(_BORROWED)}


class _Finder:
    """An import hook for the submodules of `htcondor`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == "htcondor.personal":
            raise NotSimulatedError("htcondor.personal, which starts real daemons,")
        if name in _BORROWED:
            # Only 25 lacks the real package, and there `htcondor2` has the same files.
            return PathFinder.find_spec(name, real_package.folders() or htcondor2.__path__)
        if name != _DAG_WRITER:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _DagWriterLoader(name, spec.origin)
        return spec


class _DagWriterLoader(SourceFileLoader):
    """A loader that makes the writer of DAGs end each submit file with `queue`, which 25 leaves to `str(Submit)`."""

    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)

        def write_submit_files(writer: Any, path: Path) -> None:
            for node in writer.dag.nodes:
                if isinstance(node, module.node.NodeLayer):
                    _write_submit_file(node.submit_description, path / f"{node.name}.sub")

        module.DAGWriter.write_submit_files_for_layers = write_submit_files


def _write_submit_file(description: Any, file: Path) -> None:
    """A layer may instead name a file of its own."""
    if isinstance(description, Submit | htcondor2.Submit):
        file.write_text(f"{Submit.__str__(description)}\nqueue")
