"""Keeps the real first-generation package, which HTCondor 24 installs, away from real daemons.

Code may have imported it, or names from it, before the layer was installed. So it is changed in place.
"""

import contextlib
import functools
import sys
import types
import weakref
from collections.abc import Callable
from importlib.machinery import ExtensionFileLoader, PathFinder
from typing import Any

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.legacy import errors
from wmcore_lite.shim.legacy.submit import Submit

Function = Callable[..., Any]

# The classes and functions that talk to a daemon. Each is served by its namesake in the layer, or else refuses.
_CLASSES = ("Schedd", "Collector", "Credd", "SecMan", "RemoteParam", "Negotiator", "Startd", "Claim", "TokenRequest")
_FUNCTIONS = ("poll", "send_alive", "send_command", "set_ready_state")


def folders() -> list[str]:
    """The folder of the real `htcondor`, if it is installed. Somebody's own module of that name does not count."""
    spec = PathFinder.find_spec("htcondor")
    found = list(spec.submodule_search_locations or ()) if spec else []
    extension = PathFinder.find_spec("htcondor.htcondor", found)
    if extension and isinstance(extension.loader, ExtensionFileLoader):
        return found
    return []


def is_installed() -> bool:
    return is_imported("htcondor") or bool(folders())


def is_imported(name: str) -> bool:
    extension = sys.modules.get(f"{name}.{name}")
    return name in sys.modules and isinstance(getattr(extension, "__loader__", None), ExtensionFileLoader)


def take_over(name: str, layer: types.ModuleType, undo: contextlib.ExitStack) -> None:
    """Give the real package of that name the names of that layer, and make what it had before lead there too."""
    extension = sys.modules[f"{name}.{name}"]
    real = dict(vars(extension))
    if name == "htcondor":
        _lead_to_layer(real, layer, undo)
    _let_real_errors_catch(real, undo)
    for module in (sys.modules[name], extension):
        undo.callback(_set_names, module, dict(vars(module)))
        _set_names(module, _names_with_layer(module, layer))


def _names_with_layer(module: types.ModuleType, layer: types.ModuleType) -> dict[str, Any]:
    """A public name that the layer lacks is left to its `__getattr__`, which says that it is not simulated."""
    kept = {
        name: value
        for name, value in vars(module).items()
        if name.startswith("_") or isinstance(value, types.ModuleType)
    }
    return kept | {name: getattr(layer, name) for name in (*layer.__all__, "__getattr__")}


def _set_names(module: types.ModuleType, names: dict[str, Any]) -> None:
    vars(module).update(names)
    for name in vars(module).keys() - names.keys():
        delattr(module, name)


def _let_real_errors_catch(real: dict[str, Any], undo: contextlib.ExitStack) -> None:
    """An `except` clause may name an error class that was imported earlier."""
    for name, ours in vars(errors).items():
        if name in real and isinstance(ours, type) and issubclass(ours, Exception):
            errors.raised_instead[ours] = type(name, (ours, real[name]), {"__module__": ours.__module__})
            undo.callback(errors.raised_instead.pop, ours)


def _lead_to_layer(real: dict[str, Any], layer: types.ModuleType, undo: contextlib.ExitStack) -> None:
    for name in _CLASSES:
        stand_ins = _StandIns(functools.partial(_call, layer, name))
        for method in _methods(real[name]):
            _replace(real[name], method, functools.partial(stand_ins.call, method), undo)
    for name in real.keys() & _FUNCTIONS:
        _replace_wrapped(real[name], functools.partial(_call, layer, name), undo)
    for method in ("queue", "queue_with_itemdata"):
        _replace(real["Submit"], method, functools.partial(_queue, method), undo)


def _methods(owner: type) -> list[str]:
    return [name for name, member in vars(owner).items() if callable(member) and name != "__reduce__"]


def _call(layer: types.ModuleType, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(layer, name)(*args, **kwargs)


def _queue(method: str, description: Any, /, *args: Any, **kwargs: Any) -> Any:
    statement = description.getQArgs()
    if statement.endswith("("):
        raise NotSimulatedError("Queueing the inline items of a Submit of the real first-generation package")
    return getattr(Submit(description, queue=statement), method)(*args, **kwargs)


class _StandIns:
    """The layer's objects that answer for the instances of one real class."""

    def __init__(self, make: Function) -> None:
        self._make = make
        self._by_instance: weakref.WeakKeyDictionary[object, Any] = weakref.WeakKeyDictionary()

    def call(self, method: str, instance: object, /, *args: Any, **kwargs: Any) -> Any:
        if method == "__init__":
            self._by_instance[instance] = self._make(*args, **kwargs)
            return None
        # It may be older than the block.
        if instance not in self._by_instance:
            self._by_instance[instance] = self._make()
        return getattr(self._by_instance[instance], method)(*args, **kwargs)


def _replace(owner: type, name: str, replacement: Function, undo: contextlib.ExitStack) -> None:
    method = vars(owner)[name]
    if hasattr(method, "__wrapped__"):
        _replace_wrapped(method, replacement, undo)
        return
    undo.callback(setattr, owner, name, method)
    setattr(owner, name, functools.partialmethod(replacement))


def _replace_wrapped(wrapper: Any, replacement: Function, undo: contextlib.ExitStack) -> None:
    """The package wraps its functions to lock them. A change to what a wrapper calls reaches all who hold it."""
    (cell,) = [cell for cell in wrapper.__closure__ if cell.cell_contents is wrapper.__wrapped__]
    undo.callback(setattr, cell, "cell_contents", cell.cell_contents)
    cell.cell_contents = replacement
