"""A pool that lives in another process."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from wmcore_lite.shim.bindings.collector import Collector
from wmcore_lite.shim.bindings.schedd import Schedd
from wmcore_lite.shim.sharing import wire

if TYPE_CHECKING:
    from wmcore_lite.shim.pool import Pool

# The members of a `Pool` that are values. The rest are methods.
_VALUES = ("calls", "max_jobs", "max_jobs_per_submission", "preemption", "materialize_per_advance")


def pool_at(socket: Path) -> "Pool":
    return cast("Pool", _RemotePool(socket))


class _Remote:
    """An object whose methods run in the process that serves it."""

    _socket: Path
    _prefix: str

    def __init__(self, socket: Path, prefix: str = "") -> None:
        vars(self).update(_socket=socket, _prefix=prefix)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(wire.call, self._socket, self._prefix + name)


class _RemotePool(_Remote):
    """A stand-in for a `Pool`, with the same members."""

    @property
    def daemon(self) -> Any:
        return _Remote(self._socket, "daemon.")

    def schedd(self) -> Schedd:
        self.daemon.connect()
        return Schedd(self.daemon)

    def collector(self) -> Collector:
        return Collector(self.daemon)

    def __getattr__(self, name: str) -> Any:
        if name in _VALUES:
            return wire.call(self._socket, "__getattribute__", name)
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in _VALUES:
            raise AttributeError(f"a pool has no setting {name!r}")
        wire.call(self._socket, "__setattr__", name, value)
